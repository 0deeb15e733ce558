//! Eight lanes with one address, or with consecutive ones, are served at once. Each lane must still count.

use gfxmatrix_emulator::FindingKind::{OutOfBounds, Race, Uninitialized};
use gfxmatrix_emulator::{Checks, Launch, Options};

use crate::{Kernels, Outcome, place, seeded};

/// The first, a middle and the last lane of an octet, in both halves of a wave.
const ODD_LANES: [usize; 6] = [0, 1, 13, 31, 32, 63];
const WORDS: usize = 256;
const LOADS: usize = 5;

fn data() -> Vec<i32> {
    (0..WORDS as i32).map(|word| 1000 + 7919 * word).collect()
}

fn moves(kernels: &Kernels, places: &[i32], checks: Checks) -> Outcome {
    let (data, out) = (data(), [0; 64 * LOADS + WORDS]);
    let arguments = [("places", Some(places)), ("data", Some(&data[..])), ("out", Some(&out[..]))];
    kernels.run_with(Options { checks, ..Options::default() }, "moves", Launch::new(1, 64), &arguments)
}

fn moved_lane_by_lane(places: &[i32]) -> Vec<i32> {
    let (data, mut out) = (data(), vec![0; 64 * LOADS + WORDS]);
    for (lane, place) in places.iter().map(|place| *place as usize).enumerate() {
        let four = data[place / 4 * 4..].iter().zip(1..=4).map(|(word, weight)| word * weight).sum();
        let word = data[place];
        for (load, value) in [word, word, word + lane as i32, word >> 8 & 255, four].into_iter().enumerate() {
            out[64 * load + lane] = value;
        }
        out[64 * LOADS + place] = -(place as i32);
    }
    out
}

#[test]
fn patterns_and_near_misses_move_what_single_lanes_would() {
    let patterns: [fn(i32) -> i32; 5] = [
        |_| 9,
        |lane| lane / 8 * 21,
        |lane| 3 + lane,
        |lane| 200 - lane / 8 * 27 + lane % 8,
        |lane| if lane < 32 { 70 } else { lane },
    ];
    for kernels in Kernels::for_each_target("patterns.hip") {
        for pattern in patterns {
            for odd in ODD_LANES.map(Some).into_iter().chain([None]) {
                let mut places: Vec<_> = (0..64).map(pattern).collect();
                odd.into_iter().for_each(|lane| places[lane] = 250);
                for checks in [Checks::NONE, Checks::ALL] {
                    let out = moves(&kernels, &places, checks).clean();
                    assert_eq!(out, moved_lane_by_lane(&places), "{places:?}");
                }
            }
        }
    }
}

#[test]
fn the_last_of_consecutive_lanes_can_be_out_of_bounds() {
    for kernels in Kernels::for_each_target("patterns.hip") {
        let places: Vec<_> = (193..=256).collect();
        let outcome = moves(&kernels, &places, Checks::ALL);
        let is_load = |finding: &&_| place(finding) == ("data", 1024);
        assert_eq!(outcome.findings.iter().find(is_load).unwrap().kind, OutOfBounds);
        assert_eq!(outcome.out[..64], [&data()[193..], &[0]].concat());
    }
}

#[test]
fn any_one_of_consecutive_lanes_can_race() {
    for kernels in Kernels::for_each_target("patterns.hip") {
        for kernel in ["others_read", "others_write"] {
            let run = |places: &[i32], seed| {
                let arguments = [("places", Some(places)), ("out", Some(&[0; 128][..]))];
                kernels.run_with(seeded(seed), kernel, Launch::new(1, 128), &arguments)
            };
            let apart: Vec<_> = (0..128).collect();
            run(&apart, 0).clean();
            for (lane, seed) in ODD_LANES.into_iter().flat_map(|lane| (0..6).map(move |seed| (lane, seed))) {
                let mut places = apart.clone();
                places[100] = lane as i32;
                assert_eq!(place(run(&places, seed).only(Race)), ("LDS", 4 * lane as i64));
            }
        }
    }
}

#[test]
fn any_one_of_consecutive_lanes_can_read_an_unwritten_word() {
    for kernels in Kernels::for_each_target("patterns.hip") {
        let run = |places: &[i32]| {
            let arguments = [("places", Some(places)), ("out", Some(&[0; 64][..]))];
            kernels.run("reads_in_order", Launch::new(1, 64), &arguments)
        };
        let all: Vec<_> = (0..64).collect();
        assert_eq!(run(&all).clean(), all);
        for lane in ODD_LANES {
            let mut places = all.clone();
            places[lane] = 200;
            assert_eq!(place(run(&places).only(Uninitialized)), ("out", 4 * lane as i64));
        }
    }
}
