//! Shows each access to the record of its space, and stops those that raise a doubt.

use gfxmatrix_isa::Opcode::{self, *};

use super::doubt::{Doubt, Order, require};
use super::global::{Addition, GlobalRecord, Verb};
use super::hand_overs::HandOvers;
use super::local::LocalRecord;
use super::scratch::Scratch;
use crate::checks::Usage;
use crate::execute::memory::{
    Access, Data, Kind, Observer, Policy, Space, Spaces, Transfer, with_constant_size,
};
use crate::lanes::{self, ROW_LANES};
use crate::memory::SharedMemory;
use crate::wave::Wave;

/// They give the same result in any order.
const COUNTERS: [Opcode; 18] = [
    ATOMIC_ADD_U32,
    ATOMIC_ADD_U64,
    ATOMIC_SUB_U32,
    ATOMIC_SUB_U64,
    ATOMIC_MIN_U32,
    ATOMIC_MIN_U64,
    ATOMIC_MIN_I32,
    ATOMIC_MIN_I64,
    ATOMIC_MAX_U32,
    ATOMIC_MAX_U64,
    ATOMIC_MAX_I32,
    ATOMIC_MAX_I64,
    ATOMIC_AND_B32,
    ATOMIC_AND_B64,
    ATOMIC_OR_B32,
    ATOMIC_OR_B64,
    ATOMIC_XOR_B32,
    ATOMIC_XOR_B64,
];

/// Their rounding depends on the order, so they wait until all workgroups have run, and the seed then orders them.
const SUMS: [Opcode; 4] = [ATOMIC_ADD_F32, ATOMIC_ADD_F64, ATOMIC_PK_ADD_F16, ATOMIC_PK_ADD_BF16];

const UNORDERED: Doubt = Doubt::Unordered(Order::Workgroups);

pub struct Records<'a> {
    pub global: GlobalRecord<'a>,
    pub lds: LocalRecord,
    /// The current wave's, and its size for each lane.
    pub scratch: Scratch,
    pub scratch_bytes: usize,
    pub opcode: Opcode,
    pub is_checked: bool,
    /// The access is on neither side of a barrier, so it must go where barriers do not matter.
    pub is_at_barrier: bool,
    pub memory: &'a SharedMemory<'a>,
    pub hand_overs: Option<HandOvers<'a>>,
    /// The executing access goes to shared lines.
    pub is_shared: bool,
    /// This turn's poll, if it changed nothing: the instruction, the address and the value.
    pub look: Option<(u64, u64, u32)>,
    /// An atomic or a shared store has changed memory since this was last cleared.
    pub has_changed: bool,
    pub doubt: Option<Doubt>,
}

