//! What a command's processes did on the emulator.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use gfxmatrix_exec_protocol::{Event, REPORT_VARIABLE};
use gfxmatrix_results::{Finding, FindingIndex};
use serde::{Deserialize, Serialize};

use crate::endings::Endings;
use crate::{Error, Launched, LoadedCode, ObservedGpu, Problem, ProblemKind};

/// Repeats are folded, also across processes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    /// Kernel launches that started. With none, the command has shown nothing about the target.
    pub launches: u64,
    pub kernels: BTreeSet<Launched>,
    pub findings: Vec<Finding>,
    /// A later event may take one away: a refusal that the program has seen, or a death that a test expects.
    pub problems: Vec<Problem>,
    /// How often each call failed.
    pub failed_calls: BTreeMap<String, u64>,
    pub code_objects: BTreeSet<LoadedCode>,
    /// Whether each of hiprtc's programs came from the cache.
    pub hiprtc: BTreeMap<String, bool>,
    /// The programs and shared libraries that were mapped while HIP was in use, with links resolved.
    pub libraries: BTreeSet<PathBuf>,
    /// The programs and libraries of all processes, with links resolved, but for the system's own.
    pub used: BTreeSet<PathBuf>,
    /// The major version of HIP that each process had.
    pub hip_versions: BTreeSet<u8>,
    /// Each emulated kernel's launches and wave instructions.
    pub executed: BTreeMap<String, (u64, u64)>,
    /// The real GPUs that took launches.
    pub gpus: BTreeSet<ObservedGpu>,
    /// A process failed, and may only have lacked the program or the script that it was to run.
    pub may_lack_program: bool,
    /// How the test programs that a wrapper started have failed. A signal gives the code that a shell would.
    pub failed_programs: BTreeSet<i32>,
    #[serde(skip)]
    pub test_programs: BTreeSet<u32>,
    #[serde(skip)]
    pub doubted: BTreeSet<u32>,
    #[serde(skip)]
    pub finding_index: FindingIndex,
    /// How many refused launches each `UnseenRefusal` among the problems stands for, by its message.
    #[serde(skip)]
    pub refusals: BTreeMap<String, u64>,
    #[serde(skip)]
    pub endings: Endings,
}

impl Report {
    /// A command that never used HIP leaves no file. A line that a kill cut short is skipped.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut report = Self::default();
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(report),
            file => file.map_err(Error::io(path))?,
        };
        for line in BufReader::new(file).split(b'\n') {
            if let Ok(event) = serde_json::from_slice(&line.map_err(Error::io(path))?) {
                report.add(event);
            }
        }
        Ok(report)
    }

    /// Launches that started here, less those that ended here. Only the emulator says when one ends.
    pub fn open_launches(&self) -> i64 {
        self.launches as i64 - self.executed.values().map(|(launches, _)| *launches as i64).sum::<i64>()
    }

    pub fn note_failure_of(&mut self, process: u32) {
        self.may_lack_program |= self.doubted.remove(&process);
    }

    /// If this process is itself part of a watched command, adds our findings, programs and `cause` to its report.
    /// The launches stay out, since they may have been on another target.
    pub fn pass_on(&self, cause: Option<&Problem>) -> Result<(), Error> {
        let Some(path) = std::env::var_os(REPORT_VARIABLE).map(PathBuf::from) else { return Ok(()) };
        let events =
            self.findings.iter().cloned().map(Event::Finding).chain(cause.cloned().map(Event::Problem));
        let mut events = events.chain(self.used.iter().cloned().map(Event::Used));
        let append = |event| {
            let line = format!("\n{}", serde_json::to_string(&event)?);
            File::options().append(true).create(true).open(&path)?.write_all(line.as_bytes())
        };
        events.try_for_each(append).map_err(Error::io(&path))
    }

    pub fn note_unfinished_launch(&mut self) {
        let message = "a kernel started, but never ended".into();
        self.problems.push(Problem::new(ProblemKind::Unfinished, message, 0));
    }

    /// For callers that read the report as it grows: each line is one `Event` in JSON.
    pub fn add(&mut self, event: Event) {
        match event {
            Event::Launch => self.launches += 1,
            Event::Kernel(kernel) => self.kernels.extend([kernel]),
            Event::Finding(found) | Event::LateFinding(_, found) => {
                self.finding_index.fold(&mut self.findings, found)
            }
            Event::Problem(problem) => {
                if problem.kind == ProblemKind::UnseenRefusal {
                    *self.refusals.entry(problem.message.clone()).or_default() += 1;
                }
                if !self.problems.contains(&problem) {
                    self.problems.push(problem);
                }
            }
            Event::RefusalSeen { message, count } => {
                let unseen = self.refusals.entry(message.clone()).or_default();
                *unseen = unseen.saturating_sub(count);
                if *unseen == 0 {
                    self.problems.retain(|it| it.kind != ProblemKind::UnseenRefusal || it.message != message);
                }
            }
            Event::FailedCall(call) => *self.failed_calls.entry(call).or_default() += 1,
            Event::Sent { process, signal } => self.endings.note_sent(process, signal),
            Event::TestProgram(process) => self.test_programs.extend([process]),
            Event::Ended(ending) => {
                if self.test_programs.remove(&ending.process) {
                    self.failed_programs.insert(if ending.signal > 0 {
                        128 + ending.signal
                    } else {
                        ending.code
                    });
                }
                self.note_failure_of(ending.process);
                self.endings.settle(&ending, &mut self.problems);
            }
            Event::Doubt { process, holds: true } => self.doubted.extend([process]),
            Event::Doubt { process, holds: false } => _ = self.doubted.remove(&process),
            Event::CodeObject(code) => self.code_objects.extend([code]),
            Event::Executed { kernel, instructions } => {
                let (launches, sum) = self.executed.entry(kernel).or_default();
                (*launches, *sum) = (*launches + 1, sum.saturating_add(instructions));
            }
            Event::Compiled { digest, cached } => *self.hiprtc.entry(digest).or_insert(true) &= cached,
            Event::Gpu(gpu) => self.gpus.extend([gpu]),
            Event::HipVersion(major) => self.hip_versions.extend([major]),
            Event::Library(path) => self.libraries.extend([path]),
            Event::Used(path) => self.used.extend([path]),
        }
    }
}
