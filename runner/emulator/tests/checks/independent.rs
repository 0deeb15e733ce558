//! A launch that is tried as independent workgroups must end as it does under the schedule, on any number of threads.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::ops::Range;

use gfxmatrix_emulator::{BackEnd, Checks, FindingKind, Launch, LaunchCall, Options, Usage};
use gfxmatrix_testing::{Gpu, Random};

use crate::Kernels;

const WORKGROUP: u32 = 128;
const BUFFER_BYTES: usize = 40 << 10;

/// As `Access` in the kernel. Most keep to a part of the buffer, with bytes of their own for each lane.
fn random_access(random: &mut Random, step: u32, workgroups: u32) -> [u32; 8] {
    // Two buffers, LDS and scratch, and then flat addresses of LDS, scratch and the first buffer.
    let (verb, space) = (random.below(11) as u32, random.pick(&[0, 0, 1, 1, 2, 2, 3, 4, 5, 6]));
    let is_local = (2..6).contains(&space);
    let size = [1, 2, 4, 8, 16, 1, 2, 4, 8, 16, 4][verb as usize];
    let (width, lane) = (random.pick(&[8, 16, 128, 128]), random.pick(&[size, size, size, size, 4, 0, 20]));
    let row = random.pick(&[width * lane, width * lane, width * lane + 16, 0]);
    let reach = (WORKGROUP / width - 1) * row + (width - 1) * lane + size;
    let group = if random.one_in(6) { reach - 1 } else { random.pick(&[reach, reach, reach, reach + 4, 0]) };
    let part = if is_local || workgroups > 4 || random.one_in(3) { 0 } else { step * 8192 };
    let start = part + random.pick(&[0, 0, 0, 0, 4, 1, 128, 4000 * u32::from(!is_local)]);
    let noise = random.bits() as u32;
    let lanes = random.pick(&[u32::MAX, u32::MAX, u32::MAX, 0xffff, 0x0ff0_0000, 1, noise]);
    [16 * space + verb, start, group, row, lane, width, lanes, random.below(2) as u32]
}

#[derive(Debug, PartialEq)]
struct Ending {
    findings: Vec<String>,
    /// An attempt has failed, and the schedule has taken its order.
    is_scripted: bool,
    instructions: u64,
    contents: Vec<Vec<u8>>,
    unwritten: Vec<bool>,
    /// By usage, and then what has changed. They count from the first buffer.
    footprint: Vec<Vec<Range<u64>>>,
}

/// Also says whether the workgroups were independent.
fn run(
    kernels: &Kernels,
    table: &[[u32; 8]],
    workgroups: u32,
    options: Options,
    threads: usize,
) -> (Ending, bool) {
    let mut gpu = Gpu::with_options(&kernels.target, &kernels.code, options);
    gpu.emulator.set_threads(NonZero::new(threads).unwrap());
    let (bytes, mut random) = (BUFFER_BYTES.max(workgroups as usize * 1024), Random(7));
    let first = gpu.upload("first", &Vec::from_iter((0..bytes / 8).map(|_| random.bits())));
    let (second, out) = (gpu.allocate::<u8>("second", bytes), gpu.allocate::<u8>("out", bytes));
    gpu.emulator.write(second, &[1; 9000]).unwrap();
    let arguments = [gpu.upload("table", table), table.len() as u64, first, second, out];
    let (launch, arguments) = (Launch::new(workgroups, WORKGROUP), bytemuck::cast_slice(&arguments));
    let mut running = gpu.emulator.start(0, "follow_table", launch, LaunchCall::Module, arguments).unwrap();
    running.begin_footprint();
    // Without checks, only a launch in steps keeps to its seed on several threads.
    gpu.emulator.resume(&mut running, u64::MAX - 1).unwrap();
    let footprint = running.take_footprint().into_iter().flat_map(|it| {
        let sets = Usage::ALL.map(|usage| it.ranges(usage)).into_iter().chain([it.changed()]);
        sets.map(|set| set.into_iter().map(|range| range.start - first..range.end - first).collect())
    });
    let ending = Ending {
        is_scripted: gpu.emulator.reordered_launches() > gpu.emulator.independent_launches(),
        footprint: footprint.collect(),
        instructions: gpu.emulator.executed_instructions(),
        unwritten: gpu.emulator.unwritten(second, bytes).unwrap_or_default(),
        contents: [first, second, out].map(|buffer| gpu.download(buffer, bytes)).into(),
        findings: gpu.emulator.take_findings().iter().map(|finding| format!("{finding:?}")).collect(),
    };
    (ending, gpu.emulator.independent_launches() == 1)
}

