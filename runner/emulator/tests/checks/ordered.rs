//! Independent workgroups whose atomics depend on their order. The seed must vary that as the schedule would.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::ops::Range;

use gfxmatrix_emulator::{BackEnd, FindingKind, Launch, LaunchCall, Options, Usage};
use gfxmatrix_testing::Gpu;

use crate::Kernels;

const WORKGROUPS: u32 = 40;
const ITEMS: usize = 256 * WORKGROUPS as usize;

#[derive(Debug, PartialEq)]
struct Ending {
    words: Vec<u32>,
    out: Vec<i32>,
    findings: Vec<FindingKind>,
    footprint: Vec<Vec<Range<u64>>>,
    is_independent: bool,
}

fn run(kernels: &Kernels, kernel: &str, options: Options, threads: usize) -> Ending {
    let mut gpu = Gpu::with_options(&kernels.target, &kernels.code, options);
    gpu.emulator.set_threads(NonZero::new(threads).unwrap());
    let buffers @ [words, out] = [gpu.upload("words", &[0; 256]), gpu.upload("out", &[-1; ITEMS])];
    let (launch, arguments) = (Launch::new(WORKGROUPS, 256), bytemuck::bytes_of(&buffers));
    let mut running = gpu.emulator.start(0, kernel, launch, LaunchCall::Module, arguments).unwrap();
    running.begin_footprint();
    gpu.emulator.resume(&mut running, u64::MAX).unwrap();
    let footprint = running.take_footprint().unwrap();
    let sets = Usage::ALL.map(|usage| footprint.ranges(usage)).into_iter().chain([footprint.changed()]);
    Ending {
        words: gpu.download(words, 256),
        out: gpu.download(out, ITEMS),
        findings: gpu.emulator.take_findings().iter().map(|finding| finding.kind).collect(),
        footprint: sets
            .map(|set| set.into_iter().map(|it| it.start - words..it.end - words).collect())
            .collect(),
        is_independent: gpu.emulator.independent_launches() == 1,
    }
}

/// The outputs of some seeds, in each of which the workgroups must be independent and threads must not matter.
fn outputs(kernels: &Kernels, kernel: &str) -> BTreeSet<Vec<i32>> {
    let with_seed = |seed| {
        let ending = run(kernels, kernel, crate::seeded(seed), 1);
        assert!(ending.is_independent && ending.findings.is_empty(), "{kernel} on {}", kernels.target);
        let eager = Options { back_end: BackEnd::Eager, ..crate::seeded(seed) };
        assert!(run(kernels, kernel, eager, 3) == ending, "{kernel} on {}", kernels.target);
        ending.out
    };
    (0..4).map(with_seed).collect()
}

#[test]
fn the_seed_interleaves_atomics() {
    for kernels in ["gfx90a", "gfx942", "gfx1201"].map(|name| Kernels::build("ordered.hip", name, &[])) {
        for kernel in ["draws_tickets", "ranks_in_lds"] {
            let outputs = outputs(&kernels, kernel);
            assert_eq!(outputs.len(), 4, "{kernel}");
            for out in outputs {
                let is_mixed = |run: &[i32]| run.iter().any(|item| item / 256 != run[0] / 256);
                assert_eq!(out.chunks(256).any(is_mixed), kernel == "draws_tickets");
                assert!(BTreeSet::from_iter(out).into_iter().eq(0..ITEMS as i32), "{kernel}");
            }
        }
        for kernel in ["draws_two_tickets", "draws_two_tickets_in_lds"] {
            assert!(outputs(&kernels, kernel).iter().all(|out| out.iter().any(|gap| *gap != 0)), "{kernel}");
        }

        let quick = run(&kernels, "mixes_atomics", Options::default(), 1);
        let reference = Options { back_end: BackEnd::Interpreter, ..Options::default() };
        let scheduled = run(&kernels, "mixes_atomics", reference, 1);
        assert_eq!(quick, Ending { is_independent: true, ..scheduled });

        let racing = run(&kernels, "shares_tickets", Options::default(), 1);
        assert!(
            !racing.is_independent && racing.findings == [FindingKind::GlobalRace],
            "{:?}",
            racing.findings
        );
    }
}

#[test]
fn float_atomics_that_are_too_many_to_keep_are_made_at_once() {
    let ending =
        run(&Kernels::build("ordered.hip", "gfx942", &[]), "adds_many_floats", Options::default(), 2);
    assert!(ending.is_independent);
    assert_eq!(ending.words, [(60.0 * WORKGROUPS as f32).to_bits(); 256]);
}

#[test]
fn a_whole_grid_may_meet_but_overtaking_a_barrier_is_left_to_the_schedule() {
    let kernels = Kernels::build("ordered.hip", "gfx1201", &[]);
    let met = run(&kernels, "meets_at_counter", Options::default(), 1);
    assert!(met.is_independent && met.out == [1; ITEMS]);
    let counted = run(&kernels, "counts_inside_barrier", Options::default(), 1);
    assert!(!counted.is_independent && counted.out.iter().any(|missing| *missing != 0));
}

#[test]
fn a_wave_that_pauses_meets_the_lds_accesses_of_others_but_not_its_own() {
    let kernels = Kernels::build("ordered.hip", "gfx942", &[]);
    assert!(run(&kernels, "reuses_own_lds", Options::default(), 1).is_independent);
    for seed in 0..8 {
        assert!(
            run(&kernels, "reuses_others_lds", crate::seeded(seed), 1).findings.contains(&FindingKind::Race)
        );
    }
}
