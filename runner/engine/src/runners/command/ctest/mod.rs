//! Runs the tests that CTest lists, each as its own command, with the properties that CTest would honour.

mod listing;
mod order;
mod pattern;
mod resources;

use std::path::PathBuf;
use std::time::Duration;

use gfxmatrix_build::context::Context;
use gfxmatrix_config::Error;
use gfxmatrix_exec::Report;
use gfxmatrix_process::{Exit, Lost, Patterns, Ran, Worker};
use gfxmatrix_results::{Cause, Verdict};
use itertools::Itertools;
use serde::Deserialize;

use super::judge::{Claim, claim, with_output};
use super::locks::Slots;
use super::{Attempts, Session, Stage, unstarted};
use crate::attempt::Attempt;
use resources::{ResourceGroup, Specification};

pub(super) use listing::discover;

const MODIFICATIONS: [&str; 9] = [
    "reset",
    "set",
    "unset",
    "string_append",
    "string_prepend",
    "path_list_append",
    "path_list_prepend",
    "cmake_list_append",
    "cmake_list_prepend",
];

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

impl Test {
    fn is_fixture(&self) -> bool {
        !(self.properties.fixtures_setup.is_empty() && self.properties.fixtures_cleanup.is_empty())
    }

    /// Why it does not start, given the fixtures whose setup went wrong.
    fn obstacle(&self, broken: &[(&String, Verdict)]) -> Option<Attempt> {
        let own = &self.properties;
        let missing = own.required_files.iter().find(|file| !own.working_directory.join(file).exists());
        let is_valid = |change: &&String| {
            let operation = change.split_once('=').and_then(|(_, rest)| rest.split_once(':'));
            operation.is_some_and(|(operation, _)| MODIFICATIONS.contains(&operation))
        };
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
            let change = own.environment_modification.iter().find(|change| !is_valid(change))?;
            not_started(Verdict::Fail, format!("`{change}` is no valid ENVIRONMENT_MODIFICATION"))
        })
    }

    fn verdict_patterns(&self) -> impl Iterator<Item = &String> {
        let own = &self.properties;
        own.skip_regular_expression
            .iter()
            .chain(&own.fail_regular_expression)
            .chain(&own.pass_regular_expression)
    }

    fn patterns(&self) -> Patterns {
        let TimeoutAfterMatch { timeout, regex } = &self.properties.timeout_after_match;
        Patterns {
            at_end: self.verdict_patterns().filter_map(|it| pattern::translate(it)).collect(),
            while_running: regex.iter().filter_map(|it| pattern::translate(it)).collect(),
            time_after_match: Duration::try_from_secs_f64(*timeout).unwrap_or_default(),
        }
    }

    fn claim(&self, ran: &Ran) -> Claim {
        let Exit::Code(code) = ran.exit else { return claim(&ran.exit, &ran.output) };
        let own = &self.properties;
        let found = |patterns: &[String]| {
            patterns.iter().filter_map(|it| pattern::translate(it)).any(|it| ran.matched.contains(&it))
        };
        let (verdict, cause) = match claim(&ran.exit, "") {
            (_, cause) if own.skip_return_code == Some(code) => (Verdict::Skip, cause),
            _ if found(&own.skip_regular_expression) => {
                (Verdict::Skip, "SKIP_REGULAR_EXPRESSION matches".into())
            }
            _ if found(&own.fail_regular_expression) => {
                (Verdict::Fail, "FAIL_REGULAR_EXPRESSION matches".into())
            }
            _ if found(&own.pass_regular_expression) => (Verdict::Pass, String::new()),
            _ if !own.pass_regular_expression.is_empty() => {
                (Verdict::Fail, "no PASS_REGULAR_EXPRESSION matches".into())
            }
            // CTest gives 77 no meaning of its own.
            (Verdict::Skip, cause) => (Verdict::Fail, cause),
            by_code => by_code,
        };
        match (verdict, own.will_fail) {
            (Verdict::Pass, false) | (Verdict::Fail, true) => (Verdict::Pass, String::new()),
            (Verdict::Pass, true) => {
                (Verdict::Fail, with_output("it passed, but has WILL_FAIL", &ran.output))
            }
            _ => (verdict, with_output(&cause, &ran.output)),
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
                None => context.unset(entry),
            }
        }
        let original = context.clone();
        for change in &self.properties.environment_modification {
            let Some((name, change)) = change.split_once('=') else { continue };
            let (operation, value) = change.split_once(':').unwrap_or((change, ""));
            let glue = [("path_list", ":"), ("cmake_list", ";")]
                .into_iter()
                .find(|(kind, _)| operation.starts_with(kind));
            let (old, glue) = (context.get(name).unwrap_or_default(), glue.map_or("", |(_, glue)| glue));
            let joined = |parts: [&str; 2]| parts.iter().filter(|part| !part.is_empty()).join(glue);
            let new = match operation.rsplit('_').next() {
                Some("append") => Some(joined([&old, value])),
                Some("prepend") => Some(joined([value, &old])),
                Some("reset") => original.get(name),
                Some("unset") => None,
                _ => Some(value.to_owned()),
            };
            context.unset(name);
            new.iter().for_each(|new| context.set(name, new));
        }
    }
}

