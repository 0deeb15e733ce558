//! Loads straight into LDS.

use gfxmatrix_emulator::FindingKind::{MissingWait, OutOfBounds, Race, Uninitialized};

use crate::{Kernels, bytes, noise};

fn expected_tile(input: &[u32], lanes: usize, size: usize, end: usize) -> Vec<u32> {
    let mut tile = vec![7; 300];
    for lane in (0..lanes).filter(|lane| *lane != 3) {
        for word in 0..size.div_ceil(4) {
            let (from, count) = (20 * lane + 8 + 4 * word, size.min(4));
            let value =
                bytes(input)[from..from + count].iter().rfold(0, |sum, byte| sum << 8 | u32::from(*byte));
            tile[6 + lane * if size > 4 { 4 } else { 1 } + word] =
                if from + count <= end { value } else { 0 };
        }
    }
    tile
}

#[test]
fn lanes_land_side_by_side_and_the_checks_follow_them() {
    let input = noise(640);
    for name in ["gfx906", "gfx90a", "gfx942", "gfx950", "gfx1030"] {
        let mut kernels = Kernels::build("direct", name, &[]);
        let lanes = kernels.lanes();
        for size in [1, 2, 4, 12, 16].into_iter().filter(|size| *size <= 4 || name == "gfx950") {
            for (form, end) in [("global", usize::MAX), ("buffer", 500)] {
                let out = kernels.run(&format!("{form}_{size}"), lanes, &input, &[]).clean().out;
                assert_eq!(out[..300], expected_tile(&input, lanes as usize, size, end));
            }
        }
        if name == "gfx950" {
            let out = kernels.run("signed_scratch", 64, &input, &[]).clean().out;
            assert_eq!(out[..64], Vec::from_iter(input[..64].iter().map(|word| *word as i16 as u32)));
        }
        assert_waits_and_barriers_are_needed(&mut kernels, &input);
        kernels.run("past_the_end", lanes, &input, &[]).only(OutOfBounds);
        let fresh = kernels.gpu.allocate::<u32>("fresh", 64);
        assert!(kernels.run("unwritten", lanes, &input, &[fresh]).only(Uninitialized).contains("`out`"));
    }
}

fn assert_waits_and_barriers_are_needed(kernels: &mut Kernels, input: &[u32]) {
    let lanes = kernels.lanes();
    let mut run = |kernel| kernels.run(kernel, lanes, input, &[]);
    assert!(run("no_wait").only(MissingWait).contains("is read before wave 0 has waited"));
    assert!(run("overwrite").only(MissingWait).contains("is overwritten"));
    run("newer_of_two").only(MissingWait);
    assert_eq!(run("older_of_two").clean().out[..32], input[..32]);
    // It is a race if the others are at the barrier first.
    let races = |seed| !kernels.reseed(seed).run("ends_unwaited", 128, input, &[]).findings.is_empty();
    assert!((0..16).any(races));
    for seed in 0..4 {
        let out = kernels.reseed(seed).run("wait_then_barrier", 128, input, &[]).clean().out;
        assert!(out[..128].iter().eq(input[..128].iter().rev()));
        let mut kinds =
            |kernel| Vec::from_iter(kernels.run(kernel, 128, input, &[]).findings.iter().map(|it| it.kind));
        assert!(kinds("no_barrier").contains(&Race));
        let late = kinds("barrier_then_wait");
        assert!(late.contains(&Race) || late.contains(&MissingWait), "{late:?}");
    }
}

#[test]
fn the_compilers_own_waits_are_enough() {
    let input = noise(640);
    let sum =
        |thread: usize| (0..5).fold(0u32, |sum, step| sum.wrapping_add(input[128 * step + 127 - thread]));
    for (name, level) in [("gfx90a", "-O1"), ("gfx942", "-O0"), ("gfx950", "-O3")] {
        let mut kernels = Kernels::build("direct", name, &[level]);
        for seed in 0..4 {
            let outcome = kernels.reseed(seed).run("pipeline", 128, &input, &[5]).clean();
            assert_eq!(outcome.out[..128], Vec::from_iter((0..128).map(sum)));
            assert!(outcome.is_independent, "{name}");
        }
    }
}
