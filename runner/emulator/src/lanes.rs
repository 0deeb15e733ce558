//! Rows of lane values, and sets of lanes.

/// The lanes in a row. A 64-lane register is two rows.
pub const ROW_LANES: usize = 32;
pub const MOST_LANES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Row(pub [u32; ROW_LANES]);

/// Each byte's bits, spread into whole words.
static SPREAD: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        table[index / 8][index % 8] = 0u32.wrapping_sub((index as u32 / 8) >> (index % 8) & 1);
        index += 1;
    }
    table
};

impl Row {
    pub const ZERO: Self = Self::splat(0);

    #[inline(always)]
    pub const fn splat(value: u32) -> Self {
        Self([value; ROW_LANES])
    }

    /// The offsets of consecutive words, which start again after that many lanes.
    pub const fn word_offsets(lanes: usize) -> Self {
        let (mut row, mut lane) = (Self::ZERO, 0);
        while lane < ROW_LANES {
            row.0[lane] = 4 * (lane % lanes) as u32;
            lane += 1;
        }
        row
    }

    /// All ones in the lanes of `mask`, zero elsewhere.
    #[inline(always)]
    pub fn spread(mask: u32) -> Self {
        Self(bytemuck::cast(mask.to_le_bytes().map(|byte| SPREAD[usize::from(byte)])))
    }

    #[inline(always)]
    pub fn update(&mut self, change: impl Fn(u32) -> u32) {
        for value in &mut self.0 {
            *value = change(*value);
        }
    }

    /// Takes the `bits` of `new` in the lanes of `mask`.
    #[inline(always)]
    pub fn merge(&mut self, new: &Self, mask: u32, bits: u32) {
        if mask & bits == u32::MAX {
            *self = *new;
            return;
        }
        // A mask from a table keeps LLVM from using masked stores, which are slow on AMD hosts.
        let chosen = Self::spread(mask);
        for lane in 0..ROW_LANES {
            self.0[lane] ^= (self.0[lane] ^ new.0[lane]) & chosen.0[lane] & bits;
        }
    }
}

/// One lane of a 64-lane register.
#[inline(always)]
pub fn word(rows: &[Row; 2], lane: usize) -> u32 {
    rows[lane / ROW_LANES % 2].0[lane % ROW_LANES]
}

/// The numbers of the set bits, lowest first.
#[inline(always)]
pub fn each(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % MOST_LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The rows that hold any of the lanes, each with its own.
#[inline(always)]
pub fn rows(mask: u64) -> impl Iterator<Item = (usize, u32)> {
    let (first, last) = (usize::from(mask as u32 == 0), usize::from(mask >> ROW_LANES != 0));
    (first..last + 1).map(move |half| (half % 2, (mask >> (ROW_LANES * (half % 2))) as u32))
}

/// As `each`, but a full row gets a loop of fixed length.
#[inline(always)]
pub fn for_each(mask: u64, mut visit: impl FnMut(usize)) {
    for (half, lanes) in rows(mask) {
        if lanes == u32::MAX {
            for lane in 0..ROW_LANES {
                visit(ROW_LANES * half + lane);
            }
        } else {
            for lane in each(lanes.into()) {
                visit(ROW_LANES * half + lane % ROW_LANES);
            }
        }
    }
}

/// Lane 0 if the set is empty.
pub fn first(mask: u64) -> usize {
    mask.trailing_zeros() as usize % MOST_LANES
}

/// The lowest `count` bits, or all of them.
#[inline(always)]
pub const fn low_bits(count: u32) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}
