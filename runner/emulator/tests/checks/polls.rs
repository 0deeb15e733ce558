//! Waves that wait for each other give no finding, and the faults that look like that still do.

use gfxmatrix_emulator::FindingKind::{Barrier, Race};
use gfxmatrix_emulator::Launch;

use crate::{Kernels, Outcome, seeded};

const RACES: [&str; 8] = [
    "early_search",
    "early_searches",
    "early_reset",
    "early_threshold",
    "early_bound",
    "early_volatile_threshold",
    "one_counter_too_few",
    "early_flag_in_lds",
];
const WAITS: [&str; 9] = [
    "waits_for_each",
    "two_counters",
    "flag_in_lds",
    "global_flag",
    "round_robin",
    "polls_in_a_function",
    "volatile_poll",
    "swap_lock",
    "global_counter",
];

fn run(kernels: &Kernels, kernel: &str, seed: u64) -> Outcome {
    let zeros = Some(&[0; 256][..]);
    kernels.run_with(seeded(seed), kernel, Launch::new(1, 256), &[("data", zeros), ("out", zeros)])
}

#[test]
fn waits_are_told_from_races() {
    for kernels in Kernels::for_each_target("polls.hip") {
        for seed in 0..2 {
            for kernel in WAITS.into_iter().chain(["producers_end", "stops_when_found"]) {
                assert_eq!(run(&kernels, kernel, seed).clean(), [1; 256]);
            }
            for kernel in RACES.into_iter().chain(["early_global_flag"]) {
                run(&kernels, kernel, seed).first(Race);
            }
            run(&kernels, "producers_go_on", seed).only(Barrier);
        }
    }
}

#[test]
fn unoptimised_waits_are_told_from_races() {
    for target in ["gfx90a", "gfx942", "gfx1030", "gfx1201"] {
        let kernels = Kernels::build("polls.hip", target, &["-O0"]);
        for kernel in WAITS {
            assert_eq!(run(&kernels, kernel, 0).clean(), [1; 256]);
        }
        for kernel in RACES {
            run(&kernels, kernel, 0).first(Race);
        }
    }
}
