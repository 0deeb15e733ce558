//! `history`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand};
use gfxmatrix_config::{Drivers, Error, Matrix, Result, Selection, bail};
use gfxmatrix_history::{Added, History, find_runs};
use gfxmatrix_report::decisions::history_page;
use gfxmatrix_results::Status;
use gfxmatrix_results::gate::Scope;

use super::{Destination, parse_age};
use crate::arguments::optional_matrix;
use crate::output;
use crate::reports::from_history;

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// The history [default: the matrix's, or reports/history.sqlite]
    #[arg(long, value_name = "FILE", global = true)]
    file: Option<PathBuf>,
    /// The matrix whose [history] applies [default: matrix.toml, if there is one]
    #[arg(long, value_name = "FILE", global = true)]
    matrix: Option<PathBuf>,
    /// Look at the newest N runs only
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    /// Write the selected cells as JSON; without FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Subcommand)]
enum Action {
    /// Add runs. One that is there already is not counted twice
    Add {
        /// Runs' folders, or folders that hold them
        #[arg(required = true, value_name = "DIR")]
        folders: Vec<PathBuf>,
    },
    /// Mend the history from these runs. Those that only the history remembers are kept
    Rebuild {
        /// Runs' folders, or folders that hold them [default: reports/]
        #[arg(value_name = "DIR")]
        folders: Vec<PathBuf>,
        /// Forget every run that is not among these
        #[arg(long)]
        drop_others: bool,
    },
    /// Forget old runs. Their folders stay
    Prune {
        /// Keep only the newest N runs
        #[arg(long, value_name = "N")]
        keep: Option<u32>,
        /// Forget runs that started longer ago than this, such as 90d
        #[arg(long, value_name = "TIME", value_parser = parse_age)]
        max_age: Option<Duration>,
    },
}

pub fn run(arguments: Arguments, drivers: Drivers) -> Result<Status> {
    let Arguments { action, file, matrix, last, json, selection } = arguments;
    let matrix =
        if file.is_some() && matrix.is_none() { None } else { optional_matrix(matrix.as_deref(), drivers)? };
    let reports = [matrix.as_ref().map_or("reports".into(), Matrix::reports)];
    let usual = matrix.as_ref().map_or("reports/history.sqlite".into(), Matrix::history_file);
    let (is_named, file) = (file.is_some(), &file.unwrap_or(usual));
    let added = match action {
        Some(Action::Add { folders }) => {
            let runs = find_runs(&folders)?;
            History::create(file).and_then(|mut history| history.add_runs(&runs, false))
        }
        Some(Action::Rebuild { folders, drop_others }) => {
            let runs = find_runs(if folders.is_empty() { &reports } else { &folders })?;
            let (mut history, aside) = History::create_or_replace(file).map_err(from_history)?;
            if let Some(aside) = aside.as_deref().map(Path::display) {
                output::note(format!("warning: {} was damaged, and is now {aside}", file.display()));
            }
            history.add_runs(&runs, drop_others)
        }
        Some(Action::Prune { keep: None, max_age: None }) => return prune(file, limits(matrix.as_ref())),
        Some(Action::Prune { keep, max_age }) => return prune(file, (keep, max_age)),
        None => {
            // Until there is a file, the runs under `reports/` are the history.
            let runs = (!is_named && !file.exists()).then(|| find_runs(&reports).ok()).flatten();
            let history = if runs.is_some() { History::in_memory() } else { History::open(file) };
            let mut history = history.map_err(from_history)?;
            let added = runs.map(|runs| history.add_runs(&runs, false)).transpose().map_err(from_history)?;
            let status = tell(&added.unwrap_or_default());
            return show(&history, selection, last, Destination(json.as_deref())).map(|()| status);
        }
    };
    let added = added.map_err(from_history)?;
    let status = tell(&added);
    output::line(format_args!("{}: {} added, {} there already.", file.display(), added.new, added.known))
        .map(|()| status)
}

fn tell(Added { shards, unreadable, has_kept_others, .. }: &Added) -> Status {
    for shard in shards {
        output::note(format!("{} is a shard; add the merged run instead", shard.display()));
    }
    unreadable.iter().for_each(|error| output::note(format_args!("error: {error}")));
    if *has_kept_others {
        output::note("warning: not every run could be added, so none was dropped");
    }
    if unreadable.is_empty() { Status::Passed } else { Status::Incomplete }
}

fn show(history: &History, selection: Selection, last: Option<usize>, json: Destination) -> Result<()> {
    let scope = selection.scope();
    let found =
        history.read(last.unwrap_or(usize::MAX), &|cell| scope.covers_name(cell)).map_err(from_history)?;
    let is_selective = scope != Scope::default();
    if is_selective && found.trends.is_empty() {
        bail!(Usage, "the selection matches no cell of the history");
    }
    let cells = found.trends.iter().map(|it| &it.cell);
    selection
        .require_among(cells.map(|it| [&*it.suite, &it.case, &it.target, &it.library, &it.toolchain]))?;
    json.answer(&found, || output::page(&history_page(&found.runs, found.older, &found.trends, is_selective)))
}

/// How many runs to keep, and for how long.
type Limits = (Option<u32>, Option<Duration>);

fn limits(matrix: Option<&Matrix>) -> Limits {
    let settings = matrix.and_then(|matrix| matrix.history.as_ref());
    settings.map(|it| (it.keep.map(|it| it.0), it.max_age.map(|it| it.0))).unwrap_or_default()
}

fn prune(file: &Path, (keep, max_age): Limits) -> Result<Status> {
    if keep.is_none() && max_age.is_none() {
        return Err(Error::usage("say what to prune, with --keep or --max-age"));
    }
    let mut history = History::open(file).map_err(from_history)?;
    let forgotten = history.prune(keep, max_age).and_then(|count| history.shrink().map(|()| count));
    output::line(format_args!("{}: {} pruned.", file.display(), forgotten.map_err(from_history)?))
        .map(|()| Status::Passed)
}

/// Adds a run that has just ended, if the matrix has a `[history]`. The run stands even if this fails.
pub fn remember(matrix: &Matrix, folder: &Path) {
    let (keep, max_age) = limits(Some(matrix));
    let store = || {
        let mut history = History::create(&matrix.history_file())?;
        let added = history.add_runs(&[folder.to_owned()], false)?;
        history.prune(keep, max_age).map(|_| added.unreadable.first().map(ToString::to_string))
    };
    if matrix.history.is_some()
        && let Some(error) = store().unwrap_or_else(|it| Some(it.to_string()))
    {
        output::note(format_args!("warning: the run is not in the history: {error}"));
    }
}
