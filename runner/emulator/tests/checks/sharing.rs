//! `stale-read`, `missing-wait` and `race`, and the schedules that they are seen under.

use std::collections::HashSet;

use gfxmatrix_emulator::FindingKind::{MissingWait, Race, StaleRead};
use gfxmatrix_emulator::{BackEnd, Checks, Launch, Options};

use crate::{Kernels, Outcome, line, place, seeded};

const SEEDS: std::ops::Range<u64> = 0..8;

fn run(kernels: &Kernels, kernel: &str, launch: Launch, options: Options) -> Outcome {
    let zeros = Some(&[0; 256][..]);
    kernels.run_with(options, kernel, launch, &[("data", zeros), ("flags", zeros), ("out", zeros)])
}

#[test]
fn a_message_needs_both_fences() {
    for kernels in Kernels::for_each_target("sharing.hip") {
        for seed in SEEDS {
            let run = |kernel| run(&kernels, kernel, Launch::new(2, 32), seeded(seed));
            assert_eq!(run("with_both_fences").clean()[..32], [7; 32]);
            assert_eq!(run("false_sharing").clean()[..32], [0; 32]);

            let stale = run("without_acquire");
            let finding = stale.only(StaleRead);
            assert_eq!((line(finding), stale.out[0]), (kernels.line("out[THREAD] = data[THREAD]"), 0));
            assert!(finding.message.contains(&format!("sharing.hip:{};", kernels.line("// the data"))));
            assert!(finding.message.ends_with(&format!("sharing.hip:{}", kernels.line("const int early"))));

            let early = run("without_release");
            let finding = early.only(MissingWait);
            assert_eq!((line(finding), place(finding)), (kernels.line("// the flag"), ("data", 0)));
            assert_eq!(
                line(run("bypassing_without_release").only(MissingWait)),
                kernels.line("// overtakes")
            );
        }
    }
}

#[test]
fn without_the_check_every_load_sees_the_newest_bytes() {
    let kernels = Kernels::build("sharing.hip", "gfx942", &[]);
    let options = Options { checks: Checks::ALL.without(StaleRead), ..Options::default() };
    assert_eq!(run(&kernels, "without_acquire", Launch::new(2, 32), options).clean()[0], 7);
}

#[test]
fn only_unordered_lds_accesses_race() {
    for kernels in Kernels::for_each_target("sharing.hip") {
        for seed in SEEDS {
            let run = |kernel| run(&kernels, kernel, Launch::new(1, 256), seeded(seed));
            assert_eq!(place(run("histogram_without_barrier").first(Race)).0, "LDS");
            assert_eq!(run("lds_flag").clean(), [9; 256]);
            assert_eq!(run("lds_lock").clean(), [256; 256]);
            assert_eq!(run("neighbouring_bytes").clean(), [3; 256]);
        }
        run(&kernels, "expanded_atomic", Launch::new(4, 128), seeded(0)).clean();
    }
}

#[test]
fn a_write_races_with_every_read_since_the_barrier() {
    for kernels in Kernels::for_each_target("sharing.hip") {
        let run = |kernel| run(&kernels, kernel, Launch::new(1, 256), seeded(0));
        for outcome in ["write_after_read", "write_after_many_reads"].map(run) {
            let finding = outcome.only(Race);
            assert_eq!((line(finding), place(finding)), (kernels.line("table[101] = 2"), ("LDS", 404)));
            assert!(finding.message.ends_with(&format!("sharing.hip:{}", kernels.line("// the early read"))));
        }
        assert_eq!(run("write_after_barrier").clean()[101], 3001);
    }
}

#[test]
fn other_bytes_of_its_word_hide_no_race() {
    let kernels = Kernels::build("sharing.hip", "gfx942", &[]);
    for (seed, kernel) in (0..24).flat_map(|seed| [(seed, "shares_byte"), (seed, "overwrites_read_byte")]) {
        run(&kernels, kernel, Launch::new(1, 256), seeded(seed)).first(Race);
    }
}

#[test]
fn a_seed_fixes_the_schedule_whatever_the_checks() {
    let kernels = Kernels::build("sharing.hip", "gfx1100", &[]);
    for back_end in [BackEnd::Interpreter, BackEnd::Eager] {
        let order = |seed, checks| {
            let (options, zeros) =
                (Options { checks, back_end, ..seeded(seed) }, [("words", Some(&[0; 4][..])); 3]);
            kernels.run_once(options, "order_of_arrival", Launch::new(4, 32), &zeros).clean()
        };
        assert!(SEEDS.into_iter().all(|seed| order(seed, Checks::ALL) == order(seed, Checks::NONE)));
        let orders: HashSet<_> = (0..200).map(|seed| order(seed, Checks::NONE)).collect();
        assert_eq!(orders.len(), 4 * 3 * 2, "every order of four workgroups occurs");
    }
}
