//! The emulator's speed, as ratios within one run. `docs/speed.md` gives the method.
//! Arguments keep only the rows whose names hold them all: `cargo bench --bench speed -- tree gfx942`.

mod reference;
mod workloads;

use std::num::NonZero;

use gfxmatrix_emulator::{Checks, Options};
use gfxmatrix_testing::{Gpu, compile_file, target};
use reference::Reference;
use rustix::time::{ClockId, clock_gettime};
use workloads::Workload;

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/kernels.hip");
const TARGETS: [&str; 2] = ["gfx942", "gfx1100"];
const ROUNDS: usize = 9;
const LARGE_WORKGROUPS: u32 = 1024;

fn timed<T>(clock: ClockId, work: impl FnOnce() -> T) -> (f64, T) {
    let now = || {
        let time = clock_gettime(clock);
        time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
    };
    let (start, done) = (now(), work());
    (now() - start, done)
}

/// The least time of each contender. They take turns, so that a busy spell costs them all alike.
fn race<const N: usize>(contenders: [&dyn Fn() -> f64; N]) -> [f64; N] {
    (0..ROUNDS).fold([f64::MAX; N], |best, _| std::array::from_fn(|at| best[at].min(contenders[at]())))
}

/// Copies that share nothing show what the host's cores can give, when other machines use them too.
fn slowest_of(copies: NonZero<usize>, seconds: impl Fn() -> f64 + Sync) -> f64 {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..copies.get()).map(|_| scope.spawn(&seconds)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).fold(0.0, f64::max)
    })
}

struct Emulation<'a> {
    target: &'a str,
    code: &'a [u8],
    workload: &'a Workload,
    expected: Vec<u32>,
}

impl Emulation<'_> {
    /// Times one launch on a new device, so decoding counts too.
    fn seconds(&self, checks: Checks, threads: NonZero<usize>, clock: ClockId) -> f64 {
        let Workload { name, launch, input, output_words, rounds, arguments } = self.workload;
        let mut gpu =
            Gpu::with_options(&target(self.target), self.code, Options { checks, ..Options::default() });
        gpu.emulator.set_threads(threads);
        let (input, output) = (gpu.upload("input", input), gpu.allocate::<u32>("output", *output_words));
        let (seconds, ()) =
            timed(clock, || gpu.run(name, *launch, &arguments(input, output, (*rounds).into())));
        assert!(
            gpu.download::<u32>(output, *output_words) == self.expected,
            "{name} is wrong on {}",
            self.target
        );
        seconds
    }
}

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |row: &str| words.iter().all(|word| row.contains(word));
    let (reference, one) = (Reference::build(), NonZero::<usize>::MIN);
    let cores = std::thread::available_parallelism().unwrap();
    for name in TARGETS {
        let code = compile_file(KERNELS, &target(name), &[]);
        let emulation =
            |workload| Emulation { target: name, code: &code, workload, expected: reference.run(workload) };
        let (small, large) =
            (Workload::all(), [Workload::alu, Workload::tree].map(|new| new(LARGE_WORKGROUPS)));
        for workload in &small {
            let row = format!("one-thread {name:7} {:5}", workload.name);
            if is_wanted(&row) {
                let (emulation, clock) = (emulation(workload), ClockId::ThreadCPUTime);
                let [native, unchecked, checked] = race([
                    &|| timed(clock, || reference.run(workload)).0,
                    &|| emulation.seconds(Checks::NONE, one, clock),
                    &|| emulation.seconds(Checks::ALL, one, clock),
                ]);
                let (off, on, milliseconds) = (unchecked / native, checked / native, native * 1e3);
                println!(
                    "{row}  {off:5.1} x with checks off, {on:5.1} x with all on  (C: {milliseconds:.1} ms)"
                );
            }
        }
        for workload in &large {
            let row = format!("all-cores  {name:7} {:5}", workload.name);
            if is_wanted(&row) {
                let emulation = emulation(workload);
                let on = |threads| emulation.seconds(Checks::NONE, threads, ClockId::Monotonic);
                let [alone, together, apart] =
                    race([&|| on(one), &|| on(cores), &|| slowest_of(cores, || on(one))]);
                let (gain, room) = (alone / together, cores.get() as f64 * alone / apart);
                println!(
                    "{row}  {gain:5.2} times as fast on {cores} threads  (separate launches: {room:.2})"
                );
            }
        }
    }
}
