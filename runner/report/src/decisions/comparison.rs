//! A comparison: its verdict, a grid by architecture, and the cells that changed.

use gfxmatrix_results::compare::{Change, ChangeKind, Comparison, Reach};
use gfxmatrix_results::{CaseResult, Gap, Status, Verdict, suite_and_library};
use itertools::Itertools;

use super::{kernels, short_table};
use crate::page::{Page, Span, Tone};
use crate::wording::{count, group_by, names};

pub(crate) const MOST_ROWS: usize = 30;
const MOST_MESSAGE_CHARACTERS: usize = 90;
/// GitHub takes 65,536 characters. The rest is for whatever a workflow adds.
const MOST_COMMENT_BYTES: usize = 60_000;

/// The title, the column's name and the tone of each kind.
fn look(kind: ChangeKind) -> (&'static str, &'static str, Tone) {
    match kind {
        ChangeKind::Regression => ("Regressions", "Regressed", Tone::Bad),
        ChangeKind::Fix => ("Fixes", "Fixed", Tone::Good),
        ChangeKind::New => ("New cases", "New", Tone::Plain),
        ChangeKind::Vanished => ("Vanished cases", "Vanished", Tone::Doubtful),
        ChangeKind::Stopped => ("Cases that no longer run", "Stopped", Tone::Doubtful),
        ChangeKind::Weaker => ("Weaker evidence", "Weaker", Tone::Doubtful),
        ChangeKind::Noise => ("Flaky, within noise", "Noise", Tone::Plain),
        ChangeKind::Undecided => ("Too few attempts to tell", "Undecided", Tone::Doubtful),
        ChangeKind::StillFailing => ("Still failing", "Still failing", Tone::Plain),
        ChangeKind::Unknown => ("Not compared", "Unknown", Tone::Doubtful),
        ChangeKind::Same => ("Unchanged", "Same", Tone::Plain),
    }
}

pub fn comparison_page(comparison: &Comparison) -> Page {
    page(comparison, MOST_ROWS)
}

/// Markdown that fits a pull-request comment: tables get shorter until it does.
pub fn comparison_comment(comparison: &Comparison) -> String {
    let mut texts = [MOST_ROWS, 10, 3, 0].into_iter().map(|rows| page(comparison, rows).to_markdown());
    texts.find(|text| text.len() <= MOST_COMMENT_BYTES).unwrap_or_else(|| {
        let mut page = Page::default();
        page.paragraph(comparison.status().into(), verdict(comparison));
        page.to_markdown()
    })
}

fn page(comparison: &Comparison, most_rows: usize) -> Page {
    let mut page = Page::default();
    page.heading(format!("From {} to {}", comparison.old.name, comparison.new.name));
    page.paragraph(comparison.status().into(), verdict(comparison));
    for sentence in reaches(comparison) {
        page.paragraph(Tone::Strong, sentence);
    }
    add_grid(&mut page, comparison);
    for (side, Gap { target, required, cause, .. }) in comparison.gaps().iter().take(most_rows.max(1)) {
        let cause = cause.lines().next().unwrap_or_default();
        page.paragraph(
            Tone::Doubtful,
            format!("In {}, {target} lacks {required} evidence: {cause}", side.name),
        );
    }
    if comparison.left_out > 0 {
        let cells = count(comparison.left_out, "cell");
        page.paragraph(Tone::Plain, format!("Left out: {cells} that the canary did not run."));
    }
    for (side, kind, order) in
        [(&comparison.old, ChangeKind::New, "old"), (&comparison.new, ChangeKind::Vanished, "new")]
    {
        let is_one_run = std::ptr::eq(comparison.old.run, comparison.new.run);
        if !is_one_run && !side.run.header.is_whole() && comparison.of_kind(kind).next().is_some() {
            page.paragraph(
                Tone::Doubtful,
                format!("The {order} run covers only part of its matrix, so cases may only seem {kind}."),
            );
        }
    }
    for &kind in ChangeKind::ALL.iter().filter(|kind| **kind != ChangeKind::Same) {
        add_changes(&mut page, comparison, kind, most_rows);
    }
    add_parameters(&mut page, comparison, most_rows);
    kernels::add(&mut page, comparison, most_rows);
    page
}

