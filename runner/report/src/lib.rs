//! Renders a run for the terminal, and as Markdown, JUnit XML and HTML.

mod canaries;
mod causes;
mod commands;
pub mod decisions;
mod details;
mod excerpts;
mod explanation;
mod failures;
pub mod github;
mod grid;
mod hardware;
mod html;
mod junit;
mod ladder;
mod listings;
mod markdown;
mod page;
mod slowest;
mod split;
mod summary;
mod sweeps;
mod terminal;
mod wording;

use std::io::{self, Write};
use std::path::Path;

use gfxmatrix_results::Run;

pub use commands::rerun_command;
pub use excerpts::keep_source_lines;
pub use explanation::{explanation, headline};
pub use html::{Html, RUNS_IN_CHARTS};
pub use junit::{write_junit, write_junit_within};
pub use listings::{list_builds, list_cells};
pub use page::Page;
pub use summary::{describe_result, step_summary, summary};
pub use terminal::printable;
pub use wording::count;

/// Writes `results.json`, `junit.xml` and `summary.md`. Each appears whole or not at all.
pub fn write_reports(run: &Run, summary: &Page, folder: &Path) -> io::Result<()> {
    replace(&folder.join("results.json"), |sink| run.write_json(sink))?;
    replace(&folder.join("junit.xml"), |sink| write_junit(run, sink))?;
    replace(&folder.join("summary.md"), |sink| sink.write_all(summary.to_markdown().as_bytes()))
}

fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let written = gfxmatrix_results::publish_with(path, false, write);
    written.map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
}
