//! The vector accesses of compiled code, a row of lanes at a time. Each size and space has a function of its own, and
//! lanes that are evenly spaced make one range. A row that leaves its buffer goes to the interpreter.

use gfxmatrix_isa::{Opcode, sgpr};

use super::global::Verb;
use super::spread::{Shape, Spread, WORD_OFFSETS};
use super::workgroup::{InWorkgroup, SECOND_PIECE, WINDOWS, Window, Workgroup, index_and_pc};
use crate::compile::Callee;
use crate::execute::memory::{Kind, Linear, MemoryOp, OCTET, OCTET_BYTES, Piece};
use crate::execute::{Action, Op, SHARED_APERTURE};
use crate::lanes::{self, ROW_LANES, Row};
use crate::memory::Cells;
use crate::wave::{Wave, row_of};

pub const LOAD: u8 = 0;
pub const STORE: u8 = 1;
/// Of words, with no result.
pub const ADD: u8 = 2;
/// Any other atomic on words.
pub const UPDATE: u8 = 3;

pub struct VectorAccess<const BYTES: usize, const WHAT: u8, const IN_LDS: bool>;

#[inline(always)]
pub fn parts(op: &Op) -> Option<(&MemoryOp, &Linear)> {
    let Action::Memory(access) = &op.action else { return None };
    Some((access, access.linear.as_ref()?))
}

/// Points an instruction's window at the address, if that is in a buffer. Only the interpreter reaches a shared one.
#[cold]
#[inline(never)]
pub fn move_window(group: &mut Workgroup, index: usize, address: u64, reads: bool) {
    let window = &mut group.windows[index % WINDOWS];
    let Ok(place) = group.memory.layout.locate_in_arena(address, 1) else { return };
    if group.records.global.shares(place.buffer) {
        return;
    }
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
        recent: [0; 2],
    };
}

