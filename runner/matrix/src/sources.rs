//! Records what a run was made from.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use gfxmatrix_results::{Sources, ToolchainInfo};
use gfxmatrix_suite::Value;

use crate::Plan;
use crate::config::{Body, CaseSpec, Kind, Suite, Toolchain};
use crate::paths::shorten;
use crate::template::{Template, Values};

/// 128 bits of BLAKE3, in hexadecimal.
pub(crate) fn digest(contents: &[u8]) -> String {
    blake3::hash(contents).to_hex()[..32].to_owned()
}

/// The files that a case may read: parameters and arguments are opaque, so any text may name one.
pub(crate) fn possible_files(suite: &Suite, case: &CaseSpec) -> Vec<PathBuf> {
    let path =
        |value: &Value| if let Value::Text(text) = value { Some(suite.folder.join(text)) } else { None };
    let mut files: Vec<_> = case.parameters.0.values().filter_map(path).collect();
    match &case.body {
        Body::Driver => {}
        Body::Kernel(script) => files.extend(script.files()),
        Body::Command(command) => files.extend(named_files(suite, &command.words)),
    }
    files
}

fn named_files(suite: &Suite, line: &[Template]) -> impl Iterator<Item = PathBuf> {
    let plain = line.iter().filter(|word| word.names().next().is_none());
    plain.map(|word| suite.folder.join(Values::default().text(word)))
}

/// `None` if git fails.
pub(crate) fn ask_git(folder: &Path, arguments: &[&str]) -> Option<String> {
    duct::cmd("git", arguments).dir(folder).stdin_null().stderr_null().read().ok()
}

/// Reads piece by piece, since a test program may be huge.
pub(crate) fn file_digest(path: &Path) -> Option<String> {
    Some(
        blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize().to_hex()[..32]
            .to_owned(),
    )
}

pub(crate) fn describe(plan: &Plan) -> Sources {
    let matrix = plan.matrix;
    if let Some(bundle) = &matrix.bundle {
        let unpacked = Some(matrix.root.display().to_string());
        let [matrix, matrix_argument] = [&bundle.folder, &matrix.argument].map(|it| it.display().to_string());
        return Sources { matrix, matrix_argument, unpacked, ..bundle.manifest.sources.clone() };
    }
    let mut files = BTreeSet::from([matrix.path.clone()]);
    files.extend(plan.recipes.iter().flat_map(|recipe| recipe.suite.files.clone()));
    for suite in plan.recipes.iter().map(|recipe| recipe.suite) {
        if let Kind::Command(commands) = &suite.kind {
            files.extend(commands.build.commands.iter().flat_map(|line| named_files(suite, line)));
        }
    }
    for planned in &plan.cells {
        files.extend(possible_files(plan.recipes[planned.recipe].suite, planned.case));
    }
    let files = files
        .iter()
        .filter(|file| file.is_file())
        .filter_map(|file| Some((shorten(file, &matrix.root).display().to_string(), file_digest(file)?)));
    let revision = ask_git(&matrix.root, &["rev-parse", "HEAD"]);
    let changes =
        || ask_git(&matrix.root, &["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]);
    Sources {
        matrix: matrix.path.display().to_string(),
        matrix_argument: matrix.argument.display().to_string(),
        edited: revision.is_some() && changes().is_none_or(|changes| !changes.is_empty()),
        revision,
        files: files.collect(),
        unpacked: None,
    }
}

pub(crate) fn describe_toolchain(toolchain: &Toolchain) -> ToolchainInfo {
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
pub(crate) fn host_name() -> String {
    std::env::var("SLURMD_NODENAME")
        .unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into_owned())
}
