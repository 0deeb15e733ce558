//! What GitHub Actions shows of a run: annotations, and the summary of a step.

use std::path::Path;

use gfxmatrix_results::{Frame, Level, Run};
use itertools::Itertools;

use crate::causes::{self, Cause};
use crate::details::details;
use crate::page::Page;
use crate::wording::count;
use crate::{failures, printable, rerun_command};

/// GitHub shows no more of one level for a step.
const MOST_ANNOTATIONS: usize = 10;
/// GitHub drops the whole summary of a step if it is larger.
pub const MOST_SUMMARY_BYTES: usize = 1 << 20;
const CUT_SHORT: &str = "\n**The rest does not fit here. See `summary.md` or `index.html`.**\n";

/// Workflow commands, one a line. Files are named relative to `workspace`, the root of the checkout.
pub fn annotations(run: &Run, workspace: &Path) -> Vec<String> {
    let annotate = |level, cause: &Cause| {
        let first = cause.results[0];
        let mut lines = failures::extent(&cause.results);
        lines.extend(details(first));
        lines.push(format!("rerun: {}", rerun_command(first, &run.header)));
        command(level, place(cause, run, workspace), &cause.title, &lines)
    };
    let unexpected = causes::unexpected(run);
    let mut errors = unexpected.iter().take(MOST_ANNOTATIONS).map(|it| annotate("error", it)).collect_vec();
    if unexpected.len() > MOST_ANNOTATIONS {
        let title = count(unexpected.len() - MOST_ANNOTATIONS + 1, "more cause");
        errors[MOST_ANNOTATIONS - 1] = command("error", None, &title, &["See index.html.".to_owned()]);
    }
    let gaps = run.gaps().into_iter().map(|gap| {
        command("warning", None, &format!("{} lacks evidence: {}", gap.target, gap.required), &[gap.cause])
    });
    let unproved = causes::unproved(run);
    let warnings = gaps.chain(unproved.iter().map(|cause| annotate("warning", cause)));
    errors.into_iter().chain(warnings.take(MOST_ANNOTATIONS)).collect()
}

/// The cause's finding or another that lies in the checkout, or else the expectation that was broken.
fn place(cause: &Cause, run: &Run, workspace: &Path) -> Option<(String, u32)> {
    let result = cause.results[0];
    let root = Path::new(&run.header.sources.matrix).parent()?;
    let errors = result.outcome.findings.iter().filter(|finding| finding.level == Level::Error);
    let is_there = |frame: &Frame| !frame.is_missing || root.join(&frame.file).exists();
    let found = cause
        .finding
        .into_iter()
        .chain(errors)
        .filter(|finding| finding.stack.first().is_none_or(is_there))
        .filter_map(|finding| finding.file.as_deref().zip(finding.line));
    let declared = result.cell.expect.iter().filter_map(|expect| {
        let (file, line) = expect.origin.rsplit_once(':')?;
        Some((file, line.parse().ok()?))
    });
    found.chain(declared).find_map(|(file, line)| {
        Some((root.join(file).strip_prefix(workspace).ok()?.to_str()?.to_owned(), line))
    })
}

fn command(level: &str, place: Option<(String, u32)>, title: &str, lines: &[String]) -> String {
    let data = |text: &str| printable(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place =
        place.map(|(file, line)| format!("file={},line={line},", property(&file))).unwrap_or_default();
    format!("::{level} {place}title={}::{}", property(title), lines.iter().map(|line| data(line)).join("%0A"))
}

/// Breaks up what GitHub's runner would obey in printed text: `::` first on a line, and `##[` anywhere.
pub fn without_commands(text: &str) -> String {
    let defuse = |line: &str| {
        // Colours are stripped after this, so they hide nothing.
        let mut rest = line.trim_start();
        while let Some((_, after)) = rest.strip_prefix("\u{1b}[").and_then(|code| code.split_once('m')) {
            rest = after.trim_start();
        }
        let line = if rest.starts_with("::") { line.replacen("::", r"\::", 1) } else { line.to_owned() };
        line.replace("##[", r"##\[")
    };
    text.split('\n').map(defuse).join("\n")
}

impl Page {
    /// As many whole blocks as fit in `room` bytes, with a note if that is not all.
    pub fn to_markdown_within(&self, room: usize) -> String {
        let whole = self.to_markdown();
        let Some(mut left) = room.checked_sub(CUT_SHORT.len()).filter(|_| whole.len() > room) else {
            return if whole.len() > room { String::new() } else { whole };
        };
        let fits = |block: &String| left.checked_sub(block.len()).map(|rest| left = rest).is_some();
        self.markdown_blocks()
            .map(|block| block + "\n\n")
            .take_while(fits)
            .chain([CUT_SHORT.into()])
            .collect()
    }
}
