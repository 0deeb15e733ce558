//! Runs the tests that CTest lists, each as its own command, with the properties that CTest would honour.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxmatrix_results::Verdict;
use itertools::Itertools;
use regex_lite::Regex;
use serde::Deserialize;

use super::judge::{Claim, claim, with_output};
use super::{Attempts, Group, Session};
use crate::Error;
use crate::context::Context;
use crate::worker::{Attempt, Exit, Ran, Worker};

#[derive(Deserialize)]
struct Listing {
    tests: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: serde_json::Value,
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
    labels: Vec<String>,
    pass_regular_expression: Vec<String>,
    required_files: Vec<PathBuf>,
    resource_lock: Vec<String>,
    run_serial: bool,
    skip_regular_expression: Vec<String>,
    skip_return_code: Option<i32>,
    timeout: f64,
    will_fail: bool,
    working_directory: PathBuf,
}

pub(crate) struct Test {
    pub name: String,
    command: Vec<String>,
    properties: Properties,
}

fn share(these: &[String], those: &[String]) -> bool {
    these.iter().any(|name| those.contains(name))
}

impl Test {
    fn read(Listed { name, command, properties }: Listed, folder: &Path) -> serde_json::Result<Self> {
        let properties = properties.into_iter().map(|property| (property.name, property.value));
        let mut properties: Properties = serde_json::from_value(properties.collect())?;
        properties.working_directory = folder.join(&properties.working_directory);
        Ok(Self { name, command, properties })
    }

    fn is_fixture(&self) -> bool {
        !(self.properties.fixtures_setup.is_empty() && self.properties.fixtures_cleanup.is_empty())
    }

