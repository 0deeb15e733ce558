//! The memory accesses of compiled code, a row of lanes at a time. Each size and space has a function of its own, and
//! lanes that are evenly spaced make one range. A row that leaves its buffer goes to the interpreter.

use gfxmatrix_isa::{Opcode, sgpr};

use super::global::{Verb, require};
use super::spread::{Shape, Spread};
use super::workgroup::{InWorkgroup, SECOND_PIECE, WINDOWS, Window, Workgroup, index_and_pc};
use crate::compile::{Callee, Compiler};
use crate::execute::memory::{Kind, Linear, MemoryOp, OCTET, OCTET_BYTES, Piece, Space, with_constant_size};
use crate::execute::{Action, Op};
use crate::lanes::{self, ROW_LANES, Row};
use crate::memory::Cells;
use crate::wave::{Wave, row_of};

const LOAD: u8 = 0;
const STORE: u8 = 1;
/// Of words, with no result.
const ADD: u8 = 2;

const WORD_OFFSETS: Row = Row::word_offsets(ROW_LANES);

struct VectorAccess<const BYTES: usize, const WHAT: u8, const IN_LDS: bool>;
struct ScalarLoad<const WORDS: usize>;

/// Says whether the access is of such a kind.
pub fn add_call(compiler: &mut Compiler<InWorkgroup>, op: &Op, access: &MemoryOp, site: usize) -> bool {
    let (Some(Linear { space, words, .. }), bytes) = (access.linear, access.pieces[0].bytes) else {
        return false;
    };
    let is_sum = op.instruction.opcode == Opcode::ATOMIC_ADD_U32
        && matches!(access.kind, Kind::Atomic { dst: None, .. });
    match (access.kind, space) {
        (Kind::Load { .. }, _) if access.policy.is_scalar && bytes == 4 && !access.policy.is_coherent => {
            with_constant_size!(words, WORDS => compiler.call::<ScalarLoad<WORDS>>(site), 1 2 3 4 8 16)
        }
        _ if access.policy.is_scalar => return false,
        (_, Space::Lds) if is_sum => compiler.call::<VectorAccess<4, ADD, true>>(site),
        (_, Space::Global) if is_sum => compiler.call::<VectorAccess<4, ADD, false>>(site),
        (Kind::Load { .. }, Space::Lds) => {
            with_constant_size!(bytes, BYTES => compiler.call::<VectorAccess<BYTES, LOAD, true>>(site))
        }
        // Lanes may overlap, so the whole wave stores one piece before the next.
        (Kind::Store { .. }, Space::Lds) => {
            for site in (0..access.pieces.len()).map(|piece| site | (piece * SECOND_PIECE)) {
                with_constant_size!(bytes, BYTES => compiler.call::<VectorAccess<BYTES, STORE, true>>(site))
            }
        }
        _ if access.policy.is_coherent => return false,
        (Kind::Load { .. }, Space::Global) => {
            with_constant_size!(bytes, BYTES => compiler.call::<VectorAccess<BYTES, LOAD, false>>(site))
        }
        (Kind::Store { .. }, Space::Global) => {
            with_constant_size!(bytes, BYTES => compiler.call::<VectorAccess<BYTES, STORE, false>>(site))
        }
        _ => return false,
    }
    true
}

#[inline(always)]
fn parts(op: &Op) -> Option<(&MemoryOp, &Linear)> {
    let Action::Memory(access) = &op.action else { return None };
    Some((access, access.linear.as_ref()?))
}

impl Window<'_> {
    /// Where these bytes start in it.
    #[inline(always)]
    fn find(&self, address: u64, bytes: usize) -> Option<usize> {
        let offset = address.wrapping_sub(self.address) as usize;
        (offset < self.cells.len() && bytes <= self.cells.len() - offset).then_some(offset)
    }
}

/// Points an instruction's window at the address, if that is in a buffer.
#[cold]
#[inline(never)]
fn move_window(group: &mut Workgroup, index: usize, address: u64, reads: bool) {
    let window = &mut group.windows[index % WINDOWS];
    let Ok(place) = group.memory.layout.locate_in_arena(address, 1) else { return };
    let (reach, buffer) = (
        group.memory.layout.buffer(place.buffer).reach(place.offset),
        group.records.global.find(place.buffer),
    );
    *window = Window {
        address: address - (place.offset - reach.start) as u64,
        cells: group.memory.cells(place.buffer).skip(reach.start).take(reach.len()),
        origin: reach.start,
        buffer,
        is_input: reads && group.records.global.reads_anywhere(buffer),
    };
}

