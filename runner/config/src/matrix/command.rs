//! `kind = "command"`: build steps, and cases that are users' own programs.

use std::path::PathBuf;

use itertools::{Itertools, iproduct};
use schemars::JsonSchema;
use serde::Deserialize;

use super::steps::{self, Environment, StepKeys};
use super::{Body, Steps, Variables, cases};
use crate::document::{Node, Result};
use crate::globs::Globs;
use crate::scene;
use crate::template::{self, CASE_NAMES, Template};
use crate::values::{At, Count, Existing, Name, Time, Words};

/// Keys that only some styles of case understand.
const STYLE_KEYS: [(&str, &[&str]); 8] = [
    ("junit", &["run"]),
    ("batch", &["gtest", "pytest"]),
    ("build_config", &["ctest"]),
    ("resource_spec_file", &["ctest"]),
    ("tests", &["gtest", "pytest", "ctest"]),
    ("exclude", &["gtest", "pytest", "ctest"]),
    ("labels", &["ctest"]),
    ("exclude_labels", &["ctest"]),
];

#[derive(Deserialize, JsonSchema)]
pub(super) struct SuiteKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    steps: StepKeys,
    /// The build is skipped while these stay the same.
    #[serde(default)]
    inputs: Vec<Existing>,
    /// How many GPUs the emulator presents.
    devices: Option<Count<1, 16>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "CommandCase")]
#[schemars(extend("oneOf" = [{"required": ["run"]}, {"required": ["gtest"]}, {"required": ["pytest"]}, {"required": ["ctest"]}]))]
pub(super) struct CaseKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    limits: Limits<cases::CaseKeys>,
    /// A command.
    run: Option<At<Words>>,
    /// A gtest program.
    gtest: Option<At<Words>>,
    /// A command that starts pytest.
    pytest: Option<At<Words>>,
    /// A CMake build folder.
    ctest: Option<At<Name>>,
    /// The JUnit file that `run` writes.
    junit: Option<At<Name>>,
    /// Environment variables.
    env: Option<Environment>,
    locks: Option<Vec<Name>>,
    /// How many GPUs the emulator presents, if not as the suite says.
    devices: Option<Count<1, 16>>,
    /// The most tests in one process.
    batch: Option<Count>,
    /// CTest's -C.
    build_config: Option<At<Name>>,
    /// CTest's resources.
    resource_spec_file: Option<At<Name>>,
    emulator: Option<Limits<EmulatorKeys>>,
    hardware: Option<Limits<HardwareKeys>>,
}

#[derive(Deserialize, JsonSchema)]
struct EmulatorKeys {
    /// Whether its repeats may run at the same time.
    overlap: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct HardwareKeys {
    /// How many it leases.
    gpus: Option<Count<1, 256>>,
}

/// What `[case.emulator]` and `[case.hardware]` may replace.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Limits<Rest = ()> {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    rest: Rest,
    pub timeout: Option<Time>,
    /// Why it is skipped.
    pub skip: Option<Name>,
    tests: Option<Globs>,
    exclude: Option<Globs>,
    labels: Option<Globs>,
    exclude_labels: Option<Globs>,
}

pub struct CommandSuite {
    pub build: Steps,
    /// If there are any, the steps are skipped while these stay the same.
    pub inputs: Vec<PathBuf>,
    devices: usize,
    pub env: Variables,
}

impl CommandSuite {
    pub(super) fn new(SuiteKeys { steps, inputs, devices }: SuiteKeys) -> Result<Self> {
        let (names, inputs) = (template::suite_names(), inputs.into_iter().map(|it| it.0).collect());
        let (build, env) = (Steps::new(&steps, &names)?, steps::variables(&steps.env, &names)?);
        Ok(Self { build, inputs, devices: devices.map_or(1, |it| it.0 as usize), env })
    }
}

pub struct CommandCase {
    pub style: Style,
    /// The command; for CTest, the one that lists the tests.
    pub words: Vec<Template>,
    pub env: Variables,
    pub locks: Vec<String>,
    /// Those for the emulator.
    pub limits: Limits,
    hardware_limits: Limits,
    /// How many it leases.
    pub gpus: usize,
    /// How many the emulator presents.
    pub devices: usize,
    /// Its repeats on the emulator may run at the same time.
    pub may_overlap: bool,
    /// Its keys but the name and the parameters, as they were written.
    pub written: toml::Table,
}

pub enum Style {
    Plain,
    Junit { file: Template },
    Gtest { batch: Option<usize> },
    Pytest { batch: Option<usize> },
    Ctest { folder: Template, build_config: Option<Template>, resource_spec_file: Option<Template> },
}

impl<Rest> Limits<Rest> {
    fn replaced_by<Other>(&self, own: Option<&Limits<Other>>) -> Limits {
        let pick = |at: usize| own.and_then(|own| own.globs()[at].1.clone()).or(self.globs()[at].1.clone());
        let [tests, exclude, labels, exclude_labels] = std::array::from_fn(pick);
        let timeout = own.and_then(|own| own.timeout).or(self.timeout);
        let skip = own.and_then(|own| own.skip.clone()).or(self.skip.clone());
        Limits { rest: (), timeout, skip, tests, exclude, labels, exclude_labels }
    }