    fn follows(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.properties, &other.properties);
        let after_setup =
            [&own.fixtures_required, &own.fixtures_cleanup].map(|it| share(it, &theirs.fixtures_setup));
        self.name != other.name
            && (own.depends.contains(&other.name)
                || after_setup.contains(&true)
                || share(&own.fixtures_cleanup, &theirs.fixtures_required))
    }

    /// Why it does not start, given the fixtures whose setup failed.
    fn obstacle(&self, broken: &[String]) -> Option<Claim> {
        let Properties { disabled, fixtures_required, required_files, working_directory, .. } =
            &self.properties;
        let missing = required_files.iter().find(|file| !working_directory.join(file).exists());
        Some(match (fixtures_required.iter().find(|fixture| broken.contains(fixture)), missing) {
            _ if *disabled => (Verdict::Skip, "disabled".to_owned()),
            (Some(fixture), _) => {
                (Verdict::Fail, format!("not started: the setup of fixture {fixture} failed"))
            }
            (_, Some(file)) => (Verdict::Fail, format!("not started: {} is missing", file.display())),
            _ if self.command.is_empty() => {
                (Verdict::Fail, "not started: CTest cannot find its program".to_owned())
            }
            _ => return None,
        })
    }

    fn claim(&self, ran: &Ran) -> Result<Claim, regex_lite::Error> {
        let Exit::Code(code) = ran.exit else { return Ok(claim(&ran.exit, &ran.output)) };
        let own = &self.properties;
        let found = |patterns: &[String]| {
            let patterns = patterns.iter().map(|pattern| Regex::new(&modern_pattern(pattern)));
            patterns.process_results(|mut patterns| patterns.any(|pattern| pattern.is_match(&ran.output)))
        };
        let (verdict, cause) = match claim(&ran.exit, "") {
            (_, cause) if own.skip_return_code == Some(code) => (Verdict::Skip, cause),
            _ if found(&own.skip_regular_expression)? => {
                (Verdict::Skip, "SKIP_REGULAR_EXPRESSION matches".into())
            }
            _ if found(&own.fail_regular_expression)? => {
                (Verdict::Fail, "FAIL_REGULAR_EXPRESSION matches".into())
            }
            _ if found(&own.pass_regular_expression)? => (Verdict::Pass, String::new()),
            _ if !own.pass_regular_expression.is_empty() => {
                (Verdict::Fail, "no PASS_REGULAR_EXPRESSION matches".into())
            }
            // CTest gives 77 no meaning of its own.
            (Verdict::Skip, cause) => (Verdict::Fail, cause),
            by_code => by_code,
        };
        Ok(match (verdict, own.will_fail) {
            (Verdict::Pass, false) | (Verdict::Fail, true) => (Verdict::Pass, String::new()),
            (Verdict::Pass, true) => {
                (Verdict::Fail, with_output("it passed, but has WILL_FAIL", &ran.output))
            }
            _ => (verdict, with_output(&cause, &ran.output)),
        })
    }

    fn set_environment(&self, context: &mut Context) {
        for (name, value) in self.properties.environment.iter().filter_map(|pair| pair.split_once('=')) {
            context.set(name, value);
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

/// In CMake's expressions a dot matches a line break, braces are plain, and a backslash only quotes.
fn modern_pattern(pattern: &str) -> String {
    let (mut modern, mut characters) = ("(?s)".to_owned(), pattern.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => modern += &regex_lite::escape(&characters.next().unwrap_or('\\').to_string()),
            '{' | '}' => modern.extend(['\\', character]),
            _ => modern.push(character),
        }
    }
    modern
}

/// Tests that share a fixture, or depend on each other, form one group. Each is in the order to run it.
pub(super) fn groups(
    listing: &[u8],
    folder: &Path,
    selects: &dyn Fn(&str, &[String]) -> bool,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Group>, String> {
    let read =
        |listing: Listing| listing.tests.into_iter().map(|listed| Test::read(listed, folder)).collect();
    let tests: Vec<Test> =
        serde_json::from_slice(listing).and_then(read).map_err(|cause| cause.to_string())?;
    let is_selected = |test: &Test| selects(&test.name, &test.properties.labels);
    if !tests.iter().any(is_selected) {
        return Err(format!("CTest lists {}, and the case selects none", tests.len()));
    }
    let mut chosen: Vec<_> =
        (0..tests.len()).filter(|at| is_selected(&tests[*at]) && is_wanted(&tests[*at].name)).collect();
    let mut fixtures: BTreeSet<_> =
        (0..tests.len()).filter(|at| tests[*at].is_fixture() && !chosen.contains(at)).collect();
    let mut next = 0;
    while let Some(required) = chosen.get(next).map(|at| &tests[*at].properties.fixtures_required) {
        let serves =
            |own: &Properties| share(required, &own.fixtures_setup) || share(required, &own.fixtures_cleanup);
        chosen.extend(fixtures.extract_if(.., |at| serves(&tests[*at].properties)));
        next += 1;
    }
    let chosen: BTreeSet<_> = chosen.into_iter().collect();
    let tests = tests.into_iter().enumerate().filter(|(at, _)| chosen.contains(at)).map(|(_, test)| test);
    connect(tests.collect()).into_iter().map(in_order).collect()
}

fn connect(tests: Vec<Test>) -> Vec<Vec<Test>> {
    let (mut leaders, mut firsts): (Vec<_>, _) = ((0..tests.len()).collect(), HashMap::new());
    let leader = |leaders: &[usize], mut at: usize| {
        while leaders[at] != at {
            at = leaders[at];
        }
        at
    };
    for (at, Test { name, properties: own, .. }) in tests.iter().enumerate() {
        let fixtures = own.fixtures_required.iter().chain(&own.fixtures_setup).chain(&own.fixtures_cleanup);
        let names = own.depends.iter().chain([name]);
        for tie in fixtures.map(|name| ("fixture", name)).chain(names.map(|name| ("test", name))) {
            let [one, other] = [at, *firsts.entry(tie).or_insert(at)].map(|at| leader(&leaders, at));
            leaders[one.max(other)] = one.min(other);
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (at, test) in tests.into_iter().enumerate() {
        groups.entry(leader(&leaders, at)).or_default().push(test);
    }
    groups.into_values().collect()
}

fn in_order(mut left: Vec<Test>) -> Result<Group, String> {
    let mut ordered = Vec::new();
    while let Some(first) = left.first() {
        let ready = left.iter().position(|test| !left.iter().any(|other| test.follows(other)));
        let ready = ready.ok_or_else(|| format!("the dependencies of {} form a cycle", first.name))?;
        ordered.push(left.remove(ready));
    }
    Ok(Group::Ctest(ordered))
}

impl Session<'_> {
    pub(super) fn run_ctests(
        &self,
        worker: &mut Worker,
        tests: &[Test],
        seed: u64,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Attempts, Error> {
        // A fixture's setup may start a server for the tests that follow it.
        let may_linger = tests.iter().any(Test::is_fixture);
        let (mut attempts, mut broken) = (Attempts::new(), Vec::new());
        let ran =
            tests.iter().filter(|test| test.is_fixture() || is_wanted(&test.name)).try_for_each(|test| {
                let attempt = match test.obstacle(&broken) {
                    Some((verdict, cause)) => Attempt::new(verdict, cause),
                    None => self.run_ctest(worker, test, seed, may_linger)?,
                };
                if !matches!(attempt.verdict, Verdict::Pass | Verdict::Skip) {
                    broken.extend(test.properties.fixtures_setup.iter().cloned());
                }
                attempts.push((test.name.clone(), attempt));
                Ok(())
            });
        if may_linger {
            worker.stop();
        }
        ran.map(|()| attempts)
    }

    fn run_ctest(
        &self,
        worker: &mut Worker,
        test: &Test,
        seed: u64,
        may_linger: bool,
    ) -> Result<Attempt, Error> {
        let (mut stage, own) = (self.stage(seed)?, &test.properties);
        test.set_environment(&mut stage.context);
        let mut invocation = self.invocation(&stage, test.command.clone(), &own.working_directory, false);
        let limit = Duration::try_from_secs_f64(own.timeout).ok().filter(|limit| !limit.is_zero());
        invocation.timeout = self.own_timeout().or(limit).unwrap_or(self.timeout);
        invocation.may_linger = may_linger;
        let ran = self.invoke(worker, invocation, &own.resource_lock, own.run_serial)?;
        let claim = test.claim(&ran).unwrap_or_else(|cause| {
            (Verdict::InfraError, format!("cannot use a regular expression of this test: {cause}"))
        });
        Ok(self.judge(&stage).process_claiming(claim, &ran))
    }
}
