//! `gate`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Drivers, Error, Result, Selection, bail, gate_policy_for};
use gfxmatrix_report::decisions::gate_page;
use gfxmatrix_results::gate::{Decision, Demands, keep_libraries};
use gfxmatrix_results::{Journal, Run, Status};

use super::{Destination, despite, parse_age};
use crate::arguments::DEFAULT_MATRIX;
use crate::output;

/// As git itself prints them.
const LEAST_DIGITS: usize = 7;

#[derive(Args)]
pub struct Arguments {
    /// A run's folder
    run: PathBuf,
    /// An earlier run, none of whose tests or evidence may be lost
    #[arg(long, value_name = "RUN")]
    baseline: Option<PathBuf>,
    /// Take the policy from this matrix [default: the policy stored in the run]
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Refuse a run of any other commit, or of edited sources
    #[arg(long, value_name = "REV")]
    revision: Option<String>,
    /// Refuse a run that started longer ago than this, such as 36h
    #[arg(long, value_name = "TIME", value_parser = parse_age)]
    max_age: Option<Duration>,
    /// Judge only these library versions; a glob, and may be repeated
    #[arg(long, value_name = "G")]
    library: Vec<String>,
    /// Accept a filtered run, and judge only what it selected
    #[arg(long)]
    partial: bool,
    /// Write the decision as JSON; without FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
}

pub fn run(arguments: Arguments, drivers: Drivers) -> Result<Status> {
    let Arguments { run, baseline, matrix, revision, max_age, library, partial, json } = arguments;
    let (mut run, mut baseline) = (Journal::read(&run)?, baseline.as_deref().map(Journal::read).transpose()?);
    let judged = Selection { library: library.clone(), ..Selection::default() };
    let judged = if partial { judged.or(&run.header.selection) } else { judged };
    let mut policy = match &matrix {
        Some(path) => gate_policy_for(&load_matrix(path, drivers)?, &run, &judged)?,
        None => run.header.gate.clone(),
    };
    if !library.is_empty()
        && let Err(stray) = keep_libraries(&library, &mut run, baseline.as_mut(), &mut policy)
    {
        bail!(Usage, "no library version in the run matches `{stray}`; canaries do not count");
    }
    let home = Path::new(&run.header.sources.matrix).parent();
    let revision = revision.map(|name| resolve(&name, home)).transpose()?;
    let moved = revision.as_ref().map_or(Ok(Vec::new()), |_| moved(&run, matrix.as_deref(), drivers));
    let demands = Demands { revision, moved, max_age, partial, ..Demands::default() };
    let mut decision = Decision::new(&run, baseline.as_ref(), &policy, &demands);
    decision.basis.extend((!library.is_empty()).then(|| format!(" Only {} was judged.", library.join(", "))));

    let (page, json) = (gate_page(&decision), Destination(json.as_deref()));
    crate::reports::add_step_summary(&page);
    Ok(despite(json.answer(&decision, || output::page(&page)), decision.status()))
}

/// A gate may run far from where the run was made, so its matrix is also sought here, and beside the program.
fn moved(run: &Run, matrix: Option<&Path>, drivers: Drivers) -> Result<Vec<(String, String)>, String> {
    if run.builds.iter().all(|build| build.library_source.as_ref().is_none_or(|it| it.revision.is_none())) {
        return Ok(Vec::new());
    }
    let ask = |path: &Path| gfxmatrix_engine::moved_libraries(&load_matrix(path, drivers)?, &run.builds);
    let program = std::env::current_exe().unwrap_or_default();
    let others = [Some(Path::new(DEFAULT_MATRIX)), program.parent()].into_iter().flatten();
    let asked = ask(matrix.unwrap_or(run.header.sources.matrix.as_ref()));
    asked
        .or_else(|why| others.filter(|_| matrix.is_none()).find_map(|it| ask(it).ok()).ok_or(why.to_string()))
}

/// A name is looked up here, and then where the run's matrix was. A hash needs no repository.
fn resolve(name: &str, home: Option<&Path>) -> Result<String> {
    let look_up = |folder| gfxmatrix_build::sources::commit_named(folder, name);
    let is_hash = name.len() >= LEAST_DIGITS && name.bytes().all(|digit| digit.is_ascii_hexdigit());
    let found = look_up(".".as_ref()).or_else(|| look_up(home?)).or(is_hash.then(|| name.to_lowercase()));
    let help =
        format!("give at least {LEAST_DIGITS} digits of a commit's hash, or a name that git knows here");
    found.ok_or_else(|| Error::Usage(format!("--revision: there is no commit `{name}`\nhelp: {help}")))
}
