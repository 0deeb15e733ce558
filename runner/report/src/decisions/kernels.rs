//! What a comparison says of kernels: resources, executed instructions and GPU times.

use gfxmatrix_results::compare::{Comparison, InstructionChange, Interval, ResourceChange, TimeChange};
use gfxmatrix_results::{Resource, suite_and_library};
use itertools::Itertools;

use super::{growth, short_table, time};
use crate::page::{Page, Span, Tone};
use crate::wording::{count, group_by, names};

pub(super) fn add(page: &mut Page, comparison: &Comparison, most_rows: usize) {
    if !comparison.resources.is_empty() {
        page.heading("Registers, spills and LDS");
        add_resources(page, &comparison.resources, most_rows);
    }
    if !comparison.instructions.is_empty() {
        page.heading("Executed instructions");
        page.paragraph(Tone::Plain, "Exact counts from the emulator, summed over the passing cases in which they changed. They are not times.");
        add_instructions(page, &comparison.instructions, most_rows);
    }
    if !comparison.times.is_empty() || comparison.other_models > 0 {
        page.heading("GPU times");
        add_times(page, comparison, most_rows);
    }
}

fn title(resource: Resource) -> &'static str {
    match resource {
        Resource::Sgprs => "SGPRs",
        Resource::Vgprs => "VGPRs",
        Resource::Agprs => "AGPRs",
        Resource::SgprSpills => "SGPR spills",
        Resource::VgprSpills => "VGPR spills",
        Resource::LdsBytes => "LDS bytes",
        Resource::ScratchBytes => "scratch bytes",
    }
}

fn difference(change: &ResourceChange) -> String {
    let Some((old, new)) = change.old.zip(change.new) else {
        return if change.new.is_some() { "a new kernel" } else { "vanished" }.to_owned();
    };
    let changed = Resource::ALL.iter().filter(|resource| resource.of(old) != resource.of(new));
    changed
        .map(|resource| format!("{} {} → {}", title(*resource), resource.of(old), resource.of(new)))
        .join(", ")
}

fn spills_more(change: &ResourceChange) -> bool {
    let grew =
        |(old, new)| [Resource::SgprSpills, Resource::VgprSpills].iter().any(|it| it.of(new) > it.of(old));
    change.old.zip(change.new).is_some_and(grew)
}

fn add_resources(page: &mut Page, changes: &[ResourceChange], most_rows: usize) {
    let groups = group_by(changes, |it| (it.suite, it.library, it.toolchain, it.kernel, difference(it)));
    let rows = groups.iter().sorted_by_key(|group| !spills_more(group[0])).map(|group| {
        let (first, targets) = (group[0], names(&group.iter().map(|it| it.target.to_owned()).collect_vec()));
        let change = Span(if spills_more(first) { Tone::Doubtful } else { Tone::Plain }, difference(first));
        vec![
            suite_and_library(first.suite, first.library).into(),
            first.kernel.into(),
            targets.into(),
            change,
        ]
    });
    short_table(page, &["Subject", "Kernel", "Targets", "Change"], rows, most_rows);
}

fn add_instructions(page: &mut Page, changes: &[InstructionChange], most_rows: usize) {
    let groups =
        group_by(changes, |it| (it.at.suite, it.at.library, it.at.toolchain, it.at.target, it.kernel));
    let sums = groups.iter().map(|group| {
        let sum = |of: fn(&InstructionChange) -> u64| group.iter().map(|it| u128::from(of(it))).sum::<u128>();
        let (old, new) = (sum(|it| it.old), sum(|it| it.new));
        (group, old, new, new as f64 / old as f64)
    });
    let rows =
        sums.sorted_by(|a, b| b.3.ln().abs().total_cmp(&a.3.ln().abs())).map(|(group, old, new, ratio)| {
            let InstructionChange { at, kernel, .. } = group[0];
            let place =
                [&*suite_and_library(at.suite, at.library), kernel.unwrap_or("all kernels"), at.target]
                    .map(Span::from);
            place
                .into_iter()
                .chain([group.len().into(), old.into(), new.into(), growth(ratio).into()])
                .collect()
        });
    short_table(page, &["Subject", "Kernel", "Target", "Cases", "Old", "New", "Change"], rows, most_rows);
}

fn with_bounds(interval: Interval, show: fn(f64) -> String) -> String {
    match interval.bounds {
        Some([low, high]) => format!("{} ({} to {})", show(interval.estimate), show(low), show(high)),
        None => show(interval.estimate),
    }
}

fn add_times(page: &mut Page, comparison: &Comparison, most_rows: usize) {
    let mut text = "Means measured on GPUs, with 95% intervals.".to_owned();
    if comparison.times.iter().any(|time| time.ratio.bounds.is_none()) {
        text += " A single attempt gives no interval; use --repeat.";
    }
    if comparison.other_models > 0 {
        text += &format!(
            " Left out: {} that ran on different models of GPU.",
            count(comparison.other_models, "case")
        );
    }
    page.paragraph(Tone::Plain, text);
    let is_clear = |time: &TimeChange| time.is_slower_by(0.0) || time.is_faster();
    let order = |a: &&TimeChange, b: &&TimeChange| {
        is_clear(b).cmp(&is_clear(a)).then(b.ratio.estimate.total_cmp(&a.ratio.estimate))
    };
    let rows = comparison.times.iter().sorted_by(order).map(|change| {
        let TimeChange { at, kernel, model, old, new, ratio } = change;
        let (tone, word) = match comparison.max_slowdown {
            Some(share) if change.is_slower_by(share) => (Tone::Bad, "regression"),
            _ if change.is_slower_by(0.0) => (Tone::Doubtful, "slower"),
            _ if change.is_faster() => (Tone::Good, "faster"),
            _ => (Tone::Plain, "not clear"),
        };
        let place =
            [&*suite_and_library(at.suite, at.library), at.case, kernel, at.target, model].map(Span::from);
        let figures =
            [with_bounds(*old, time), with_bounds(*new, time), with_bounds(*ratio, growth)].map(Span::from);
        place.into_iter().chain(figures).chain([Span(tone, word.to_owned())]).collect()
    });
    short_table(
        page,
        &["Subject", "Case", "Kernel", "Target", "Model", "Old", "New", "Change", "Verdict"],
        rows,
        most_rows,
    );
}
