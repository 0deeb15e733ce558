//! `bisect`.

use std::path::PathBuf;

use clap::Args;
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Drivers, Error, Result};
use gfxmatrix_investigate::bisect::{Bisection, Conclusion, Record, Request, Revision, bisect, short};
use gfxmatrix_process::interrupt::catch_interrupts;
use gfxmatrix_results::{Status, percent};

use super::{Destination, despite};
use crate::arguments::Scope;
use crate::output;

const OLDER: &str = "Name an older one with --good.";
const RARER: &str = "Name another with --bad, or look for a rarer fault with --repeat. \
                     Edits that are not committed do not count.";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    request: Request,
    /// Write the answer as JSON; without FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(Arguments { request, json, scope }: Arguments, drivers: Drivers) -> Result<Status> {
    let matrix = load_matrix(&scope.matrix, drivers)?;
    let profile = scope.profile(&matrix)?;
    catch_interrupts().map_err(Error::infrastructure)?;
    let tell = |name: &str, record: &Record| output::note(format!("{}  {}", short(name), state(record)));
    let found = bisect(matrix, &profile, &request, &tell)?;
    let print = || output::line(answer(&found, request.fixed).join("\n"));
    Ok(despite(Destination(json.as_deref()).answer(&found, print), found.status()))
}

fn state(Record { runs, failures, skipped, .. }: &Record) -> String {
    match skipped {
        _ if *failures > 0 => format!("bad: {failures} of {runs} attempts failed"),
        Some(cause) => format!("skipped: {cause}"),
        None => format!("good: {runs} of {runs} attempts passed"),
    }
}

fn lines(Revision { revision, description, record }: &Revision) -> Vec<String> {
    let title = format!("  {revision} {}", description.as_deref().unwrap_or_default()).trim_end().to_owned();
    let details = [state(record)].into_iter().chain(record.failure.clone());
    [title].into_iter().chain(details.map(|line| format!("    {line}"))).collect()
}

fn answer(found: &Bisection, is_fix: bool) -> Vec<String> {
    let kind = if found.suspects[0].description.is_some() { "commit" } else { "version" };
    let evidence = found.evidence.map(|evidence| format!(" ({evidence})")).unwrap_or_default();
    let cell = format!("{} on {}{evidence}", found.case.as_deref().unwrap_or("the cell"), found.target);
    let first = format!("The first {} {kind} for {cell} is", if is_fix { "good" } else { "bad" });
    let (title, help) = match found.conclusion {
        Conclusion::Found => (format!("{first}:"), None),
        Conclusion::Ambiguous => (format!("{first} one of these, since not all can be tested:"), None),
        Conclusion::GoodEndFails if is_fix => (format!("{cell} still fails at the good end:"), None),
        Conclusion::GoodEndFails => (format!("{cell} already fails at the good end:"), Some(OLDER)),
        Conclusion::BadEndPasses => (format!("{cell} does not fail at the bad end:"), Some(RARER)),
        Conclusion::BadEndUntestable => {
            ("The bad end cannot be tested:".into(), Some("Name another with --bad."))
        }
    };
    let mut text = vec![title];
    text.extend(found.suspects.iter().flat_map(lines));
    if let Some(Revision { revision, record: Record { runs, .. }, .. }) = &found.last_good {
        text.push(format!("The last good one is {}, which passed {runs} times.", short(revision)));
    }
    if let Some(Revision { revision, record: Record { runs, failures, .. }, .. }) = &found.last_bad {
        let name = short(revision);
        text.push(format!("The last bad one is {name}, which failed {failures} of {runs} attempts."));
    }
    if let Some(miss) = found.miss.map(|miss| percent(miss.max(1e-6))) {
        text.push(format!(
            "If the good one had this fault, the chance of its passes would be at most {miss}."
        ));
    }
    text.extend(help.map(str::to_owned));
    text
}