pub(super) fn run(
    session: &Session,
    worker: &mut Worker,
    tests: &[Test],
    seed: u64,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Attempts, Error> {
    let (mut attempts, mut broken, mut generated, mut open) = (Attempts::new(), Vec::new(), None, Vec::new());
    // A fixture's setup may start a server for the tests that follow it.
    let may_linger = tests.iter().any(Test::is_fixture);
    for test in tests.iter().filter(|test| test.is_fixture() || is_wanted(&test.name)) {
        let attempt = match test.obstacle(&broken) {
            Some(attempt) => attempt,
            None => {
                let mut stage = session.stage(seed)?;
                let attempt = run_with_resources(session, worker, test, &mut stage, may_linger, generated)?;
                open.extend(may_linger.then_some((attempts.len(), stage)));
                attempt
            }
        };
        generated = test.properties.generated_resource_spec_file.as_ref().or(generated);
        if !matches!(attempt.verdict, Verdict::Pass | Verdict::Skip) {
            broken.extend(test.properties.fixtures_setup.iter().map(|name| (name, attempt.verdict)));
        }
        // Without a fixture, its result is final.
        if attempts.len() + 1 < tests.len() && (!may_linger || attempt.went_wrong()) {
            (session.early)(&test.name, attempt.clone());
        }
        attempts.push((test.name.clone(), attempt));
    }
    if may_linger {
        judge_leftovers(session, worker, &open, &mut attempts)?;
    }
    Ok(attempts)
}

/// What a process does after its test has ended counts for that test. One that must be killed counts for the first.
fn judge_leftovers(
    session: &Session,
    worker: &mut Worker,
    open: &[(usize, Stage)],
    attempts: &mut Attempts,
) -> Result<(), Error> {
    let settled = worker.settle();
    worker.stop();
    let mut events = settled.map_err(|lost| {
        if let Lost::Interrupted = lost { Error::Interrupted } else { Error::infrastructure(lost) }
    })?;
    for (at, stage) in open {
        let attempt = &mut attempts[*at].1;
        if !matches!(attempt.verdict, Verdict::Pass | Verdict::Skip) {
            continue;
        }
        let mut report = Report::read(&stage.events()).map_err(Error::infrastructure)?;
        events.drain(..).for_each(|event| report.add(event));
        if report.open_launches() > 0 && report.gpus.is_empty() {
            report.note_unfinished_launch();
        }
        let late = session.judge(stage).weigh((attempt.verdict, String::new()), &[&report], &report);
        if late.went_wrong() || late.verdict != attempt.verdict {
            *attempt = Attempt { seconds: attempt.seconds, output: attempt.output.clone(), ..late };
        }
    }
    Ok(())
}

/// As in CTest, `RESOURCE_GROUPS` counts only if there is a specification of the resources.
fn run_with_resources(
    session: &Session,
    worker: &mut Worker,
    test: &Test,
    stage: &mut Stage,
    may_linger: bool,
    generated: Option<&PathBuf>,
) -> Result<Attempt, Error> {
    let groups = &test.properties.resource_groups;
    test.set_environment(&mut stage.context);
    let file = generated.cloned().or_else(|| listing::resource_spec_file(session, &stage.context.values));
    let specification = match file.as_deref().map(Specification::read) {
        Some(Ok(specification)) => specification,
        Some(Err(cause)) => return Ok(not_started(Verdict::Fail, cause)),
        None => {
            stage.context.unset("CTEST_RESOURCE_GROUP_COUNT");
            return run_test(session, worker, test, stage, may_linger);
        }
    };
    if specification.allocate(groups, &Slots::new()).is_none() {
        return Ok(not_started(Verdict::Fail, "its RESOURCE_GROUPS need more than the specification has"));
    }
    session.setting.shared.locks.hold_slots(
        |used| specification.allocate(groups, used),
        |allocated| {
            resources::announce(groups, allocated, &mut stage.context);
            run_test(session, worker, test, stage, may_linger)
        },
    )
}

fn run_test(
    session: &Session,
    worker: &mut Worker,
    test: &Test,
    stage: &Stage,
    may_linger: bool,
) -> Result<Attempt, Error> {
    let (mut command, own) = (test.command.clone(), &test.properties);
    // An earlier test may have built the program.
    if command.is_empty() && !(own.depends.is_empty() && own.fixtures_required.is_empty()) {
        let listed = listing::list(session, worker, &test.config)?.unwrap_or_default();
        command = listed.into_iter().find(|it| it.name == test.name).map_or(command, |it| it.command);
    }
    if command.is_empty() {
        return Ok(not_started(Verdict::Fail, "CTest cannot find its program"));
    }
    let mut invocation = session.invocation(stage, command, &own.working_directory, false);
    let limit = Duration::try_from_secs_f64(own.timeout).ok().filter(|limit| !limit.is_zero());
    invocation.timeout = session.own_timeout().or(limit).unwrap_or(session.setting.case.timeout);
    (invocation.may_linger, invocation.patterns) = (may_linger, Some(test.patterns()));
    let ran = session.invoke(worker, invocation, &own.resource_lock, own.run_serial)?;
    let mut attempt = session.judge(stage).process_claiming(test.claim(&ran), &ran);
    attempt.cause = attempt.cause.or(unstarted(&ran));
    let invalid = test.verdict_patterns().filter(|it| pattern::translate(it).is_none());
    attempt
        .notes
        .extend(invalid.map(|it| format!("`{it}` is no regular expression to CMake, so it never matches")));
    Ok(attempt)
}
