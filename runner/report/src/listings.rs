//! Tables of cells and of builds.

use gfxmatrix_results::{Build, Cell, KernelResources};

use crate::page::{Page, Span, Tone};
use crate::wording::{count, group_by, names};

const MOST_ERROR_LINES: usize = 40;

fn or_dash(library: &str) -> Span {
    if library.is_empty() { "-" } else { library }.into()
}

pub fn list_cells<'a>(cells: impl Iterator<Item = &'a Cell>) -> Page {
    let row = |cell: &Cell| {
        let expect = cell.expect.as_ref().map_or_else(|| "pass".to_owned(), ToString::to_string);
        let expect = if cell.canary { format!("canary: {expect}") } else { expect };
        let Cell { suite, case, target, library, toolchain, device, .. } = cell;
        vec![
            suite.into(),
            case.into(),
            target.into(),
            or_dash(library),
            toolchain.into(),
            device.into(),
            expect.into(),
        ]
    };
    let mut page = Page::default();
    page.table(["Suite", "Case", "Target", "Library", "Toolchain", "Device", "Expects"], cells.map(row));
    page
}

/// Each kernel's resources, then each distinct error.
pub fn list_builds(builds: &[Build]) -> Page {
    let row = |(build, kernel): (&Build, &KernelResources)| {
        let KernelResources {
            sgprs, vgprs, agprs, sgpr_spills, vgpr_spills, lds_bytes, scratch_bytes, ..
        } = kernel;
        let place = [&build.suite, &build.library, &build.target, &build.toolchain, &kernel.name];
        let figures = [sgprs, vgprs, agprs, sgpr_spills, vgpr_spills, lds_bytes, scratch_bytes];
        place.map(|name| or_dash(name)).into_iter().chain(figures.map(Span::from)).collect()
    };
    let mut page = Page::default();
    let place = ["Suite", "Library", "Target", "Toolchain", "Kernel"];
    let figures = ["SGPRs", "VGPRs", "AGPRs", "SGPR spills", "VGPR spills", "LDS bytes", "Scratch bytes"];
    let kernels = builds.iter().flat_map(|build| build.kernels.iter().map(move |kernel| (build, kernel)));
    page.table(place.into_iter().chain(figures), kernels.map(row));

    let failed: Vec<_> = builds.iter().filter_map(|build| Some((build, build.error.as_ref()?))).collect();
    for group in group_by(&failed, |(build, error)| {
        (&build.suite, &build.library, error.lines().take(3).collect::<Vec<_>>())
    }) {
        let (Build { suite, library, .. }, error) = group[0];
        let targets = names(group.iter().map(|(build, _)| &build.target));
        page.paragraph(
            Tone::Bad,
            format!("{} does not build for {targets}:", if library.is_empty() { suite } else { library }),
        );
        page.verbatim(error.lines().take(MOST_ERROR_LINES).map(str::to_owned).collect());
    }
    let compiled = builds.iter().filter(|build| !build.cached && build.error.is_none()).count();
    let cached =
        builds.iter().filter(|build| build.cached && !build.nothing_to_build && build.error.is_none());
    let (all, cached, failed) = (count(builds.len(), "build"), cached.count(), failed.len());
    let totals = format!("{all}: {compiled} compiled, {cached} from the cache, {failed} failed.");
    page.paragraph(if failed == 0 { Tone::Good } else { Tone::Bad }, totals);
    page
}
