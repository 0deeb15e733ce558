//! `matrix.toml` and the suites that it lists, resolved once and checked.

mod cases;
mod command;
pub(crate) mod devices;
mod document;
pub(crate) mod gate;
pub(crate) mod instructions;
mod kernel;
mod library;
mod rules;
pub(crate) mod slurm;
mod steps;
mod suite;
mod targets;
mod toolchain;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxmatrix_results::{FindingKind, Level, Suppression};
use gfxmatrix_suite::Driver;

pub(crate) use cases::{Body, CaseSpec};
pub(crate) use command::{CommandCase, CommandSuite, Style};
pub use document::ConfigError;
use document::{Document, Node, Result};
pub(crate) use library::{Source, Version};
pub(crate) use rules::{ExpectRule, PruneRule};
pub(crate) use steps::{Steps, Variables};
pub(crate) use suite::{EXTRA_CASES, Kind, Suite};
pub(crate) use targets::TargetSpec;
pub(crate) use toolchain::Toolchain;

use crate::Error;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const KEYS: &[&str] = &[
    "targets",
    "suites",
    "timeout",
    "target",
    "library",
    "toolchain",
    "checks",
    "expect",
    "suppress",
    "stack",
    "include",
    "exclude",
    "bundle",
    "gate",
    "history",
    "slurm",
    "devices",
];

/// The kinds of suite that this program can run.
pub type Drivers = &'static [&'static dyn Driver];

pub struct Matrix {
    /// The file as the user named it.
    pub(crate) argument: PathBuf,
    pub(crate) path: PathBuf,
    /// The folder that holds it.
    pub(crate) root: PathBuf,
    pub(crate) targets: Vec<TargetSpec>,
    pub(crate) suites: Vec<Suite>,
    pub(crate) toolchains: Vec<Toolchain>,
    pub(crate) checks: BTreeMap<FindingKind, Level>,
    pub(crate) expects: Vec<ExpectRule>,
    pub(crate) suppressions: Vec<Suppression>,
    pub(crate) includes: Vec<PruneRule>,
    pub(crate) excludes: Vec<PruneRule>,
    /// More files and folders for a bundle to take along.
    pub(crate) to_bundle: Vec<PathBuf>,
    /// Set if it came out of a bundle.
    pub(crate) bundle: Option<crate::fleet::bundle::Bundle>,
    pub(crate) gate: gate::GateSettings,
    pub(crate) slurm: slurm::SlurmSettings,
    pub(crate) devices: devices::DeviceSettings,
}

impl Matrix {
    /// `argument` names the file, the folder that holds `matrix.toml`, or a bundle.
    pub fn load(argument: &Path, drivers: Drivers) -> std::result::Result<Self, Error> {
        if let Some(matrix) = crate::fleet::bundle::load(argument, drivers)? {
            return Ok(matrix);
        }
        let file = if argument.is_dir() { argument.join("matrix.toml") } else { argument.to_owned() };
        let path = file.canonicalize().map_err(|cause| {
            let advice = "name a matrix with --matrix, or write one with `gfxmatrix init`";
            Error::Usage(format!("cannot open {}: {cause}\nhelp: {advice}", file.display()))
        })?;
        Ok(Document::read(&path)?.parse(|top| Self::read(top, argument, &path, drivers))?)
    }

    fn read(top: Node, argument: &Path, path: &Path, drivers: Drivers) -> Result<Self> {
        top.allow_keys(KEYS)?;
        let toolchains = toolchain::read_all(top)?;
        let targets = targets::read_all(top, &toolchains)?;
        let timeout = top.optional("timeout", Node::duration)?.unwrap_or(DEFAULT_TIMEOUT);
        let mut suites = Vec::<Suite>::new();
        for item in top.require("suites", r#"["suites/bvh"]"#)?.some_items()? {
            let suite = Suite::load(&suites, item, top, timeout, drivers)?;
            if suites.iter().any(|other| other.name == suite.name) {
                return Err(item.error(format!("two suites are named `{}`", suite.name)));
            }
            suites.push(suite);
        }
        library::check_all_used(top, &suites)?;
        toolchain::check_libraries(top, &suites)?;
        let read_rules = |key| top.each(key, rules::read_pruning);
        Ok(Self {
            includes: read_rules("include")?,
            excludes: read_rules("exclude")?,
            argument: argument.to_owned(),
            path: path.to_owned(),
            root: path.parent().unwrap_or(path).to_owned(),
            devices: devices::read(top)?,
            slurm: slurm::read(top)?,
            gate: gate::read(top)?,
            to_bundle: top.each("bundle", Node::path)?,
            bundle: None,
            targets,
            suites,
            toolchains,
            checks: rules::read_checks(top)?,
            expects: top.each("expect", ExpectRule::read)?,
            suppressions: top.each("suppress", rules::read_suppression)?,
        })
    }
}
