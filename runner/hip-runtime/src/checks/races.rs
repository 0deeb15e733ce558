//! Finds operations that touch the same bytes with no order between them, whichever of them ran first.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use gfxmatrix_emulator::Usage::{self, Exchange, Poll, Read, Signal, Update, Write};

use super::Memory;
use super::accesses::{Accesses, common, length};
use crate::clock::{Clock, Stamp};
use crate::report;
use crate::scheduler::{Operation, Scheduler};
use crate::work::Work;

/// A program that never waits must not fill memory, so the oldest turns are forgotten.
const MOST_TURNS: usize = 1024;
const MOST_FOOTPRINT_BYTES: usize = 128 << 20;
const MOST_VALUE_BYTES: u64 = 256 << 20;
const FLAG_BYTES: u64 = 8;

/// What follows from two accesses to the same bytes.
#[derive(PartialEq)]
enum Meeting {
    Harmless,
    /// The later one may have seen a flag, and so comes after all that the earlier one had done.
    Handover,
    Conflict,
}

/// One side of a meeting.
type Side<'a> = (&'a Accesses, Usage);

#[derive(Default)]
pub struct Races {
    /// The turns that work which is pending, or yet to be queued, may have no order with. The oldest is first.
    turns: VecDeque<Arc<Accesses>>,
    /// What those take up, and all that have been among them.
    footprint_bytes: usize,
    seen: Clock,
    /// What an operation, and so all that comes after it, has learnt from flags.
    handovers: Vec<(Stamp, Clock)>,
    /// Unordered operations that wrote the same values to these bytes. After one, a reader cannot tell the other.
    twins: VecDeque<([Stamp; 2], Range<u64>)>,
}

fn meeting((earlier, first): Side, (later, second): Side, bytes: &Range<u64>) -> Meeting {
    let is_flag = length(bytes) <= FLAG_BYTES;
    // The host polls device memory by copying it, and many targets store an atomic as they do any value.
    let is_polling_copy = |it: &Accesses| matches!(it.operation.work, Work::Copy { extent, .. } if extent.0.iter().product::<usize>() as u64 <= FLAG_BYTES);
    let changes = |it: &Accesses| common(it.changed(), std::slice::from_ref(bytes)).next().is_some();
    match (first, second) {
        _ if earlier.is_lifetime() || later.is_lifetime() => Meeting::Conflict,
        (Read | Poll, Read | Poll) | (Poll, _) => Meeting::Harmless,
        (_, Poll) | (Signal | Update | Exchange, Exchange) => Meeting::Handover,
        (Signal | Update | Exchange, Signal | Update) => Meeting::Harmless,
        (Signal, Read) if is_polling_copy(later) => Meeting::Handover,
        (Read, Signal) if is_polling_copy(earlier) => Meeting::Harmless,
        (Write, Exchange) if is_flag && earlier.is_kernel() => Meeting::Handover,
        (Exchange, Write) if is_flag && later.is_kernel() => Meeting::Harmless,
        (Write, Read) if !changes(earlier) => Meeting::Harmless,
        (Read, Write) if !changes(later) => Meeting::Harmless,
        _ => Meeting::Conflict,
    }
}

/// Each place where two turns touch the same bytes, and one of them writes.
fn overlaps<'a>(
    earlier: &'a Accesses,
    later: &'a Accesses,
) -> impl Iterator<Item = (Side<'a>, Side<'a>, Range<u64>)> {
    let pairs = Usage::ALL.into_iter().flat_map(|first| Usage::ALL.map(|second| (first, second)));
    pairs.filter(|(first, second)| first.writes() || second.writes()).flat_map(move |(first, second)| {
        common(earlier.of(first), later.of(second))
            .map(move |bytes| ((earlier, first), (later, second), bytes))
    })
}

impl Races {
    pub fn with_handovers(&self, mut known: Clock) -> Clock {
        while let Some((_, more)) =
            self.handovers.iter().find(|(at, more)| known.has(*at) && !known.covers(more))
        {
            known.join(more);
        }
        known
    }

    /// The operation, and all that is known to come before it.
    pub fn knowledge(&self, operation: &Operation) -> Clock {
        self.with_handovers([&operation.clock, &operation.caller.told].into_iter().collect())
    }

    fn unordered(&self, operation: &Operation) -> Vec<Arc<Accesses>> {
        let known = self.knowledge(operation);
        if known.covers(&self.seen) {
            return Vec::new();
        }
        self.turns.iter().filter(|turn| !known.has(turn.operation.stamp)).cloned().collect()
    }

    /// The operation may overwrite what others have written, which must then still be known.
    pub fn before_turn(&mut self, memory: Memory, operation: &Operation) {
        let mut room = MOST_VALUE_BYTES;
        for turn in self.unordered(operation).into_iter().rev() {
            if room > 0 {
                turn.keep_values(memory);
                room = room.saturating_sub(turn.kept_bytes());
            } else {
                self.turns.retain(|kept| !Arc::ptr_eq(kept, &turn));
                self.footprint_bytes -= turn.own_bytes;
            }
        }
    }

