//! Named barriers and global wave sync. A wave that must wait executes its instruction again on its next turn.

use std::sync::PoisonError;

use gfxmatrix_isa::sgpr;
use rustc_hash::FxHashMap;

use super::turn::{Pause, Running};
use crate::execute::Stop;
use crate::execute::sync::{BarrierName, SyncOp};
use crate::lanes;
use crate::memory::wave_sync::{RESOURCES, Request};
use crate::wave::SCC;

const NAMED_BARRIERS: u32 = 16;

#[derive(Clone, Copy, Default)]
struct Named {
    expected: u32,
    arrived: u32,
    /// The waves that have joined it.
    members: u64,
}

/// One workgroup's.
#[derive(Default)]
pub struct Meetings {
    named: FxHashMap<u32, Named>,
    /// The waves whose named barrier has opened since they last waited.
    released: u64,
    /// Of the waves that wait for global wave sync.
    tickets: FxHashMap<usize, u64>,
}

fn state_word(expected: u32, arrived: u32) -> u32 {
    u32::from(expected != 0) | expected << 4 | arrived << 16
}

impl Running<'_, '_> {
    #[inline(never)]
    pub(super) fn synchronise(&mut self, op: SyncOp) -> Result<Option<Pause>, Stop> {
        let (own, m0) = (1 << self.index, self.wave.scalar(sgpr::M0));
        let count = m0 >> 16 & 0x7f;
        let number = |barrier| match barrier {
            BarrierName::InM0 if m0 & 31 <= NAMED_BARRIERS => Ok(m0 & 31),
            BarrierName::Number(number @ ..=NAMED_BARRIERS) => Ok(number),
            _ => Err(Stop::Unsupported("a named barrier outside 1 to 16".to_owned())),
        };
        let Meetings { named, released, .. } = &mut *self.meetings;
        let joined = named.iter().find(|(_, barrier)| barrier.members & own != 0).map(|(number, _)| *number);
        match op {
            SyncOp::Signal { barrier: BarrierName::Workgroup, tells_if_first } => {
                if tells_if_first {
                    self.wave.set_scalar(SCC, (self.barrier.arrived == 0).into());
                }
                self.checks.iter_mut().for_each(|checks| checks.arriving());
                return Ok(Some(Pause::Barrier { signal: true, wait: false }));
            }
            SyncOp::State { barrier: BarrierName::Workgroup, dst } => {
                let state = state_word(self.barrier.live.count_ones(), self.barrier.arrived.count_ones());
                self.wave.set_scalar(dst, state);
            }
            SyncOp::State { barrier, dst } => {
                let Named { expected, arrived, .. } =
                    named.get(&number(barrier)?).copied().unwrap_or_default();
                self.wave.set_scalar(dst, state_word(expected, arrived));
            }
            SyncOp::Signal { barrier, tells_if_first } => {
                let new_count =
                    Some(count).filter(|count| *count != 0 && matches!(barrier, BarrierName::InM0));
                let is_first = number(barrier)? != 0 && self.signal(number(barrier)?, new_count)?;
                if tells_if_first {
                    self.wave.set_scalar(SCC, is_first.into());
                }
            }
            SyncOp::Initialize(barrier) => {
                let barrier = named.entry(number(barrier)?).or_default();
                (barrier.expected, barrier.arrived) = (count, 0);
            }
            SyncOp::Join(barrier) => {
                named.values_mut().for_each(|barrier| barrier.members &= !own);
                *released &= !own;
                if number(barrier)? != 0 {
                    named.entry(number(barrier)?).or_default().members |= own;
                }
            }
            SyncOp::Leave => {
                let Some(number) = joined else { return Ok(None) };
                let barrier = named.entry(number).or_default();
                (barrier.members, barrier.expected) =
                    (barrier.members & !own, barrier.expected.saturating_sub(1));
                self.wave.set_scalar(SCC, (barrier.expected == 0).into());
                self.open_if_complete(number);
            }
            SyncOp::Wait => {
                let Some(number) = joined else { return Ok(None) };
                if *released & own == 0 {
                    return Ok(self.try_again(false));
                }
                *released &= !own;
                self.checks.iter_mut().for_each(|checks| checks.passed_named(number));
            }
            SyncOp::Global { request, offset, data } => {
                let lane = lanes::first(self.wave.exec()) % self.wave.size();
                let value = data.map_or(0, |register| self.wave.vector(register, lane));
                return Ok(self.ask_device(
                    (m0 >> 16).wrapping_add(offset) as usize % RESOURCES,
                    request,
                    value,
                ));
            }
        }
        self.checks.iter_mut().for_each(|checks| checks.met_others());
        Ok(None)
    }

    /// Says whether the wave is the round's first.
    fn signal(&mut self, number: u32, new_count: Option<u32>) -> Result<bool, Stop> {
        let barrier = self.meetings.named.entry(number).or_default();
        barrier.expected = new_count.unwrap_or(barrier.expected);
        if barrier.expected == 0 {
            return Err(Stop::Unsupported("a signal to a named barrier that has no count".to_owned()));
        }
        barrier.arrived += 1;
        let is_first = barrier.arrived == 1;
        self.checks.iter_mut().for_each(|checks| checks.signalled_named(number));
        self.open_if_complete(number);
        Ok(is_first)
    }

    fn open_if_complete(&mut self, number: u32) {
        let Meetings { named, released, .. } = &mut *self.meetings;
        if let Some(barrier) = named.get_mut(&number).filter(|barrier| barrier.arrived >= barrier.expected) {
            barrier.arrived = 0;
            *released |= barrier.members;
            self.checks.iter_mut().for_each(|checks| checks.opened_named(number));
        }
    }

    fn ask_device(&mut self, resource: usize, request: Request, value: u32) -> Option<Pause> {
        let tickets = &mut self.meetings.tickets;
        let old = tickets.remove(&self.index);
        if old.is_none() {
            self.checks.iter_mut().for_each(|checks| checks.reached_wave_sync(resource));
        }
        let resources = self.spaces.global.wave_sync();
        let new =
            resources.lock().unwrap_or_else(PoisonError::into_inner)[resource].serve(request, value, old);
        if let Some(ticket) = new {
            tickets.insert(self.index, ticket);
            return self.try_again(old.is_none());
        }
        self.checks.iter_mut().for_each(|checks| checks.passed_wave_sync(resource));
        None
    }

    fn try_again(&mut self, has_just_arrived: bool) -> Option<Pause> {
        self.wave.pc = self.pc;
        match &mut self.checks {
            Some(checks) if has_just_arrived => checks.met_others(),
            Some(checks) => checks.waited_in_vain(self.wave),
            None => {}
        }
        Some(Pause::Waited)
    }
}