impl Records<'_> {
    #[inline(always)]
    pub fn verb(&self, kind: Kind, policy: Policy) -> Option<Verb> {
        match kind {
            Kind::Load { .. } => Some(if policy.is_scalar { Verb::ScalarRead } else { Verb::Read }),
            _ if policy.is_scalar => None,
            Kind::Store { .. } => Some(Verb::Write),
            Kind::Atomic { dst, .. } => {
                (dst.is_none() && COUNTERS.contains(&self.opcode)).then_some(Verb::Count(self.opcode))
            }
        }
    }

    #[inline(always)]
    pub fn note(&mut self, outcome: Result<(), Doubt>) -> bool {
        outcome.inspect_err(|doubt| self.doubt = self.doubt.or(Some(*doubt))).is_ok()
    }

    fn defer(&mut self, access: &Access, transfer: &Transfer, wave: &Wave) -> Result<(), Doubt> {
        let Kind::Atomic { update, dst: None, .. } = access.kind else { return Err(UNORDERED) };
        let buffer = self.global.find(transfer.buffer);
        lanes::each(access.lanes).try_for_each(|lane| {
            let (offset, [operand, _]) = (transfer.offsets.of(lane), access.operands(wave, lane));
            let addition =
                Addition { moment: self.global.moment(), offset, bytes: access.bytes, operand, update };
            self.global.defer(buffer, addition, self.opcode)
        })
    }

    /// Makes a global atomic whose turn the seed has chosen.
    fn exchange(&mut self, access: &Access, transfer: &Transfer, wave: &mut Wave) -> Result<(), Doubt> {
        let Kind::Atomic { update, .. } = access.kind else { return Err(Doubt::Final) };
        let (buffer, cells) = (self.global.find(transfer.buffer), self.global.cells(transfer.buffer));
        let usages = [false, true].map(|changes| Usage::of(access, changes));
        let mut has_changed = false;
        for lane in lanes::each(access.lanes) {
            let (offset, [first, second], mut old) =
                (transfer.offsets.of(lane), access.operands(wave, lane), [0; 8]);
            cells.copy_to(offset, &mut old[..access.bytes]);
            let old = u64::from_le_bytes(old);
            let new = update(old, first, second) & lanes::low_bits(8 * access.bytes as u32);
            self.global.exchange(
                buffer,
                offset..offset + access.bytes,
                usages[usize::from(new != old)],
                new != old,
            )?;
            cells.copy_from(offset, &new.to_le_bytes()[..access.bytes]);
            access.return_value(wave, lane, old);
            has_changed |= new != old;
            self.look = (usages[0] == Usage::Poll)
                .then(|| (self.global.user.pc, transfer.addresses.of(lane), old as u32));
        }
        if has_changed {
            (self.look, self.has_changed) = (None, true);
        }
        Ok(())
    }

    #[inline(never)]
    fn share(&mut self, access: &Access, transfer: &Transfer, wave: &Wave) -> Result<(), Doubt> {
        let hand_overs = self.hand_overs.as_mut().filter(|_| !self.is_at_barrier).ok_or(Doubt::Final)?;
        let (place, (lanes, bytes)) =
            (self.global.find(transfer.buffer), transfer.offsets.coalesced(access.lanes, access.bytes));
        for offset in lanes::each(lanes).map(|lane| transfer.offsets.of(lane)) {
            self.global.share(place, offset..offset + bytes, access.kind)?;
        }
        hand_overs.start_access((self.global.user.pc, self.opcode, wave.exec()));
        self.is_shared = true;
        Ok(())
    }

    #[inline(always)]
    fn access_scratch(&mut self, access: &Access, transfer: &Transfer, wave: &mut Wave) -> Result<(), Doubt> {
        // The transfer has each lane's memory after that of the one before.
        let mut offsets = transfer.offsets.relative;
        for lane in 0..2 * ROW_LANES {
            let offset = &mut offsets[lane / ROW_LANES].0[lane % ROW_LANES];
            *offset = offset.wrapping_sub((lane as u32).wrapping_mul(self.scratch_bytes as u32));
        }
        self.scratch.access(access, (&offsets, 0), self.scratch_bytes, wave)
    }

    #[inline(always)]
    fn touch_lds(&mut self, verb: Option<Verb>, access: &Access, transfer: &Transfer) -> Result<(), Doubt> {
        let effect = self.lds.effect(verb);
        let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
        let offsets = || lanes::each(lanes).map(|lane| transfer.offsets.of(lane));
        let (Some(first), Some(last)) = (offsets().min(), offsets().max()) else { return Ok(()) };
        let within = offsets().map(|offset| offset - first);
        with_constant_size!(bytes, BYTES => self.lds.touch_each::<BYTES>(first..last + bytes, within, effect), 4 32 8 16 12 2 1)
    }

    #[inline(never)]
    fn touch_staged(
        &mut self,
        verb: Option<Verb>,
        access: &Access,
        transfer: &Transfer,
    ) -> Result<(), Doubt> {
        match (access.space, verb) {
            _ if self.is_at_barrier => Err(Doubt::Final),
            (Space::Global, Some(Verb::Read)) if !self.global.shares(transfer.buffer) => {
                self.touch_global(verb, access, transfer)
            }
            (Space::Lds, Some(Verb::Write)) if self.is_checked && access.policy.background.is_some() => {
                let mut offsets = lanes::each(access.lanes).map(|lane| transfer.offsets.of(lane)).peekable();
                while let Some(start) = offsets.next() {
                    let mut end = start + access.bytes;
                    while offsets.next_if_eq(&end).is_some() {
                        end += access.bytes;
                    }
                    self.lds.start_transfer(self.global.user.wave, start..end)?;
                }
                Ok(())
            }
            (Space::Lds, Some(_)) => self.touch_lds(verb, access, transfer),
            _ => Err(Doubt::Final),
        }
    }

    fn note_changes(&mut self, access: &Access, transfer: &Transfer, wave: &Wave) {
        let (mut new, mut old, mut changing, cells) =
            (Data::ZERO, [0; 16], 0, self.global.cells(transfer.buffer));
        access.collect(wave, &mut new);
        for lane in lanes::each(access.lanes) {
            cells.copy_to(transfer.offsets.of(lane), &mut old[..access.bytes]);
            changing |= u64::from(old[..access.bytes] != new.bytes(lane)[..access.bytes]) << lane;
        }
        let buffer = self.global.find(transfer.buffer);
        self.global
            .note_changes(buffer, [access.lanes, changing], access.bytes, |lane| transfer.offsets.of(lane));
    }

    #[inline(always)]
    fn touch_global(
        &mut self,
        verb: Option<Verb>,
        access: &Access,
        transfer: &Transfer,
    ) -> Result<(), Doubt> {
        // A coherent load or store is meant for another wave.
        let verb = verb.filter(|verb| !access.policy.is_coherent || matches!(verb, Verb::Count(_)));
        let doubt = match (access.policy.is_coherent, access.is_atomic() && !access.policy.is_scalar) {
            (_, true) => UNORDERED,
            (true, _) => Doubt::Unordered(Order::HandOvers),
            _ => Doubt::Shared(transfer.buffer),
        };
        let (verb, buffer) = (verb.ok_or(doubt)?, self.global.find(transfer.buffer));
        if matches!(verb, Verb::Read | Verb::ScalarRead) && self.global.reads_anywhere(buffer) {
            return Ok(());
        }
        let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
        let offsets = || lanes::each(lanes).map(|lane| transfer.offsets.of(lane));
        // Only an aligned atomic is indivisible.
        require(!access.is_atomic() || offsets().all(|offset| offset.is_multiple_of(access.bytes)))?;
        self.global.touch_each(buffer, offsets(), bytes, verb)
    }
}

