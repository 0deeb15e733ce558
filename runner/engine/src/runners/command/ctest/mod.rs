//! Runs the tests that CTest lists, each as its own command, with the properties that CTest would honour.

mod hooks;
mod listing;
mod order;
mod pattern;
mod resources;

use std::path::PathBuf;
use std::time::Duration;

use gfxmatrix_build::Context;
use gfxmatrix_config::{Error, Result, TestId};
use gfxmatrix_exec::Report;
use gfxmatrix_process::{Exit, Lost, Patterns, Ran, Worker};
use gfxmatrix_results::{Cause, Verdict};
use itertools::{Itertools, chain};
use serde::Deserialize;

use super::judge::{Claim, claim, with_output};

use super::{Attempts, EVENTS, Session, Stage, Unlisted};
use crate::attempt::Attempt;
use pattern::translate;
use resources::{ResourceGroup, Specification};

pub(super) use listing::discover;

const OUTPUT: &str = ".output";

/// A test whose processes may linger, after the place of its attempt.
type Open<'a> = (usize, &'a Test, Stage<'a>);

#[derive(Default, Deserialize)]
struct TimeoutAfterMatch {
    timeout: f64,
    regex: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
struct Properties {
    depends: Vec<String>,
    disabled: bool,
    environment: Vec<String>,
    environment_modification: Vec<String>,
    fail_regular_expression: Vec<String>,
    fixtures_cleanup: Vec<String>,
    fixtures_required: Vec<String>,
    fixtures_setup: Vec<String>,
    generated_resource_spec_file: Option<PathBuf>,
    labels: Vec<String>,
    pass_regular_expression: Vec<String>,
    required_files: Vec<PathBuf>,
    resource_groups: Vec<ResourceGroup>,
    resource_lock: Vec<String>,
    run_serial: bool,
    skip_regular_expression: Vec<String>,
    skip_return_code: Option<i32>,
    timeout: f64,
    timeout_after_match: TimeoutAfterMatch,
    will_fail: bool,
    working_directory: PathBuf,
}

pub struct Test {
    /// No other test of the folder has it.
    pub name: String,
    /// What CTest calls it.
    own_name: String,
    /// Empty if its program did not exist when it was listed.
    command: Vec<String>,
    /// The build configuration. It may be empty.
    config: String,
    properties: Properties,
}

fn not_started(verdict: Verdict, cause: impl std::fmt::Display) -> Attempt {
    Attempt { cause: Some(Cause::NotStarted), ..Attempt::new(verdict, format!("not started: {cause}")) }
}

/// Takes an entry of `ENVIRONMENT_MODIFICATION` apart: the name, the verb, what joins a list, and the value.
fn modification(entry: &str) -> Option<[&str; 4]> {
    let (name, change) = entry.split_once('=')?;
    let (operation, value) = change.split_once(':')?;
    let (kind, verb) = operation.rsplit_once('_').unwrap_or(("", operation));
    let glue = match (kind, verb) {
        ("", "set" | "unset" | "reset") | ("string", "append" | "prepend") => "",
        ("path_list", "append" | "prepend") => ":",
        ("cmake_list", "append" | "prepend") => ";",
        _ => return None,
    };
    Some([name, verb, glue, value])
}

impl Test {
    fn is_fixture(&self) -> bool {
        !(self.properties.fixtures_setup.is_empty() && self.properties.fixtures_cleanup.is_empty())
    }

    /// Why it does not start, given the fixtures whose setup went wrong.
    fn obstacle(&self, broken: &[(&String, Verdict)]) -> Option<Attempt> {
        let own = &self.properties;
        let missing = own.required_files.iter().find(|file| !own.working_directory.join(file).exists());
        Some(if own.disabled {
            Attempt::new(Verdict::Skip, "disabled")
        } else if let Some((fixture, verdict)) = broken.iter().find(|it| own.fixtures_required.contains(it.0))
        {
            let is_ours = matches!(verdict, Verdict::Unsupported | Verdict::InfraError);
            let cause = format!("the setup of fixture {fixture} ended as {verdict}");
            not_started(if is_ours { *verdict } else { Verdict::Fail }, cause)
        } else if let Some(file) = missing {
            not_started(Verdict::Fail, format!("{} is missing", file.display()))
        } else {
            let change = own.environment_modification.iter().find(|it| modification(it).is_none())?;
            not_started(Verdict::Fail, format!("`{change}` is no valid ENVIRONMENT_MODIFICATION"))
        })
    }

