//! The commonest accesses of compiled code, with as little work as possible: a whole wave's consecutive words, or
//! one place that it reads, or a scalar load. They decline whatever else they meet, and `rows` then takes it.

use std::ops::Range;

use gfxmatrix_isa::{Format, sgpr};

use super::compare::differing;
use super::doubt::Doubt;
use super::global::Verb;
use super::spread::Spread;
use super::workgroup::{InWorkgroup, WINDOWS, Workgroup, index_and_pc};
use crate::compile::{Compiler, Shortcut, Tried};
use crate::execute::Op;
use crate::execute::memory::{Kind, Linear, MemoryOp, Piece, Space, with_constant_size};
use crate::lanes::{self, ROW_LANES, Row};
use crate::wave::{Wave, row_of};

const ROW_BYTES: usize = size_of::<Row>();

struct ScalarLoad<const WORDS: usize>;
struct Words<const HALVES: usize, const STORES: bool, const IN_LDS: bool>;

/// The first rows of the address and of the data, and how many words each has.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Operands {
    address: u16,
    address_words: u16,
    data: u16,
    words: u16,
}

/// Adds the shortcut that may serve the access, if there is one, and then what `otherwise` adds.
pub fn add_shortcut(
    compiler: &mut Compiler<InWorkgroup>,
    (op, access): (&Op, &MemoryOp),
    space: Space,
    site: usize,
    otherwise: impl FnOnce(&mut Compiler<InWorkgroup>),
) {
    let (&[Piece { offset, bytes: bytes @ 4.., register }], Some(linear @ Linear { vector, .. })) =
        (&access.pieces[..], access.linear)
    else {
        return otherwise(compiler);
    };
    let Some((terms, constant)) = linear.terms() else { return otherwise(compiler) };
    let sum = (terms, constant.wrapping_add(offset));
    if access.policy.is_scalar {
        let arguments = [site as u64, register as u64];
        return with_constant_size!(linear.words, WORDS => compiler.try_first::<ScalarLoad<WORDS>>(arguments, sum, otherwise), 1 2 3 4 8 16);
    }
    let halves = compiler.halves();
    let [address, data] = [vector.register, register].map(|register| row_of(register, halves) as u16);
    let operands = Operands { address, address_words: vector.words.into(), data, words: bytes as u16 / 4 };
    let arguments = [site as u64, bytemuck::cast(operands)];
    let (stores, in_lds) = match (access.kind, space) {
        _ if vector.words == 0 || space == Space::Lds && op.instruction.format != Format::Lds => {
            return otherwise(compiler);
        }
        (Kind::Load { .. }, Space::Global | Space::Lds) => (false, space == Space::Lds),
        (Kind::Store { .. }, Space::Global | Space::Lds) if bytes == 4 => (true, space == Space::Lds),
        _ => return otherwise(compiler),
    };
    with_constant_size!(halves, HALVES => match (stores, in_lds) {
        (false, false) => compiler.try_first::<Words<HALVES, false, false>>(arguments, sum, otherwise),
        (false, true) => compiler.try_first::<Words<HALVES, false, true>>(arguments, sum, otherwise),
        (true, false) => compiler.try_first::<Words<HALVES, true, false>>(arguments, sum, otherwise),
        (true, true) => compiler.try_first::<Words<HALVES, true, true>>(arguments, sum, otherwise),
    }, 1 2)
}

#[inline(always)]
fn done(group: &mut Workgroup, outcome: Result<(), Doubt>) -> Tried {
    if group.records.note(outcome) { Tried::Done } else { Tried::Stopped }
}

impl<const WORDS: usize> Shortcut<InWorkgroup> for ScalarLoad<WORDS> {
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, [site, register]: [u64; 2], address: u64) -> Tried {
        let (index, pc) = index_and_pc(site as usize);
        let window = &group.windows[index % WINDOWS];
        let Some(offset) = window.find(address & !3, 4 * WORDS) else { return Tried::Declined };
        let registers = &mut wave.scalars[usize::from(register as u8)..][..WORDS];
        window.cells.copy_to(offset, bytemuck::cast_slice_mut(registers));
        if window.is_input {
            return Tried::Done;
        }
        let (record, start) = (&mut group.records.global, window.origin + offset);
        (record.user.pc, record.user.lane) = (pc, lanes::first(wave.exec()));
        let outcome = record.touch(window.buffer, start..start + 4 * WORDS, Verb::ScalarRead);
        done(group, outcome)
    }
}

