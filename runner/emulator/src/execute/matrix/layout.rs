//! Where the elements of a product lie in a wave's registers. `docs/special-units.md` cites the sources.

use gfxmatrix_isa::Broadcast;

/// Rows of A and columns of B lie alike, so both are called lines.
///
/// Line `n` starts in lane `n` and goes on every `lines` lanes, over `lanes_per_line` lanes in all. gfx12
/// orders k differently within a line, but equally for A and B, which no sum can show.
pub struct Layout {
    pub lines: usize,
    pub lanes_per_line: usize,
    pub cells: Vec<Cell>,
}

/// One element of C and D.
pub struct Cell {
    pub lane: usize,
    /// Counted in elements from the operand's first register.
    pub slot: usize,
    pub a_line: usize,
    pub b_line: usize,
}

fn square(side: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..side * side).map(move |at| (at / side, at % side))
}

/// `blocks` separate products, each `side` by `side`. A lane holds runs of `run` rows of one column.
pub fn mfma(side: usize, blocks: usize, run: usize, Broadcast { cbsz, abid, .. }: Broadcast) -> Layout {
    let (runs_per_register, blocks_per_register) = (64 / side, (64 * run).div_ceil(side * side));
    let cell = |block: usize, (row, column): (usize, usize)| Cell {
        lane: (row / run % runs_per_register * blocks_per_register + block % blocks_per_register) * side
            + column,
        slot: block * (side * side / 64) + row / (run * runs_per_register) * run + row % run,
        a_line: (block >> cbsz << cbsz | usize::from(abid)) * side + row,
        b_line: block * side + column,
    };
    let cells = (0..blocks).flat_map(|block| square(side).map(move |at| cell(block, at))).collect();
    Layout { lines: side * blocks, lanes_per_line: 64 / (side * blocks), cells }
}

/// The lane whose B a lane uses under MFMA's `blgp`.
pub fn b_lane(lane: usize, blgp: u8) -> usize {
    match usize::from(blgp) {
        0 => lane,
        half @ (1 | 2) => 32 * (half - 1) + lane % 32,
        3 => (lane + 16) % 64,
        quarter => 16 * (quarter - 4) + lane % 16,
    }
}

/// Every 16 lanes hold a whole copy of A and B, and work out their rows from that copy.
/// A 16-bit result takes one half of a register, which `half` then names.
pub fn wmma_gfx11(wave_size: usize, half: Option<usize>) -> Layout {
    let copies = wave_size / 16;
    let cell = |(row, column): (usize, usize)| {
        let (first_lane, register) = (16 * (row % copies), row / copies);
        let (lane, slot) = (first_lane + column, half.map_or(register, |half| 2 * register + half));
        Cell { lane, slot, a_line: first_lane + row, b_line: lane }
    };
    Layout { lines: wave_size, lanes_per_line: 1, cells: square(16).map(cell).collect() }
}

/// A lane holds at least a whole register of a line, so short lines leave the upper lanes unused.
pub fn wmma_gfx12(wave_size: usize, line_bits: usize) -> Layout {
    let run = 256 / wave_size;
    let cell = |(row, column): (usize, usize)| Cell {
        lane: 32 * (row % 8 / run) + 16 * (row / 8) + column,
        slot: row % run,
        a_line: row,
        b_line: column,
    };
    Layout {
        lines: 16,
        lanes_per_line: (wave_size / 16).min(line_bits / 32),
        cells: square(16).map(cell).collect(),
    }
}
