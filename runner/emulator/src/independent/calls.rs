//! Chooses what compiled code calls for a memory instruction.

use gfxmatrix_isa::{Format, Opcode};

use super::rows::{ADD, LOAD, STORE, UPDATE, VectorAccess, move_window, parts};
use super::words::add_shortcut;
use super::workgroup::{InWorkgroup, SECOND_PIECE, Workgroup, index_and_pc};
use crate::compile::{Callee, Compiler};
use crate::execute::memory::{Access, Kind, Linear, MemoryOp, Piece, Space, with_constant_size};
use crate::execute::{Op, PRIVATE_APERTURE};
use crate::lanes::{self, ROW_LANES, Row};
use crate::wave::Wave;

/// For one that has left its window.
struct ScalarLoad;

struct ScratchAccess;

/// Says whether the access is of such a kind. It has lately gone to `recent`. If the seed orders atomics, those in
/// global memory are left to the interpreter.
pub fn add_call(
    compiler: &mut Compiler<InWorkgroup>,
    (op, access): (&Op, &MemoryOp),
    recent: Space,
    is_ordered: bool,
    site: usize,
) -> bool {
    let (Some(Linear { space, .. }), bytes) = (access.linear, access.pieces[0].bytes) else { return false };
    let space = match (op.instruction.format, recent) {
        (Format::Flat, _) | (Format::Buffer, Space::Scratch) => recent,
        _ => space,
    };
    let is_sum = op.instruction.opcode == Opcode::ATOMIC_ADD_U32
        && matches!(access.kind, Kind::Atomic { dst: None, .. });
    let call: fn(&mut Compiler<InWorkgroup>, usize) = match (access.kind, space) {
        (Kind::Load { .. }, _) if access.policy.is_scalar && bytes == 4 && !access.policy.is_coherent => {
            Compiler::call::<ScalarLoad>
        }
        _ if access.policy.is_scalar => return false,
        (_, Space::Scratch) => Compiler::call::<ScratchAccess>,
        (_, Space::Lds) if is_sum => Compiler::call::<VectorAccess<4, ADD, true>>,
        (Kind::Atomic { .. }, Space::Lds) if bytes == 4 => Compiler::call::<VectorAccess<4, UPDATE, true>>,
        (_, Space::Global) if is_sum && !is_ordered => Compiler::call::<VectorAccess<4, ADD, false>>,
        (Kind::Load { .. }, Space::Lds) => {
            with_constant_size!(bytes, BYTES => Compiler::call::<VectorAccess<BYTES, LOAD, true>>)
        }
        (Kind::Store { .. }, Space::Lds) => {
            with_constant_size!(bytes, BYTES => Compiler::call::<VectorAccess<BYTES, STORE, true>>)
        }
        _ if access.policy.is_coherent => return false,
        (Kind::Load { .. }, Space::Global) => {
            with_constant_size!(bytes, BYTES => Compiler::call::<VectorAccess<BYTES, LOAD, false>>)
        }
        (Kind::Store { .. }, Space::Global) => {
            with_constant_size!(bytes, BYTES => Compiler::call::<VectorAccess<BYTES, STORE, false>>)
        }
        _ => return false,
    };
    // Lanes may overlap, so the whole wave stores one piece before the next.
    let calls = if let Kind::Store { .. } = access.kind { access.pieces.len() } else { 1 };
    add_shortcut(compiler, (op, access), space, site, |compiler| {
        (0..calls).for_each(|piece| call(compiler, site | (piece * SECOND_PIECE)))
    });
    true
}

impl Callee<InWorkgroup> for ScalarLoad {
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, site: usize) -> bool {
        let index = index_and_pc(site).0;
        let Some((_, linear)) = parts(group.program.op(index)) else { return false };
        move_window(group, index, linear.scalar_address(wave), true);
        group.interpret(wave, site)
    }
}

impl Callee<InWorkgroup> for ScratchAccess {
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, site: usize) -> bool {
        let Some((op, linear)) = parts(group.program.op(index_and_pc(site).0)) else { return false };
        let (Piece { bytes, register, .. }, lanes) = (op.pieces[0], wave.exec());
        let Some(base) = linear.scratch_base(wave).filter(|_| lanes != 0) else {
            return group.interpret(wave, site);
        };
        let access =
            Access { space: Space::Scratch, kind: op.kind, policy: op.policy, lanes, bytes, register };
        let (scratch, size) = (&mut group.records.scratch, group.records.scratch_bytes);
        if linear.vector.words == 0 && scratch.access_rows(&access, base as u32 as usize, size, wave) {
            return true;
        }
        let (mut offsets, is_flat) = ([Row::ZERO; 2], linear.vector.words == 2);
        for (half, lanes) in lanes::rows(lanes) {
            if is_flat && !is_private(linear.vector.row(wave, 1, half), lanes) {
                return group.interpret(wave, site);
            }
            offsets[half] = *linear.vector.row(wave, 0, half);
        }
        let outcome = scratch.access(&access, (&offsets, base as u32), size, wave);
        group.records.note(outcome)
    }
}

/// Whether these lanes' flat addresses, with these high words, all lie in scratch.
#[inline(always)]
fn is_private(high: &Row, lanes: u32) -> bool {
    let (active, mut strays) = (Row::spread(lanes), 0);
    for lane in 0..ROW_LANES {
        strays |= (high.0[lane] ^ (PRIVATE_APERTURE >> 32) as u32) & active.0[lane];
    }
    strays == 0
}