    pub fn check(&mut self, memory: Memory, later: &Arc<Accesses>) {
        let own = later.operation.stamp;
        let mut near = self.unordered(&later.operation);
        near.retain(|earlier| overlaps(earlier, later).next().is_some());
        for earlier in &near {
            for (first, second, bytes) in overlaps(earlier, later) {
                if meeting(first, second, &bytes) == Meeting::Handover {
                    self.hand_over(&earlier.operation, own);
                    break;
                } else if (first.1, second.1) == (Write, Write)
                    && is_same(memory, earlier, &bytes) == Some(true)
                {
                    self.twins.truncate(MOST_TURNS);
                    self.twins.push_front(([earlier.operation.stamp, own], bytes));
                }
            }
        }
        let known = self.knowledge(&later.operation);
        for earlier in near.iter().filter(|earlier| !known.has(earlier.operation.stamp)) {
            let earlier_known = self.knowledge(&earlier.operation);
            if earlier_known.has(own) {
                continue;
            }
            let conflicts =
                overlaps(earlier, later).filter(|(a, b, bytes)| meeting(*a, *b, bytes) == Meeting::Conflict);
            let mut races = conflicts.filter_map(|(first, second, bytes)| {
                let is_certain = match (first.1, second.1) {
                    // ROCm hands out such memory at once, so using it early only matters if the pool reuses it.
                    _ if [earlier, later].iter().any(|it| matches!(it.operation.work, Work::Allocate(_))) => {
                        false
                    }
                    _ if earlier.is_lifetime() || later.is_lifetime() => true,
                    (Write, Write) => match is_same(memory, earlier, &bytes) {
                        Some(true) => return None,
                        answer => answer.is_some(),
                    },
                    (Write, Read) if self.has_twin(earlier.operation.stamp, &known, &bytes) => return None,
                    (Read, Write) if self.has_twin(own, &earlier_known, &bytes) => return None,
                    _ => true,
                };
                Some((first, second, bytes.start, is_certain))
            });
            let race = races
                .next()
                .map(|first| if first.3 { first } else { races.find(|it| it.3).unwrap_or(first) });
            race.into_iter()
                .for_each(|(a, b, address, is_certain)| report_race(memory, [a, b], address, is_certain));
        }
        while self.turns.len() >= MOST_TURNS || self.footprint_bytes > MOST_FOOTPRINT_BYTES {
            self.footprint_bytes -= self.turns.pop_front().map_or(0, |turn| turn.own_bytes);
        }
        self.turns.push_back(later.clone());
        self.footprint_bytes += later.own_bytes;
        self.seen.add(own);
    }

    fn hand_over(&mut self, from: &Operation, to: Stamp) {
        let known = self.knowledge(from);
        match self.handovers.iter_mut().find(|(at, _)| *at == to) {
            Some((_, learnt)) => learnt.join(&known),
            None => self.handovers.push((to, known)),
        }
    }

    /// Whether a reader that knows this much already comes after the values that the writer stores.
    fn has_twin(&self, writer: Stamp, known: &Clock, bytes: &Range<u64>) -> bool {
        let mut covering =
            self.twins.iter().filter(|(_, same)| same.start <= bytes.start && bytes.end <= same.end);
        covering.any(|(pair, _)| pair.contains(&writer) && pair.iter().any(|twin| known.has(*twin)))
    }

    /// Drops the turns that all later ones will come after.
    pub fn forget_ordered(&mut self, scheduler: &Scheduler) {
        self.turns.retain(|turn| {
            let stamp = turn.operation.stamp;
            !scheduler.awaited.has(stamp) || scheduler.fronts().any(|it| !it.operation.clock.has(stamp))
        });
        self.footprint_bytes = self.turns.iter().map(|turn| turn.own_bytes).sum();
    }

    /// For when no work is pending, and all that follows will know this much.
    pub fn forget_handovers(&mut self, known: &Clock) {
        self.handovers.retain(|(at, _)| !known.has(*at));
        self.twins.retain(|(pair, _)| !pair.iter().all(|twin| known.has(*twin)));
    }
}

/// Whether memory still holds what an earlier turn wrote, if that is known.
fn is_same(memory: Memory, earlier: &Accesses, bytes: &Range<u64>) -> Option<bool> {
    Some(earlier.values_in(bytes)? == memory.read(bytes)?)
}

/// The finding is the same whichever side ran first.
fn report_race(memory: Memory, mut sides: [Side; 2], address: u64, is_certain: bool) {
    sides.sort_by_key(|(turn, _)| turn.operation.serial);
    let [first_side, second_side] = sides.map(|(turn, usage)| turn.side(usage, address));
    let [(first, first_usage), (second, second_usage)] = sides;
    let place = memory.emulator.place_of(address);
    let message = format!(
        "{} {}, and {} it, with no order between them",
        second.describe(second_side.site.as_ref(), second_usage),
        place.as_ref().map_or("the host's memory".to_owned(), ToString::to_string),
        first.describe(first_side.site.as_ref(), first_usage),
    );
    report::stream_race(second_side, Some(first_side), place, message, is_certain);
}
