//! Workgroups that hand data to each other. Their quick run may succeed only where the schedule finds nothing.

use std::ops::Range;

use gfxmatrix_emulator::{BackEnd, Error, FindingKind, Launch, LaunchCall, Options, Step, Usage};
use gfxmatrix_testing::{Gpu, Random};

use crate::{Kernels, seeded};

/// Bits of `Step` in the kernels' file: all fences and barriers, and the number of bits.
const CAREFUL: u64 = 63;
const HAS_FLAGS_IN_DATA: u64 = 4096;
const STEPS: u32 = 14;

const WORDS: usize = 8192 + 64;

#[derive(Debug, PartialEq)]
struct Ending {
    out: Vec<i32>,
    findings: Vec<FindingKind>,
    footprint: Vec<Vec<Range<u64>>>,
    is_quick: bool,
}

fn run(kernels: &Kernels, kernel: &str, workgroups: u32, steps: u64, options: Options) -> Ending {
    let mut gpu = Gpu::with_options(&kernels.target, &kernels.code, options);
    let data = match kernel {
        "hands_over_zeros" => gpu.allocate::<i32>("data", WORDS),
        _ => gpu.upload("data", &[0; WORDS]),
    };
    let arguments @ [_, _, out, _] =
        [data, gpu.upload("flags", &[0; 64]), gpu.upload("out", &[0; WORDS]), steps];
    let (launch, arguments) = (Launch::new(workgroups, 128), bytemuck::bytes_of(&arguments));
    let mut running = gpu.emulator.start(0, kernel, launch, LaunchCall::Module, arguments).unwrap();
    running.begin_footprint();
    if let Step::Stuck = gpu.emulator.resume(&mut running, u64::MAX).unwrap() {
        assert!(matches!(gpu.emulator.hang(running), Error::Hang { .. }));
        let findings = gpu.emulator.take_findings().iter().map(|finding| finding.kind).collect();
        return Ending { out: Vec::new(), findings, footprint: Vec::new(), is_quick: false };
    }
    let footprint = running.take_footprint().unwrap();
    let sets = Usage::ALL.map(|usage| footprint.ranges(usage)).into_iter().chain([footprint.changed()]);
    Ending {
        out: gpu.download(out, WORDS),
        findings: gpu.emulator.take_findings().iter().map(|finding| finding.kind).collect(),
        footprint: sets
            .map(|set| set.into_iter().map(|it| it.start - data..it.end - data).collect())
            .collect(),
        is_quick: gpu.emulator.independent_launches() == 1,
    }
}

fn on(back_end: BackEnd, seed: u64) -> Options {
    Options { back_end, ..seeded(seed) }
}

#[test]
fn a_careful_hand_over_is_quick_and_gives_what_the_schedule_does() {
    for kernels in Kernels::for_each_target("hand_overs.hip") {
        for steps in [CAREFUL, CAREFUL | HAS_FLAGS_IN_DATA] {
            let scheduled = run(&kernels, "hands_over", 48, steps, on(BackEnd::Interpreter, 0));
            assert!(scheduled.findings.is_empty() && scheduled.out[128..256].iter().copied().eq(1..=128));
            let expected = Ending { is_quick: true, ..scheduled };
            for back_end in [BackEnd::Adaptive, BackEnd::Eager] {
                assert!(
                    run(&kernels, "hands_over", 48, steps, on(back_end, 1)) == expected,
                    "{}",
                    kernels.target
                );
            }
        }
    }
}

#[test]
fn no_careless_hand_over_gets_past_the_quick_run() {
    let mut random = Random(1);
    for kernels in Kernels::for_each_target("hand_overs.hip") {
        let (mut quick, mut faulty) = (0, 0);
        for seed in 0..80 {
            let steps = (random.bits() | random.bits() & CAREFUL) % (1 << STEPS);
            let [tried, scheduled] = [BackEnd::Eager, BackEnd::Interpreter]
                .map(|it| run(&kernels, "hands_over", 10, steps, on(it, seed)));
            assert!(!tried.is_quick || scheduled.findings.is_empty(), "steps {steps} on {}", kernels.target);
            (quick, faulty) =
                (quick + u32::from(tried.is_quick), faulty + u32::from(!scheduled.findings.is_empty()));
        }
        assert!(quick >= 10 && faulty >= 10, "{quick} and {faulty} on {}", kernels.target);
    }
}

#[test]
fn the_seed_puts_a_reader_between_two_flags_and_hangs_are_still_proved() {
    for kernels in ["gfx90a", "gfx942"].map(|name| Kernels::build("hand_overs.hip", name, &[])) {
        let run = |kernel, seed| run(&kernels, kernel, 48, 0, seeded(seed));
        let shows = |ending: Ending| ending.is_quick && ending.out.contains(&1);
        assert!((0..8).any(|seed| shows(run("flags_too_early", seed))));
        assert!(run("hands_over_zeros", 0).findings.contains(&FindingKind::MissingWait));
        assert_eq!(run("waits_for_nobody", 0).findings, [FindingKind::Livelock]);
    }
}

#[test]
fn faults_that_need_an_unusual_order_show_as_often_as_under_the_schedule() {
    for kernels in ["gfx90a", "gfx1201"].map(|name| Kernels::build("hand_overs.hip", name, &[])) {
        for (kernel, workgroups) in [("gives_up", 8), ("overfills", 400), ("counts_one_short", 8)] {
            let [quick, scheduled] = [BackEnd::Adaptive, BackEnd::Interpreter].map(|back_end| {
                let findings = |seed| run(&kernels, kernel, workgroups, 0, on(back_end, seed)).findings;
                (0..40).filter(|seed| !findings(*seed).is_empty()).count()
            });
            assert!(
                scheduled >= 5 && 3 * quick >= 2 * scheduled,
                "{kernel} on {}: {quick}, {scheduled}",
                kernels.target
            );
        }
    }
}