/// Where cases regressed, and where they improved.
pub(crate) fn reaches(comparison: &Comparison) -> Vec<String> {
    let say = |(kind, verb)| {
        Some(sentence(&comparison.new.name, comparison.new.has_library, verb, &comparison.reach(kind)?))
    };
    [(ChangeKind::Regression, "regressed"), (ChangeKind::Fix, "improved")]
        .into_iter()
        .filter_map(say)
        .collect()
}

pub(crate) fn verdict(comparison: &Comparison) -> String {
    let number = |kind| comparison.of_kind(kind).count();
    let shared = count(comparison.shared(), "cell");
    let new = comparison.of_kind(ChangeKind::Regression).filter(|change| change.old.is_none()).count();
    let judged = count(comparison.shared() + new, "cell");
    match (comparison.status(), number(ChangeKind::Regression), comparison.slowdowns().count()) {
        (Status::Passed, ..) => format!("NO REGRESSION in the {shared} that both have."),
        (Status::Incomplete, ..) if comparison.shared() == 0 => {
            "INCOMPLETE: the two have no cell in common.".to_owned()
        }
        (Status::Incomplete, ..) => match (number(ChangeKind::Unknown), number(ChangeKind::Undecided)) {
            (0, 0) => "INCOMPLETE: a side lacks its required evidence.".to_owned(),
            (0, cells) => format!(
                "INCOMPLETE: {} failed more often, but the baseline has too few attempts to tell.",
                count(cells, "cell")
            ),
            (cells, more) => format!("INCOMPLETE: {} could not be compared.", count(cells + more, "cell")),
        },
        (_, cells, 0) => format!("REGRESSED: {cells} of {judged}."),
        (_, cells, slower) => format!("REGRESSED: {cells} of {judged}, and {}.", count(slower, "GPU time")),
    }
}

fn sentence(name: &str, is_version: bool, verb: &str, Reach { targets, spared, only }: &Reach) -> String {
    let list = |targets: &[&str]| names(&targets.iter().map(ToString::to_string).collect_vec());
    let subject = if is_version { name } else { "Cases" };
    let place = match (only, spared.is_empty()) {
        (Some(kind), _) => format!("{kind} targets only: {}", list(targets)),
        (None, false) => format!("{} only", list(targets)),
        (None, true) => return format!("{subject} {verb} on {}.", list(targets)),
    };
    format!("{subject} {verb} on {place}. On {}, the same cases pass before and after.", list(spared))
}

fn add_grid(page: &mut Page, comparison: &Comparison) {
    let counts = comparison.changes.iter().counts_by(|change| (&change.cell().target, change.kind));
    let is_shown = |kind: &&ChangeKind| **kind <= ChangeKind::Fix || counts.keys().any(|(_, it)| it == *kind);
    let kinds: Vec<_> = ChangeKind::ALL.iter().filter(is_shown).collect();
    let rows = comparison.targets().into_iter().map(|target| {
        let number = |kind: &&ChangeKind| match counts.get(&(&target.name, **kind)) {
            Some(number) => Span(look(**kind).2, number.to_string()),
            None => "-".into(),
        };
        let label = [(&target.name).into(), (&target.family).into(), target.wave_size.into()];
        label.into_iter().chain(kinds.iter().map(number)).collect()
    });
    page.table(["Target", "Family", "Wave"].into_iter().chain(kinds.iter().map(|kind| look(**kind).1)), rows);
}