    fn verdict_patterns(&self) -> impl Iterator<Item = &String> {
        let own = &self.properties;
        chain!(&own.skip_regular_expression, &own.fail_regular_expression, &own.pass_regular_expression)
    }

    fn patterns(&self) -> Patterns {
        let TimeoutAfterMatch { timeout, regex } = &self.properties.timeout_after_match;
        Patterns {
            at_end: self.verdict_patterns().filter_map(|it| translate(it)).collect(),
            while_running: regex.iter().filter_map(|it| translate(it)).collect(),
            time_after_match: Duration::try_from_secs_f64(*timeout).unwrap_or_default(),
        }
    }

    fn claim(&self, ran: &Ran) -> Claim {
        let Exit::Code(code) = ran.exit else { return claim(&ran.exit, &ran.output) };
        let (own, (_, ending)) = (&self.properties, claim(&ran.exit, ""));
        let found =
            |all: &[String]| all.iter().flat_map(|it| translate(it)).any(|it| ran.matched.contains(&it));
        let (verdict, cause) = match code {
            _ if own.skip_return_code == Some(code) => (Verdict::Skip, &*ending),
            _ if found(&own.skip_regular_expression) => (Verdict::Skip, "SKIP_REGULAR_EXPRESSION matches"),
            _ if found(&own.fail_regular_expression) => (Verdict::Fail, "FAIL_REGULAR_EXPRESSION matches"),
            _ if found(&own.pass_regular_expression) => (Verdict::Pass, ""),
            _ if !own.pass_regular_expression.is_empty() => {
                (Verdict::Fail, "no PASS_REGULAR_EXPRESSION matches")
            }
            // CTest gives 77 no meaning of its own.
            _ => (if code == 0 { Verdict::Pass } else { Verdict::Fail }, &*ending),
        };
        match (verdict, own.will_fail) {
            (Verdict::Pass, false) | (Verdict::Fail, true) => (Verdict::Pass, String::new()),
            (Verdict::Pass, true) => {
                (Verdict::Fail, with_output("it passed, but has WILL_FAIL", &ran.output))
            }
            _ => (verdict, with_output(cause, &ran.output)),
        }
    }

