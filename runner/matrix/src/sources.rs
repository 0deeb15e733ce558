//! Records what a run was made from.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use gfxmatrix_results::Sources;
use gfxmatrix_suite::{Parameters, Value};

use crate::Plan;
use crate::config::Suite;
use crate::paths::shorten;

/// 128 bits of BLAKE3, in hexadecimal.
pub(crate) fn digest(contents: &[u8]) -> String {
    blake3::hash(contents).to_hex()[..32].to_owned()
}

/// The files that a case may read: a driver's parameters are opaque, so any text may name one.
fn possible_files(suite: &Suite, parameters: &Parameters) -> Vec<PathBuf> {
    let path =
        |value: &Value| if let Value::Text(text) = value { Some(suite.folder.join(text)) } else { None };
    parameters.0.values().filter_map(path).collect()
}

pub(crate) fn describe(plan: &Plan) -> Sources {
    let matrix = plan.matrix;
    let mut files = BTreeSet::from([matrix.path.clone()]);
    files.extend(plan.recipes.iter().flat_map(|recipe| recipe.suite.files.clone()));
    for planned in &plan.cells {
        files.extend(possible_files(plan.recipes[planned.recipe].suite, &planned.case.parameters));
    }
    let files = files.iter().filter(|file| file.is_file()).filter_map(|file| {
        Some((shorten(file, &matrix.root).display().to_string(), digest(&fs::read(file).ok()?)))
    });
    let git = |arguments: &[&str]| {
        duct::cmd("git", arguments).dir(&matrix.root).stdin_null().stderr_null().read().ok()
    };
    let revision = git(&["rev-parse", "HEAD"]);
    let changes = || git(&["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]);
    Sources {
        matrix: matrix.path.display().to_string(),
        matrix_argument: matrix.argument.display().to_string(),
        edited: revision.is_some() && changes().is_none_or(|changes| !changes.is_empty()),
        revision,
        files: files.collect(),
    }
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
