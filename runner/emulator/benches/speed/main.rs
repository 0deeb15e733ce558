//! The emulator's speed, as ratios within one run. `docs/speed.md` gives the method.
//! Arguments keep only the rows whose names hold them all: `cargo bench --bench speed -- tree gfx942`.
//! The argument `off` or `on` keeps only the emulator without checks, or with them, as for a profile.

mod reference;
mod workloads;

use std::cell::LazyCell;
use std::num::NonZero;

use gfxmatrix_emulator::{Checks, Emulator, LaunchCall, Options, Step, Usage};
use gfxmatrix_testing::{Gpu, compile_file, target};
use reference::Reference;
use rustix::time::{ClockId, clock_gettime};
use workloads::{LARGE, OTHERS, TYPICAL, Workload};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/kernels.hip");
const TARGETS: [&str; 2] = ["gfx942", "gfx1201"];
const ROUNDS: usize = 3;
const CHECKS: [(&str, Checks); 2] = [("off", Checks::NONE), ("on", Checks::ALL)];

fn timed(clock: ClockId, work: impl FnOnce()) -> f64 {
    let now = || {
        let time = clock_gettime(clock);
        time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
    };
    let start = now();
    work();
    now() - start
}

struct Emulation<'a> {
    gpu: Gpu,
    workload: &'a Workload,
    arguments: Vec<u64>,
    output: u64,
}

impl<'a> Emulation<'a> {
    fn new(name: &str, code: &[u8], workload: &'a Workload, checks: Checks) -> Self {
        let mut gpu = Gpu::with_options(&target(name), code, Options { checks, ..Options::default() });
        let mut upload = |words: &Vec<u32>| {
            if !workload.takes_halves {
                return gpu.upload("input", words);
            }
            let halve = |word: &u32| half::f16::from_f32(f32::from_bits(*word)).to_bits();
            gpu.upload("input", &words.iter().map(halve).collect::<Vec<_>>())
        };
        let mut arguments: Vec<_> = workload.inputs.iter().map(&mut upload).collect();
        let output = gpu.allocate::<u32>("output", workload.output_words);
        arguments.extend([output].into_iter().chain(workload.size.map(u64::from)));
        Self { gpu, workload, arguments, output }
    }

    /// Times one launch into an output of zeros.
    fn seconds(&mut self, threads: NonZero<usize>, clock: ClockId, expected: &[u32]) -> f64 {
        let Self { gpu, workload, arguments, output } = self;
        gpu.emulator.set_threads(threads);
        gpu.emulator.write(*output, &vec![0; size_of_val(expected)]).unwrap();
        let seconds = timed(clock, || launch(&mut gpu.emulator, workload, arguments));
        let got = gpu.download(*output, expected.len());
        assert!(workload.agree(expected, &got), "{} is wrong on {}", workload.name, gpu.target);
        seconds
    }
}

/// As the drop-in runtime does it, which compares the bytes that launches touch.
fn launch(emulator: &mut Emulator, workload: &Workload, arguments: &[u64]) {
    let (call, arguments) = (LaunchCall::Module, bytemuck::cast_slice(arguments));
    let mut running = emulator.start(0, workload.name, workload.launch, call, arguments).unwrap();
    running.begin_footprint();
    assert!(matches!(emulator.resume(&mut running, u64::MAX).unwrap(), Step::Ended));
    std::hint::black_box(
        running.take_footprint().map(|it| (Usage::ALL.map(|usage| it.ranges(usage)), it.changed())),
    );
    assert_eq!(emulator.take_findings().len(), 0);
}

/// The least time of each contender. They take turns in a round, so that a busy spell costs them all alike.
fn race(mut round: impl FnMut() -> Vec<f64>) -> Vec<f64> {
    let least = |best: Vec<f64>, new: Vec<f64>| best.iter().zip(new).map(|(a, b)| a.min(b)).collect();
    (0..ROUNDS).map(|_| round()).reduce(least).unwrap()
}