    fn set_environment(&self, context: &mut Context) {
        context.set("CTEST_INTERACTIVE_DEBUG_MODE", 1);
        if !self.config.is_empty() {
            context.set("CMAKE_CONFIG_TYPE", &self.config);
        }
        for entry in &self.properties.environment {
            match entry.split_once('=') {
                Some((name, value)) => context.set(name, value),
                None => context.replace(entry, None),
            }
        }
        let original = context.clone();
        let changes = self.properties.environment_modification.iter().filter_map(|it| modification(it));
        for [name, verb, glue, value] in changes {
            let old = context.get(name).unwrap_or_default();
            let joined = |parts: [&str; 2]| parts.iter().filter(|part| !part.is_empty()).join(glue);
            let new = match verb {
                "append" => Some(joined([&old, value])),
                "prepend" => Some(joined([value, &old])),
                "reset" => original.get(name),
                _ => (verb == "set").then(|| value.to_owned()),
            };
            context.replace(name, new);
        }
    }
}

pub(super) fn run(session: &Session, worker: &mut Worker, tests: &[Test]) -> Result<Attempts> {
    let (mut attempts, mut broken, mut generated, mut open) = (Attempts::new(), Vec::new(), None, Vec::new());
    // A fixture's setup may start a server for the tests that follow it.
    let may_linger = tests.iter().any(Test::is_fixture);
    for test in tests.iter().filter(|test| test.is_fixture() || session.wants(&test.name)) {
        if test.is_last_hook() {
            let folder = &test.properties.working_directory;
            let logged =
                open.iter().map(|(at, test, stage): &Open| (*test, &attempts[*at].1, stage.file(OUTPUT)));
            hooks::write_log(folder, &logged.filter(|it| it.0.is_logged()).collect_vec())
                .map_err(Error::io(folder))?;
        }
        let attempt = match test.obstacle(&broken) {
            Some(attempt) => attempt,
            None => {
                let mut stage = Stage::new(session)?;
                let attempt = test.run_with_resources(worker, &mut stage, may_linger, generated)?;
                open.extend(may_linger.then_some((attempts.len(), test, stage)));
                attempt
            }
        };
        generated = test.properties.generated_resource_spec_file.as_ref().or(generated);
        if !matches!(attempt.verdict, Verdict::Pass | Verdict::Skip) {
            broken.extend(test.properties.fixtures_setup.iter().map(|name| (name, attempt.verdict)));
        }
        // Without a fixture, its result is final.
        if attempts.len() + 1 < tests.len() && (!may_linger || attempt.went_wrong()) {
            session.tell_early(&test.name, attempt.clone());
        }
        attempts.push((TestId::named(&test.name), attempt));
    }
    if may_linger {
        judge_leftovers(worker, &open, &mut attempts)?;
    }
    Ok(attempts)
}

/// What a process does after its test has ended counts for that test. One that must be killed counts for the first.
fn judge_leftovers(worker: &mut Worker, open: &[Open], attempts: &mut Attempts) -> Result<()> {
    let settled = worker.settle();
    worker.stop();
    let mut events = match settled {
        Err(Lost::Interrupted) => return Err(Error::Interrupted),
        events => events.map_err(Error::infrastructure)?,
    };
    for (at, _, stage) in open {
        let attempt = &mut attempts[*at].1;
        if !matches!(attempt.verdict, Verdict::Pass | Verdict::Skip) {
            continue;
        }
        let mut report = Report::read(&stage.file(EVENTS)).map_err(Error::infrastructure)?;
        events.drain(..).for_each(|event| report.add(event));
        if report.open_launches() > 0 && report.gpus.is_empty() {
            report.note_unfinished_launch();
        }
        let late = stage.weigh((attempt.verdict, String::new()), &[&report], &report);
        if late.went_wrong() || late.verdict != attempt.verdict {
            *attempt = Attempt { seconds: attempt.seconds, output: attempt.output.clone(), ..late };
        }
    }
    Ok(())
}

impl Test {
    /// As in CTest, `RESOURCE_GROUPS` counts only if there is a specification of the resources.
    fn run_with_resources(
        &self,
        worker: &mut Worker,
        stage: &mut Stage,
        may_linger: bool,
        generated: Option<&PathBuf>,
    ) -> Result<Attempt> {
        let (groups, session) = (&self.properties.resource_groups, stage.session);
        self.set_environment(&mut stage.context);
        let Some(file) =
            generated.cloned().or_else(|| listing::resource_spec_file(session, &stage.context.values))
        else {
            stage.context.replace("CTEST_RESOURCE_GROUP_COUNT", None);
            return self.run(worker, stage, may_linger);
        };
        let specification = match Specification::read(&file, groups) {
            Ok(specification) => specification,
            Err(cause) => return Ok(not_started(Verdict::Fail, cause)),
        };
        let run = |allocated: &[_]| {
            resources::announce(groups, allocated, &mut stage.context);
            self.run(worker, stage, may_linger)
        };
        session.setting.shared.locks.hold_slots(|used| specification.allocate(groups, used), run)
    }

    fn run(&self, worker: &mut Worker, stage: &Stage, may_linger: bool) -> Result<Attempt> {
        let (mut command, own, session) = (self.command.clone(), &self.properties, stage.session);
        // An earlier test may have built the program.
        if command.is_empty() && !(own.depends.is_empty() && own.fixtures_required.is_empty()) {
            let listed = match listing::list(session, worker, &self.config) {
                Err(Unlisted::Error(error)) => return Err(error),
                listed => listed.unwrap_or_default(),
            };
            command = listed.into_iter().find(|it| it.name == self.name).map_or(command, |it| it.command);
        }
        if command.is_empty() {
            return Ok(not_started(Verdict::Fail, "CTest cannot find its program"));
        }
        let mut job = stage.invocation(command, &own.working_directory, false);
        let limit = Duration::try_from_secs_f64(own.timeout).ok().filter(|limit| !limit.is_zero());
        job.timeout = session.own_timeout().or(limit).unwrap_or(job.timeout);
        (job.may_linger, job.patterns) = (may_linger, Some(self.patterns()));
        job.copy = self.is_logged().then(|| stage.file(OUTPUT));
        let ran = session.invoke(worker, job, &own.resource_lock, own.run_serial)?;
        let mut attempt = stage.judge(self.claim(&ran), &ran);
        let invalid = self.verdict_patterns().filter(|it| translate(it).is_none());
        let note = |it| format!("`{it}` is no regular expression to CMake, so it never matches");
        attempt.notes.extend(invalid.map(note));
        Ok(attempt)
    }
}
