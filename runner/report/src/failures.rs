//! The parts of a summary about results that need attention.

use gfxmatrix_results::{CaseResult, Header, Level, Run, Verdict};
use itertools::Itertools;

use crate::causes::{Cause, known, unexpected, unproved};
use crate::details::{MOST_EXPLAINED, details};
use crate::explanation::{explanation, headline};
use crate::page::{Page, Tone};
use crate::wording::{RESUME, count, group_by, is_known_failure, names};
use crate::{rerun_command, split};

const MOST_GROUPS: usize = 25;
/// The message of a cell for which the journal has no result.
const NEVER_REACHED: &str = "the run ended before this case";

pub(crate) fn add_unexpected(page: &mut Page, run: &Run) {
    let causes = unexpected(run);
    if !causes.is_empty() {
        page.heading("Not as expected");
        add_splits(page, run);
        add_causes(page, &causes, Tone::Bad, &run.header);
    }
}

pub(crate) fn add_splits(page: &mut Page, run: &Run) {
    let ordinary = run.results.iter().filter(|result| !result.cell.canary && !is_known_failure(result));
    for suite in group_by(ordinary, |result| &result.cell.suite) {
        for sentence in split::sentences(&suite[0].cell.suite, &suite, &run.header) {
            page.paragraph(Tone::Strong, sentence);
        }
    }
}

pub(crate) fn add_incomplete(page: &mut Page, run: &Run) {
    let mut section = Page::default();
    add_gaps(&mut section, run);
    add_causes(&mut section, &unproved(run), Tone::Doubtful, &run.header);
    if !section.0.is_empty() {
        page.heading("Not proved");
        page.0.extend(section.0);
    }
}

pub(crate) fn add_gaps(page: &mut Page, run: &Run) {
    let unreached = run.results.iter().filter(|result| result.outcome.verdict == Verdict::NotRun);
    let (begun, unreached): (Vec<_>, Vec<_>) = unreached.partition(|it| it.outcome.unfinished.is_some());
    if !begun.is_empty() {
        let attempts =
            count(begun.iter().map(|result| result.outcome.runs as usize).sum::<usize>(), "attempt");
        let cases = count(begun.len(), "case");
        page.paragraph(Tone::Doubtful, format!("Cut short: {cases}, after {attempts} in all; {RESUME}."));
    }
    for glob in run.unmatched_globs() {
        page.paragraph(Tone::Doubtful, format!("No case or test matches `{glob}`."));
    }
    for group in group_by(unreached, |result| &result.outcome.message).iter().take(MOST_GROUPS) {
        let cases = count(group.len(), "case");
        let sentence = match (&*group[0].outcome.message, run.interrupted, run.seconds) {
            (NEVER_REACHED, true, _) => format!("The run was interrupted: {cases} did not run."),
            (NEVER_REACHED, _, None) => {
                format!("The run was killed, or is still going: {cases} did not run.")
            }
            (cause, ..) => format!("{cases} did not run: {cause}"),
        };
        page.paragraph(Tone::Doubtful, sentence);
    }
    let gaps = run.gaps();
    for gaps in group_by(&gaps, |gap| gap.required) {
        page.paragraph(
            Tone::Doubtful,
            format!("These targets lack their required evidence, {}:", gaps[0].required),
        );
        page.verbatim(gaps.iter().map(|gap| format!("{}: {}", gap.target, gap.cause)).collect());
    }
}

pub(crate) fn add_known(page: &mut Page, run: &Run) {
    let causes = known(run);
    if !causes.is_empty() {
        page.heading("Known failures");
    }
    for Cause { title, results, .. } in causes {
        page.paragraph(Tone::Plain, title);
        page.verbatim(extent(&results));
    }
}

/// Findings that failed nothing, since their check is only a warning.
pub(crate) fn add_warned(page: &mut Page, run: &Run) {
    let warned = run.results.iter().filter(|result| !result.cell.canary).flat_map(|result| {
        let warnings = result.outcome.findings.iter().filter(|finding| finding.level == Level::Warning);
        warnings.map(move |finding| (result, finding))
    });
    let groups = group_by(warned, |(_, finding)| (finding.kind, &finding.file, finding.line));
    for (at, group) in groups.iter().take(MOST_GROUPS).enumerate() {
        page.paragraph(Tone::Doubtful, format!("Warning: {}", headline(group[0].1)));
        let results = group.iter().map(|(result, _)| *result).dedup_by(|a, b| std::ptr::eq(*a, *b));
        let stacks = if at < MOST_EXPLAINED { explanation(group[0].1) } else { Vec::new() };
        page.verbatim([extent(&results.collect_vec()), stacks].concat());
    }
}

/// What the results say beside their verdicts, once for each note.
pub(crate) fn add_notes(page: &mut Page, run: &Run) {
    let noted = run.results.iter().flat_map(|it| it.outcome.notes.iter().map(move |note| (it, note)));
    let groups = group_by(noted, |(_, note)| *note);
    for group in groups.iter().take(MOST_GROUPS) {
        page.paragraph(Tone::Doubtful, format!("Note: {}", group[0].1));
        page.verbatim(extent(&group.iter().map(|(result, _)| *result).collect_vec()));
    }
    if groups.len() > MOST_GROUPS {
        let rest = count(groups.len() - MOST_GROUPS, "more note");
        page.paragraph(Tone::Doubtful, format!("results.json holds {rest}."));
    }
}

fn add_causes(page: &mut Page, causes: &[Cause], tone: Tone, header: &Header) {
    for Cause { title, results: group, .. } in causes.iter().take(MOST_GROUPS) {
        let first = group[0];
        page.paragraph(tone, title);
        let mut lines = extent(group);
        lines.extend(first.cell.expect.iter().map(|expect| format!("declared because: {}", expect.reason)));
        lines.extend(
            (group.len() > 1).then(|| format!("the first, {} on {}:", first.cell.case, first.cell.target)),
        );
        lines.extend(details(first).iter().map(|line| format!("  {line}")));
        lines.extend(first.outcome.log.iter().map(|log| format!("output: {log}")));
        lines.push(format!("rerun: {}", rerun_command(first, header)));
        page.verbatim(lines);
    }
    if causes.len() > MOST_GROUPS {
        page.paragraph(
            tone,
            format!("results.json holds {}.", count(causes.len() - MOST_GROUPS, "more cause")),
        );
    }
}

pub(crate) fn extent(results: &[&CaseResult]) -> Vec<String> {
    let cells = || results.iter().map(|result| &result.cell);
    vec![
        format!("{} on {}", count(results.len(), "result"), names(cells().map(|cell| &cell.target))),
        format!("cases: {}", names(cells().map(|cell| &cell.case))),
    ]
}
