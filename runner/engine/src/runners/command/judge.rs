//! From how a process ended, and what the HIP runtime saw of it, to a verdict.

use std::path::{Path, PathBuf};

use gfxmatrix_build::sources::name_of;
use gfxmatrix_config::{Recipe, TargetSpec};
use gfxmatrix_device::{KernelUse, KernelUses};
use gfxmatrix_exec::{ProblemKind, Report, Ruling};
use gfxmatrix_process::{Exit, Ran};
use gfxmatrix_results::{Finding, Loaded, LoadedCode, Verdict};
use itertools::Itertools;

use super::{Session, Stage, unstarted};
use crate::attempt::Attempt;

const SKIP_CODE: i32 = 77;
/// What vendors' runtimes say of a binary without the GPU's code, if they refuse it before any launch.
const NO_CODE_TEXTS: [&str; 2] = ["hipErrorNoBinaryForGpu", "no kernel image is available"];
const LOST_LAUNCHES: [ProblemKind; 2] = [ProblemKind::UnseenRefusal, ProblemKind::Unfinished];
const MESSAGE_LINES: usize = 10;
const LINE_CHARACTERS: usize = 300;

/// What a command says of itself: a verdict and a message.
pub(super) type Claim = (Verdict, String);

pub(super) fn claim(exit: &Exit, output: &str) -> Claim {
    let verdict = match exit {
        Exit::Code(0) => return (Verdict::Pass, String::new()),
        Exit::Code(SKIP_CODE) => Verdict::Skip,
        Exit::Code(_) | Exit::NotStarted(_) => Verdict::Fail,
        Exit::Signal(_) => Verdict::Crash,
        Exit::TimedOut(_) => Verdict::Timeout,
        Exit::Broken(_) => Verdict::InfraError,
    };
    (verdict, with_output(&exit.to_string(), output))
}

/// `headline`, then the first failure that gtest printed, or else the last lines of `output`.
pub(super) fn with_output(headline: &str, output: &str) -> String {
    let lines = || output.lines().filter(|line| !line.trim().is_empty());
    let failure = lines().skip_while(|line| !line.ends_with(": Failure"));
    let mut lines = match failure.take_while(|line| !line.starts_with("[ ")).take(MESSAGE_LINES).collect_vec()
    {
        none if none.is_empty() => lines().tail(MESSAGE_LINES).collect(),
        failure => failure,
    };
    lines.insert(0, headline);
    lines.into_iter().map(cut).join("\n")
}

/// The first lines of `output`.
pub(super) fn excerpt(output: &str) -> String {
    output.lines().filter(|line| !line.trim().is_empty()).take(MESSAGE_LINES).map(cut).join("\n")
}

fn cut(line: &str) -> String {
    gfxmatrix_results::redact(line).chars().take(LINE_CHARACTERS).collect()
}

