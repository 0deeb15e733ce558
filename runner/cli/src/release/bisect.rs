//! `bisect`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Drivers, Error, Profile, Result};
use gfxmatrix_investigate::bisect::{Bisection, Conclusion, Record, Request, Revision, bisect, short};
use gfxmatrix_process::interrupt::catch_interrupts;
use gfxmatrix_results::{Status, percent};
use itertools::chain;

use super::{Destination, despite};
use crate::arguments::{Emulation, Scope};
use crate::output;

const OLDER: &str = "Name an older one with --good.";
const RARER: &str = "Name another with --bad, or look for a rarer fault with --repeat. \
                     Edits that are not committed do not count.";

#[derive(Args)]
pub struct Arguments {
    /// Find the revision that cured the fault. The defaults of --good and --bad change places
    #[arg(long)]
    fixed: bool,
    /// A git revision, or a listed version, with which the cell passes [default: the oldest]
    #[arg(long, value_name = "REV")]
    good: Option<String>,
    /// One with which it fails [default: the version's own revision, or the last version]
    #[arg(long, value_name = "REV")]
    bad: Option<String>,
    /// Attempts at each revision [default: enough for the failure rate that the bad end shows]
    #[arg(long, value_name = "N")]
    repeat: Option<NonZero<u32>>,
    #[command(flatten)]
    emulation: Emulation,
    /// Keep the runs of each revision in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the answer as JSON; without FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(arguments: Arguments, drivers: Drivers) -> Result<Status> {
    let Arguments { fixed, good, bad, repeat, emulation: Emulation { seed, checks }, out, json, scope } =
        arguments;
    let matrix = load_matrix(&scope.matrix, drivers)?;
    let Profile { selection, device, .. } = scope.profile(&matrix)?;
    let device = device.unwrap_or_default();
    let request = Request { selection, device, fixed, good, bad, repeat, seed, checks, out };
    catch_interrupts().map_err(Error::infrastructure)?;
    let found = bisect(matrix, &request, &|name, record| output::note(format!("{name}  {}", state(record))))?;
    let json = Destination(json.as_deref());
    let shown = json.unless_stdout(|| output::line(answer(&found, fixed).join("\n")));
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
    let last_good = found.last_good.iter().map(|Revision { revision, record, .. }| {
        format!("The last good one is {}, which passed {} times.", short(revision), record.runs)
    });
    let last_bad = found.last_bad.iter().map(|Revision { revision, record, .. }| {
        format!(
            "The last bad one is {}, which failed {} of {} attempts.",
            short(revision),
            record.failures,
            record.runs
        )
    });
    let chance = found.miss.map(|miss| {
        format!(
            "If the good one had this fault, the chance of its passes would be at most {}.",
            percent(miss.max(1e-6))
        )
    });
    chain!(
        [title],
        found.suspects.iter().flat_map(lines),
        last_good,
        last_bad,
        chance,
        help.map(str::to_owned)
    )
    .collect()
}
