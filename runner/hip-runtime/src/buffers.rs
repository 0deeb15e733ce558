//! The names that findings give to buffers, and the calls that have made and freed each.

use std::sync::Mutex;

use gfxmatrix_emulator::MemoryPlace;
use gfxmatrix_results::Related;

use crate::lock::lock;
use crate::origin::Origin;

/// In the order of allocation.
static CALLS: Mutex<Vec<[Option<Origin>; 2]>> = Mutex::new(Vec::new());

/// For the buffer that the present call makes. Buffers are numbered, since addresses differ from run to run.
pub fn next_name(call: &str) -> String {
    let (origin, mut calls) = (Origin::here(), lock(&CALLS));
    calls.push([Some(origin), None]);
    format!("{call} #{}", calls.len())
}

fn index_of(name: &str) -> Option<usize> {
    name.rsplit_once(" #")?.1.parse::<usize>().ok()?.checked_sub(1)
}

pub fn note_free(place: Option<MemoryPlace>, origin: Origin) {
    let mut calls = lock(&CALLS);
    if let Some([_, free]) = place.and_then(|place| calls.get_mut(index_of(&place.buffer)?)) {
        *free = Some(origin);
    }
}

pub fn history(name: &str) -> impl Iterator<Item = Related> {
    let calls = index_of(name).and_then(|index| lock(&CALLS).get(index).copied()).unwrap_or_default();
    let related = move |(origin, what): (Option<Origin>, _)| origin?.related(&format!("{what} of `{name}`"));
    calls.into_iter().zip(["the allocation", "the free"]).filter_map(related)
}