impl Observer for Records<'_> {
    #[inline(always)]
    fn sees_data(&self) -> bool {
        self.is_shared
    }

    #[inline(always)]
    fn admits(&mut self, access: &Access, transfer: &Transfer, wave: &mut Wave) -> bool {
        let (verb, is_atomic) =
            (self.verb(access.kind, access.policy), access.is_atomic() && !access.policy.is_scalar);
        self.is_shared = false;
        let (outcome, is_done) = match access.space {
            _ if access.is_staged() => (self.touch_staged(verb, access, transfer), false),
            Space::Global
                if self.hand_overs.is_some()
                    && (access.policy.is_coherent || self.global.shares(transfer.buffer)) =>
            {
                (self.share(access, transfer, wave), false)
            }
            Space::Lds if self.is_at_barrier => (Err(Doubt::Final), true),
            Space::Global if self.is_at_barrier && self.global.tracks(transfer.buffer) => {
                (Err(Doubt::Final), true)
            }
            Space::Global if is_atomic && self.global.order() == Order::Workgroups => {
                (require(!self.is_at_barrier).and_then(|()| self.exchange(access, transfer, wave)), true)
            }
            Space::Global if SUMS.contains(&self.opcode) => (self.defer(access, transfer, wave), true),
            Space::Global => {
                if verb == Some(Verb::Write) && self.global.wants_footprint() {
                    self.note_changes(access, transfer, wave);
                }
                (self.touch_global(verb, access, transfer), false)
            }
            Space::Lds => (self.touch_lds(verb, access, transfer), false),
            Space::Scratch => (self.access_scratch(access, transfer, wave), true),
        };
        self.note(outcome) && !is_done
    }

    #[inline(never)]
    fn loaded(&mut self, access: &Access, transfer: &mut Transfer, _: &Spaces, wave: &Wave) {
        let Some(hand_overs) = &mut self.hand_overs else { return };
        self.memory.look(|memory| hand_overs.of_wave().loaded_global(access, transfer, memory, wave));
        if Usage::of(access, false) == Usage::Poll {
            let lane = lanes::first(access.lanes);
            self.look = Some((self.global.user.pc, transfer.addresses.of(lane), transfer.data.word(0, lane)));
        }
    }

    #[inline(never)]
    fn storing(&mut self, access: &Access, transfer: &Transfer, _: &Spaces) {
        let Some(hand_overs) = &mut self.hand_overs else { return };
        self.memory.look(|memory| {
            hand_overs.of_wave().storing_global(access, transfer, memory);
            let old = |lane| &memory.contents(transfer.buffer)[transfer.offsets.of(lane)..][..access.bytes];
            if lanes::each(access.lanes).any(|lane| *old(lane) != transfer.data.bytes(lane)[..access.bytes]) {
                (self.look, self.has_changed) = (None, true);
            }
        });
    }

    fn is_lds_marker(&mut self, _: u32) -> bool {
        false
    }

    fn dropped(&mut self, _: &Access, place: Option<(usize, i64)>, _: &Spaces) {
        self.note(require(place.is_none()));
    }
}
