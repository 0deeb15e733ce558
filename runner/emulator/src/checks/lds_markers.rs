//! Recognises LDS addresses that are out of range on purpose.
//!
//! Hardware drops a write beyond LDS, and a read there gives zero. Generated code uses that to mask lanes and to
//! clear registers. It then names a constant far beyond any LDS, whereas a wrong index is computed.

use std::sync::Arc;

use gfxmatrix_isa::Opcode::*;
use gfxmatrix_isa::{Instruction, Value, decode};

use crate::execute::Setting;
use crate::module::Module;

/// No GPU has as much LDS, and an address closer to zero than this, from below, is a negative index.
const FAR: u32 = 1 << 20;
/// Code may add a lane's own offset to a marker.
const REACH: u32 = 1 << 16;
/// Triton's, which the compiler may fold into the arithmetic around it.
const LARGEST_SIGNED: u32 = i32::MAX as u32;
/// How much of a kernel is searched, in bytes.
const LONGEST_KERNEL: u64 = 1 << 20;

pub struct LdsMarkers {
    module: Arc<Module>,
    setting: Setting,
    entry: u64,
    /// The code before this has been searched.
    searched: u64,
    markers: Vec<u32>,
}

impl LdsMarkers {
    pub fn new(module: Arc<Module>, setting: Setting, entry: u64) -> Self {
        Self { module, setting, entry, searched: entry, markers: vec![LARGEST_SIGNED] }
    }

    /// Whether `address` comes from a far constant that the kernel puts into a register before `pc`.
    pub fn explain(&mut self, pc: u64, address: u32) -> bool {
        let Setting { isa, wave_size, .. } = self.setting;
        let mut is_marked = self.markers.iter().any(|marker| address.wrapping_sub(*marker) < REACH);
        while !is_marked && is_far(address) && self.searched < pc.min(self.entry + LONGEST_KERNEL) {
            let code = self.module.object.code_from(self.searched);
            let Some(instruction) = code.and_then(|code| decode(isa, wave_size, code).ok()) else { break };
            self.searched += u64::from(instruction.bytes);
            let halves = std::iter::once(&instruction).chain(instruction.paired.as_deref());
            for marker in halves.flat_map(constants).filter(|constant| is_far(*constant)) {
                is_marked |= address.wrapping_sub(marker) < REACH;
                if !self.markers.contains(&marker) {
                    self.markers.push(marker);
                }
            }
        }
        is_marked
    }
}

fn is_far(address: u32) -> bool {
    (FAR..FAR.wrapping_neg()).contains(&address)
}

/// Those that a move or a selection may leave in its destination.
fn constants(instruction: &Instruction) -> impl Iterator<Item = u32> {
    instruction.src.iter().filter_map(|source| match (instruction.opcode, source.value) {
        (V_MOV_B32 | S_MOV_B32 | V_CNDMASK_B32 | S_CSELECT_B32, Value::Literal(bits)) => Some(bits),
        (V_BFREV_B32 | S_BREV_B32, Value::InlineInteger(bits)) => {
            Some((i32::from(bits) as u32).reverse_bits())
        }
        _ => None,
    })
}
