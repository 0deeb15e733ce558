//! Memory instructions that compilers emit only for builtins, and the checks that follow them.

mod asynchronous;
mod buffers;
mod bvh_stack;
mod direct;
mod lds;
mod scalar;
mod sync;
mod transposed;

use gfxmatrix_emulator::{BackEnd, Error, Finding, FindingKind, Launch, Options};
use gfxmatrix_testing::{Gpu, compile_file, target};

/// What `out` holds where a kernel writes nothing.
const UNTOUCHED: u32 = 0x5555_5555;
const OUT_WORDS: usize = 2048;

/// A file under `kernels/`, on a device of its own. Each kernel takes `out`, `in` and then numbers.
struct Kernels {
    name: &'static str,
    code: Vec<u8>,
    gpu: Gpu,
    /// It tries each launch as independent workgroups.
    twin: Gpu,
}

struct Outcome {
    result: Result<(), Error>,
    findings: Vec<Finding>,
    out: Vec<u32>,
    /// The input, as the kernel left it.
    after: Vec<u32>,
    is_independent: bool,
}

fn options(seed: u64) -> Options {
    Options { seed, instruction_limit: Some(20_000_000), ..Options::default() }
}

impl Kernels {
    fn build(file: &str, name: &'static str, flags: &[&str]) -> Self {
        let code = compile_file(format!("tests/memory/kernels/{file}.hip"), &target(name), flags);
        let twin =
            Gpu::with_options(&target(name), &code, Options { back_end: BackEnd::Eager, ..options(0) });
        Self { name, gpu: Gpu::with_options(&target(name), &code, options(0)), twin, code }
    }

    fn reseed(&mut self, seed: u64) -> &mut Self {
        self.gpu = Gpu::with_options(&target(self.name), &self.code, options(seed));
        self
    }

    fn lanes(&self) -> u32 {
        target(self.name).wave_size()
    }

    fn run(&mut self, kernel: &str, threads: u32, input: &[u32], numbers: &[u64]) -> Outcome {
        self.launch(kernel, Launch::new(1, threads), input, numbers)
    }

    fn launch(&mut self, kernel: &str, launch: Launch, input: &[u32], numbers: &[u64]) -> Outcome {
        println!("{kernel} {numbers:x?} on {}", self.name);
        let [outcome, twin] = [&mut self.gpu, &mut self.twin].map(|gpu| {
            let (buffers, before) = (
                [gpu.upload("out", &[UNTOUCHED; OUT_WORDS]), gpu.upload("in", input)],
                gpu.emulator.independent_launches(),
            );
            let result = gpu.launch(kernel, launch, &[&buffers, numbers].concat());
            let (out, after) = (gpu.download(buffers[0], OUT_WORDS), gpu.download(buffers[1], input.len()));
            let is_independent = gpu.emulator.independent_launches() > before;
            Outcome { result, findings: gpu.emulator.take_findings(), out, after, is_independent }
        });
        if twin.is_independent {
            assert!(outcome.result.is_ok() && outcome.findings.is_empty(), "{:#?}", outcome.findings);
            assert!((&outcome.out, &outcome.after) == (&twin.out, &twin.after), "the back ends differ");
        }
        Outcome { is_independent: twin.is_independent, ..outcome }
    }
}

impl Outcome {
    #[track_caller]
    fn clean(self) -> Self {
        assert!(self.result.is_ok() && self.findings.is_empty(), "{:?} {:#?}", self.result, self.findings);
        self
    }

    /// The kernel went on to its end, and all that was found is of this kind. Gives the first message.
    #[track_caller]
    fn only(&self, kind: FindingKind) -> &str {
        let is_right = !self.findings.is_empty() && self.findings.iter().all(|finding| finding.kind == kind);
        assert!(self.result.is_ok() && is_right, "{:?} {:#?}", self.result, self.findings);
        &self.findings[0].message
    }

    #[track_caller]
    fn unsupported(&self, part: &str) {
        let is_right = matches!(&self.result, Err(Error::Unsupported { what, .. }) if what.contains(part));
        assert!(is_right, "{:?}", self.result);
    }
}

/// Different in every byte that is near another.
fn noise(words: u32) -> Vec<u32> {
    (1..=words).map(|word| word.wrapping_mul(0x9e37_79b9).rotate_left(7).wrapping_mul(0x85eb_ca6b)).collect()
}

fn bytes(words: &[u32]) -> &[u8] {
    bytemuck::cast_slice(words)
}