impl<const WORDS: usize> Callee<InWorkgroup> for ScalarLoad<WORDS> {
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, site: usize) -> bool {
        let (index, pc) = index_and_pc(site);
        let Some((access, linear)) = parts(group.program.op(index)) else { return false };
        let (address, window) = (linear.scalar_address(wave), &group.windows[index % WINDOWS]);
        let Some(offset) = window.find(address, 4 * WORDS) else {
            move_window(group, index, address, true);
            return group.interpret(wave, site);
        };
        let registers = &mut wave.scalars[usize::from(access.pieces[0].register as u8)..][..WORDS];
        window.cells.copy_to(offset, bytemuck::cast_slice_mut(registers));
        window.is_input || {
            let (record, start) = (&mut group.records.global, window.origin + offset);
            (record.user.pc, record.user.lane) = (pc, lanes::first(wave.exec()));
            let outcome = record.touch(window.buffer, start..start + 4 * WORDS, Verb::ScalarRead);
            group.records.note(outcome)
        }
    }
}

/// The bytes that a row reaches, from its lowest address on.
enum Reach<'a> {
    Lds(&'a mut [u8]),
    Global(Cells<'a>),
}

impl Reach<'_> {
    #[inline(always)]
    fn read(&self, offset: usize, bytes: &mut [u8]) {
        match self {
            Self::Lds(lds) => bytes.copy_from_slice(&lds[offset..offset + bytes.len()]),
            Self::Global(cells) => cells.copy_to(offset, bytes),
        }
    }

    #[inline(always)]
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        match self {
            Self::Lds(lds) => lds[offset..offset + bytes.len()].copy_from_slice(bytes),
            Self::Global(cells) => cells.copy_from(offset, bytes),
        }
    }
}

impl<const BYTES: usize, const WHAT: u8, const IN_LDS: bool> Callee<InWorkgroup>
    for VectorAccess<BYTES, WHAT, IN_LDS>
{
    #[inline(always)]
    fn call(group: &mut Workgroup, wave: &mut Wave, site: usize) -> bool {
        for half in 0..wave.halves {
            let lanes = wave.scalar(sgpr::EXEC + half as u8);
            if lanes != 0
                && !Self::row(group, wave, site, half, lanes)
                    .unwrap_or_else(|| interpret_row(group, wave, site, half))
            {
                return false;
            }
        }
        true
    }
}

#[cold]
#[inline(never)]
fn interpret_row(group: &mut Workgroup, wave: &mut Wave, site: usize, half: usize) -> bool {
    let exec = wave.exec();
    wave.set_mask(sgpr::EXEC, exec & u64::from(u32::MAX) << (ROW_LANES * half));
    let goes_on = group.interpret(wave, site);
    wave.set_mask(sgpr::EXEC, exec);
    goes_on
}

impl<const BYTES: usize, const WHAT: u8, const IN_LDS: bool> VectorAccess<BYTES, WHAT, IN_LDS> {
    const WORDS: usize = BYTES.div_ceil(4);
    const VERB: Verb = [Verb::Read, Verb::Write, Verb::Count(Opcode::ATOMIC_ADD_U32)][WHAT as usize];

    /// `None` if nothing has happened. Otherwise, whether it has raised no doubt.
    #[inline(always)]
    fn row(group: &mut Workgroup, wave: &mut Wave, site: usize, half: usize, lanes: u32) -> Option<bool> {
        let vector = parts(group.program.op(index_and_pc(site).0))?.1.vector;
        let (low, high) =
            (vector.row(wave, 0, half), if IN_LDS { &Row::ZERO } else { vector.row(wave, 1, half) });
        // Everything that follows is compiled a second time for these constants.
        if BYTES >= 4
            && lanes == u32::MAX
            && let Some(least) = Spread::of_words(low, high)
        {
            let spread = Spread { least, span: 4 * (ROW_LANES as u32 - 1), shape: Shape::Stride(4) };
            return Self::perform(group, wave, site, (half, u32::MAX), spread, &WORD_OFFSETS);
        }
        let (spread, mut offsets) = (Spread::of(low, high, lanes, BYTES)?, *low);
        offsets.update(|low| low.wrapping_sub(spread.least as u32));
        Self::perform(group, wave, site, (half, lanes), spread, &offsets)
    }

