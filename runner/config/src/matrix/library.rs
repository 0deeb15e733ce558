//! Library versions: `[versions.VERSION]` in a suite, and `[library.NAME.VERSION]` in the matrix.

use std::path::PathBuf;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::steps::{self, StepKeys};
use super::{Steps, Variables};
use crate::document::{Node, Result};
use crate::suggest::advice;
use crate::template::{self, Template};
use crate::values::{At, Folder, Name, Scalar, Table, readable};

const SOURCES: [&str; 3] = ["path", "prefix", "git"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("if" = {"required": ["inherits"]}, "else" = {"dependencies": {"git": ["rev"], "rev": ["git"]}}))]
struct VersionKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    steps: StepKeys,
    /// An earlier version, from which this one takes the keys that it does not set.
    #[serde(rename = "inherits")]
    _inherits: Option<Name>,
    /// Folders of headers.
    include: Vec<At<String>>,
    /// Folders of libraries.
    lib: Vec<At<String>>,
    /// Macros, as NAME=VALUE or as a table.
    defines: Defines,
    /// It is faulty on purpose.
    canary: bool,
    /// A working tree.
    path: Option<Folder>,
    /// An installed prefix.
    prefix: Option<Folder>,
    /// A repository's URL or folder.
    git: Option<At<Name>>,
    /// A tag, branch or commit.
    rev: Option<At<Name>>,
}

#[derive(Default)]
struct Defines(Vec<String>);
readable!(for Defines, |node| Ok(Defines(match node.is_table() {
    true => node.read::<Table<Scalar>>()?.0.iter().map(|(name, it)| format!("{}={}", name.value, it.0)).collect(),
    false => node.read::<Vec<Name>>()?.into_iter().map(|define| define.0).collect(),
})), |generator| schemars::json_schema!({"anyOf": [<Vec<Name>>::json_schema(generator), <Table<Scalar>>::json_schema(generator)]}));

#[derive(Clone, Default)]
pub struct Version {
    /// `name@version`, or empty for a suite without a library.
    pub label: String,
    pub source: Source,
    pub build: Steps,
    /// Relative to the source. Without them, the usual folders of the source are taken.
    pub include: Vec<Template>,
    pub lib: Vec<Template>,
    /// Each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    pub env: Variables,
    pub canary: bool,
}
readable!(for Version, read_version, as VersionKeys);

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Source {
    /// Only the folders that `include` and `lib` name.
    #[default]
    Listed,
    Folder(PathBuf),
    Prefix(PathBuf),
    /// The repository, and the revision.
    Git(String, String),
}

#[derive(Default)]
pub(super) struct Versions(Vec<(String, Version)>);
readable!(for Versions, |node| {
    let mut written = Vec::new();
    for (name, keys) in node.entries()? {
        written.push((name.text()?, inherit(keys, &written)?));
    }
    written.iter().map(|(name, keys)| Ok((name.to_string(), keys.read()?))).collect::<Result<_>>().map(Versions)
}, |generator| <Table<Version>>::json_schema(generator));

/// Leaves out what does not go with the version's own source. Being a canary is never passed on.
fn inherit(keys: &Node, earlier: &[(&str, Node)]) -> Result<Node> {
    let Some(wanted) = keys.get("inherits") else { return Ok(keys.clone()) };
    let name = wanted.text()?;
    let Some((_, parent)) = earlier.iter().find(|it| it.0 == name) else {
        let help = advice(name, earlier.iter().map(|it| it.0));
        return Err(wanted.error(format!("no version `{name}` comes before this one")).help(help));
    };
    let source = keys.one_of(&SOURCES)?;
    keys.or(parent, |key| match key {
        "canary" => false,
        "rev" => source.is_none_or(|it| it == "git"),
        "build" => source != Some("prefix"),
        _ => source.is_none() || !SOURCES.contains(&key),
    })
}

/// The versions that a suite runs with. The matrix adds to the suite's own, or replaces them.
pub(super) fn versions(library: &At<Name>, own: &Versions, added: &Table<Versions>) -> Result<Vec<Version>> {
    let (name, mut versions) = (&library.0, Vec::<Version>::new());
    let added = added.0.iter().filter(|(key, _)| key.value == *name).flat_map(|(_, table)| &table.0);
    for (key, version) in own.0.iter().chain(added) {
        let version = Version { label: format!("{name}@{key}"), ..version.clone() };
        match versions.iter_mut().find(|known| known.label == version.label) {
            Some(known) => *known = version,
            None => versions.push(version),
        }
    }
    if versions.is_empty() {
        let help = format!("add `[library.{name}.VERSION]` to the matrix, or `[versions.VERSION]` here");
        return Err(library.node.error(format!("library `{name}` has no versions")).help(help));
    }
    Ok(versions)
}

/// It has no label yet.
fn read_version(node: &Node) -> Result<Version> {
    let mut inner = node.entries().map_err(|mistake| mistake.help("write `[library.NAME.VERSION]`"))?;
    let is_number = |key: &Node| key.as_str().is_some_and(|it| it.starts_with(char::is_numeric));
    if let Some((part, _)) = inner.find(|(key, _)| is_number(key)) {
        return Err(part.error("a dot splits this version").help(r#"put it in quotes, as in `"5.7.1"`"#));
    }
    node.one_of(&SOURCES)?;
    let VersionKeys { steps, include, lib, defines, canary, path, prefix, git, rev, .. } = node.read()?;
    let source = match (git, rev) {
        (Some(At { value: Name(url), node: written }), rev) => {
            let is_local = !url.contains(':') || written.written_path()?.exists();
            let local = is_local.then(|| written.path().ok()).flatten().map(|it| it.display().to_string());
            Source::Git(local.unwrap_or(url), rev.ok_or_else(|| node.missing("rev"))?.value.0)
        }
        (_, Some(rev)) => {
            return Err(rev.node.error("`rev` needs a repository").help(r#"add `git = "URL"`"#));
        }
        _ if let Some(Folder(path)) = path => Source::Folder(path),
        _ => prefix.map(|it| Source::Prefix(it.0)).unwrap_or_default(),
    };
    if let (Some(build), Source::Listed | Source::Prefix(_)) = (node.get("build"), &source) {
        return Err(build.error("there is no source to build").help("add `path`, or `git` and `rev`"));
    }
    let names = template::library_names();
    let folder = |item: &At<String>| match &source {
        Source::Listed => Ok(Template::literal(&item.node.folder()?)),
        _ => steps::template(&item.node, item, &names),
    };
    Ok(Version {
        label: String::new(),
        build: Steps::new(&steps, &names)?,
        include: include.iter().map(folder).try_collect()?,
        lib: lib.iter().map(folder).try_collect()?,
        defines: defines.0,
        env: steps::variables(&steps.env, &template::suite_names())?,
        canary,
        source,
    })
}
