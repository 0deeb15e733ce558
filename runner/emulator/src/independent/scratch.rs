//! One wave's private memory. It is laid out as registers are, so a spill is a copy of a row.

use super::doubt::{Doubt, require};
use crate::execute::memory::{Access, Data, Kind};
use crate::lanes::{self, ROW_LANES, Row};
use crate::wave::{Wave, row_of};

#[derive(Default)]
pub struct Scratch {
    /// For each word, a row for each half of the wave. It grows as it is used.
    rows: Vec<Row>,
    /// For each byte of each row's words, the lanes that have written it.
    written: Vec<[u32; 4]>,
    /// Otherwise unwritten bytes read as zeros.
    is_checked: bool,
}

impl Scratch {
    pub fn new(is_checked: bool) -> Self {
        Self { is_checked, ..Self::default() }
    }

    #[inline(always)]
    pub fn reset(&mut self) {
        self.written.clear();
    }

    #[inline(always)]
    fn provide(&mut self, end: usize, halves: usize) {
        let rows = end.div_ceil(4) * halves;
        if self.written.len() < rows {
            self.written.resize(rows, [0; 4]);
            self.rows.resize(self.rows.len().max(rows), Row::ZERO);
        }
    }

    /// Each lane's offset is its own plus `base`, and `size` bounds them.
    #[inline(always)]
    pub fn access(
        &mut self,
        access: &Access,
        (offsets, base): (&[Row; 2], u32),
        size: usize,
        wave: &mut Wave,
    ) -> Result<(), Doubt> {
        let first = lanes::word(offsets, lanes::first(access.lanes));
        let mut differences = 0;
        for (half, lanes) in lanes::rows(access.lanes) {
            let active = Row::spread(lanes);
            for lane in 0..ROW_LANES {
                differences |= (offsets[half].0[lane] ^ first) & active.0[lane];
            }
        }
        if differences == 0 && self.access_rows(access, first.wrapping_add(base) as usize, size, wave) {
            return Ok(());
        }
        self.access_lanes(access, |lane| lanes::word(offsets, lane).wrapping_add(base) as usize, size, wave)
    }

    /// For lanes that have one offset. Says whether it was that simple.
    #[inline(always)]
    pub fn access_rows(&mut self, access: &Access, offset: usize, size: usize, wave: &mut Wave) -> bool {
        if !(offset | access.bytes).is_multiple_of(4) || offset + access.bytes > size || access.is_atomic() {
            return false;
        }
        self.provide(offset + access.bytes, wave.halves);
        for word in 0..access.words() {
            let (own, register) =
                ((offset / 4 + word) * wave.halves, row_of(access.register + word as i32, wave.halves));
            for (half, lanes) in lanes::rows(access.lanes) {
                let (row, register) = (&mut self.rows[own + half], &mut wave.rows[register + half]);
                let written = &mut self.written[own + half];
                if let Kind::Store { .. } = access.kind {
                    row.merge(register, lanes, u32::MAX);
                    *written = written.map(|earlier| earlier | lanes);
                } else if lanes & !(written[0] & written[1] & written[2] & written[3]) == 0 {
                    register.merge(row, lanes, u32::MAX);
                } else {
                    return false;
                }
            }
        }
        true
    }

    #[inline(never)]
    fn access_lanes(
        &mut self,
        access: &Access,
        offset_of: impl Fn(usize) -> usize,
        size: usize,
        wave: &mut Wave,
    ) -> Result<(), Doubt> {
        let end = lanes::each(access.lanes).map(&offset_of).max().unwrap_or(0) + access.bytes;
        require(end <= size && !access.is_atomic())?;
        self.provide(end, wave.halves);
        let (mut data, stores, mut unwritten) = (Data::ZERO, matches!(access.kind, Kind::Store { .. }), 0);
        access.collect(wave, &mut data);
        for lane in lanes::each(access.lanes) {
            let (offset, half, within) = (offset_of(lane), lane / ROW_LANES, lane % ROW_LANES);
            // A word at a time where that is possible, and otherwise a byte.
            let step = if (offset | access.bytes).is_multiple_of(4) { 4 } else { 1 };
            for done in (0..access.bytes).step_by(step) {
                let (row, byte) = ((offset + done) / 4 * wave.halves + half, (offset + done) % 4);
                let (word, written) =
                    (&mut self.rows[row].0[within], &mut self.written[row][byte..byte + step]);
                let (own, bits) =
                    (&mut data.0[done / 4][half].0[within], lanes::low_bits(8 * step as u32) as u32);
                if stores {
                    *word = *word & !(bits << (8 * byte)) | (*own >> (done % 4 * 8) & bits) << (8 * byte);
                    written.iter_mut().for_each(|lanes| *lanes |= 1 << within);
                } else {
                    let known =
                        written.iter().rfold(0, |known, lanes| known << 8 | (255 * (lanes >> within & 1)));
                    *own |= (*word >> (8 * byte) & known) << (done % 4 * 8);
                    unwritten |= known ^ bits;
                }
            }
        }
        access.deliver(&data, wave);
        require(unwritten == 0 || !self.is_checked)
    }
}