#[test]
fn random_accesses_end_as_under_the_schedule() {
    let (mut random, mut independent, mut faulty, mut missed) = (Random(1), 0, 0, 0);
    for kernels in ["gfx90a", "gfx942", "gfx1100:wave64", "gfx1250"]
        .map(|name| Kernels::build("independent.hip", name, &[]))
    {
        for seed in 0..240 {
            // Only a long launch gets to start its other threads.
            let workgroups = if seed % 8 == 0 { 200 } else { 3 };
            let table = Vec::from_iter(
                (0..1 + random.below(3) as u32).map(|step| random_access(&mut random, step, workgroups)),
            );
            let checks = if seed % 5 == 4 { Checks::NONE } else { Checks::ALL };
            let on = |back_end, threads| {
                run(
                    &kernels,
                    &table,
                    workgroups,
                    Options { seed, checks, back_end, ..Options::default() },
                    threads,
                )
            };
            let ((expected, _), (actual, is_independent)) =
                (on(BackEnd::Interpreter, 1), on(BackEnd::Eager, 1));
            let shown = format!("{} with seed {seed}: {table:?}", kernels.target);
            // Code that is compiled late knows where its flat addresses have gone.
            let (spread, is_still_independent) =
                on(if workgroups > 3 { BackEnd::Adaptive } else { BackEnd::Eager }, 3);
            assert!(spread == actual && is_still_independent == is_independent, "threads matter on {shown}");
            faulty += usize::from(!expected.findings.is_empty());
            if actual.is_scripted {
                // What a race does, and so whether a replay proves it, depends on the order.
                missed += usize::from(actual.findings.is_empty() && !expected.findings.is_empty());
                continue;
            }
            assert_eq!(
                (&actual.findings, &actual.footprint),
                (&expected.findings, &expected.footprint),
                "{shown}"
            );
            assert!(actual == expected, "{shown}");
            independent += usize::from(is_independent);
        }
    }
    assert!(independent > 200 && faulty > 100, "{independent} were independent, and {faulty} faulty");
    assert!(50 * missed < faulty, "{missed} of {faulty} were missed");
}

#[test]
fn the_seed_orders_float_atomics_and_threads_do_not() {
    let kernels = Kernels::build("independent.hip", "gfx942", &[]);
    // The second has one workgroup, so only its waves can come in another order.
    for (launch, waves) in [(Launch::new(10_000, 64), 10_000), (Launch::new(1, 1024), 16)] {
        let sum = |seed, threads| {
            let mut gpu = Gpu::with_options(&kernels.target, &kernels.code, crate::seeded(seed));
            gpu.emulator.set_threads(NonZero::new(threads).unwrap());
            let sum = gpu.upload("sum", &[0f32]);
            gpu.run("add_floats", launch, &[sum]);
            assert_eq!(gpu.emulator.independent_launches(), 1);
            gpu.download::<f32>(sum, 1)[0]
        };
        let exact: f64 = (1..=waves).map(|n| 1.0 / f64::from(n)).sum();
        let sums = Vec::from_iter((0..8).map(|seed| sum(seed, 1)));
        assert!(sums.iter().all(|sum| (f64::from(*sum) - exact).abs() < 1e-3), "{sums:?}");
        assert!(BTreeSet::from_iter(sums.iter().map(|sum| sum.to_bits())).len() > 1);
        assert!((0..8).map(|seed| sum(seed, 3)).eq(sums));
    }
}

