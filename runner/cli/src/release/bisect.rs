//! `bisect`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Drivers, Error};
use gfxmatrix_investigate::bisect::{Bisection, Conclusion, Record, Request, Revision, bisect, short};
use gfxmatrix_process::interrupt::catch_interrupts;
use gfxmatrix_results::{Status, percent};

use super::{Destination, despite};
use crate::arguments::{Checks, Scope};
use crate::output;

#[derive(Args)]
pub struct Arguments {
    /// A git revision, or a listed version, with which the cell passes [default: the oldest]
    #[arg(long, value_name = "REV")]
    good: Option<String>,
    /// One with which it fails [default: the version's own revision, or the last version]
    #[arg(long, value_name = "REV")]
    bad: Option<String>,
    /// Attempts at each revision [default: enough for the failure rate that the bad end shows]
    #[arg(long, value_name = "N")]
    repeat: Option<NonZero<u32>>,
    /// Fixes the wave schedules
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The emulator's checks
    #[arg(long, default_value = "all", ignore_case = true)]
    checks: Checks,
    /// Keep the runs of each revision in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the answer as JSON; without FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(arguments: Arguments, drivers: Drivers) -> Result<Status, Error> {
    let Arguments { good, bad, repeat, seed, checks, out, json, scope } = arguments;
    let (selection, device, checks) = (scope.globs.into(), scope.device, checks == Checks::All);
    let request = Request { selection, device, good, bad, repeat, seed, checks, out };
    let matrix = load_matrix(&scope.matrix, drivers)?;
    catch_interrupts().map_err(Error::infrastructure)?;
    let found = bisect(matrix, &request, &mut |name, record| {
        output::note(format_args!("{name}  {}", state(record)))
    })?;
    let json = Destination(json.as_deref());
    let shown = if json.is_stdout() { Ok(()) } else { output::line(answer(&found).join("\n")) };
    Ok(despite(json.write_json(&found).and(shown), found.status()))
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

fn answer(found: &Bisection) -> Vec<String> {
    let kind = if found.suspects[0].description.is_some() { "commit" } else { "version" };
    let evidence = found.evidence.map(|evidence| format!(" ({evidence})")).unwrap_or_default();
    let cell = format!("{} on {}{evidence}", found.case.as_deref().unwrap_or("the cell"), found.target);
    let (title, help) = match found.conclusion {
        Conclusion::Found => (format!("The first bad {kind} for {cell} is:"), None),
        Conclusion::Ambiguous => {
            (format!("The first bad {kind} for {cell} is one of these, since not all can be tested:"), None)
        }
        Conclusion::GoodEndFails => {
            (format!("{cell} already fails at the good end:"), Some("Name an older one with --good."))
        }
        Conclusion::BadEndPasses => (
            format!("{cell} does not fail at the bad end:"),
            Some(
                "Name another with --bad, or look for a rarer fault with --repeat. Edits that are not committed do not count.",
            ),
        ),
        Conclusion::BadEndUntestable => {
            ("The bad end cannot be tested:".to_owned(), Some("Name another with --bad."))
        }
    };
    let mut answer: Vec<_> = [title].into_iter().chain(found.suspects.iter().flat_map(lines)).collect();
    if let Some((good, miss)) = found.last_good.as_ref().zip(found.miss) {
        answer.push(format!(
            "The last good one is {}, which passed {} times. With this fault, the chance of that would be at most {}.",
            short(&good.revision),
            good.record.runs,
            percent(miss.max(1e-6)),
        ));
    }
    answer.extend(help.map(str::to_owned));
    answer
}
