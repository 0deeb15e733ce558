//! `doctor --hardware`: holds the emulator against a host's AMD GPUs, on the instruction tests.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZero;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use gfxmatrix_build::compiler;
use gfxmatrix_config::{Compiler, Error, Recipe};
use gfxmatrix_engine::Attempt;
use gfxmatrix_engine::hardware::{Lease, Pool, Standing};
use gfxmatrix_engine::worker::{DeviceCalls, Job, Task};
use gfxmatrix_instruction_tests::{EXACT_FLAGS, HEADERS, OUTPUT_WORDS, Program, Random, inputs};
use gfxmatrix_isa::{Target, functions};
use gfxmatrix_kernel_suite::{Argument, Block, Buffer, Data, Element, Oracle, Role, Script, Step};
use gfxmatrix_process::{Command, Lost, Worker};
use gfxmatrix_results::Verdict;
use itertools::Itertools;
use serde::Serialize;

use crate::doctor::Diagnosis;

const TIMEOUT: Duration = Duration::from_secs(120);
const MOST_LISTED: usize = 16;
const SEED: u64 = 0;

/// The file that a GPU's owner can send us. It names no host, device or path.
#[derive(Serialize)]
struct Comparison {
    gfxmatrix: &'static str,
    compiler: String,
    targets: Vec<TargetReport>,
}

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
pub fn compare_with_emulator(generated: u64, file: &Path) -> Result<Vec<Diagnosis>, Error> {
    let pool = Pool::discover(None, None, None, false)?;
    let usable = pool.cards.iter().filter(|card| card.standing == Standing::Usable);
    let targets: Vec<_> =
        usable.map(|card| &card.identity.arch).unique().flat_map(|arch| in_each_width(arch)).collect();
    if targets.is_empty() {
        let help = "`gfxmatrix devices` shows what this host has";
        return Err(Error::Infrastructure(format!(
            "found no usable GPU of a kind that the emulator models\nhelp: {help}"
        )));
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
    let comparison =
        Comparison { gfxmatrix: env!("CARGO_PKG_VERSION"), compiler: compiler.version.clone(), targets };
    fs::write(file, format!("{:#}\n", serde_json::json!(comparison))).map_err(Error::io(file))?;
    let state = Ok(format!(
        "{}; please send it to gfxmatrix's maintainers, whether or not all agreed",
        file.display()
    ));
    found.push(Diagnosis { subject: "written".to_owned(), state });
    Ok(found)
}

fn in_each_width(arch: &str) -> Vec<Target> {
    let modelled = Target::parse_unlisted(arch).ok().filter(|target| target.model().is_some());
    let wider = modelled
        .iter()
        .filter(|target| target.wave_size() == 32)
        .flat_map(|target| format!("{target}:wave64").parse());
    modelled.iter().cloned().chain(wider).collect()
}

fn diagnose(
    TargetReport { target, model, emulated, instructions, programs, .. }: &TargetReport,
) -> Diagnosis {
    let objections: Vec<_> = programs.iter().filter_map(ProgramReport::objection).collect();
    let (agreeing, device) = (
        programs.len() - objections.len(),
        if *emulated { "the drop-in runtime, which is no GPU" } else { model },
    );
    let summary = format!(
        "{agreeing} of {} programs, with {} kinds of instruction, agree with {device}",
        programs.len(),
        instructions.len()
    );
    let state = if objections.is_empty() {
        Ok(summary)
    } else {
        Err([summary].into_iter().chain(objections).join("\n"))
    };
    Diagnosis { subject: target.clone(), state }
}

impl<'a> Comparer<'a> {
    fn new(compiler: &'a Compiler, folder: &'a Path) -> std::io::Result<Self> {
        HEADERS.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        let mut random = Random(SEED);
        fs::write(folder.join("input"), bytemuck::cast_slice(&inputs::table(&mut random)))?;
        Ok(Self { compiler, folder, worker: Worker::default(), salt: random.bits() })
    }

    fn test(&mut self, pool: &Pool, target: &Target, programs: &[Program]) -> Result<TargetReport, Error> {
        let need = pool.need(target, 1).map_err(Error::Infrastructure)?;
        let lease = pool.lease(&need, &[])?.map_err(|(_, cause)| Error::Infrastructure(cause))?;
        let (gfxmatrix_results::DeviceUse { model, arch, driver, runtime, .. }, mut instructions) =
            (lease.record(), BTreeSet::new());
        let mut test = |program: &Program| {
            let mut report = ProgramReport { name: program.name.clone(), ..ProgramReport::default() };
            let code = self.compile(target, program);
            report.problem =
                code.clone().and_then(|_| self.compare(&lease, target, program, &mut report)).err();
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
        let (programs, emulated) =
            (programs.iter().map(&mut test).collect(), lease.first().identity.is_emulated);
        Ok(TargetReport {
            target: target.to_string(),
            model,
            arch,
            driver,
            runtime,
            emulated,
            instructions,
            programs,
        })
    }

    fn compile(&mut self, target: &Target, program: &Program) -> Result<Vec<u8>, String> {
        fs::write(self.folder.join("test.hip"), &program.source).map_err(|error| error.to_string())?;
        let own = ["-std=c++20", "-g0", "-include", HEADERS[0].0, "test.hip", "-o", "code"];
        let own = EXACT_FLAGS.into_iter().chain(own).map(str::to_owned).collect();
        let command = Command {
            program: self.compiler.path.clone(),
            arguments: [Recipe::base_flags(target), target.compiler_flags(), own].concat(),
            folder: self.folder.to_owned(),
            environment: Vec::new(),
        };
        let compiled = self.worker.execute(command, TIMEOUT).map_err(|lost| lost.to_string()).flatten();
        compiled.map_err(|output| {
            format!(
                "it does not compile: {}",
                output.lines().find(|line| line.contains("error")).unwrap_or(&output)
            )
        })?;
        fs::read(self.folder.join("code")).map_err(|error| error.to_string())
    }

    fn compare(
        &mut self,
        lease: &Lease,
        target: &Target,
        program: &Program,
        report: &mut ProgramReport,
    ) -> Result<(), String> {
        let (job, folder) = (self.job(target, program), self.folder);
        let output = |side: &str, attempt: Result<Attempt, Lost>| match attempt {
            Ok(Attempt { verdict: Verdict::Pass, .. }) => {
                fs::read(folder.join("1")).map_err(|error| error.to_string())
            }
            Ok(Attempt { verdict, message, .. }) => Err(format!("{verdict} on the {side}: {message}")),
            Err(lost) => Err(format!("on the {side}: {lost}")),
        };
        let emulator = output("emulator", self.worker.attempt(&job, SEED, TIMEOUT))?;
        lease.sickness().map_or(Ok(()), |_| Err("not run, since the GPU was found sick"))?;
        let gpu = output("GPU", lease.attempt(&job, TIMEOUT)).inspect_err(|_| _ = lease.probe())?;
        let show = |word: &[u8; 8]| format!("{:#x}", u64::from_le_bytes(*word));
        let words = emulator.as_chunks().0.iter().zip(gpu.as_chunks().0).enumerate();
        let differing = words.filter(|(_, (emulator, gpu))| emulator != gpu);
        report.differing_words = differing.clone().count();
        report.first_differences.extend(differing.take(MOST_LISTED).map(|(at, (emulator, gpu))| {
            Difference {
                row: at / inputs::ROW,
                thread: at % inputs::ROW,
                emulator: show(emulator),
                gpu: show(gpu),
            }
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
        let task =
            Task::Kernel { script: Script { buffers, steps }, role: Role::Record(self.folder.to_owned()) };
        Job {
            threads: NonZero::<usize>::MIN,
            task,
            target: target.to_string(),
            code: self.folder.join("code"),
            checks: Vec::new(),
            root: self.folder.to_owned(),
        }
    }
}
