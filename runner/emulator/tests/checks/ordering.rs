//! Faults of order are found in one run from any seed, and replays leave no trace.

use gfxmatrix_emulator::FindingKind::{GlobalRace, MissingWait, Race, StaleRead};
use gfxmatrix_emulator::{Checks, Launch, Options};

use crate::{Kernels, Outcome, line, place, seeded};

const CORRECT: [&str; 15] = [
    "takes_tickets",
    "sums",
    "sums_in_lds",
    "reports_progress",
    "reverses",
    "shifts",
    "stores_same_value",
    "counts",
    "gathers",
    "grid_barrier",
    "collects_own_lines",
    "waits_before_barrier",
    "reads_and_ignores",
    "pushes",
    "locks",
];
const RACES: [&str; 7] = [
    "clears_counter_late",
    "reads_sum_early",
    "reverses_volatile",
    "shifts_in_place",
    "stores_own_value",
    "sets_counter_late",
    "counts_before_barrier",
];

fn run(kernels: &Kernels, kernel: &str, options: Options) -> Outcome {
    let zeros = Some(&[0; 1024][..]);
    kernels.run_with(
        options,
        kernel,
        Launch::new(4, 128),
        &[("data", zeros), ("flags", zeros), ("out", zeros)],
    )
}

#[test]
fn no_finding_needs_a_lucky_schedule() {
    for kernels in Kernels::for_each_target("ordering.hip") {
        let at = |text| format!("ordering.hip:{}", kernels.line(text));
        for seed in 0..6 {
            let run = |kernel| run(&kernels, kernel, seeded(seed));
            for kernel in CORRECT {
                assert_eq!(run(kernel).clean()[..512], [1; 512]);
            }
            for kernel in RACES {
                assert_eq!(place(run(kernel).first(GlobalRace)).0, "data");
            }
            run("reads_lds_sum_early").first(Race);
            let reversed = run("reverses_without_barrier");
            let race = reversed.first(GlobalRace);
            assert!(line(race) == kernels.line("// reversed") || race.message.contains(&at("// reversed")));

            let collected = run("collects_shared_lines");
            let stale = collected.only(StaleRead);
            assert_eq!(line(stale), kernels.line("// collected"));
            assert!(stale.message.ends_with(&format!("load of workgroup 0 at {}", at("// collected"))));

            assert_eq!(line(run("publishes_for_other_wave").only(GlobalRace)), kernels.line("// too early"));
            assert!(run("waits_after_barrier").only(MissingWait).message.ends_with(&at("// in flight")));
        }
    }
}

#[test]
fn replays_change_neither_the_result_nor_the_count_of_instructions() {
    let kernels = Kernels::build("ordering.hip", "gfx1100", &[]);
    for seed in 0..4 {
        let [tried, untried] = [Checks::ALL, Checks::ALL.without(GlobalRace)]
            .map(|checks| run(&kernels, "reverses_without_barrier", Options { checks, ..seeded(seed) }));
        tried.first(GlobalRace);
        assert_eq!((tried.out, tried.instructions), (untried.out, untried.instructions));
    }
}

#[test]
fn what_happened_thousands_of_pages_ago_still_counts() {
    let (kernels, groups) = (Kernels::build("ordering.hip", "gfx1201", &[]), 3000);
    let (data, flags) = (vec![0; 1024 * groups], [[0; 64], [groups as i32; 64]]);
    let arguments = [("data", Some(&data[..])), ("flags", Some(flags.as_flattened())), ("out", Some(&[0]))];
    let run = |kernel| kernels.run(kernel, Launch::new(groups as u32, 1), &arguments);
    assert_eq!(run("publishes_every_page").clean(), [groups as i32]);
    assert_eq!(place(run("forgets_one_page").only(MissingWait)), ("data", 5 * 4096));
}
