//! The global memory that a launch has touched, for checks between launches.

use std::ops::Range;
use std::sync::Arc;

use super::accesses::{Accesses, Entry, Line};
use crate::Site;
use crate::dispatch::Dispatch;
use crate::module::Code;
use crate::position::{Position, Sources};

/// It is empty unless a check on order is on.
pub struct Footprint {
    pub(super) accesses: Box<Accesses>,
    pub sites: Sites,
}

/// Bytes that one instruction has touched.
#[derive(Clone, Debug)]
pub struct Span {
    pub addresses: Range<u64>,
    pub writes: bool,
    /// By an atomic, or with the cache bits of one.
    pub is_atomic: bool,
    /// The write changed nothing.
    pub is_silent: bool,
    wave: u32,
    pc: u32,
}

/// Finds the site of a span. It is small, so it can outlive the footprint.
#[derive(Clone)]
pub struct Sites {
    pub(super) code: Code,
    pub(super) dispatch: Arc<Dispatch>,
}

impl Sites {
    pub fn of(&self, span: &Span) -> Site {
        let (workgroup, wave) = self.dispatch.place_of_wave(span.wave);
        let position = Position { pc: span.pc.into(), workgroup, wave, lane: 0 };
        Sources::new(&self.code).site(&self.dispatch.kernel.name, position)
    }
}

impl Footprint {
    /// Spans of one kind come in the order of their addresses. Some atomic reads may be missing.
    pub fn spans(&self) -> Vec<Span> {
        let mut kinds: [Vec<Span>; 6] = Default::default();
        for (start, line) in self.accesses.each_line().filter(|(_, line)| line.reads | line.writes != 0) {
            for (kind, spans) in kinds.iter_mut().enumerate() {
                let (writes, is_silent, is_atomic) = (kind >= 2, kind >= 4, kind % 2 == 1);
                let is_of_kind =
                    |entry: &Entry| (entry.is_coherent, entry.is_silent) == (is_atomic, is_silent);
                let first = if writes { line.writes } else { line.reads };
                let entries = || self.accesses.list(first).filter(is_of_kind);
                let bytes = if kind == 0 { line.read } else { entries().fold(0, |all, it| all | it.bytes) };
                for run in runs(bytes) {
                    let by = entries().find(|entry| entry.bytes >> run.start & 1 != 0);
                    let Entry { moment, pc, .. } = by.or_else(|| self.any_read(line)).unwrap_or_default();
                    let addresses = start + u64::from(run.start)..start + u64::from(run.end);
                    match spans
                        .last_mut()
                        .filter(|last| (last.addresses.end, last.pc) == (addresses.start, pc))
                    {
                        Some(last) => last.addresses.end = addresses.end,
                        None => spans.push(Span {
                            addresses,
                            writes,
                            is_atomic,
                            is_silent,
                            wave: moment.wave,
                            pc,
                        }),
                    }
                }
            }
        }
        kinds.concat()
    }

    fn any_read(&self, line: &Line) -> Option<Entry> {
        self.accesses.entry(line.reads)
    }
}

fn runs(mut bits: u128) -> impl Iterator<Item = Range<u32>> {
    std::iter::from_fn(move || {
        let start = (bits != 0).then(|| bits.trailing_zeros())?;
        let end = start + (bits >> start).trailing_ones();
        bits &= u128::MAX.checked_shl(end).unwrap_or(0);
        Some(start..end)
    })
}
