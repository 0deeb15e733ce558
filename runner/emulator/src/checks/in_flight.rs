//! `missing-wait`, for LDS that a transfer to or from global memory is still using.
//!
//! The emulator copies at once. Hardware may do so at any time until the wave has waited, so that is also the
//! moment from which other waves need a barrier.

use std::ops::Range;

use super::log::Description;
use super::races::LdsAccess;
use super::{GroupState, WaveChecks};
use crate::execute::memory::Counter;
use crate::{FindingKind, MemoryPlace, lanes};

/// One instruction's use of LDS.
pub struct InFlight {
    wave: usize,
    counter: Counter,
    /// Among the wave's operations on that counter.
    number: u64,
    pc: u64,
    writes: bool,
    spans: Vec<Range<usize>>,
    /// Holds every span.
    bounds: Range<usize>,
}

fn overlaps(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

impl GroupState {
    /// Ends those of a wave's transfers that `is_done` picks by counter and number.
    pub(super) fn land_transfers(&mut self, wave: usize, is_done: impl Fn(Counter, u64) -> bool) {
        for done in self.in_flight.extract_if(.., |it| it.wave == wave && is_done(it.counter, it.number)) {
            self.races.touch_again(wave, self.order.clock(wave), done.pc, &done.spans, done.writes);
        }
    }
}

impl WaveChecks<'_, '_> {
    #[cold]
    pub(super) fn land_waited_transfers(&mut self) {
        let waits = &self.state.waits;
        self.group.land_transfers(self.id.index, |counter, number| number <= waits.completed(counter));
    }

    #[inline(never)]
    pub(super) fn check_in_flight(&mut self, lds: &LdsAccess) {
        let &LdsAccess { access, transfer, writes, .. } = lds;
        let (wave, background) = (self.id.index, access.policy.background);
        let span = |lane| transfer.offsets.of(lane)..transfer.offsets.of(lane) + access.bytes;
        let join =
            |one: Range<usize>, other: Range<usize>| one.start.min(other.start)..one.end.max(other.end);
        let Some(bounds) = lanes::each(access.lanes).map(span).reduce(join) else { return };
        // A wave's transfers of one kind queue behind one another, and rewriting the same bytes does no harm.
        let matters = |other: &&InFlight| {
            (writes || other.writes)
                && overlaps(&other.bounds, &bounds)
                && (other.wave, Some(other.counter)) != (wave, background)
        };
        let is_silent = |lane| writes && lds.is_silent(lane);
        let conflict = self.group.in_flight.iter().filter(matters).find_map(|other| {
            let meets = |lane: &usize| other.spans.iter().any(|used| overlaps(used, &span(*lane)));
            Some((other, lanes::each(access.lanes).filter(meets).find(|lane| !is_silent(*lane))?))
        });
        if let Some((other, lane)) = conflict {
            let position = self.position(lane);
            self.shared.log.report(FindingKind::MissingWait, position, |log| {
                let place = MemoryPlace { buffer: "LDS".to_owned(), offset: span(lane).start as i64 };
                let verb = if writes { "overwritten" } else { "read" };
                let use_of_it = if other.writes { "load that fills" } else { "store that reads" };
                let (by, at) = (other.wave, log.cite(format_args!("the {use_of_it} it"), other.pc));
                let message =
                    format!("{place} is {verb} before wave {by} has waited for the {use_of_it} it, at {at}");
                Description { place: Some(place), message }
            });
        }
        let Some(counter) = background else { return };
        let (number, in_flight) = (self.state.waits.next_number(counter), &mut self.group.in_flight);
        if in_flight.last().is_none_or(|it| (it.wave, it.counter, it.number) != (wave, counter, number)) {
            let (pc, spans, bounds) = (self.pc, Vec::new(), bounds.clone());
            in_flight.push(InFlight { wave, counter, number, pc, writes, spans, bounds });
        }
        let Some(own) = in_flight.last_mut() else { return };
        own.bounds = join(own.bounds.clone(), bounds);
        for span in lanes::each(access.lanes).map(span) {
            match own.spans.last_mut() {
                Some(last) if last.end == span.start => last.end = span.end,
                _ => own.spans.push(span),
            }
        }
    }
}