#[test]
fn a_store_to_two_addresses_overlaps_alike_on_both_back_ends() {
    let kernels = Kernels::build("independent.hip", "gfx942", &[]);
    let out = kernels.run("stores_twice", Launch::new(1, 64), &[("out", None)]).clean();
    assert_eq!((out[1], &out[2..]), (1, &[2; 62][..]));
}

#[test]
fn a_spill_in_one_kernel_hides_no_inactive_lane_in_another() {
    let kernels = Kernels::build("independent.hip", "gfx942", &[]);
    let mut gpu = Gpu::new(&kernels.target, &kernels.code);
    let out = gpu.upload("out", &[0u32; 64]);
    gpu.run("writes_lane", Launch::new(1, 64), &[out]);
    gpu.launch("reads_inactive_lane", Launch::new(1, 64), &[out]).unwrap();
    let kinds = Vec::from_iter(gpu.emulator.take_findings().iter().map(|finding| finding.kind));
    assert_eq!(kinds, [FindingKind::InactiveLane]);
}

#[test]
fn a_late_doubt_puts_back_more_pages_than_memory_holds() {
    const PAGES: u32 = 13_000;
    let kernels = Kernels::build("independent.hip", "gfx942", &[]);
    let checks = Checks::NONE.with(FindingKind::OutOfBounds);
    let mut gpu = Gpu::with_checks(&kernels.target, &kernels.code, checks);
    let count = 512 * u64::from(PAGES);
    let words = gpu.upload("words", &Vec::from_iter(0..count));
    for overruns in [0, 1] {
        gpu.launch("step_pages", Launch::new(PAGES, 64), &[words, count, overruns]).unwrap();
        assert_eq!(
            (gpu.emulator.independent_launches(), gpu.emulator.take_findings().len()),
            (1, overruns as usize)
        );
    }
    assert!(gpu.download::<u64>(words, count as usize).into_iter().eq(2..count + 2));
}

#[test]
fn indexed_registers_and_long_waves_raise_no_doubt() {
    const ROUNDS: u64 = 600_000;
    for kernels in ["gfx942", "gfx1201"].map(|name| Kernels::build("independent.hip", name, &[])) {
        let options = Options { back_end: BackEnd::Eager, ..Options::default() };
        let mut gpu = Gpu::with_options(&kernels.target, &kernels.code, options);
        let (index, out) = (gpu.upload("index", &[9, 9]), gpu.upload("out", &Vec::from_iter(0..32)));
        gpu.run("picks_register", Launch::new(1, 32), &[index, out]);
        assert!(gpu.download::<u32>(out, 32).into_iter().eq((0..32).map(|item| 9 * item + 5)));
        gpu.run("runs_long", Launch::new(1, 32), &[out, ROUNDS]);
        let step = |state: u32, _| state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        assert_eq!(gpu.download::<u32>(out, 2)[1], (0..ROUNDS).fold(1, step));
        assert!(gpu.emulator.executed_instructions() > 1 << 21);
        assert_eq!(gpu.emulator.independent_launches(), 2, "{}", kernels.target);
    }
}

#[test]
fn only_an_input_may_be_read_between_a_signal_and_its_wait() {
    let kernels = Kernels::build("independent.hip", "gfx1201", &[]);
    let options = Options { back_end: BackEnd::Eager, ..Options::default() };
    for has_input in [true, false] {
        let mut gpu = Gpu::with_options(&kernels.target, &kernels.code, options);
        let [input, words, out] = ["input", "words", "out"].map(|name| gpu.upload(name, &[0; 64]));
        gpu.launch("reads_inside_barrier", Launch::new(1, 64), &[input * u64::from(has_input), words, out])
            .unwrap();
        assert_eq!(gpu.emulator.independent_launches(), u64::from(has_input));
    }
}
