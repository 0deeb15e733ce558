//! `matrix.toml` and the suites that it lists, resolved once and checked.

mod cases;
mod command;
pub mod devices;
mod gate;
mod history;
pub mod instructions;
mod kernel;
mod library;
mod profile;
mod rules;
mod schema;
pub mod slurm;
mod steps;
mod suite;
mod targets;
mod toolchain;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxmatrix_results::{FindingKind, GatePolicy, Level, Policy, Sources, Suppression, ToolchainInfo};
use gfxmatrix_suite::Driver;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Node, Resolver, Result};
use crate::error::Error;
use crate::paths::for_display;
use crate::selection::{AXES, Coordinates};
use crate::suggest::advice;
use crate::test_id::TestId;
use crate::values::{AnyTarget, At, Existing, List, Table, Time, Word};

pub use cases::{Body, CaseSpec};
pub use command::{CommandCase, CommandSuite, Style};
pub use history::HistorySettings;
pub use library::{Source, Version};
pub use profile::{Checks, DeviceChoice, Emulation, Jobs, Profile};
pub use rules::{ExpectRule, PruneRule};
pub use schema::{matrix_schema, suite_schema};
pub use steps::{Steps, Variables};
pub use suite::{EXTRA_CASES, Kind, Suite};
pub use targets::TargetSpec;
pub use toolchain::Toolchain;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// The targets, suites and policy of a gfxmatrix project.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "matrix.toml", extend("required" = ["targets", "suites"]))]
struct MatrixFile {
    /// Such as gfx942, gfx90a:xnack- or gfx1100:wave64.
    targets: List<At<AnyTarget>>,
    /// Folders that hold a suite.toml.
    suites: List<At<Existing>>,
    /// For one attempt at a case.
    timeout: Option<Time>,
    target: Table<targets::TargetKeys, AnyTarget>,
    /// As [library.NAME.VERSION].
    library: Table<library::Versions>,
    toolchain: Table<toolchain::ToolchainKeys>,
    stack: Table<toolchain::StackKeys>,
    checks: Table<Word<Level>, Word<FindingKind>>,
    expect: Vec<ExpectRule>,
    suppress: Vec<At<rules::SuppressKeys>>,
    /// Only these cells remain.
    include: Vec<PruneRule>,
    /// These cells are removed.
    exclude: Vec<PruneRule>,
    /// More files and folders for a bundle to take along.
    bundle: Vec<Existing>,
    profile: Table<Profile>,
    gate: Option<At<gate::Demands<gate::GateKeys>>>,
    history: Option<HistorySettings>,
    slurm: slurm::SlurmSettings,
    devices: devices::DeviceSettings,
}

/// The kinds of suite that this program can run.
pub type Drivers = &'static [&'static dyn Driver];

pub struct Matrix {
    /// The file as the user named it.
    pub argument: PathBuf,
    pub path: PathBuf,
    /// The folder that holds it.
    pub root: PathBuf,
    pub targets: Vec<TargetSpec>,
    pub suites: Vec<Suite>,
    pub toolchains: Vec<Toolchain>,
    pub checks: BTreeMap<FindingKind, Level>,
    pub expects: Vec<ExpectRule>,
    pub suppressions: Vec<Suppression>,
    pub includes: Vec<PruneRule>,
    pub excludes: Vec<PruneRule>,
    /// More files and folders for a bundle to take along.
    pub to_bundle: Vec<PathBuf>,
    /// Set if it came out of a bundle.
    pub bundle: Option<BundleInfo>,
    pub profiles: BTreeMap<String, Profile>,
    pub gate: GatePolicy,
    pub history: Option<HistorySettings>,
    pub slurm: slurm::SlurmSettings,
    pub devices: devices::DeviceSettings,
}

/// The bundle that a matrix came out of, and what that says of its build.
pub struct BundleInfo {
    pub id: String,
    pub folder: PathBuf,
    /// The cache that it was unpacked into.
    pub cache: PathBuf,
    /// Where the matrix was when the bundle was built.
    pub built_from: PathBuf,
    pub sources: Sources,
    pub selection: BTreeMap<String, Vec<String>>,
    pub toolchains: Vec<ToolchainInfo>,
    pub times: Times,
}

/// For a case's coordinates and one of its tests, the milliseconds that an attempt took.
pub type Times = Vec<([String; AXES.len()], TestId, u64)>;

