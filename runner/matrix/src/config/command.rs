//! `kind = "command"`: build steps, and cases that are users' own programs.

use std::path::PathBuf;
use std::time::Duration;

use super::rules::patterns;
use super::{Node, Result, Steps, Variables, steps};
use crate::globs::Globs;
use crate::scene;
use crate::template::{self, CASE_NAMES, Template};

pub(super) const SUITE_KEYS: &[&str] = &["build", "build_timeout", "inputs", "include", "env"];
pub(super) const CASE_KEYS: &[&str] = &[
    "name",
    "run",
    "gtest",
    "ctest",
    "junit",
    "env",
    "locks",
    "batch",
    "emulator",
    "hardware",
    "timeout",
    "skip",
    "tests",
    "exclude",
    "labels",
    "exclude_labels",
];
/// What `[case.emulator]` and `[case.hardware]` may replace.
const LIMIT_KEYS: &[&str] = &["timeout", "skip", "tests", "exclude", "labels", "exclude_labels"];
/// Keys that only some styles of case understand.
const STYLE_KEYS: [(&str, &[&str]); 6] = [
    ("junit", &["run"]),
    ("batch", &["gtest"]),
    ("tests", &["gtest", "ctest"]),
    ("exclude", &["gtest", "ctest"]),
    ("labels", &["ctest"]),
    ("exclude_labels", &["ctest"]),
];
const MOST_GPUS: u32 = 256;
const DEFAULT_BATCH: u32 = 32;
/// The names of a batch must fit in one argument.
const LARGEST_BATCH: u32 = 256;

pub(crate) struct CommandSuite {
    pub build: Steps,
    /// If there are any, the steps are skipped while these stay the same.
    pub inputs: Vec<PathBuf>,
    pub env: Variables,
}

impl CommandSuite {
    pub(super) fn read(top: Node) -> Result<Self> {
        let names = template::suite_names();
        Ok(Self {
            build: Steps::read(top, &names)?,
            inputs: top.each("inputs", Node::path)?,
            env: steps::read_variables(top, &names)?,
        })
    }
}

pub(crate) struct CommandCase {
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
    /// Its repeats on the emulator may run at the same time.
    pub may_overlap: bool,
    /// Its keys but the name and the parameters, as they were written.
    pub written: toml::Table,
}

pub(crate) enum Style {
    Plain,
    Junit { file: Template },
    Gtest { batch: usize },
    Ctest { folder: Template },
}

pub(crate) struct Limits {
    /// Only if the case itself sets one.
    pub timeout: Option<Duration>,
    pub skip: Option<String>,
    tests: Sieve,
    labels: Sieve,
}

struct Sieve {
    wanted: Option<Globs>,
    unwanted: Option<Globs>,
}

impl Sieve {
    fn passes(&self, names: &[impl AsRef<str>]) -> bool {
        let matches = |globs: &Globs| names.iter().any(|name| globs.matches(name.as_ref()));
        self.wanted.as_ref().is_none_or(matches) && !self.unwanted.as_ref().is_some_and(matches)
    }
}

impl Limits {
    fn read(case: Node, device: &str, style: &str) -> Result<Self> {
        let special = case.get(device);
        let own: &[&str] = if device == "hardware" { &["gpus"] } else { &["overlap"] };
        special.iter().try_for_each(|table| table.allow_keys(&[LIMIT_KEYS, own].concat()))?;
        for (table, (key, styles)) in itertools::iproduct!(special.into_iter().chain([case]), STYLE_KEYS) {
            if let Some(node) = table.get(key).filter(|_| !styles.contains(&style)) {
                return Err(node.error(format!("`{key}` goes only with `{}`", styles.join("` or `"))));
            }
        }
        let holder = |key| special.filter(|table| table.get(key).is_some()).unwrap_or(case);
        let globs = |key| holder(key).optional(key, |_| patterns(holder(key), key).map(Globs::new));
        Ok(Self {
            timeout: holder("timeout").optional("timeout", Node::duration)?,
            skip: holder("skip").optional("skip", Node::name)?,
            tests: Sieve { wanted: globs("tests")?, unwanted: globs("exclude")? },
            labels: Sieve { wanted: globs("labels")?, unwanted: globs("exclude_labels")? },
        })
    }

