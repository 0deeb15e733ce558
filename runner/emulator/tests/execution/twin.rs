//! Runs one C++ program on the host, and then on emulated targets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use gfxmatrix_emulator::{BackEnd, Checks, Launch, Options};
use gfxmatrix_instruction_tests::inputs::{self, ROW};
use gfxmatrix_instruction_tests::{EXACT_FLAGS, OUTPUT_WORDS, Program, Random};
use gfxmatrix_isa::functions;
use gfxmatrix_testing::{Gpu, compile_file, host_compiler, run, target};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kernels");
const HEADERS: &str = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../instruction-tests/kernels");
/// The host's run shows that the program is free of undefined behaviour.
const SANITIZED: [&str; 2] = ["-fsanitize=undefined", "-fsanitize-trap=undefined"];
/// Without optimisation, the programs' recursive calls outgrow HIP's default.
const STACK_BYTES: usize = 32 << 10;

const BACK_ENDS: [BackEnd; 2] = [BackEnd::Interpreter, BackEnd::Eager];
const INSTRUCTION_LIMIT: u64 = 200_000_000;

pub struct Twin {
    /// Kept, so that a failure can be compiled again by hand.
    path: PathBuf,
    launch: Launch,
    input: Vec<u64>,
    salt: u64,
    expected: Vec<u64>,
    /// The mnemonics in every build so far.
    pub compiled: BTreeSet<&'static str>,
}

impl Twin {
    pub fn new(program: &Program, seed: u64) -> Self {
        let &Program { ref name, ref source, grid, block, dynamic_lds_bytes } = program;
        let launch = Launch { grid, block, dynamic_lds_bytes };
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.hip"));
        std::fs::write(&path, source).unwrap();
        let mut random = Random(!seed);
        let (input, salt) = (inputs::table(&mut random), random.bits());
        let folder = tempfile::tempdir().unwrap();
        let (program, input_file) = (folder.path().join("host"), folder.path().join("input"));
        std::fs::write(&input_file, bytemuck::cast_slice(&input)).unwrap();
        let mut clang = host_compiler();
        clang
            .args(EXACT_FLAGS)
            .arg(HEADERS)
            .args(SANITIZED)
            .args(["-x", "c++", &format!("{KERNELS}/host.cpp")])
            .arg(&path);
        run(clang.args(["-lm", "-pthread", "-o"]).arg(&program));
        let extents = launch.grid.into_iter().chain(launch.block).map(u64::from);
        let numbers = [OUTPUT_WORDS as u64, salt].into_iter().chain(extents).map(|number| number.to_string());
        let output = run(Command::new(program).arg(input_file).args(numbers));
        let expected: Vec<_> = output.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        assert!(expected.len() == OUTPUT_WORDS && expected.iter().any(|word| *word != 0));
        Self { path, launch, input, salt, expected, compiled: BTreeSet::new() }
    }

    pub fn run_on(&mut self, name: &str, flags: &str) -> Result<(), String> {
        let fail = |what: String| format!("{} {name} {flags}: {what}", self.path.display());
        let all_flags: Vec<_> =
            EXACT_FLAGS.into_iter().chain([HEADERS]).chain(flags.split_whitespace()).collect();
        let target = target(name);
        let code = compile_file(&self.path, &target, &all_flags);
        for function in functions(&code).unwrap() {
            let instructions = function.instructions(target.model().unwrap().isa, target.wave_size());
            self.compiled.extend(instructions.filter_map(|(_, decoded)| Some(decoded.ok()?.mnemonic)));
        }
        // Without checks, the emulator takes shorter paths.
        for (checks, back_end) in
            [Checks::ALL, Checks::NONE].into_iter().flat_map(|it| BACK_ENDS.map(|end| (it, end)))
        {
            let options = Options { checks, back_end, instruction_limit: Some(INSTRUCTION_LIMIT), seed: 0 };
            self.compare(Gpu::with_options(&target, &code, options))
                .map_err(|what| fail(format!("{what}, with {checks:?} and {back_end:?}")))?;
        }
        Ok(())
    }

    fn compare(&self, mut gpu: Gpu) -> Result<(), String> {
        assert!(gpu.emulator.set_stack_bytes(STACK_BYTES));
        let (input, output) = (gpu.upload("in", &self.input), gpu.upload("out", &vec![0u64; OUTPUT_WORDS]));
        gpu.launch("test", self.launch, &[input, output, self.salt]).map_err(|error| error.to_string())?;
        let actual = gpu.download::<u64>(output, OUTPUT_WORDS);
        if let Some(at) = (0..OUTPUT_WORDS).find(|at| actual[*at] != self.expected[*at]) {
            let (row, thread, got, wanted) = (at / ROW, at % ROW, actual[at], self.expected[at]);
            return Err(format!("row {row}, thread {thread} is {got:#x}, and on the host {wanted:#x}"));
        }
        match gpu.emulator.take_findings().first() {
            Some(found) => {
                Err(format!("{} at {:#x}, {}: {}", found.kind, found.site.address, found.site, found.message))
            }
            None => Ok(()),
        }
    }
}

pub fn assert_none(failures: &[String]) {
    assert!(failures.is_empty(), "{} runs failed:\n{}", failures.len(), failures.join("\n"));
}
