//! Shows each access to the record of its space, and stops those that raise a doubt.

use gfxmatrix_isa::Opcode::{self, *};

use super::global::{Addition, Doubt, GlobalRecord, Verb, require};
use super::local::LocalRecord;
use crate::execute::memory::{
    Access, Data, Kind, Observer, Policy, Space, Spaces, Transfer, with_constant_size,
};
use crate::lanes;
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

pub struct Records<'a> {
    pub global: GlobalRecord<'a>,
    pub lds: LocalRecord,
    /// The current wave's. Without checks it holds zeros, and needs no record.
    pub scratch: Option<LocalRecord>,
    pub opcode: Opcode,
    pub doubt: Option<Doubt>,
}

impl Records<'_> {
    #[inline(always)]
    fn verb(&self, kind: Kind, policy: Policy) -> Option<Verb> {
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
        let Kind::Atomic { update, dst: None, .. } = access.kind else { return Err(Doubt::Final) };
        let buffer = self.global.find(transfer.buffer);
        lanes::each(access.lanes).try_for_each(|lane| {
            let (offset, [operand, _]) = (transfer.offsets.of(lane), access.operands(wave, lane));
            let addition =
                Addition { moment: self.global.moment(), offset, bytes: access.bytes, operand, update };
            self.global.defer(buffer, addition, self.opcode)
        })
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
        // A coherent load or store is meant for someone else, who may be outside the launch.
        let verb = verb.filter(|verb| !access.policy.is_coherent || matches!(verb, Verb::Count(_)));
        let (verb, buffer) = (verb.ok_or(Doubt::Final)?, self.global.find(transfer.buffer));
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
    const SEES_DATA: bool = false;

    #[inline(always)]
    fn admits(&mut self, access: &Access, transfer: &Transfer, wave: &Wave) -> bool {
        let verb = self.verb(access.kind, access.policy);
        let record = match (access.space, &mut self.scratch) {
            (Space::Global, _) if SUMS.contains(&self.opcode) => {
                let outcome = self.defer(access, transfer, wave);
                self.note(outcome);
                return false;
            }
            (Space::Global, _) => {
                if verb == Some(Verb::Write) && self.global.wants_footprint() {
                    self.note_changes(access, transfer, wave);
                }
                let outcome = self.touch_global(verb, access, transfer);
                return self.note(outcome);
            }
            (Space::Lds, _) => &mut self.lds,
            (Space::Scratch, Some(scratch)) => scratch,
            (Space::Scratch, None) => return true,
        };
        let effect = record.effect(verb);
        let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
        let offsets = || lanes::each(lanes).map(|lane| transfer.offsets.of(lane));
        let hull = offsets().min().unwrap_or(0)..offsets().max().map_or(0, |last| last + bytes);
        let within = offsets().map(|offset| offset - hull.start);
        let is_alone = with_constant_size!(bytes, BYTES => record.touch_each::<BYTES>(hull.clone(), within, effect), 4 32 8 16 12 2 1);
        self.note(require(is_alone))
    }

    fn is_lds_marker(&mut self, _: u32) -> bool {
        false
    }

    fn dropped(&mut self, _: &Access, place: Option<(usize, i64)>, _: &Spaces) {
        self.note(require(place.is_none()));
    }
}
