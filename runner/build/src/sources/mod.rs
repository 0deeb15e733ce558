//! Records what a run was made from.

mod edits;
pub mod kinds;
mod listing;
mod logs;
mod named;
mod outside;
mod reads;
mod survey;
mod trace;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{
    Body, CaseSpec, Kind, Matrix, Plan, Source, Suite, Template, Toolchain, Values, Version,
};
use gfxmatrix_results::{Sources, ToolchainInfo};
use gfxmatrix_suite::Value;
use itertools::Itertools;

use crate::digest::{digest, file_digest};

pub use edits::{is_edited, repository_code, tracking_repository};
pub use listing::{Listing, Stamp, Stamps, is_under, name_of, now, stamps_of, stamps_under};
pub use named::{Named, mentioned_by};
pub use outside::{Outside, variables_after};
pub use reads::Reads;
pub use survey::{Heartbeat, Survey};
pub use trace::{Trace, is_revision};

/// The files that a case may read: parameters and arguments are opaque, so any text may name one.
pub fn possible_files(suite: &Suite, case: &CaseSpec) -> Vec<PathBuf> {
    let path =
        |value: &Value| if let Value::Text(text) = value { Some(suite.folder.join(text)) } else { None };
    let mut files: Vec<_> = case.parameters.0.values().filter_map(path).collect();
    match &case.body {
        Body::Driver | Body::Instructions(_) => {}
        Body::Kernel(script) => files.extend(script.files()),
        Body::Command(command) => files.extend(named_files(suite, &command.words)),
    }
    files
}

pub(crate) fn named_files(suite: &Suite, line: &[Template]) -> impl Iterator<Item = PathBuf> {
    let plain = line.iter().filter(|word| word.names().next().is_none());
    plain.map(|word| suite.folder.join(Values::default().text(word)))
}

/// `None` if git fails.
pub fn ask_git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output =
        duct::cmd("git", arguments).dir(folder).stdin_null().stderr_null().stdout_capture().run().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}

/// The folders of a version that has no source.
fn listed_folders(version: &Version) -> impl Iterator<Item = PathBuf> {
    let listed =
        version.include.iter().chain(&version.lib).filter(|_| matches!(version.source, Source::Listed));
    listed.map(|folder| Values::default().text(folder).into())
}

fn is_installed(folder: &Path, root: &Path) -> bool {
    is_under(folder, &["/usr", "/opt"]) && !folder.starts_with(root)
}

/// The folders that a package manager fills. They may be huge, and nobody edits them.
pub fn installed_for(version: &Version, toolchain: &Toolchain, root: &Path) -> Vec<PathBuf> {
    let prefix = if let Source::Prefix(prefix) = &version.source { Some(prefix.clone()) } else { None };
    let listed = listed_folders(version).filter(|folder| is_installed(folder, root));
    prefix.into_iter().chain(listed).chain(toolchain.stack.runtime.clone()).collect()
}

pub fn installed_folders(matrix: &Matrix) -> Vec<PathBuf> {
    let pairs = matrix.versions().cartesian_product(&matrix.toolchains);
    pairs.flat_map(|(version, toolchain)| installed_for(version, toolchain, &matrix.root)).unique().collect()
}

pub fn describe(plan: &Plan) -> Sources {
    let matrix = plan.matrix;
    if let Some(bundle) = &matrix.bundle {
        let unpacked = Some(matrix.root.display().to_string());
        let [matrix, matrix_argument] = [&bundle.folder, &matrix.argument].map(|it| it.display().to_string());
        return Sources { matrix, matrix_argument, unpacked, ..bundle.sources.clone() };
    }
    let mut files = BTreeSet::from([matrix.path.clone()]);
    let suites = plan.recipes.iter().map(|recipe| recipe.suite).unique_by(|it| &it.name).collect_vec();
    for suite in &suites {
        files.extend(suite.files.iter().cloned());
        if let Kind::Command(commands) = &suite.kind {
            files.extend(commands.build.commands.iter().flat_map(|line| named_files(suite, line)));
        }
    }
    files.extend(plan.cells.iter().flat_map(|it| possible_files(plan.recipes[it.recipe].suite, it.case)));
    let survey = Survey::take(matrix);
    let files = files.iter().filter_map(|file| {
        let name = name_of(file, &matrix.root);
        // A command may name the file that it writes.
        (!survey.is_output(&name, Stamp::of(file)?)).then(|| Some((name, file_digest(file)?)))?
    });
    let revision = ask_git(&matrix.root, &["rev-parse", "HEAD"]);
    // A suite may lie in a submodule, or in another repository.
    let folders = suites.iter().map(|suite| &suite.folder).chain([&matrix.root]);
    let mut repositories = folders.filter_map(|folder| edits::top_of(folder)).unique();
    Sources {
        matrix: matrix.path.display().to_string(),
        matrix_argument: matrix.argument.display().to_string(),
        edited: revision.is_some() && repositories.any(|top| is_edited(&top, matrix, &survey)),
        revision,
        files: files.collect(),
        unpacked: None,
    }
}

pub fn describe_toolchain(toolchain: &Toolchain) -> ToolchainInfo {
    let (compiler, stack) = (toolchain.compiler.as_ref().ok(), &toolchain.stack);
    let path = stack.inner_compiler.as_ref().or(compiler.map(|compiler| &compiler.path));
    ToolchainInfo {
        name: toolchain.name.clone(),
        compiler: path.map(|path| path.display().to_string()).unwrap_or_default(),
        version: compiler.map(|compiler| compiler.version.clone()).unwrap_or_default(),
        flags: toolchain.flags.clone(),
        runtime: stack.runtime.as_ref().map(|folder| folder.display().to_string()),
        launcher: stack.launcher.clone(),
    }
}

/// Within a Slurm job, the name that the cluster knows the node by.
pub fn host_name() -> String {
    std::env::var("SLURMD_NODENAME")
        .unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into_owned())
}

/// The commit that git knows by this name in `folder`.
pub fn commit_named(folder: &Path, name: &str) -> Option<String> {
    ask_git(folder, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])
}
