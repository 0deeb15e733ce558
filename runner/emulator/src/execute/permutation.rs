//! Moves the values of a register between lanes, a row at a time.

use crate::lanes::{self, MOST_LANES, ROW_LANES, Row};
use crate::wave::{Wave, row_of};

/// For each lane, the lane that it reads.
#[derive(Clone)]
pub struct Permutation([Row; 2]);

impl Permutation {
    #[inline(always)]
    pub fn of(halves: usize, source: impl Fn(u32) -> u32) -> Self {
        Self::with_rows(halves, |_| &Row::ZERO, |lane, _| source(lane))
    }

    /// `source` also gets each lane's word of the register.
    #[inline(always)]
    pub fn by_register(wave: &Wave, register: i32, source: impl Fn(u32, u32) -> u32) -> Self {
        Self::with_rows(wave.halves, |half| &wave.rows[row_of(register, wave.halves) + half], source)
    }

    #[inline(always)]
    fn with_rows<'a>(
        halves: usize,
        words: impl Fn(usize) -> &'a Row,
        source: impl Fn(u32, u32) -> u32,
    ) -> Self {
        let mut rows = [Row::ZERO; 2];
        for (half, row) in rows.iter_mut().enumerate().take(halves) {
            let words = words(half);
            for lane in 0..ROW_LANES {
                row.0[lane] = source((ROW_LANES * half + lane) as u32, words.0[lane]) % MOST_LANES as u32;
            }
        }
        Self(rows)
    }

    #[inline(always)]
    pub fn named_by(&self, lane: usize) -> usize {
        lanes::word(&self.0, lane) as usize % MOST_LANES
    }

    /// Those of `lanes` that read a lane which EXEC leaves out.
    #[inline(always)]
    pub fn readers_of_inactive(&self, wave: &Wave, lanes: u64) -> u64 {
        let (inactive, mut readers) = (wave.all_lanes() & !wave.exec(), 0);
        if inactive == 0 {
            return 0;
        }
        let (low, high) = (inactive as u32, (inactive >> ROW_LANES) as u32);
        for (half, row) in self.0.iter().enumerate().take(wave.halves) {
            let mut found = 0;
            for (lane, from) in row.0.iter().enumerate() {
                found |= (if *from < ROW_LANES as u32 { low } else { high }.wrapping_shr(*from) & 1) << lane;
            }
            readers |= u64::from(found) << (ROW_LANES * half);
        }
        readers & lanes
    }

    /// Writes `dst` in the `written` lanes. Those among them that are `zeroed` read nothing.
    #[inline(always)]
    pub fn apply(&self, wave: &mut Wave, [dst, source]: [i32; 2], written: u64, zeroed: u64) {
        let (values, dst) = (snapshot(wave, source), row_of(dst, wave.halves));
        for (half, lanes) in lanes::rows(written) {
            let mut moved = Row::ZERO;
            for (moved, from) in moved.0.iter_mut().zip(&self.0[half].0) {
                *moved = lanes::word(&values, *from as usize);
            }
            moved.merge(&Row::ZERO, (zeroed >> (ROW_LANES * half)) as u32, u32::MAX);
            wave.rows[dst + half].merge(&moved, lanes, u32::MAX);
        }
    }
}

/// A narrow wave's row comes twice.
#[inline(always)]
pub fn snapshot(wave: &Wave, register: i32) -> [Row; 2] {
    let first = row_of(register, wave.halves);
    [wave.rows[first], wave.rows[first + wave.halves - 1]]
}
