//! Idioms of vendor libraries give no finding, and the faults that look like them still do.

use gfxmatrix_emulator::FindingKind::{Barrier, MissingWait, OutOfBounds, Race, StaleRead};
use gfxmatrix_emulator::Launch;

use crate::{Kernels, Outcome, place, seeded};

fn run(kernels: &Kernels, kernel: &str, launch: Launch, seed: u64) -> Outcome {
    let zeros = Some(&[0; 256][..]);
    kernels.run_with(seeded(seed), kernel, launch, &[("data", zeros), ("out", zeros)])
}

#[test]
fn polls_barriers_and_lds_markers_are_told_from_faults() {
    for kernels in Kernels::for_each_target("idioms.hip") {
        for seed in 0..4 {
            let alone = |kernel| run(&kernels, kernel, Launch::new(1, 256), seed);
            for kernel in ["peeled_poll", "busy_poll", "unrolled_poll", "staggered", "zero_from_lds"] {
                assert_eq!(alone(kernel).clean(), [1; 256]);
            }
            alone("search_without_barrier").first(Race);
            for kernel in ["hoisted_read", "selected_by_writer"] {
                assert_eq!(alone(kernel).clean(), [1; 256]);
            }
            for kernel in
                ["hoisted_read_that_is_kept", "hoisted_read_that_some_keep", "selected_by_other_wave"]
            {
                alone(kernel).first(Race);
            }
            alone("out_of_step").only(Barrier);
            assert_eq!(place(alone("far_index").only(OutOfBounds)), ("LDS", 0xf0_0000));

            let in_pair = |kernel| run(&kernels, kernel, Launch::new(2, 32), seed);
            for kernel in [
                "plain_poll",
                "poll_by_one_for_all",
                "sets_flag_if_clear",
                "raises_maximum",
                "stores_before_swap",
                "reads_beyond_bound",
            ] {
                assert_eq!(in_pair(kernel).clean()[..32], [1; 32]);
            }
            for kernel in
                ["sum_of_two_turns", "counts_flag_if_clear", "stores_guess_before_swap", "reads_within_bound"]
            {
                assert_eq!(place(in_pair(kernel).only(StaleRead)), ("data", 0));
            }
        }
    }
}

#[test]
fn each_half_of_a_register_has_its_own_wait() {
    let kernels = Kernels::build("idioms.hip", "gfx1100", &[]);
    let run = |kernel| run(&kernels, kernel, Launch::new(1, 1), 0);
    for kernel in ["stores_low_half", "converts_low_half", "shifts_out_high_half"] {
        assert_eq!(run(kernel).clean()[0], 1);
    }
    for kernel in ["stores_high_half", "stores_both_halves", "shifts_in_high_half"] {
        run(kernel).only(MissingWait);
    }
}