impl Stage<'_> {
    /// For a process that is one test.
    pub fn judge(&self, claim: Claim, ran: &Ran) -> Attempt {
        let mut attempt = self.weigh(claim, &[&ran.report], &ran.report);
        unstarted::mark(ran, &mut attempt);
        Attempt { seconds: ran.seconds, output: ran.output.as_str().into(), ..attempt }
    }

    /// `own` holds the launches, findings and problems that count here, and `process` what was loaded.
    pub fn weigh(&self, (claimed, mut message): Claim, own: &[&Report], process: &Report) -> Attempt {
        let launched = own.iter().any(|report| report.launches > 0);
        let problems = || own.iter().flat_map(|report| &report.problems);
        let lacks_code = !launched && NO_CODE_TEXTS.iter().any(|text| message.contains(text));
        let Ruling { mut verdict, cause, others } = Ruling::new(claimed, problems(), launched);
        if let Some(said) = cause.or(others.first().copied()).map(|problem| &problem.message) {
            let is_kept = verdict == claimed && !message.is_empty();
            message = if is_kept { format!("{message}\n{said}") } else { said.to_owned() };
        }
        let failed_calls =
            own.iter().chain([&process]).flat_map(|report| report.failed_calls.keys()).unique();
        let notes =
            others.iter().map(|it| &it.message).chain(failed_calls).map(|it| self.shorten(it)).collect();
        if self.session.lease.is_some() && claimed.is_failure() && lacks_code {
            verdict = Verdict::Unsupported;
        }
        if let Some(mismatch) = self.mismatch(process) {
            (verdict, message) = (Verdict::InfraError, mismatch);
        }
        if verdict == Verdict::Pass && !launched && message.is_empty() {
            message = "no kernel launch was observed".to_owned();
        }
        let findings = own.iter().flat_map(|report| &report.findings);
        let mut kernels = KernelUses::new();
        for (name, (count, executed)) in own.iter().flat_map(|report| &report.executed) {
            let KernelUse { launches, instructions, .. } = kernels.entry(name.clone()).or_default();
            (*launches, *instructions) = (*launches + count, *instructions + executed);
        }
        Attempt {
            kernels,
            notes,
            work: self.session.setting.keeps_files.then(|| self.work.clone()),
            findings: findings.map(|finding| self.shorten_finding(finding)).collect(),
            launched,
            has_lost_launch: problems().any(|it| LOST_LAUNCHES.contains(&it.kind)),
            is_last: claimed == Verdict::Timeout,
            loaded: (!process.libraries.is_empty() || !process.hiprtc.is_empty())
                .then(|| self.loaded(process).into()),
            ..Attempt::new(verdict, self.shorten(&message))
        }
    }

    /// Why no case may use this built file, whose path holds no link.
    pub fn objection_to(&self, file: &Path) -> Option<String> {
        let Session { setting, installation, .. } = self.session;
        let (name, help) = (file.file_name()?.display(), "have the steps build it, or list it in `inputs`");
        let is_outdated =
            setting.builder.watcher.is_outdated(file, setting.recipe.suite, &installation.folders.outdated);
        is_outdated.then(|| format!("the case used `{name}`, which is older than its sources; {help}"))
    }

    /// Whether what ran differs from what was planned.
    fn mismatch(&self, process: &Report) -> Option<String> {
        if let Some(stray) = process.gpus.iter().find_map(|gpu| self.session.lease?.objection_to(gpu)) {
            return Some(stray);
        }
        let Recipe { target: TargetSpec { target, name, .. }, version, .. } = self.session.setting.recipe;
        let (watcher, folders) = (&self.session.setting.builder.watcher, &self.session.installation.folders);
        if let Some(objection) = process.used.iter().find_map(|file| self.objection_to(file)) {
            return Some(objection);
        }
        if let Some(file) = watcher.first_read(&folders.masked_files) {
            let (file, help) = (file.file_name()?.display(), "read them from the environment");
            return Some(format!(
                "the suite read `{file}`, which lacks its credentials in the bundle; {help}"
            ));
        }
        let (width, built) =
            (target.wave_size(), process.kernels.iter().map(|it| it.wave_size).collect_vec());
        if let Some(built) = built.first().filter(|_| !built.contains(&width)) {
            let help = "pass {flags} to the compiler";
            return Some(format!("{name} has {width} lanes, but the kernels were built for {built}; {help}"));
        }
        let stem = |path: &Path| Some(path.file_name()?.to_str()?.split_once(".so")?.0.to_owned());
        let offered = self.offered.get_or_init(|| {
            let files =
                self.session.installation.folders.lib.iter().flat_map(std::fs::read_dir).flatten().flatten();
            files.filter_map(|file| file.path().canonicalize().ok()).collect()
        });
        // The drop-in runtime replaces these on purpose.
        let is_replaced =
            |name: &str| self.session.lease.is_none() && ["libamdhip64", "libhiprtc"].contains(&name);
        let has_twin =
            |name: String| !is_replaced(&name) && offered.iter().any(|it| stem(it).as_ref() == Some(&name));
        let stray =
            process.libraries.iter().find(|it| !offered.contains(it) && stem(it).is_some_and(has_twin))?;
        let (stray, label) = (stray.display(), &version.label);
        Some(format!(
            "{stray} was loaded in place of that of {label}; an RPATH or a fixed path may lead there"
        ))
    }

    fn loaded(&self, process: &Report) -> Loaded {
        let path = |path: &PathBuf| path.display().to_string();
        let code = process.code_objects.iter().map(|code| LoadedCode {
            origin: code.origin.as_ref().map(path),
            target: code.target_id.clone(),
            digest: code.digest.clone(),
        });
        Loaded {
            libraries: process.libraries.iter().map(path).collect(),
            code_objects: code.collect(),
            hiprtc: process.hiprtc.clone(),
            hip_versions: process.hip_versions.iter().copied().collect(),
        }
    }

    fn shorten_finding(&self, finding: &Finding) -> Finding {
        let root = self.session.setting.builder.matrix.source_root();
        let (level, work) = (self.session.setting.policy.level(finding.kind), self.work.path());
        let mut finding = Finding { level, message: self.shorten(&finding.message), ..finding.clone() };
        // The work folder is about to go.
        finding.frames_mut().for_each(|frame| frame.is_missing |= Path::new(&frame.file).starts_with(work));
        finding.rename_files(|file| match Path::new(file).starts_with(work) {
            true => self.shorten(file),
            false => name_of(file.as_ref(), root),
        });
        finding
    }

    /// The work folder's name differs from attempt to attempt, and a message must not.
    fn shorten(&self, message: &str) -> String {
        let root = format!("{}/", self.session.setting.builder.matrix.source_root().display());
        message.replace(&*self.work.path().to_string_lossy(), "{work}").replace(&root, "")
    }
}
