//! `fine-grained-atomic`: float atomics that the hardware does not carry out on memory that is coherent with the host.

use gfxmatrix_isa::Opcode::{self, *};

use super::WaveChecks;
use super::log::{Description, memory_place};
use crate::FindingKind::FineGrainedAtomic;
use crate::execute::memory::{Access, Space, Transfer};
use crate::lanes;
use crate::memory::{Memory, Place};

const FLOAT_ATOMICS: [Opcode; 8] = [
    ATOMIC_ADD_F32,
    ATOMIC_ADD_F64,
    ATOMIC_MIN_F32,
    ATOMIC_MAX_F32,
    ATOMIC_MIN_F64,
    ATOMIC_MAX_F64,
    ATOMIC_PK_ADD_F16,
    ATOMIC_PK_ADD_BF16,
];

impl WaveChecks<'_, '_> {
    /// For an atomic in global memory.
    pub(super) fn check_grain(&mut self, access: &Access, transfer: &Transfer, memory: &Memory) {
        let (isa, lane) = (self.shared.dispatch.model.isa, lanes::first(access.lanes));
        let Place { buffer, offset } = transfer.place(lane);
        if self.opcode.is_some_and(|opcode| FLOAT_ATOMICS.contains(&opcode))
            && !isa.capabilities().fine_grained_float_atomics
            && !memory.buffer(buffer).fine_grained.around(offset).is_empty()
        {
            self.shared.log.report(FineGrainedAtomic, self.position(lane), |_| {
                let place = memory_place(memory, Space::Global, buffer, offset as i64);
                let message = format!(
                    "hardware float atomic at {place}, which is fine-grained memory; {} may drop the update there",
                    isa.name()
                );
                Description { message, place: Some(place) }
            });
        }
    }
}
