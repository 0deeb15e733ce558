//! `leak`: memory that a process has not freed by the time that it exits.

use std::collections::{BTreeMap, BTreeSet};

use gfxmatrix_emulator::Emulator;
use gfxmatrix_exec_protocol::Event;
use gfxmatrix_results::{Finding, FindingKind};

use crate::c::objects;
use crate::memory::{Allocation, Allocations};
use crate::report;
use crate::settings::is_on;

/// A library keeps a few buffers in its handles and pools. One that has lost this many by one path leaks.
const LEAST_IN_A_LIBRARY: usize = 4;

pub fn report(emulator: &Emulator, allocations: &Allocations) {
    let mut lost: BTreeMap<_, _> = allocations.live().map(|it| (it.start, it)).collect();
    let (Some(first), Some(last)) = (lost.keys().next(), lost.keys().next_back()) else { return };
    if !is_on(FindingKind::Leak) {
        return;
    }
    // What a static variable points to is meant to last.
    let (starts, mut kept) = (*first..=*last, BTreeSet::new());
    objects::visit_static_words(|word| _ = starts.contains(&word) && kept.insert(word));
    lost.retain(|start, _| !kept.contains(start));
    let mut by_path = BTreeMap::<_, Vec<Allocation>>::new();
    lost.into_values().for_each(|it| by_path.entry(it.origin).or_default().push(it));
    let mut by_call = BTreeMap::<_, Vec<Allocation>>::new();
    for (origin, all) in by_path {
        let site = origin.site();
        if !site.is_in_library || all.len() >= LEAST_IN_A_LIBRARY {
            for it in all {
                let call = site.stack.first().map(|frame| (frame.file.clone(), frame.line, frame.address));
                by_call.entry((call, allocations.tests.get(&it.start))).or_default().push(it);
            }
        }
    }
    for ((_, test), all) in by_call {
        let Some(Allocation { origin, start, .. }) = all.iter().min_by_key(|it| it.start) else { continue };
        let (count, bytes) = (all.len(), all.iter().map(|it| it.bytes).sum::<usize>());
        let message = match count {
            1 => format!("a buffer of {bytes} bytes from {} is never freed", origin.call),
            _ => format!("{count} buffers from {}, of {bytes} bytes in all, are never freed", origin.call),
        };
        let buffer = emulator.place_of(*start).map(|place| place.buffer);
        let finding =
            Finding { buffer, count: count as u64, ..report::on_host(FindingKind::Leak, *origin, message) };
        match test {
            Some(test) => report::event(&Event::LateFinding(test.to_string(), finding)),
            None => report::event(&Event::Finding(finding)),
        }
    }
}
