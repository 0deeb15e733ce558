//! Six faults from public reports, and their corrected twins, on every family.

use gfxmatrix_emulator::FindingKind::{Barrier, MissingWait, Race, StaleRead, Uninitialized};
use gfxmatrix_emulator::{Error, Launch};
use gfxmatrix_testing::FAMILIES;

use crate::{Kernels, Outcome, line, place, seeded};

const ZEROS: Option<&[i32]> = Some(&[0; 64]);

fn counting(from: i32, count: usize) -> Vec<i32> {
    (from..).take(count).collect()
}

fn half_cleared_table(kernels: &Kernels) -> Outcome {
    kernels.run("half_cleared_table", Launch::new(1, 256), &[("out", Some(&[0; 8]))])
}

fn in_and_out(kernels: &Kernels, kernel: &str, seed: u64) -> Outcome {
    kernels.run_with(
        seeded(seed),
        kernel,
        Launch::new(1, 64),
        &[("in", Some(&counting(2, 65))), ("out", ZEROS)],
    )
}

fn no_write_back(kernels: &Kernels, seed: u64) -> Outcome {
    let arguments = [("data", ZEROS), ("flag", ZEROS), ("out", Some(&[0; 32][..]))];
    kernels.run_with(seeded(seed), "no_write_back", Launch::new(2, 32), &arguments)
}

fn too_much_lds(kernels: &Kernels, dynamic_lds_bytes: u32) -> Outcome {
    kernels.run("too_much_lds", Launch { dynamic_lds_bytes, ..Launch::new(1, 64) }, &[("out", ZEROS)])
}

#[test]
fn each_fault_shows_on_the_targets_that_have_it() {
    for name in FAMILIES {
        let kernels = Kernels::build("reported.hip", name, &[]);
        let is_wave64 = kernels.target.wave_size() == 64;
        let table = half_cleared_table(&kernels);
        if is_wave64 {
            let finding = table.only(Uninitialized);
            assert_eq!((line(finding), place(finding)), (kernels.line("out[THREAD] = row"), ("out", 16)));
        } else {
            assert_eq!(table.clean(), [32; 8]);
        }
        for seed in 0..5 {
            let [branch, broadcast] =
                ["barrier_in_branch", "reused_broadcast"].map(|name| in_and_out(&kernels, name, seed));
            if is_wave64 {
                assert_eq!(branch.clean()[..4], [105, 104, 103, 102]);
                assert_eq!(broadcast.clean()[0], 2 * 66);
            } else {
                let (finding, inner) = (branch.first(Barrier), kernels.line("// in the branch"));
                assert!(
                    line(finding) == inner || finding.message.ends_with(&format!("reported.hip:{inner}"))
                );
                assert_eq!(place(broadcast.only(Race)), ("LDS", 0));
            }
            let message = no_write_back(&kernels, seed);
            if ["gfx942", "gfx950", "gfx1250"].contains(&name) {
                let (finding, writer) = (message.only(StaleRead), kernels.line("data[THREAD] = THREAD + 1"));
                assert_eq!(
                    (line(finding), place(finding)),
                    (kernels.line("out[THREAD] = data"), ("data", 0))
                );
                assert!(
                    finding
                        .message
                        .contains(&format!("workgroup 0 at reported.hip:{writer}; nothing writes"))
                );
                assert_eq!((finding.site.workgroup, &message.out[..]), ([1, 0, 0], &[0; 32][..]));
            } else {
                assert_eq!(message.clean(), counting(1, 32));
            }
        }
        assert_eq!(
            line(in_and_out(&kernels, "use_before_wait", 0).only(MissingWait)),
            kernels.line("loaded * 3")
        );
        let pool = too_much_lds(&kernels, 73_728);
        if ["gfx950", "gfx1250"].contains(&name) {
            assert_eq!(pool.clean()[..4], [1, 0, 3, 2]);
        } else {
            assert!(
                matches!(pool.result, Err(Error::Refused { reason, .. }) if reason.starts_with("73728 bytes of LDS"))
            );
        }
    }
}

#[test]
fn the_corrected_twins_give_nothing() {
    for name in FAMILIES {
        let kernels = Kernels::build("reported.hip", name, &["-DCORRECTED"]);
        assert_eq!(half_cleared_table(&kernels).clean(), [32; 8]);
        for seed in 0..5 {
            assert_eq!(in_and_out(&kernels, "barrier_in_branch", seed).clean()[60..], [105, 104, 103, 102]);
            assert_eq!(in_and_out(&kernels, "reused_broadcast", seed).clean()[0], 2 * 66);
            assert_eq!(no_write_back(&kernels, seed).clean(), counting(1, 32));
        }
        assert_eq!(in_and_out(&kernels, "use_before_wait", 0).clean()[..2], [6, 9]);
        assert_eq!(too_much_lds(&kernels, 65_536).clean()[..4], [1, 0, 3, 2]);
    }
}