    /// The offsets count from the lowest address.
    #[inline(always)]
    fn perform(
        group: &mut Workgroup,
        wave: &mut Wave,
        site: usize,
        (half, lanes): (usize, u32),
        spread: Spread,
        offsets: &Row,
    ) -> Option<bool> {
        let (index, pc) = index_and_pc(site);
        let (access, linear) = parts(group.program.op(index))?;
        let (base, end) = linear.base(wave)?;
        let (address, bytes, shape) =
            (base.wrapping_add(spread.least), spread.span as usize + BYTES, spread.shape);
        // The fewest lanes that touch the same memory, if each takes `size` bytes.
        let leaders = if matches!(shape, Shape::SharedByOctets | Shape::ConsecutiveInOctets) {
            0x0101_0101
        } else {
            lanes
        };
        let size = if shape == Shape::ConsecutiveInOctets { OCTET_BYTES } else { BYTES };
        let each = || lanes::each(leaders.into()).map(|lane| offsets.0[lane % ROW_LANES] as usize);
        let is_one_range = matches!(shape, Shape::Stride(stride) if stride as usize <= BYTES);
        if IN_LDS {
            let start = |piece: &Piece| address.wrapping_add(piece.offset) as u32 as usize;
            access.pieces.iter().all(|piece| start(piece) + bytes <= group.lds.len()).then_some(())?;
            let effect = group.records.lds.effect(Some(Self::VERB));
            let piece = usize::from(site & SECOND_PIECE != 0);
            for piece in if WHAT == STORE { &access.pieces[piece..=piece] } else { &access.pieces[..] } {
                let (start, record) = (start(piece), &mut group.records.lds);
                let is_alone = match size {
                    _ if is_one_range => record.touch(start..start + bytes, effect),
                    OCTET_BYTES => record.touch_each::<OCTET_BYTES>(start..start + bytes, each(), effect),
                    _ if leaders == u32::MAX => record.touch_each::<BYTES>(
                        start..start + bytes,
                        offsets.0.iter().map(|it| *it as usize),
                        effect,
                    ),
                    _ => record.touch_each::<BYTES>(start..start + bytes, each(), effect),
                };
                if !group.records.note(require(is_alone)) {
                    return Some(false);
                }
                let reach = Reach::Lds(&mut group.lds[start..start + bytes]);
                Self::transfer(
                    reach,
                    (shape, lanes),
                    offsets,
                    access.kind,
                    wave,
                    row_of(piece.register, wave.halves) + half,
                );
            }
            return Some(true);
        }
        // Only an aligned atomic is indivisible.
        let is_aligned = || each().fold(address as usize, |bits, offset| bits | offset).is_multiple_of(BYTES);
        (address.saturating_add(bytes as u64) <= end && (WHAT != ADD || is_aligned())).then_some(())?;
        let window = &group.windows[index % WINDOWS];
        let Some(offset) = window.find(address, bytes) else {
            move_window(group, index, address, WHAT == LOAD);
            return None;
        };
        if WHAT != LOAD || !window.is_input {
            let (record, start) = (&mut group.records.global, window.origin + offset);
            (record.user.pc, record.user.lane) = (pc, ROW_LANES * half + lanes::first(lanes.into()));
            if WHAT == STORE && record.wants_footprint() {
                let first = row_of(access.pieces[0].register, wave.halves) + half;
                let changing = Self::changing(
                    window.cells.skip(offset),
                    (shape, lanes),
                    offsets,
                    access.kind,
                    wave,
                    first,
                );
                if is_one_range && (changing == 0 || changing == lanes) {
                    record.note_change(window.buffer, start..start + bytes, changing != 0);
                } else {
                    let offset = |lane: usize| start + offsets.0[lane % ROW_LANES] as usize;
                    record.note_changes(window.buffer, [lanes, changing].map(u64::from), BYTES, offset);
                }
            }
            let outcome = match is_one_range {
                true => record.touch(window.buffer, start..start + bytes, Self::VERB),
                false => {
                    record.touch_each(window.buffer, each().map(|offset| start + offset), size, Self::VERB)
                }
            };
            if !group.records.note(outcome) {
                return Some(false);
            }
        }
        let (reach, register) = (Reach::Global(window.cells.skip(offset)), access.pieces[0].register);
        Self::transfer(
            reach,
            (shape, lanes),
            offsets,
            access.kind,
            wave,
            row_of(register, wave.halves) + half,
        );
        Some(true)
    }

    /// The lanes of a store that will change memory. The arguments are those of `transfer`.
    #[inline(always)]
    fn changing(
        cells: Cells,
        (shape, lanes): (Shape, u32),
        offsets: &Row,
        kind: Kind,
        wave: &Wave,
        first: usize,
    ) -> u32 {
        let (mut old, mut changing) = (Row::ZERO, 0);
        if BYTES == 4 && (shape, lanes) == (Shape::Stride(4), u32::MAX) {
            cells.copy_to(0, bytemuck::bytes_of_mut(&mut old));
            for (lane, (old, new)) in old.0.iter().zip(&wave.rows[first].0).enumerate() {
                changing |= u32::from(old != new) << lane;
            }
            return changing;
        }
        for lane in lanes::each(lanes.into()).map(|lane| lane % ROW_LANES) {
            let (old, new) = (&mut [0; BYTES], Self::stored(&wave.rows[first..], wave.halves, lane, kind));
            cells.copy_to(offsets.0[lane] as usize, old);
            changing |= u32::from(old[..] != bytemuck::bytes_of(&new)[..BYTES]) << lane;
        }
        changing
    }