impl Matrix {
    /// `argument` names the file, or the folder that holds `matrix.toml`.
    pub fn load(argument: &Path, drivers: Drivers, resolver: Resolver) -> crate::Result<Self> {
        let file = if argument.is_dir() { argument.join("matrix.toml") } else { argument.to_owned() };
        let path = file.canonicalize().map_err(|cause| {
            let advice = "name a matrix with --matrix, or write one with `gfxmatrix init`";
            Error::Usage(format!("cannot open {}: {cause}\nhelp: {advice}", file.display()))
        })?;
        Ok(Self::read(&Node::load(&path, resolver)?, argument, &path, drivers)?)
    }

    fn read(top: &Node, argument: &Path, path: &Path, drivers: Drivers) -> Result<Self> {
        let file: MatrixFile = top.read()?;
        if let Some(key) = ["targets", "suites"].iter().find(|key| top.get(key).is_none()) {
            return Err(top.missing(key));
        }
        let toolchains = toolchain::resolve(&file, top.resolver())?;
        let targets = targets::resolve(&file, &toolchains)?;
        let (mut suites, mut room) =
            (Vec::<Suite>::new(), cases::MOST_CELLS / (targets.len() * toolchains.len()));
        for item in &file.suites.0 {
            let suite = Suite::load(item, &file, drivers, room)?;
            if suites.iter().any(|other| other.name == suite.name) {
                return Err(item.node.error(format!("two suites are named `{}`", suite.name)));
            }
            room -= suite.cases.len() * suite.versions.len();
            suites.push(suite);
        }
        // A library that no suite names is most likely misspelt.
        let used: Vec<_> = suites.iter().filter_map(|suite| suite.library.as_ref()).collect();
        if let Some((name, _)) = file.library.0.iter().find(|(name, _)| !used.contains(&&name.value)) {
            let mistake = name.node.error(format!("no suite uses library `{}`", name.value));
            return Err(mistake.help(advice(name, used)));
        }
        toolchain::check_libraries(&file.stack, &suites)?;
        let levels = file.checks.0.iter().map(|(kind, level)| (kind.0, level.0));
        Ok(Self {
            argument: argument.to_owned(),
            path: path.to_owned(),
            root: top.home().to_owned(),
            targets,
            suites,
            toolchains,
            checks: Policy::default().checks.into_iter().chain(levels).collect(),
            expects: file.expect,
            suppressions: file.suppress.into_iter().map(rules::suppression).try_collect()?,
            includes: file.include,
            excludes: file.exclude,
            to_bundle: file.bundle.into_iter().map(|path| path.0).collect(),
            bundle: None,
            profiles: file.profile.0.into_iter().map(|(name, profile)| (name.value, profile)).collect(),
            gate: file.gate.map(gate::policy).transpose()?.unwrap_or_default(),
            history: file.history,
            slurm: file.slurm,
            devices: file.devices,
        })
    }

    /// The settings in it reach commands only through their words and variables.
    pub fn is_configuration(&self, file: &Path) -> bool {
        let mut files = self.suites.iter().flat_map(|suite| &suite.files).chain([&self.path]);
        file.extension().is_some_and(|it| it == "toml") && files.any(|it| it == file)
    }

    pub fn profile(&self, name: &str) -> crate::Result<Profile> {
        let help = || advice(name, self.profiles.keys());
        let unknown = || Error::Usage(format!("the matrix has no [profile.{name}]; {}", help()));
        self.profiles.get(name).cloned().ok_or_else(unknown)
    }

    pub fn versions(&self) -> impl Iterator<Item = &Version> + Clone {
        self.suites.iter().flat_map(|suite| &suite.versions)
    }

    /// Whether `[[include]]` and `[[exclude]]` leave this case in the matrix.
    pub fn holds(&self, place: Coordinates, holds_tests: bool) -> bool {
        let is_included = self.includes.iter().any(|rule| rule.scope.covers_case(place, holds_tests));
        (is_included || self.includes.is_empty())
            && !self.excludes.iter().any(|it| it.scope.covers_case(place, false))
    }

    /// The folder of the matrix as the compiler saw it, which is what line tables name.
    pub fn source_root(&self) -> &Path {
        self.bundle.as_ref().and_then(|bundle| bundle.built_from.parent()).unwrap_or(&self.root)
    }

    pub fn history_file(&self) -> PathBuf {
        let own = self.history.as_ref().and_then(|history| history.file.as_ref());
        for_display(&self.root.join(own.map_or("reports/history.sqlite", |file| &file.0)))
    }

    /// Where runs go by default.
    pub fn reports(&self) -> PathBuf {
        for_display(&self.root.join("reports"))
    }
}
