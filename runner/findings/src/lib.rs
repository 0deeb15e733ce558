//! Turns what the emulator saw into findings that explain themselves: with short names, stacks and source lines.

mod names;
mod sources;

use gfxmatrix_emulator::{self as emulator, Site};
use gfxmatrix_results::{Finding, FindingKind, Related};

pub use names::short_name;
pub use sources::Sources;

pub fn stored_kind(kind: emulator::FindingKind) -> FindingKind {
    let stored = FindingKind::ALL.iter().find(|stored| stored.to_string() == kind.name());
    *stored.expect("every check has a stored kind")
}

pub fn convert(found: emulator::Finding, sources: &mut Sources) -> Finding {
    let emulator::Finding { kind, site, related, place, message, count, is_suspicion } = found;
    let found = at_site(stored_kind(kind), &site, message, sources);
    let (buffer, offset) = place.map(|place| (place.buffer, place.offset)).unzip();
    let related = related.into_iter().map(|it| Related { what: it.what, stack: sources.stack(&it.stack) });
    Finding { buffer, offset, count, is_suspicion, related: related.collect(), ..found }
}

pub fn at_site(kind: FindingKind, site: &Site, message: String, sources: &mut Sources) -> Finding {
    let Site { ref kernel, address, workgroup, wave, lane, .. } = *site;
    Finding {
        kernel: kernel.clone(),
        short_kernel: Some(short_name(kernel)).filter(|short| short != kernel),
        address,
        workgroup,
        wave,
        lane,
        ..Finding::new(kind, sources.stack(&site.stack), message)
    }
}