impl<const HALVES: usize, const STORES: bool, const IN_LDS: bool> Shortcut<InWorkgroup>
    for Words<HALVES, STORES, IN_LDS>
{
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, [site, operands]: [u64; 2], base: u64) -> Tried {
        let (Operands { address, address_words, data, words }, (index, pc)) =
            (bytemuck::cast(operands), index_and_pc(site as usize));
        let (words, window) = (if STORES { 1 } else { usize::from(words) }, &group.windows[index % WINDOWS]);
        let stride = wave.rows[usize::from(address)].0[1].wrapping_sub(wave.rows[usize::from(address)].0[0]);
        let is_shared = !STORES && stride == 0;
        if stride != 4 && !is_shared || wave.scalars[sgpr::EXEC.into()..][..HALVES] != [u32::MAX; HALVES] {
            return Tried::Declined;
        }
        let (bytes, mut offsets) = (4 * words + if is_shared { 0 } else { ROW_BYTES - 4 }, [0; HALVES]);
        for (half, offset) in offsets.iter_mut().enumerate() {
            let row = usize::from(address) + half;
            let high = if !IN_LDS && address_words == 2 { Some(&wave.rows[row + HALVES]) } else { None };
            let found = Spread::of_words(&wave.rows[row], high, is_shared, group.simd)
                .map(|own| own.wrapping_add(base));
            *offset = match found {
                Some(start) if IN_LDS && start as u32 as usize + bytes <= group.lds.len() => {
                    start as u32 as usize
                }
                Some(start) if !IN_LDS && let Some(offset) = window.find(start, bytes) => offset,
                _ => return Tried::Declined,
            };
        }
        for (half, offset) in offsets.into_iter().enumerate() {
            let rows = &mut wave.rows[usize::from(data) + half..][..(words - 1) * HALVES + 1];
            let outcome = match IN_LDS {
                true => Self::in_lds(group, offset..offset + bytes, rows),
                false => {
                    (group.records.global.user.pc, group.records.global.user.lane) = (pc, ROW_LANES * half);
                    Self::in_buffer(group, (index % WINDOWS, half), offset..offset + bytes, rows)
                }
            };
            if outcome.is_err() {
                return done(group, outcome);
            }
        }
        Tried::Done
    }
}

impl<const HALVES: usize, const STORES: bool, const IN_LDS: bool> Words<HALVES, STORES, IN_LDS> {
    const VERB: Verb = if STORES { Verb::Write } else { Verb::Read };

    #[inline(always)]
    fn in_lds(group: &mut Workgroup, range: Range<usize>, rows: &mut [Row]) -> Result<(), Doubt> {
        let effect = group.records.lds.effect(Some(Self::VERB));
        group.records.lds.touch(range.clone(), effect)?;
        let lds = &mut group.lds[range];
        match STORES {
            true => lds.copy_from_slice(bytemuck::bytes_of(&rows[0])),
            false => {
                Self::load(rows, lds.len(), |at, bytes| bytes.copy_from_slice(&lds[at..][..bytes.len()]))
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn in_buffer(
        group: &mut Workgroup,
        (window, half): (usize, usize),
        range: Range<usize>,
        rows: &mut [Row],
    ) -> Result<(), Doubt> {
        let (window, record) = (&mut group.windows[window], &mut group.records.global);
        window.prefetch_after(range.clone(), half);
        let (cells, start) = (window.cells.skip(range.start), window.origin + range.start);
        if STORES && record.wants_footprint() {
            let mut old = Row::ZERO;
            cells.copy_to(0, bytemuck::bytes_of_mut(&mut old));
            record.note_changes_in_row(window.buffer, start, 4, differing(&old, &rows[0], group.simd));
        }
        if STORES || !window.is_input {
            record.touch(window.buffer, start..start + range.len(), Self::VERB)?;
        }
        match STORES {
            true => cells.copy_from(0, bytemuck::bytes_of(&rows[0])),
            false => Self::load(rows, range.len(), |at, bytes| cells.copy_to(at, bytes)),
        }
        Ok(())
    }

    /// Fewer bytes than a row are those that all lanes share.
    #[inline(always)]
    fn load(rows: &mut [Row], bytes: usize, read: impl Fn(usize, &mut [u8])) {
        let mut word = 0;
        while let Some(row) = rows.get_mut(word * HALVES) {
            if bytes < ROW_BYTES {
                let mut shared = [0; 4];
                read(4 * word, &mut shared);
                *row = Row::splat(u32::from_le_bytes(shared));
            } else {
                read(4 * word, bytemuck::bytes_of_mut(row));
            }
            word += 1;
        }
    }
}