/// The verdict, with whatever else tells it from the other side's.
fn state(result: Option<&CaseResult>, other: Option<&CaseResult>) -> String {
    let Some(result @ CaseResult { outcome, cell, .. }) = result else { return "-".to_owned() };
    let mut notes = Vec::new();
    notes.extend((outcome.runs > 1).then(|| format!("{} of {} failed", outcome.failures, outcome.runs)));
    let differs = other.is_none_or(|other| other.outcome.evidence != outcome.evidence);
    notes.extend((differs && outcome.verdict.is_executed()).then(|| outcome.evidence.to_string()));
    if result.is_declared() && outcome.verdict != Verdict::Pass {
        notes.push(if cell.canary { "canary" } else { "known" }.to_owned());
    }
    if notes.is_empty() {
        outcome.verdict.to_string()
    } else {
        format!("{} ({})", outcome.verdict, notes.join(", "))
    }
}

fn message(change: &Change) -> String {
    let failed_before = change.old.is_some_and(|old| old.outcome.verdict.is_failure());
    let finding = change.new_error().filter(|_| failed_before).map(|found| format!("new: {found}"));
    let text = finding.as_ref().or(change.new.map(|new| &new.outcome.message));
    let line = text.and_then(|text| text.lines().next()).unwrap_or_default();
    match line.char_indices().nth(MOST_MESSAGE_CHARACTERS) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}

/// Targets on which a case changed in the same way share a row.
pub(crate) fn add_changes(page: &mut Page, comparison: &Comparison, kind: ChangeKind, most_rows: usize) {
    let states = |change: &Change| [state(change.old, change.new), state(change.new, change.old)];
    let groups = group_by(comparison.of_kind(kind), |change| {
        let cell = change.cell();
        (&cell.suite, &cell.case, &cell.library, &cell.toolchain, states(change))
    });
    if groups.is_empty() {
        return;
    }
    page.heading(look(kind).0);
    if kind == ChangeKind::Noise {
        page.paragraph(
            Tone::Plain,
            "Chance explains these differences. A higher --repeat on both sides would tell more.",
        );
    }
    if kind == ChangeKind::Undecided {
        page.paragraph(
            Tone::Plain,
            "Run the baseline again with the new side's --repeat, or both with a higher one.",
        );
    }
    let toolchains_vary = !comparison.new.results.iter().map(|result| &result.cell.toolchain).all_equal();
    let row = |group: &Vec<&Change>| {
        let (cell, [old, new]) = (group[0].cell(), states(group[0]));
        let toolchain = if toolchains_vary { format!(" ({})", cell.toolchain) } else { String::new() };
        let targets = names(group.iter().map(|change| &change.cell().target));
        let tone = if group[0].new.is_some_and(|new| new.status() == Status::Failed) {
            Tone::Bad
        } else {
            look(kind).2
        };
        let subject = format!("{}{toolchain}", suite_and_library(&cell.suite, &cell.library));
        vec![
            subject.into(),
            (&cell.case).into(),
            targets.into(),
            old.into(),
            Span(tone, new),
            message(group[0]).into(),
        ]
    };
    let failures_first = groups.iter().sorted_by_key(|group| group[0].new.is_none_or(|new| new.expected));
    short_table(
        page,
        &["Subject", "Case", "Targets", "Old", "New", "Message"],
        failures_first.map(row),
        most_rows,
    );
}

/// A case that kept its name under other parameters is no longer the same test.
fn add_parameters(page: &mut Page, comparison: &Comparison, most_rows: usize) {
    let spelt = |value: Option<&serde_json::Value>| value.map_or("-".to_owned(), ToString::to_string);
    let changed = comparison.changes.iter().flat_map(|change| {
        let (suite, case) = (&change.cell().suite, change.cell().case_and_test().0);
        let parameters = change.parameters().into_iter();
        parameters
            .map(move |(name, [old, new])| [suite.clone(), case.into(), name.into(), spelt(old), spelt(new)])
    });
    let rows = changed.unique().map(|row| row.map(Span::from).to_vec()).collect_vec();
    if !rows.is_empty() {
        page.heading("Changed parameters");
        short_table(page, &["Suite", "Case", "Parameter", "Old", "New"], rows, most_rows);
    }
}
