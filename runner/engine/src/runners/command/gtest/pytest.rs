//! Starts pytest with the plugin that lists its tests, picks those that are asked for, and prints gtest's lines.

use std::fs;

use gfxmatrix_config::{Error, Result, Style};
use gfxmatrix_process::Worker;
use itertools::Itertools;
use tempfile::TempDir;

use crate::runners::command::{Listed, MOST_LISTING_BYTES, Session, Stage, failure, read_file};

const PLUGIN: &str = include_str!("gfxmatrix_pytest.py");
/// The percentage would pass for a test's output.
const NO_PROGRESS: &str = "--override-ini=console_output_style=classic";
const TESTS: &str = "tests.json";

pub fn is_used(session: &Session) -> bool {
    matches!(session.case.style, Style::Pytest { .. })
}

/// The plugin lasts as long as the folder that this gives. `variable` names the file of tests in that.
fn load_plugin(stage: &mut Stage, words: &mut Vec<String>, variable: &str) -> Result<TempDir> {
    let work = stage.work.path();
    let folder = TempDir::with_prefix_in(".pytest", work).map_err(Error::io(work))?;
    let path = |name| folder.path().join(name);
    fs::write(path("gfxmatrix_pytest.py"), PLUGIN).map_err(Error::io(folder.path()))?;
    let own = stage.context.get("PYTHONPATH").filter(|own| !own.is_empty());
    stage.context.set("PYTHONPATH", own.into_iter().chain([folder.path().display().to_string()]).join(":"));
    stage.context.set(variable, folder.path().join(TESTS).display());
    // With a cache of its own, no earlier run can make `--last-failed` or `--stepwise` hide a test.
    let cache = format!("--override-ini=cache_dir={}", path("cache").display());
    words.extend(
        ["-p", "gfxmatrix_pytest", "--maxfail=0", &cache, &stage.mark(NO_PROGRESS)].map(str::to_owned),
    );
    Ok(folder)
}

pub fn list(session: &Session, worker: &mut Worker) -> Listed<Vec<String>> {
    let (mut stage, mut words) = super::stage(session)?;
    let plugin = load_plugin(&mut stage, &mut words, "GFXMATRIX_PYTEST_LIST")?;
    words.extend(["--collect-only", "-qq"].map(str::to_owned));
    // pytest prints why it failed to standard output, so that stays in the message.
    stage.succeed(worker, stage.invocation(words, session.folder(), false))?;
    let listing = read_file(&plugin.path().join(TESTS), MOST_LISTING_BYTES);
    let listing = listing.map_err(|_| failure("the command did not start pytest with our arguments"))?;
    let calls: Vec<Vec<String>> =
        serde_json::Deserializer::from_slice(&listing).into_iter().try_collect().map_err(failure)?;
    Ok(calls.into_iter().flatten().unique().collect())
}

pub fn ask_for(stage: &mut Stage, words: &mut Vec<String>, tests: &[&super::Test]) -> Result<TempDir> {
    let plugin = load_plugin(stage, words, "GFXMATRIX_PYTEST_RUN")?;
    let names = serde_json::Value::from_iter(tests.iter().map(|test| &*test.own_name)).to_string();
    fs::write(plugin.path().join(TESTS), names).map_err(Error::io(plugin.path()))?;
    Ok(plugin)
}