/// The bytes that a row reaches, from its lowest address on.
enum Reach<'a> {
    Lds(&'a mut [u8]),
    Global(Cells<'a>),
    /// Other threads may be counting in them.
    Contended(Cells<'a>),
}

impl Reach<'_> {
    #[inline(always)]
    fn read(&self, offset: usize, bytes: &mut [u8]) {
        match self {
            Self::Lds(lds) => bytes.copy_from_slice(&lds[offset..offset + bytes.len()]),
            Self::Global(cells) | Self::Contended(cells) => cells.copy_to(offset, bytes),
        }
    }

    #[inline(always)]
    fn write(&mut self, offset: usize, bytes: &[u8]) {
        match self {
            Self::Lds(lds) => lds[offset..offset + bytes.len()].copy_from_slice(bytes),
            Self::Global(cells) | Self::Contended(cells) => cells.copy_from(offset, bytes),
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
            match if lanes == 0 { Some(true) } else { Self::row(group, wave, site, half, lanes) } {
                Some(true) => {}
                Some(false) => return false,
                None => return interpret_rows(group, wave, site, half),
            }
        }
        true
    }
}

/// From `first` on. They go together, since the checks on order count instructions.
#[cold]
#[inline(never)]
fn interpret_rows(group: &mut Workgroup, wave: &mut Wave, site: usize, first: usize) -> bool {
    let exec = wave.exec();
    wave.set_mask(sgpr::EXEC, exec & u64::MAX << (ROW_LANES * first));
    let goes_on = group.interpret(wave, site);
    wave.set_mask(sgpr::EXEC, exec);
    goes_on
}

#[inline(always)]
fn update_words(lds: &mut [u8], offsets: &Row, op: &MemoryOp, (half, lanes): (usize, u32), wave: &mut Wave) {
    let Kind::Atomic { update, second, dst } = op.kind else { return };
    let row = |register| row_of(register, wave.halves) + half;
    let (first, mut olds) = (&wave.rows[row(op.pieces[0].register)], Row::ZERO);
    let second = second.map_or(&Row::ZERO, |register| &wave.rows[row(register)]);
    for lane in lanes::each(lanes.into()).map(|lane| lane % ROW_LANES) {
        let word = &mut lds[offsets.0[lane] as usize..][..4];
        olds.0[lane] = bytemuck::pod_read_unaligned(word);
        let new = update(olds.0[lane].into(), first.0[lane].into(), second.0[lane].into());
        word.copy_from_slice(&(new as u32).to_le_bytes());
    }
    if let Some(dst) = dst.map(row) {
        wave.rows[dst].merge(&olds, lanes, u32::MAX);
    }
}

impl<const BYTES: usize, const WHAT: u8, const IN_LDS: bool> VectorAccess<BYTES, WHAT, IN_LDS> {
    const WORDS: usize = BYTES.div_ceil(4);
    /// That of an update depends on its opcode.
    const VERB: Verb = match WHAT {
        LOAD => Verb::Read,
        STORE => Verb::Write,
        _ => Verb::Count(Opcode::ATOMIC_ADD_U32),
    };
    /// Each lane's bytes follow those of the lane before.
    const PACKED: (Shape, u32) = (Shape::Stride(BYTES as u32), u32::MAX);

    /// `None` if nothing has happened. Otherwise, whether it has raised no doubt.
    #[inline(always)]
    fn row(group: &mut Workgroup, wave: &mut Wave, site: usize, half: usize, lanes: u32) -> Option<bool> {
        let vector = parts(group.program.op(index_and_pc(site).0))?.1.vector;
        let (low, high) = (vector.row(wave, 0, half), vector.row(wave, 1, half));
        // Everything that follows is compiled a second time for these constants.
        if BYTES >= 4
            && WHAT <= STORE
            && lanes == u32::MAX
            && let Some(least) = Spread::of_words(low, Some(high), false, group.simd)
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
            (linear.vector.words != 2 || spread.least >> 32 == SHARED_APERTURE >> 32).then_some(())?;
            let start = |piece: &Piece| address.wrapping_add(piece.offset) as u32 as usize;
            access.pieces.iter().all(|piece| start(piece) + bytes <= group.lds.len()).then_some(())?;
            let mut verb = Some(Self::VERB);
            if WHAT == UPDATE {
                group.records.opcode = group.program.op(index).instruction.opcode;
                verb = group.records.verb(access.kind, access.policy);
            }
            let effect = group.records.lds.effect(verb);
            let piece = usize::from(site & SECOND_PIECE != 0);
            for piece in if WHAT == STORE { &access.pieces[piece..=piece] } else { &access.pieces[..] } {
                let (start, record) = (start(piece), &mut group.records.lds);
                let outcome = match size {
                    _ if is_one_range => record.touch(start..start + bytes, effect),
                    OCTET_BYTES => record.touch_each::<OCTET_BYTES>(start..start + bytes, each(), effect),
                    _ if leaders == u32::MAX => record.touch_each::<BYTES>(
                        start..start + bytes,
                        offsets.0.iter().map(|it| *it as usize),
                        effect,
                    ),
                    _ => record.touch_each::<BYTES>(start..start + bytes, each(), effect),
                };
                if !group.records.note(outcome) {
                    return Some(false);
                }
                if WHAT == UPDATE {
                    update_words(&mut group.lds[start..start + bytes], offsets, access, (half, lanes), wave);
                    continue;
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
        let window = &mut group.windows[index % WINDOWS];
        let Some(offset) = window.find(address, bytes) else {
            move_window(group, index, address, WHAT == LOAD);
            return None;
        };
        if is_one_range {
            window.prefetch_after(offset..offset + bytes, half);
        }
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
                if (shape, lanes) == Self::PACKED {
                    record.note_changes_in_row(window.buffer, start, BYTES, changing);
                } else if is_one_range && (changing == 0 || changing == lanes) {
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
        let (cells, register) = (window.cells.skip(offset), access.pieces[0].register);
        let is_contended = WHAT == ADD && !group.memory.has_one_thread();
        let reach = if is_contended { Reach::Contended(cells) } else { Reach::Global(cells) };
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
        let mut changing = 0;
        if (shape, lanes) == Self::PACKED {
            let (mut old, new) =
                ([[0; BYTES]; ROW_LANES], Self::pack(&wave.rows[first..], wave.halves, kind));
            cells.copy_to(0, old.as_flattened_mut());
            for lane in 0..ROW_LANES {
                changing |= u32::from(Self::words(old[lane]) != Self::words(new[lane])) << lane;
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

    /// All lanes' data.
    #[inline(always)]
    fn pack(rows: &[Row], halves: usize, kind: Kind) -> [[u8; BYTES]; ROW_LANES] {
        let (mut packed, rows) = ([[0; BYTES]; ROW_LANES], &rows[..(Self::WORDS - 1) * halves + 1]);
        for (lane, bytes) in packed.iter_mut().enumerate() {
            bytes.copy_from_slice(&bytemuck::bytes_of(&Self::stored(rows, halves, lane, kind))[..BYTES]);
        }
        packed
    }

    #[inline(always)]
    fn words(bytes: [u8; BYTES]) -> [u32; 4] {
        let mut words = [0; 4];
        bytemuck::bytes_of_mut(&mut words)[..BYTES].copy_from_slice(&bytes);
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
            (LOAD, _) if (shape, lanes) == Self::PACKED => {
                let (mut packed, mut loaded) = ([[0; BYTES]; ROW_LANES], [Row::ZERO; 4]);
                reach.read(0, packed.as_flattened_mut());
                for (lane, bytes) in packed.into_iter().enumerate() {
                    for (row, word) in loaded.iter_mut().zip(Self::words(bytes)).take(Self::WORDS) {
                        row.0[lane] = word;
                    }
                }
                if BYTES < 4 {
                    loaded[0].update(|word| kind.shape(BYTES, word));
                }
                for word in 0..Self::WORDS {
                    rows[word * halves].merge(&loaded[word], u32::MAX, !kept);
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
            (STORE, _) if (shape, lanes) == Self::PACKED => {
                reach.write(0, Self::pack(rows, halves, kind).as_flattened())
            }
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
                        (ADD, Reach::Contended(cells)) => {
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
        let mut bytes = [0; BYTES];
        reach.read(offset, &mut bytes);
        let [first, second, third, fourth] = Self::words(bytes);
        [if BYTES < 4 { kind.shape(BYTES, first) } else { first }, second, third, fourth]
    }
}
