//! `doctor --hardware`: holds the emulator against a host's AMD GPUs, on the instruction tests.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use gfxmatrix_build::compiler;
use gfxmatrix_config::{Compiler, Error, Result, bail};
use gfxmatrix_engine::Attempt;
use gfxmatrix_engine::hardware::{Lease, Pool, Standing};
use gfxmatrix_engine::worker::{Call, Job, Workload};
use gfxmatrix_instruction_tests::{EXACT_FLAGS, HEADERS, OUTPUT_WORDS, Program, Random, inputs};
use gfxmatrix_isa::{Target, functions};
use gfxmatrix_kernel_suite::{Argument, Block, Buffer, Data, Element, Oracle, Role, Script, Step};
use gfxmatrix_process::{Command, Lost, Worker};
use gfxmatrix_results::Verdict;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use crate::doctor::{Diagnosis, compile, judge};

const TIMEOUT: Duration = Duration::from_secs(120);
const MOST_LISTED: usize = 16;
const SEED: u64 = 0;

/// For the file that a GPU's owner can send us. It names no host, device or path.
#[derive(Serialize)]
struct TargetReport {
    target: String,
    model: String,
    arch: String,
    driver: String,
    runtime: String,
    /// The device was our own drop-in runtime, so this says nothing about any GPU.
    emulated: bool,
    /// Those in the programs that agreed. A branch may have passed some of them by.
    instructions: BTreeSet<&'static str>,
    programs: Vec<ProgramReport>,
}

#[derive(Default, Serialize)]
struct ProgramReport {
    name: String,
    /// Why there was nothing to compare.
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    differing_words: usize,
    first_differences: Vec<Difference>,
    /// In Base64, if the two did not agree.
    #[serde(skip_serializing_if = "Option::is_none")]
    code_object: Option<String>,
}

#[derive(Serialize)]
struct Difference {
    row: usize,
    thread: usize,
    emulator: String,
    gpu: String,
}

impl ProgramReport {
    fn objection(&self) -> Option<String> {
        let difference = self.first_differences.first().map(|Difference { row, thread, emulator, gpu }| {
            let count = self.differing_words;
            format!("{count} words differ; row {row}, thread {thread} is {gpu} on the GPU and {emulator} on the emulator")
        });
        Some(format!("{}: {}", self.name, self.problem.clone().or(difference)?))
    }
}

struct Comparer<'a> {
    compiler: &'a Compiler,
    folder: &'a Path,
    worker: Worker,
    salt: u64,
}

/// Tests one GPU of each kind, in each wave width, with the written programs and `generated` more.
pub fn compare_with_emulator(generated: u64, file: &Path) -> Result<Vec<Diagnosis>> {
    let pool = Pool::discover(None, None, None, false)?;
    let usable = pool.cards.iter().filter(|card| card.standing == Standing::Usable);
    let targets: Vec<_> =
        usable.map(|card| &card.identity.arch).unique().flat_map(|arch| in_each_width(arch)).collect();
    if targets.is_empty() {
        let help = "`gfxmatrix devices` shows what this host has";
        bail!(Infrastructure, "found no usable GPU of a kind that the emulator models\nhelp: {help}");
    }
    // A bad path shows before the work is done.
    fs::File::options().append(true).create(true).open(file).map_err(Error::io(file))?;
    let compiler = &compiler::discover().map_err(Error::infrastructure)?;
    let scratch = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let mut comparer = Comparer::new(compiler, scratch.path()).map_err(Error::io(scratch.path()))?;
    let programs: Vec<_> =
        Program::written().into_iter().chain((0..generated).map(Program::random)).collect();
    let targets: Vec<_> =
        targets.iter().map(|target| comparer.test(&pool, target, &programs)).try_collect()?;
    let mut found: Vec<_> = targets.iter().map(diagnose).collect();
    let all =
        json!({"gfxmatrix": env!("CARGO_PKG_VERSION"), "compiler": compiler.version, "targets": targets});
    fs::write(file, format!("{all:#}\n")).map_err(Error::io(file))?;
    let plea = "please send it to gfxmatrix's maintainers, whether or not all agreed";
    found.push(("written".to_owned(), Ok(format!("{}; {plea}", file.display()))));
    Ok(found)
}

fn in_each_width(arch: &str) -> Vec<Target> {
    let modelled = Target::parse_unlisted(arch).ok().filter(|target| target.model().is_some());
    let narrow = modelled.as_ref().filter(|target| target.wave_size() == 32);
    let wider = narrow.and_then(|target| format!("{target}:wave64").parse().ok());
    modelled.into_iter().chain(wider).collect()
}

fn diagnose(report: &TargetReport) -> Diagnosis {
    let objections: Vec<_> = report.programs.iter().filter_map(ProgramReport::objection).collect();
    let (all, kinds) = (report.programs.len(), report.instructions.len());
    let (agreeing, device) = (all - objections.len(), &*report.model);
    let device = if report.emulated { "the drop-in runtime, which is no GPU" } else { device };
    let summary =
        format!("{agreeing} of {all} programs, with {kinds} kinds of instruction, agree with {device}");
    (report.target.clone(), judge(summary, objections))
}