    pub fn select(&self, test: &str, labels: &[String]) -> bool {
        self.tests.passes(&[test]) && self.labels.passes(labels)
    }
}

impl CommandCase {
    pub(super) fn read(case: Node) -> Result<Self> {
        let entries = case.entries()?;
        let name = case.require("name", r#""NAME""#)?.text()?;
        let has_scene = case.get("scene").is_some();
        let keys = entries.iter().map(|entry| entry.key);
        let parameters: Vec<_> = keys.filter(|key| !CASE_KEYS.contains(key)).collect();
        let names = [&template::suite_names()[..], CASE_NAMES, &parameters].concat();
        let Some((key, node)) = case.one_of(&["run", "gtest", "ctest"])? else {
            case.allow_keys(CASE_KEYS)
                .map_err(|error| error.help("a case needs `run`, `gtest` or `ctest`"))?;
            return Err(case.error("this case has nothing to run").help("add `run`, `gtest` or `ctest`"));
        };
        let path = |node: Node| steps::template(node, &node.name()?, &names);
        let batch = case.optional("batch", |node| node.count(LARGEST_BATCH))?.unwrap_or(DEFAULT_BATCH);
        let style = match (key, case.optional("junit", path)?) {
            ("gtest", _) => Style::Gtest { batch: batch as usize },
            ("ctest", _) => Style::Ctest { folder: path(node)? },
            (_, Some(file)) => Style::Junit { file },
            (_, None) => Style::Plain,
        };
        let words = match style {
            Style::Ctest { .. } => ["ctest", "--show-only=json-v1"].map(Template::parse).into(),
            _ => steps::read_command(node, &names)?,
        };
        let hardware_limits = Limits::read(case, "hardware", key)?;
        let gpus = case.get("hardware").and_then(|table| table.get("gpus")).map(|node| node.count(MOST_GPUS));
        let overlap = case.get("emulator").and_then(|table| table.get("overlap")).map(Node::boolean);
        let own = entries.iter().filter(|entry| entry.key != "name" && CASE_KEYS.contains(&entry.key));
        let read = Self {
            style,
            words,
            env: steps::read_variables(case, &names)?,
            locks: case.each("locks", Node::name)?,
            limits: Limits::read(case, "emulator", key)?,
            hardware_limits,
            gpus: gpus.transpose()?.unwrap_or(1) as usize,
            may_overlap: overlap.transpose()?.unwrap_or(false),
            written: own
                .map(|entry| Ok((entry.key.into(), entry.value.to_toml()?)))
                .collect::<Result<_>>()?,
        };
        // A key that nothing uses is most likely misspelt.
        let is_used = |key: &&str| read.uses(key, has_scene) || name.contains(&format!("{{{key}}}"));
        let used: Vec<_> = parameters.into_iter().filter(is_used).collect();
        case.allow_keys(&[CASE_KEYS, &used].concat())?;
        Ok(read)
    }

    pub fn limits_on(&self, is_on_gpu: bool) -> &Limits {
        if is_on_gpu { &self.hardware_limits } else { &self.limits }
    }

    pub fn lists_tests(&self) -> bool {
        matches!(self.style, Style::Gtest { .. } | Style::Ctest { .. })
    }

    /// Whether a parameter or placeholder of this name reaches the command.
    pub fn uses(&self, name: &str, has_scene: bool) -> bool {
        let path = match &self.style {
            Style::Junit { file: path } | Style::Ctest { folder: path } => Some(path),
            Style::Plain | Style::Gtest { .. } => None,
        };
        let mut templates = self.words.iter().chain(path).chain(self.env.iter().map(|(_, value)| value));
        (has_scene && scene::KEYS.contains(&name)) || templates.any(|template| template.mentions(name))
    }
}
