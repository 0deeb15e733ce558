//! `uninitialized`, the memory half: which bits of each space have been given a value.
//!
//! A shadow byte has a bit set for each defined bit, so that fresh zeroed pages mean "never written".

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::WaveChecks;
use super::defined_registers::{Origin, PATTERNS};
use super::log::{Account, Findings, memory_place};
use crate::execute::memory::{
    Access, Data, Kind, Readable, Space, Spaces, Transfer, Writable, with_constant_size,
};
use crate::lanes;
use crate::memory::{Buffer, BufferId, Place};
use crate::wave::Wave;
use crate::{Finding, FindingKind, MemoryPlace};

const DEFINED: u8 = 0xff;
const WIDEST_ACCESS: usize = 16;

/// Global memory. A buffer that is absent is wholly defined.
#[derive(Default)]
pub struct DefinedMemory(FxHashMap<BufferId, Shadow>);

struct Shadow {
    bits: Vec<u8>,
    /// Stores of undefined bits, by offset. Each is a fault only if the host reads what it stored.
    suspects: BTreeMap<usize, (usize, Arc<Finding>)>,
}

impl Shadow {
    fn wholly_defined(buffer: &Buffer) -> Self {
        Self { bits: vec![DEFINED; buffer.padded_bytes()], suspects: BTreeMap::new() }
    }
}

impl DefinedMemory {
    /// Those that may have undefined bits.
    pub fn buffers(&self) -> impl Iterator<Item = BufferId> {
        self.0.keys().copied()
    }

    /// Moves the bits, and the suspects that start within them. `target` is the buffer of `to`.
    pub fn copy(&mut self, to: Place, from: Place, bytes: usize, target: &Buffer) {
        let range = from.offset..from.offset + bytes;
        let has_undefined = |source: &&Shadow| source.bits[range.clone()].iter().any(|bits| *bits != DEFINED);
        let Some(source) = self.0.get(&from.buffer).filter(has_undefined) else {
            return self.define(to, bytes, target.bytes);
        };
        let moved = source.suspects.range(range.clone()).map(|(start, (stored, finding))| {
            (start - from.offset + to.offset, ((*stored).min(range.end - start), finding.clone()))
        });
        let (suspects, bits): (Vec<_>, _) = (moved.collect(), source.bits[range].to_vec());
        let shadow = self.0.entry(to.buffer).or_insert_with(|| Shadow::wholly_defined(target));
        shadow.bits[to.offset..][..bytes].copy_from_slice(&bits);
        shadow.suspects.extract_if(to.offset..to.offset + bytes, |_, _| true).for_each(drop);
        shadow.suspects.extend(suspects);
    }

    pub fn undefine(&mut self, buffer: BufferId, bytes: usize) {
        self.0.insert(buffer, Shadow { bits: vec![0; bytes], suspects: BTreeMap::new() });
    }

    pub fn forget(&mut self, buffer: BufferId) {
        self.0.remove(&buffer);
    }

    pub fn define(&mut self, place: Place, bytes: usize, buffer_bytes: usize) {
        if bytes == buffer_bytes {
            self.forget(place.buffer);
        } else if let Some(shadow) = self.0.get_mut(&place.buffer) {
            shadow.bits[place.offset..][..bytes].fill(DEFINED);
        }
    }

    /// Reports the stores whose undefined bits the host is reading. Bytes never written are not an output.
    pub fn take_outputs(&mut self, place: Place, bytes: usize, findings: &mut Findings) {
        let Some(Shadow { bits, suspects }) = self.0.get_mut(&place.buffer) else { return };
        let read = place.offset..place.offset + bytes;
        let overlaps = |start: &usize, (bytes, _): &mut (usize, Arc<Finding>)| start + *bytes > read.start;
        for (start, (bytes, finding)) in
            suspects.extract_if(read.start.saturating_sub(WIDEST_ACCESS)..read.end, overlaps)
        {
            if let Some(offset) =
                (start..start + bytes).find(|byte| read.contains(byte) && bits[*byte] != DEFINED)
            {
                let place = finding.place.clone().map(|place| MemoryPlace { offset: offset as i64, ..place });
                findings.add(Finding { place, ..Finding::clone(&finding) });
            }
        }
    }
}

fn all_defined(shadow: &[u8], access: &Access, transfer: &Transfer) -> bool {
    let (mut all, shadow) = (true, &shadow[transfer.offsets.origin..]);
    let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
    with_constant_size!(bytes, BYTES => lanes::for_each(lanes, |lane| {
        all &= Readable::get(shadow, transfer.offsets.past_origin(lane)) == [DEFINED; BYTES];
    }), 4 32 8 16 12 2 1);
    all
}

impl WaveChecks<'_, '_> {
    fn shadow(&mut self, space: Space, buffer: BufferId) -> Option<&mut [u8]> {
        match space {
            Space::Global => self.shared.defined.0.get_mut(&buffer).map(|shadow| &mut shadow.bits[..]),
            Space::Lds => Some(&mut self.group.defined_lds),
            Space::Scratch => Some(&mut self.state.defined_scratch),
        }
    }

