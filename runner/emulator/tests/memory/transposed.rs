//! Transposing loads. Each test lays a matrix out by rows, and expects every lane to get part of a column.

use gfxmatrix_emulator::FindingKind::{MissingWait, Uninitialized};

use crate::{Kernels, bytes, noise};

/// Every row of the matrix has this many bytes to itself.
fn pitch(bits: usize) -> usize {
    if bits == 16 { 32 } else { 16 }
}

fn element(data: &[u8], bits: usize, index: usize) -> u32 {
    (index * bits..(index + 1) * bits)
        .rfold(0, |value, bit| value << 1 | u32::from(data[bit / 8] >> (bit % 8) & 1))
}

/// `names` gives the row and the column that a lane's address names. `gets` gives the first of the `count` rows
/// that a lane receives, from the column of its own number modulo 16.
fn check(
    kernels: &mut Kernels,
    kernel: &str,
    (bits, count): (usize, usize),
    names: impl Fn(usize) -> (usize, usize),
    gets: impl Fn(usize) -> usize,
) {
    let (matrix, lanes) = (noise(256), kernels.lanes());
    let offsets = (0..64).map(names).map(|(row, column)| (row * pitch(bits) + column * bits / 8) as u32);
    let input = Vec::from_iter(offsets.chain(matrix.iter().copied()));
    let out = kernels.run(kernel, lanes, &input, &[256, 64]).clean().out;
    for lane in 0..lanes as usize {
        let got = (0..count).map(|n| element(bytes(&out[4 * lane..]), bits, n));
        let column =
            (0..count).map(|n| element(&bytes(&matrix)[(gets(lane) + n) * pitch(bits)..], bits, lane % 16));
        assert_eq!(Vec::from_iter(got), Vec::from_iter(column), "lane {lane}");
    }
}

#[test]
fn gfx950_reads_columns_from_lds() {
    let kernels = &mut Kernels::build("transposed", "gfx950", &[]);
    check(kernels, "ds_read_b64_tr_b16", (16, 4), |lane| (lane / 4, lane % 4 * 4), |lane| lane / 16 * 4);
    check(kernels, "ds_read_b64_tr_b8", (8, 8), |lane| (lane / 2, lane % 2 * 8), |lane| lane / 16 * 8);
    check(kernels, "ds_read_b96_tr_b6", (6, 16), |lane| (lane, 0), |lane| lane / 16 * 16);
    check(kernels, "ds_read_b64_tr_b4", (4, 16), |lane| (lane, 0), |lane| lane / 16 * 16);

    let input = Vec::from_iter((0..320).map(|lane| 8 * lane));
    assert_eq!(kernels.run("builtin", 64, &input, &[]).clean().out[..64].iter().sum::<u32>(), 32640);
    kernels.run("no_wait", 64, &input, &[]).only(MissingWait);
    // The last word is the upper half of lane 63's row, so lane 62 is the first to get some of it.
    let partly_written = kernels.run("ds_read_b64_tr_b16", 64, &input, &[127, 64]);
    partly_written.only(Uninitialized);
    assert_eq!(partly_written.findings[0].place.as_ref().unwrap().offset, 16 * 62 + 6);
    kernels.run("ds_read_b64_tr_b16", 64, &input, &[256, 48]).unsupported("inactive lanes");
}

/// A 16 by 16 tile in four squares. In a wave of 64, the upper lanes' addresses count for nothing.
fn square(lane: usize) -> (usize, usize) {
    if lane < 32 { (lane / 16 * 8 + lane % 8, lane / 8 % 2 * 8) } else { (1 << 20, 0) }
}

/// The same tile, whose left and right halves take turns in runs of four lanes, as hipBLASLt's kernels name it.
fn in_fours(lane: usize) -> (usize, usize) {
    if lane < 32 { (lane / 8 * 4 + lane % 4, lane / 4 % 2 * 8) } else { (1 << 20, 0) }
}

#[test]
fn gfx12_reads_columns_from_global_memory() {
    for (name, flag, count) in [("gfx1201", "-DLANES=32", 8), ("gfx1201:wave64", "-DLANES=64", 4)] {
        let kernels = &mut Kernels::build("transposed", name, &[flag]);
        let gets = |lane| lane / 16 % 2 * 8 + lane / 32 * 4;
        check(kernels, "global_load_tr_b128", (16, count), square, gets);
        check(kernels, "global_load_tr_b64", (8, count), in_fours, gets);
    }
}

#[test]
fn gfx1250_reads_columns_from_both() {
    let kernels = &mut Kernels::build("transposed", "gfx1250", &[]);
    let half = |rows: usize| move |lane: usize| lane / 16 * rows;
    check(kernels, "global_load_tr8_b64", (8, 8), square, half(8));
    check(kernels, "ds_load_tr8_b64", (8, 8), in_fours, half(8));
    for space in ["ds", "global"] {
        check(kernels, &format!("{space}_load_tr16_b128"), (16, 8), square, half(8));
        let in_runs =
            |run: usize| move |lane: usize| (lane / run % 2 * 16 + lane / (2 * run) * run + lane % run, 0);
        check(kernels, &format!("{space}_load_tr6_b96"), (6, 16), in_runs(4), half(16));
        check(kernels, &format!("{space}_load_tr4_b64"), (4, 16), in_runs(8), half(16));
    }
}