    fn globs(&self) -> [(&'static str, &Option<Globs>); 4] {
        let Self { tests, exclude, labels, exclude_labels, .. } = self;
        [("tests", tests), ("exclude", exclude), ("labels", labels), ("exclude_labels", exclude_labels)]
    }

    pub fn select(&self, test: &str, labels: &[String]) -> bool {
        let has_test = |globs: &Globs| globs.matches(test);
        let has_label = |globs: &Globs| labels.iter().any(|label| globs.matches(label));
        let is_out = self.exclude.iter().any(has_test) || self.exclude_labels.iter().any(has_label);
        self.tests.iter().all(has_test) && self.labels.iter().all(has_label) && !is_out
    }

    /// The patterns that match none of these tests or labels, each after its key.
    pub fn unmatched(&self, tests: &[&str], labels: &[&str]) -> Vec<(&str, &str)> {
        let lists = self.globs().into_iter().zip([tests, tests, labels, labels]);
        let all = lists
            .flat_map(|((key, globs), names)| iproduct!([key], globs.iter().flat_map(|it| &it.0), [names]));
        let unmatched = all.filter(|(_, glob, names)| !names.iter().any(|name| glob.matches(name)));
        unmatched.map(|(key, glob, _)| (key, glob.as_str())).collect()
    }
}

impl CommandCase {
    pub(super) fn read(case: &Node, suite: &CommandSuite) -> Result<(cases::CaseKeys, Body)> {
        let keys: CaseKeys = case.read()?;
        let cases::CaseKeys { name, parameters, .. } = &keys.limits.rest;
        let given: Vec<_> = parameters.0.iter().map(|(key, _)| key.as_str()).collect();
        let names = [&template::suite_names()[..], CASE_NAMES, &given].concat();
        let Some(style) = case.one_of(&["run", "gtest", "pytest", "ctest"])? else {
            let keys = "`run`, `gtest`, `pytest` or `ctest`";
            return Err(match parameters.0.first() {
                Some((key, _)) => {
                    parameters.node.unknown(&key.node, &[]).help(format!("a case needs {keys}"))
                }
                None => case.error("this case has nothing to run").help(format!("add {keys}")),
            });
        };
        let tables = [case.get("hardware"), case.get("emulator"), Some(case)];
        for (table, (key, styles)) in iproduct!(tables.into_iter().flatten(), STYLE_KEYS) {
            if let Some(node) = table.get(key).filter(|_| !styles.contains(&style)) {
                return Err(node.error(format!("`{key}` goes only with `{}`", styles.join("` or `"))));
            }
        }
        let template = |it: &At<Name>| steps::template(&it.node, &it.0, &names);
        let path = |key: &Option<At<Name>>| key.as_ref().map(template).transpose();
        let (build_config, resource_spec_file) = (path(&keys.build_config)?, path(&keys.resource_spec_file)?);
        let batch = keys.batch.map(|batch| batch.0 as usize);
        let style = match (path(&keys.ctest)?, path(&keys.junit)?) {
            (Some(folder), _) => Style::Ctest { folder, build_config, resource_spec_file },
            (_, Some(file)) => Style::Junit { file },
            _ if keys.gtest.is_some() => Style::Gtest { batch },
            _ if keys.pytest.is_some() => Style::Pytest { batch },
            _ => Style::Plain,
        };
        let listing = || Ok(["ctest", "--show-only=json-v1"].map(Template::parse).into());
        let mut written: toml::Table = case.read()?;
        written.retain(|key, _| key != "name" && !given.contains(&key));
        let line = keys.run.as_ref().or(keys.gtest.as_ref()).or(keys.pytest.as_ref());
        let read = Self {
            style,
            words: line.map_or_else(listing, |it| steps::command(it, &names))?,
            env: steps::variables(&keys.env.unwrap_or_default(), &names)?,
            locks: keys.locks.into_iter().flatten().map(|lock| lock.0).collect(),
            limits: keys.limits.replaced_by(keys.emulator.as_ref()),
            hardware_limits: keys.limits.replaced_by(keys.hardware.as_ref()),
            gpus: keys.hardware.and_then(|it| it.rest.gpus).map_or(1, |it| it.0 as usize),
            devices: keys.devices.map_or(suite.devices, |it| it.0 as usize),
            may_overlap: keys.emulator.is_some_and(|it| it.rest.overlap == Some(true)),
            written,
        };
        // A key that nothing uses is most likely misspelt.
        let is_used =
            |key: &str| read.uses(key, given.contains(&"scene")) || name.0.contains(&format!("{{{key}}}"));
        if let Some((key, _)) = parameters.0.iter().find(|(key, _)| !is_used(key)) {
            let used = given.iter().copied().filter(|key| is_used(key)).collect_vec();
            return Err(parameters.node.unknown(&key.node, &used));
        }
        Ok((keys.limits.rest, Body::Command(read.into())))
    }

    pub fn limits_on(&self, is_on_gpu: bool) -> &Limits {
        if is_on_gpu { &self.hardware_limits } else { &self.limits }
    }

    /// Whether a parameter or placeholder of this name reaches the command.
    pub fn uses(&self, name: &str, has_scene: bool) -> bool {
        let paths = match &self.style {
            Style::Junit { file } => vec![file],
            Style::Ctest { folder, build_config, resource_spec_file } => {
                [folder].into_iter().chain(build_config).chain(resource_spec_file).collect()
            }
            Style::Plain | Style::Gtest { .. } | Style::Pytest { .. } => Vec::new(),
        };
        let mut templates = self.words.iter().chain(paths).chain(self.env.iter().map(|(_, value)| value));
        (has_scene && scene::KEYS.contains(&name)) || templates.any(|template| template.mentions(name))
    }
}