    pub(super) fn load_definedness(
        &mut self,
        access: &Access,
        transfer: &Transfer,
        spaces: &Spaces,
        wave: &Wave,
    ) {
        let shadow = self.shadow(access.space, transfer.buffer);
        let is_clean = shadow.is_none_or(|shadow| all_defined(shadow, access, transfer));
        if !is_clean || self.taint.is_some() {
            self.load_undefined(access, transfer, spaces, wave);
        }
    }

    #[cold]
    fn load_undefined(&mut self, access: &Access, transfer: &Transfer, spaces: &Spaces, wave: &Wave) {
        let (mut undefined, mut origin) = (Data::ZERO, None);
        for lane in lanes::each(access.lanes) {
            let Place { buffer, offset } = transfer.place(lane);
            if let Some(shadow) = self.shadow(access.space, buffer) {
                let mut bits = [0; WIDEST_ACCESS];
                bits.iter_mut()
                    .zip(&shadow[offset..][..access.bytes])
                    .for_each(|(bits, defined)| *bits = !defined);
                undefined.set_bytes(lane, &bits);
            }
            if origin.is_none() && undefined.bytes(lane) != [0; _] {
                let offset =
                    if access.space == Space::Scratch { offset % spaces.scratch_per_lane } else { offset };
                origin = Some(Origin { pc: self.pc, space: access.space, place: Place { buffer, offset } });
            }
        }
        let origin = origin.or(self.taint.and_then(|taint| taint.origin));
        let Kind::Atomic { update, .. } = access.kind else {
            return self
                .state
                .defined
                .change(access, origin, wave, |shadow| access.deliver(&undefined, shadow));
        };
        let lane = lanes::first(access.lanes);
        let (old, [first, second]) = (access.value(&transfer.data, lane), access.operands(wave, lane));
        let (old_bits, mut operand_bits) = (access.value(&undefined, lane), [0; 2]);
        self.state.defined.change(access, origin, wave, |shadow| {
            operand_bits = access.operands(shadow, lane);
            access.return_value(shadow, lane, old_bits);
        });
        // With the operand equal to the old value, a compare-and-swap shows whether it depends on that.
        let patterns =
            PATTERNS.map(|pattern| u64::from(pattern) * 0x1_0000_0001).into_iter().chain([first, second]);
        let new_bits = patterns.fold(0, |bits, pattern| {
            let with = |value: u64, undefined: u64| value & !undefined | pattern & undefined;
            bits | update(old, first, second)
                ^ update(with(old, old_bits), with(first, operand_bits[0]), with(second, operand_bits[1]))
        });
        undefined.set_bytes(lane, &new_bits.to_le_bytes());
        self.store_bits(access, transfer, spaces, &undefined, origin);
    }

    pub(super) fn store_definedness(&mut self, access: &Access, transfer: &Transfer, spaces: &Spaces) {
        if let Some(taint) = self.taint {
            let mut undefined = Data::ZERO;
            self.state.defined.collect(access, &mut undefined);
            return self.store_bits(access, transfer, spaces, &undefined, taint.origin);
        }
        let Some(shadow) = self.shadow(access.space, transfer.buffer) else { return };
        let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
        with_constant_size!(bytes, BYTES => {
            lanes::for_each(lanes, |lane| shadow.put(transfer.offsets.of(lane), [DEFINED; BYTES]))
        }, 4 32 8 16 12 2 1);
    }

    #[cold]
    fn store_bits(
        &mut self,
        access: &Access,
        transfer: &Transfer,
        spaces: &Spaces,
        undefined: &Data,
        origin: Option<Origin>,
    ) {
        let mut suspect = None;
        for lane in lanes::each(access.lanes) {
            let Place { buffer, offset } = transfer.place(lane);
            let bits = &undefined.bytes(lane)[..access.bytes];
            if access.space == Space::Global && bits.iter().any(|bits| *bits != 0) {
                let finding =
                    suspect.get_or_insert_with(|| self.suspect(access, lane, buffer, spaces, origin)).clone();
                self.shared
                    .defined
                    .0
                    .entry(buffer)
                    .or_insert_with(|| Shadow::wholly_defined(spaces.global.exclusive().buffer(buffer)))
                    .suspects
                    .insert(offset, (access.bytes, finding));
            }
            if let Some(shadow) = self.shadow(access.space, buffer) {
                shadow[offset..].iter_mut().zip(bits).for_each(|(defined, undefined)| *defined = !undefined);
            }
        }
    }

    fn suspect(
        &self,
        access: &Access,
        lane: usize,
        buffer: BufferId,
        spaces: &Spaces,
        origin: Option<Origin>,
    ) -> Arc<Finding> {
        let (log, place) =
            (&self.shared.log, memory_place(spaces.global.exclusive(), Space::Global, buffer, 0));
        let message = format!(
            "the output `{}` gets {}",
            place.buffer,
            Origin::describe(origin, log, spaces.global.exclusive())
        );
        Arc::new(log.draft(
            FindingKind::Uninitialized,
            self.position_in(access, lane),
            Account { place: Some(place), message },
        ))
    }
}