/// C's seconds, and each emulation's as a multiple of them.
fn against_c(reference: &Reference, workload: &Workload, emulations: &mut [Emulation]) -> (f64, Vec<f64>) {
    // Unlike zeros, ones make the allocator touch every page.
    let (mut expected, clock) = (vec![1; workload.output_words], ClockId::ThreadCPUTime);
    let least = race(|| {
        expected.fill(0);
        let native = timed(clock, || reference.run(workload, &mut expected));
        let emulated = emulations.iter_mut().map(|it| it.seconds(NonZero::<usize>::MIN, clock, &expected));
        [native].into_iter().chain(emulated).collect()
    });
    (least[0], least[1..].iter().map(|seconds| seconds / least[0]).collect())
}

/// The gain of a launch on as many threads as there are copies, and that of all copies at once. These share
/// nothing, and so show what the host's cores can give when other machines use them too.
fn on_all_cores(copies: &mut [Emulation], expected: &[u32]) -> (f64, f64) {
    let (one, cores) = (NonZero::<usize>::MIN, NonZero::new(copies.len()).unwrap());
    let on = |copy: &mut Emulation, threads| copy.seconds(threads, ClockId::Monotonic, expected);
    let least = race(|| {
        let apart = std::thread::scope(|scope| {
            let threads: Vec<_> = copies.iter_mut().map(|it| scope.spawn(move || on(it, one))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).fold(0.0, f64::max)
        });
        vec![on(&mut copies[0], one), on(&mut copies[0], cores), apart]
    });
    (least[0] / least[1], cores.get() as f64 * least[0] / least[2])
}

fn summarise(target: &str, checks: &str, ratios: &[(&str, f64)]) {
    let typical: Vec<_> = ratios.iter().filter(|(name, _)| TYPICAL.contains(name)).collect();
    if typical.len() == TYPICAL.len() {
        let mean = typical.iter().map(|(_, ratio)| ratio).product::<f64>().powf(1.0 / typical.len() as f64);
        let (name, worst) = ratios.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
        println!(
            "summary    {target:7} checks {checks:3}  geometric mean of the first five {mean:.2} x, worst {worst:.2} x ({name})"
        );
    }
}

fn main() {
    let (modes, words): (Vec<_>, Vec<_>) = (std::env::args().skip(1).filter(|word| !word.starts_with('-')))
        .partition(|word| CHECKS.iter().any(|(mode, _)| mode == word));
    let modes: Vec<_> =
        CHECKS.iter().filter(|(mode, _)| modes.is_empty() || modes.iter().any(|it| it == mode)).collect();
    let (reference, cores) = (Reference::build(), std::thread::available_parallelism().unwrap());
    for name in TARGETS {
        let code = LazyCell::new(|| compile_file(KERNELS, &target(name), &[]));
        let wanted = |kind: &str, kernel| {
            let row = format!("{kind:10} {name:7} {kernel:9}");
            let is_wanted = words.iter().all(|word| row.contains(word));
            is_wanted.then(|| (row, Workload::new(kernel, target(name).wave_size(), kind == "all-cores")))
        };
        let mut table = vec![Vec::new(); modes.len()];
        for (mut row, workload) in TYPICAL.into_iter().chain(OTHERS).filter_map(|it| wanted("one-thread", it))
        {
            let mut emulations: Vec<_> =
                modes.iter().map(|(_, checks)| Emulation::new(name, &code, &workload, *checks)).collect();
            let (native, ratios) = against_c(&reference, &workload, &mut emulations);
            for (((mode, _), ratio), column) in modes.iter().zip(ratios).zip(&mut table) {
                row += &format!(" {ratio:6.2} x with checks {mode},");
                column.push((workload.name, ratio));
            }
            println!("{row} C takes {:.1} ms", native * 1e3);
        }
        modes.iter().zip(table).for_each(|((mode, _), column)| summarise(name, mode, &column));
        for (row, workload) in LARGE.into_iter().filter_map(|it| wanted("all-cores", it)) {
            let mut expected = vec![0; workload.output_words];
            reference.run(&workload, &mut expected);
            for (mode, checks) in &modes {
                let mut copies: Vec<_> =
                    (0..cores.get()).map(|_| Emulation::new(name, &code, &workload, *checks)).collect();
                let (gain, room) = on_all_cores(&mut copies, &expected);
                println!(
                    "{row} {gain:6.2} times as fast on {cores} threads with checks {mode:3} (separate launches: {room:.2})"
                );
            }
        }
    }
}
