//! Writes a run's reports from its journal.

use std::path::Path;

use gfxmatrix_matrix::Error;
use gfxmatrix_report as report;
use gfxmatrix_results::{Journal, Status};

use crate::commands::infrastructure;
use crate::output;

pub fn report(folder: &Path) -> Result<Status, Error> {
    let run = Journal::read(folder)?;
    let summary = report::summary(&run);
    // Each is worth having even if the other fails.
    let written = report::write_reports(&run, &summary, folder).map_err(infrastructure);
    match output::page(&summary)
        .and(written)
        .and_then(|()| output::line(format_args!("\nReports: {}", folder.display())))
    {
        Ok(()) => Ok(run.status()),
        Err(error) => {
            output::error(&error);
            Ok(run.status().max(Status::Incomplete))
        }
    }
}
