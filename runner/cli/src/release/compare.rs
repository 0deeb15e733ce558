//! `compare`.

use std::path::{Path, PathBuf};

use clap::Args;
use gfxmatrix_config::{Error, Result, bail};
use gfxmatrix_report::Html;
use gfxmatrix_report::decisions::{comparison_comment, comparison_page};
use gfxmatrix_results::compare::{Comparison, Side};
use gfxmatrix_results::{Journal, Status};

use super::{Destination, despite};
use crate::output;
use crate::reports::add_step_summary;

#[derive(Args)]
pub struct Arguments {
    /// The old run's folder, or the only one
    old: PathBuf,
    /// The new run's folder
    new: Option<PathBuf>,
    /// Twice: the old and the new library version. Once: that version on both sides
    #[arg(long, value_name = "NAME")]
    library: Vec<String>,
    /// The same for toolchains or stacks
    #[arg(long, visible_alias = "stack", value_name = "NAME")]
    toolchain: Vec<String>,
    /// Count a kernel as a regression if its GPU time surely grew by more than this, such as 5%
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    max_slowdown: Option<f64>,
    /// Write all changes as JSON; without FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    json: Option<PathBuf>,
    /// Write Markdown that fits a pull-request comment; without FILE, to standard output
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    markdown: Option<PathBuf>,
    /// Write a page that shows the two side by side
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    percent.map(|percent| percent / 100.0).ok_or_else(|| "expected a percentage such as 5%".to_owned())
}

pub fn run(arguments: Arguments) -> Result<Status> {
    let Arguments { old: old_folder, new: new_folder, library, toolchain, .. } = &arguments;
    let [json, markdown] = [&arguments.json, &arguments.markdown].map(|path| Destination(path.as_deref()));
    let most_names = library.len().max(toolchain.len());
    if most_names > 2 || (new_folder.is_none() && most_names < 2) {
        let help =
            "compare OLD NEW, or compare RUN --library OLD --library NEW, or the same with --toolchain";
        bail!(Usage, "compare takes exactly two things\nhelp: {help}");
    }
    if json.is_stdout() && markdown.is_stdout() {
        bail!(Usage, "only one of --json and --markdown can go to standard output");
    }
    let (old_run, second_run) =
        (Journal::read(old_folder)?, new_folder.as_deref().map(Journal::read).transpose()?);
    let (new_run, new_folder) =
        second_run.as_ref().zip(new_folder.as_ref()).unwrap_or((&old_run, old_folder));
    let side = |run, folder: &Path, pick: fn(&[String]) -> Option<&String>| {
        let (folder, [library, toolchain]) = (folder.display(), [library, toolchain].map(|it| pick(it)));
        let side = Side::of(run, library.map(String::as_str), toolchain.map(String::as_str));
        let mut side = side.map_err(|cause| Error::Usage(format!("{folder}: {cause}")))?;
        if second_run.is_some() {
            side.name =
                library.or(toolchain).map_or(folder.to_string(), |_| format!("{} in {folder}", side.name));
        }
        Ok::<_, Error>(side)
    };
    let (old, new) = (side(&old_run, old_folder, <[_]>::first)?, side(new_run, new_folder, <[_]>::last)?);
    let comparison = Comparison { max_slowdown: arguments.max_slowdown, ..Comparison::new(old, new) };

    let page = comparison_page(&comparison);
    add_step_summary(&page);
    let html = || Html::new(new_run, new_folder).with_comparison(&comparison, old_folder);
    let write_html = |path| html().led_by_comparison(&comparison).write(path).map_err(Error::infrastructure);
    let written = [
        if json.is_stdout() || markdown.is_stdout() { Ok(()) } else { output::page(&page) },
        json.write(|sink| comparison.write_json(sink)),
        markdown.write(|sink| sink.write_all(comparison_comment(&comparison).as_bytes())),
        arguments.html.as_deref().map_or(Ok(()), write_html),
    ];
    Ok(despite(written.into_iter().collect(), comparison.status()))
}
