//! Writes a run's reports from its journal.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gfxmatrix_config::{Error, Result, bail};
use gfxmatrix_history::{Cause, History, HistoryError};
use gfxmatrix_report::{Html, Page, RUNS_IN_CHARTS, github};
use gfxmatrix_results::compare::{Comparison, Side};
use gfxmatrix_results::gate::{Decision, Demands};
use gfxmatrix_results::{Journal, Run, Status};

use crate::output;

pub fn report(folder: &Path, baseline: Option<&Path>, history: Option<&Path>) -> Result<Status> {
    let run = Journal::read(folder)?;
    let old = baseline.map(Journal::read).transpose()?;
    let mut html = Html::new(&run, folder);
    if let Some((old, old_folder)) = old.as_ref().zip(baseline) {
        html = html.with_comparison(&Comparison::new(Side::whole(old), Side::whole(&run)), old_folder);
    }
    if old.is_some() || !run.header.gate.is_empty() {
        html = html.with_gate(&Decision::new(&run, old.as_ref(), &run.header.gate, &Demands::default()));
    }
    if let Some(file) = history {
        let trends = History::open(file).and_then(|history| history.leading_to(&run, folder, RUNS_IN_CHARTS));
        html = html.with_history(&trends.map_err(from_history)?);
    }
    publish(&run, folder, html)
}

fn publish(run: &Run, folder: &Path, html: Html) -> Result<Status> {
    let summary = gfxmatrix_report::summary(run);
    // Each is worth having even if another fails.
    let files = [
        gfxmatrix_report::write_reports(run, &summary, folder),
        gfxmatrix_report::keep_source_lines(run, folder),
        html.write(&folder.join("index.html")),
    ];
    let written = files.into_iter().collect::<io::Result<()>>().map_err(Error::infrastructure);
    let shown = output::page(&summary);
    if output::is_on_github() {
        annotate(run);
        add_step_summary(&gfxmatrix_report::step_summary(run));
    }
    let told =
        shown.and(written).and_then(|()| output::line(format_args!("\nReports: {}", folder.display())));
    match (told.inspect_err(output::error), run.status(), run.unmatched_globs().first()) {
        (Ok(()), Status::Incomplete, Some(glob)) => bail!(Usage, "no case or test matches `{glob}`"),
        (Ok(()), status, _) => Ok(status),
        (Err(_), status, _) => Ok(status.max(Status::Incomplete)),
    }
}

/// Goes round `output`, which keeps printed text from being taken for such commands.
fn annotate(run: &Run) {
    let workspace = env::var_os("GITHUB_WORKSPACE").map_or_else(|| ".".into(), PathBuf::from);
    for line in github::annotations(run, &workspace.canonicalize().unwrap_or(workspace)) {
        let _ = writeln!(io::stdout(), "{line}");
    }
}

/// Does nothing outside GitHub Actions. A summary is not worth failing over.
pub fn add_step_summary(page: &Page) {
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
    let appended = File::options().append(true).create(true).open(&path).and_then(|mut file| {
        let room = github::MOST_SUMMARY_BYTES.saturating_sub(file.metadata()?.len() as usize);
        // The blank line parts it from what the step wrote before.
        let text = page.to_markdown_within(room.saturating_sub(1));
        if text.is_empty() { Ok(()) } else { write!(file, "\n{text}") }
    });
    if let Err(error) = appended {
        output::note(format_args!("warning: cannot write the step summary {}: {error}", path.display()));
    }
}

pub fn from_history(error: HistoryError) -> Error {
    match error.cause {
        Cause::Absent | Cause::Foreign => Error::usage(error),
        _ => Error::infrastructure(error),
    }
}