    /// One lane's data. `rows` start with that of the first word.
    #[inline(always)]
    fn stored(rows: &[Row], halves: usize, lane: usize, kind: Kind) -> [u32; 4] {
        let (low, mut words) = (if let (..4, Kind::Store { low }) = (BYTES, kind) { low } else { 0 }, [0; 4]);
        for (word, value) in words.iter_mut().enumerate().take(Self::WORDS) {
            *value = rows[word * halves].0[lane % ROW_LANES] >> low;
        }
        words
    }

    /// `first` is the row of the first word.
    #[inline(always)]
    fn transfer(
        mut reach: Reach,
        (shape, lanes): (Shape, u32),
        offsets: &Row,
        kind: Kind,
        wave: &mut Wave,
        first: usize,
    ) {
        let (halves, is_words) = (wave.halves, (shape, lanes) == (Shape::Stride(4), u32::MAX));
        let rows = &mut wave.rows[first..][..(Self::WORDS - 1) * halves + 1];
        let kept = if let (..4, Kind::Load { kept, .. }) = (BYTES, kind) { kept } else { 0 };
        let octets =
            || (0..ROW_LANES).step_by(OCTET).map(|lane| (lane..lane + OCTET, offsets.0[lane] as usize));
        match (WHAT, shape) {
            (LOAD, _) if BYTES >= 4 && is_words => {
                for word in 0..Self::WORDS {
                    reach.read(4 * word, bytemuck::bytes_of_mut(&mut rows[word * halves]));
                }
            }
            (LOAD, Shape::Stride(0)) => {
                let words = Self::read(&reach, 0, kind);
                for word in 0..Self::WORDS {
                    rows[word * halves].merge(&Row::splat(words[word]), lanes, !kept);
                }
            }
            (LOAD, Shape::SharedByOctets) if BYTES >= 4 => {
                for (octet, offset) in octets() {
                    let words = Self::read(&reach, offset, kind);
                    for word in 0..Self::WORDS {
                        rows[word * halves].0[octet.clone()].fill(words[word]);
                    }
                }
            }
            (LOAD, Shape::ConsecutiveInOctets) => {
                for (octet, offset) in octets() {
                    reach.read(offset, bytemuck::cast_slice_mut(&mut rows[0].0[octet]));
                }
            }
            (LOAD, _) => lanes::for_each(
                lanes.into(),
                #[inline(always)]
                |lane| {
                    let words = Self::read(&reach, offsets.0[lane % ROW_LANES] as usize, kind);
                    for word in 0..Self::WORDS {
                        let register = &mut rows[word * halves].0[lane % ROW_LANES];
                        *register = *register & kept | words[word];
                    }
                },
            ),
            (STORE, _) if BYTES == 4 && is_words => reach.write(0, bytemuck::bytes_of(&rows[0])),
            (STORE, Shape::ConsecutiveInOctets) => {
                for (octet, offset) in octets() {
                    reach.write(offset, bytemuck::cast_slice(&rows[0].0[octet]));
                }
            }
            _ => lanes::for_each(
                lanes.into(),
                #[inline(always)]
                |lane| {
                    let (offset, words) =
                        (offsets.0[lane % ROW_LANES] as usize, Self::stored(rows, halves, lane, kind));
                    match (WHAT, &reach) {
                        (ADD, Reach::Global(cells)) => {
                            _ = cells.update(offset, 4, |old| old + u64::from(words[0]))
                        }
                        (ADD, _) => reach.write(
                            offset,
                            &words[0].wrapping_add(Self::read(&reach, offset, kind)[0]).to_le_bytes(),
                        ),
                        _ => reach.write(offset, &bytemuck::bytes_of(&words)[..BYTES]),
                    }
                },
            ),
        }
    }

    #[inline(always)]
    fn read(reach: &Reach, offset: usize, kind: Kind) -> [u32; 4] {
        let mut bytes = [[0; 4]; 4];
        reach.read(offset, &mut bytes.as_flattened_mut()[..BYTES]);
        let [first, second, third, fourth] = bytemuck::cast(bytes);
        [if BYTES < 4 { kind.shape(BYTES, first) } else { first }, second, third, fourth]
    }
}
