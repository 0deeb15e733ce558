//! `livelock`.

use gfxmatrix_emulator::FindingKind::Livelock;
use gfxmatrix_emulator::{Checks, Error, Launch, Options};

use crate::{Kernels, Outcome, line, place, seeded};

/// A proof must come long before a timeout would.
const MOST_INSTRUCTIONS_TO_PROVE: u64 = 500_000;

fn run(kernels: &Kernels, kernel: &str, launch: Launch, options: Options) -> Outcome {
    kernels.run_with(options, kernel, launch, &[("words", Some(&[0; 1024]))])
}

#[test]
fn endless_waiting_is_proved() {
    let unoptimised = Kernels::build("spinning.hip", "gfx942", &["-O0"]);
    for kernels in Kernels::for_each_target("spinning.hip").chain([unoptimised]) {
        for kernel in
            ["waits_for_nobody", "others_wait_at_barrier", "spins_through_barriers", "toggles_own_word"]
        {
            for seed in 0..3 {
                let outcome = run(&kernels, kernel, Launch::new(3, 128), seeded(seed));
                assert!(matches!(outcome.result, Err(Error::Hang { .. })), "{:?}", outcome.result);
                assert!(outcome.instructions < MOST_INSTRUCTIONS_TO_PROVE, "{}", outcome.instructions);
                assert_eq!(place(outcome.first(Livelock)).0, "words");
            }
        }
    }
}

#[test]
fn the_findings_say_where_each_wave_is_and_what_it_reads() {
    let kernels = Kernels::build("spinning.hip", "gfx90a", &[]);
    let outcome = run(&kernels, "waits_for_nobody", Launch::new(3, 128), seeded(0));
    let (finding, spin) = (outcome.first(Livelock), kernels.line("!= -1"));
    assert_eq!((line(finding), finding.count), (spin, 6));
    assert_eq!(
        finding.message,
        format!("a wave spins, reading 384 at offset 12 of `words` (spinning.hip:{spin})")
    );

    let outcome = run(&kernels, "others_wait_at_barrier", Launch::new(1, 256), seeded(0));
    let waves: Vec<_> = outcome.findings.iter().map(|finding| (finding.site.wave, finding.count)).collect();
    assert_eq!(waves, [(0, 1), (1, 3)]);
    assert!(outcome.findings[1].message.contains("waits at a barrier"));
}

#[test]
fn a_grid_barrier_hangs_only_beyond_the_targets_residency() {
    let kernels = Kernels::build("spinning.hip", "gfx906", &[]);
    // 60 compute units, each with room for one workgroup's LDS.
    let launch = |workgroups| Launch { dynamic_lds_bytes: 65_536, ..Launch::new(workgroups, 64) };
    assert_eq!(run(&kernels, "grid_barrier", launch(60), seeded(0)).clean()[0], 60);
    let outcome = run(&kernels, "grid_barrier", launch(61), seeded(0));
    assert!(outcome.first(Livelock).message.contains("reading 60 at"));
}

#[test]
fn slow_code_is_never_a_hang() {
    for name in ["gfx90a", "gfx1100"] {
        let kernels = Kernels::build("spinning.hip", name, &[]);
        for kernel in ["slow_in_memory", "slow_in_registers", "waits_for_the_clock"] {
            for (seed, launch) in [(0, Launch::new(1, 32)), (1, Launch::new(4, 32))] {
                let outcome = run(&kernels, kernel, launch, seeded(seed));
                assert!(outcome.instructions >= MOST_INSTRUCTIONS_TO_PROVE, "{}", outcome.instructions);
                outcome.clean();
            }
        }
    }
}

#[test]
fn what_is_not_proved_runs_out_of_instructions() {
    let kernels = Kernels::build("spinning.hip", "gfx942", &[]);
    for (kernel, checks) in
        [("counts_for_ever", Checks::ALL), ("waits_for_nobody", Checks::ALL.without(Livelock))]
    {
        let options =
            Options { checks, instruction_limit: Some(MOST_INSTRUCTIONS_TO_PROVE), ..Options::default() };
        let outcome = run(&kernels, kernel, Launch::new(1, 64), options);
        assert!(matches!(outcome.result, Err(Error::InstructionLimit { .. })) && outcome.findings.is_empty());
    }
}