impl<'a> Comparer<'a> {
    fn new(compiler: &'a Compiler, folder: &'a Path) -> std::io::Result<Self> {
        HEADERS.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        let mut random = Random(SEED);
        fs::write(folder.join("input"), bytemuck::cast_slice(&inputs::table(&mut random)))?;
        Ok(Self { compiler, folder, worker: Worker::default(), salt: random.bits() })
    }

    fn test(&mut self, pool: &Pool, target: &Target, programs: &[Program]) -> Result<TargetReport> {
        let need = pool.need(target, 1).map_err(Error::Infrastructure)?;
        let lease = pool.lease(&need, &[])?.map_err(|(_, cause)| Error::Infrastructure(cause))?;
        let (gpu, mut instructions) = (lease.record(false), BTreeSet::new());
        let gfxmatrix_results::DeviceUse { model, arch, driver, runtime, .. } = gpu.record.clone();
        let mut test = |program: &Program| {
            let mut report = ProgramReport { name: program.name.clone(), ..ProgramReport::default() };
            let code = self.compile(target, program);
            let job = self.job(target, program);
            report.problem = code.clone().and_then(|_| self.compare(&lease, job, &mut report)).err();
            let code = code.unwrap_or_default();
            match (report.objection(), target.model()) {
                (None, Some(model)) => {
                    let functions = functions(&code).unwrap_or_default();
                    let decoded =
                        functions.iter().flat_map(|it| it.instructions(model.isa, target.wave_size()));
                    instructions.extend(decoded.filter_map(|(_, decoded)| Some(decoded.ok()?.mnemonic)));
                }
                _ => report.code_object = Some(BASE64_STANDARD.encode(code)),
            }
            report
        };
        let (programs, emulated, target) =
            (programs.iter().map(&mut test).collect(), gpu.is_emulated, target.to_string());
        Ok(TargetReport { target, model, arch, driver, runtime, emulated, instructions, programs })
    }

    fn compile(&mut self, target: &Target, program: &Program) -> Result<Vec<u8>, String> {
        let own = EXACT_FLAGS.into_iter().chain(["-std=c++20", "-g0", "-I.", "-include", HEADERS[0].0]);
        let command = Command::new(&self.compiler.path, own.map(str::to_owned).collect(), self.folder);
        let code = compile(&mut self.worker, command, target, &program.source).map_err(|output| {
            let output = output.to_string();
            let first_error = output.lines().find(|it| it.contains("error")).unwrap_or(&output);
            format!("it does not compile: {first_error}")
        })?;
        fs::write(self.folder.join("code"), &code).map(|()| code).map_err(|error| error.to_string())
    }

    fn compare(&mut self, lease: &Lease, job: Job, report: &mut ProgramReport) -> Result<(), String> {
        let file = self.folder.join("1");
        let output = |side: &str, attempt: Result<Attempt, Lost>| match attempt {
            Ok(Attempt { verdict: Verdict::Pass, .. }) => fs::read(&file).map_err(|error| error.to_string()),
            Ok(Attempt { verdict, message, .. }) => Err(format!("{verdict} on the {side}: {message}")),
            Err(lost) => Err(format!("on the {side}: {lost}")),
        };
        let emulator = output("emulator", self.worker.call(&Call::Attempt(job.clone(), SEED), TIMEOUT))?;
        lease.sickness().map_or(Ok(()), |_| Err("not run, since the GPU was found sick"))?;
        let gpu = output("GPU", lease.attempt(&job, TIMEOUT)).inspect_err(|_| _ = lease.probe())?;
        let show = |word: &[u8; 8]| format!("{:#x}", u64::from_le_bytes(*word));
        let words = emulator.as_chunks().0.iter().zip(gpu.as_chunks().0).enumerate();
        let differing = words.filter(|(_, (emulator, gpu))| emulator != gpu);
        report.differing_words = differing.clone().count();
        report.first_differences.extend(differing.take(MOST_LISTED).map(|(at, (emulator, gpu))| {
            let (row, thread) = (at / inputs::ROW, at % inputs::ROW);
            Difference { row, thread, emulator: show(emulator), gpu: show(gpu) }
        }));
        Ok(())
    }

    /// It leaves the second buffer in the file `1`.
    fn job(&self, target: &Target, &Program { grid, block, dynamic_lds_bytes, .. }: &Program) -> Job {
        let buffer = |name: &str, count, data, oracle| Buffer {
            name: name.to_owned(),
            element: Element::Unsigned(64),
            count,
            data: Some(data),
            oracle,
            tolerance: 0.0,
        };
        let buffers = vec![
            buffer("in", inputs::TABLE_WORDS, Data::File(self.folder.join("input")), None),
            buffer("out", OUTPUT_WORDS, Data::Repeated(vec![0; 8]), Some(Oracle::Agreement)),
        ];
        let arguments =
            vec![Argument::Buffer(0), Argument::Buffer(1), Argument::Value(self.salt.to_le_bytes().into())];
        let steps = vec![Step {
            kernel: "test".to_owned(),
            grid: grid.into(),
            block: Block::Items(block).into(),
            lds_bytes: Some(dynamic_lds_bytes.into()),
            arguments,
        }];
        let task = Workload::Kernel(Script { buffers, steps }, Role::Record(self.folder.to_owned()));
        Job::new(task, &target.to_string(), &self.folder.join("code"), self.folder)
    }
}
