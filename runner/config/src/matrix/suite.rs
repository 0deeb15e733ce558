//! `suite.toml`.

use std::path::{Path, PathBuf};

use gfxmatrix_suite::{Driver, ParameterError, Parameters};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::cases::CaseReader;
use super::{
    CaseSpec, CommandCase, CommandSuite, DEFAULT_TIMEOUT, Drivers, MatrixFile, Version, command, library,
    steps,
};
use crate::document::{Node, Result};
use crate::scene::{self, Reducible};
use crate::template::{TARGET_NAMES, Template};
use crate::values::{At, Existing, Folder, Name, Time, choose};

type Prepared = std::result::Result<Option<Reducible>, ParameterError>;

/// The folder, beside `suite.toml`, whose `.toml` files hold more cases.
pub const EXTRA_CASES: &str = "cases";

#[derive(Deserialize, JsonSchema)]
pub(super) struct SuiteFile<Own> {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    own: Own,
    name: Name,
    /// command, kernel, or a host driver such as bvh.
    #[serde(rename = "kind")]
    _kind: String,
    /// The library under test.
    library: Option<At<Name>>,
    versions: Option<At<library::Versions>>,
    timeout: Option<Time>,
    /// Folders of headers.
    #[serde(default)]
    include: Vec<Folder>,
    #[serde(default)]
    case: Vec<Node>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct DriverKeys {
    /// One translation unit.
    source: Existing,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("oneOf" = [{"required": ["source"]}, {"required": ["code"]}]))]
pub(super) struct KernelKeys {
    /// One translation unit.
    source: Option<Existing>,
    /// A code object that exists already.
    code: Option<At<String>>,
}

#[derive(Deserialize)]
struct CaseFile {
    #[serde(default)]
    case: Vec<Node>,
}

pub struct Suite {
    pub name: String,
    pub kind: Kind,
    pub folder: PathBuf,
    /// As the matrix names it, with any links.
    pub written: PathBuf,
    /// The files that describe it.
    pub files: Vec<PathBuf>,
    pub include: Vec<PathBuf>,
    pub library: Option<String>,
    pub versions: Vec<Version>,
    pub cases: Vec<CaseSpec>,
}

/// The paths are those of the suite's one translation unit.
pub enum Kind {
    Driver(&'static dyn Driver, PathBuf),
    Command(CommandSuite),
    Kernel(PathBuf),
    /// A `kernel` suite whose code objects exist already.
    Prebuilt(Template),
}

impl Kind {
    fn read(top: &Node, drivers: Drivers) -> Result<Self> {
        let kinds = drivers.iter().map(|driver| driver.kind()).chain(["command", "kernel"]);
        let has_code = top.one_of(&["source", "code"])?.is_some();
        // Without a `kind`, reading it as the likely one names what is missing or misspelt.
        let likely = if has_code { "kernel" } else { "command" };
        let kind = top.get("kind").map_or(Ok(likely), |kind| choose(kind, "kind", kinds))?;
        if let Some(&driver) = drivers.iter().find(|driver| driver.kind() == kind) {
            return Ok(Self::Driver(driver, top.read::<SuiteFile<DriverKeys>>()?.own.source.0));
        } else if kind == "command" {
            return CommandSuite::new(top.read::<SuiteFile<command::SuiteKeys>>()?.own).map(Self::Command);
        }
        let KernelKeys { source, code } = top.read::<SuiteFile<_>>()?.own;
        let Some(written) = code else {
            return Ok(Self::Kernel(source.ok_or_else(|| top.missing("source"))?.0));
        };
        let code = steps::template(&written.node, &written, TARGET_NAMES)?;
        if code.names().next().is_none() {
            written.node.path()?;
        }
        Ok(Self::Prebuilt(code))
    }

    /// Checks one case's parameters. `None` is a case that has nothing to shrink.
    pub fn prepare(&self, given: &Parameters, folder: &Path) -> Prepared {
        if let Self::Driver(driver, _) = self {
            let case = driver.case(given, folder)?;
            return Ok(Some(Box::new(move || (case.size(), case.smaller()))));
        }
        Ok(scene::of(given, folder)?.map(|it| Box::new(move || (it.size(), it.smaller())) as _))
    }
}

impl Suite {
    pub fn commands(&self) -> impl Iterator<Item = &CommandCase> {
        self.cases.iter().filter_map(CaseSpec::command)
    }

    /// `item` is its entry in the matrix's `suites`: a folder, or the file itself.
    /// The matrix has `room` for that many more pairs of a case and a version.
    pub(super) fn load(item: &At<Existing>, top: &MatrixFile, kinds: Drivers, room: usize) -> Result<Self> {
        let file = if item.0.is_dir() { item.0.join("suite.toml") } else { item.0.clone() };
        if !file.exists() {
            return Err(item.node.error("this folder has no suite.toml"));
        }
        let (matrix, top) = (top, Node::load(&file, item.node.resolver())?);
        let (kind, folder) = (Kind::read(&top, kinds)?, top.home().to_owned());
        let SuiteFile::<Node> { name, library, versions, timeout, include, mut case, .. } = top.read()?;
        if let Some(own) = versions.as_ref().filter(|_| library.is_none()) {
            return Err(own.node.error("`versions` needs a library").help(r#"add `library = "NAME"`"#));
        }
        let own = versions.map(|it| it.value).unwrap_or_default();
        let versions = library.as_ref().map(|name| library::versions(name, &own, &matrix.library));
        let versions = versions.transpose()?.unwrap_or_else(|| vec![Version::default()]);
        let mut files = extra_case_files(&folder);
        for extra in &files {
            case.extend(Node::load(extra, top.resolver())?.read::<CaseFile>()?.case);
        }
        files.push(file);
        if case.is_empty() {
            return Err(top.error("this suite has no cases").help("add a `[[case]]`"));
        }
        let timeout = timeout.or(matrix.timeout).map_or(DEFAULT_TIMEOUT, |it| it.0);
        let (room, (names, cases)) = (room / versions.len(), Default::default());
        let mut reader = CaseReader { kind: &kind, folder: &folder, timeout, room, names, cases };
        case.iter().try_for_each(|case| reader.expand(case))?;
        let (include, library) = (include.into_iter().map(|it| it.0).collect(), library.map(|it| it.value.0));
        let (cases, written) = (reader.cases, item.node.written_path()?);
        Ok(Self { name: name.0, kind, folder, written, files, include, library, versions, cases })
    }
}

fn extra_case_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.join(EXTRA_CASES).read_dir().into_iter().flatten().flatten();
    let is_case_file = |file: &PathBuf| {
        // Editors and macOS leave hidden files with the same ending.
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.ends_with(".toml") && !name.starts_with('.')
    };
    entries.map(|entry| entry.path()).filter(is_case_file).sorted().collect()
}
