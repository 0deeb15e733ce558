//! Cases with a `rung` parameter form a ladder, on which each rung builds on those below.

use gfxmatrix_results::{CaseResult, DeviceKind, Evidence, Run, Verdict};
use itertools::Itertools;
use serde::Serialize;

use crate::page::{Layout, Page, Span, Tone};
use crate::wording::group_by;

/// How far one target got on one suite's ladder.
#[derive(Serialize)]
pub(crate) struct Climb<'run> {
    suite: &'run str,
    library: &'run str,
    toolchain: &'run str,
    target: &'run str,
    device: DeviceKind,
    /// Those that the run holds, lowest first.
    rungs: Vec<Rung<'run>>,
    /// The last rung up to which every case passed, or else why there is none.
    reached: String,
    /// Of that rung.
    evidence: Evidence,
    stopped_by: Option<String>,
}

#[derive(Serialize)]
struct Rung<'run> {
    number: u64,
    step: Option<&'run str>,
    /// The gravest among its cases. Skips count only if all skip.
    verdict: Verdict,
    /// The place of a result that has this verdict.
    result: Option<usize>,
    evidence: Evidence,
}

impl Rung<'_> {
    fn name(&self) -> String {
        self.step.map_or_else(|| self.number.to_string(), |step| format!("{} ({step})", self.number))
    }
}

pub(crate) fn climbs(run: &Run) -> Vec<Climb<'_>> {
    let on_ladder = run.results.iter().filter(|result| !result.cell.canary);
    let on_ladder =
        on_ladder.filter_map(|result| Some((result.cell.parameters.get("rung")?.as_u64()?, result)));
    let groups = group_by(on_ladder, |(_, CaseResult { cell, .. })| {
        (&cell.suite, &cell.library, &cell.toolchain, &cell.target, cell.device)
    });
    groups.into_iter().map(|results| climb(run, results)).collect()
}

fn climb<'run>(run: &Run, mut results: Vec<(u64, &'run CaseResult)>) -> Climb<'run> {
    results.sort_by_key(|(number, _)| *number);
    let rung = |cases: &[(u64, &'run CaseResult)]| {
        let gravity = |(_, CaseResult { outcome, .. }): &&(u64, &CaseResult)| {
            let verdict = outcome.verdict;
            (verdict != Verdict::Skip, verdict.is_failure(), verdict, std::cmp::Reverse(outcome.evidence))
        };
        let &(number, worst) = cases.iter().max_by_key(gravity)?;
        Some(Rung {
            number,
            step: worst.cell.parameters.get("step").and_then(|step| step.as_str()),
            verdict: worst.outcome.verdict,
            result: run.results.element_offset(worst),
            evidence: worst.outcome.evidence,
        })
    };
    let rungs = results.chunk_by(|a, b| a.0 == b.0).filter_map(rung).collect_vec();
    let tried = rungs.iter().filter(|rung| rung.verdict != Verdict::Skip).collect_vec();
    let (passed, rest) =
        tried.split_at(tried.iter().take_while(|rung| rung.verdict == Verdict::Pass).count());
    let cell = &results[0].1.cell;
    Climb {
        suite: &cell.suite,
        library: &cell.library,
        toolchain: &cell.toolchain,
        target: &cell.target,
        device: cell.device,
        reached: match passed.last() {
            Some(rung) => rung.name(),
            None if tried.is_empty() => "does not apply".to_owned(),
            None => "none".to_owned(),
        },
        evidence: passed.last().map_or(Evidence::None, |rung| rung.evidence),
        stopped_by: rest.first().map(|rung| format!("{} on rung {}", rung.verdict, rung.name())),
        rungs,
    }
}

pub(crate) fn add(page: &mut Page, run: &Run) {
    let climbs = climbs(run);
    for ladder in group_by(&climbs, |climb| (climb.suite, climb.library, climb.toolchain)) {
        let Climb { suite, library, toolchain, .. } = ladder[0];
        let toolchain =
            if run.header.toolchains.len() > 1 { format!(" ({toolchain})") } else { String::new() };
        page.heading(format!("Ladder of {}{toolchain}", if library.is_empty() { suite } else { library }));
        let alike = group_by(ladder, |climb| (&climb.reached, climb.evidence, &climb.stopped_by));
        let row = |climbs: &Vec<&Climb>| {
            let Climb { reached, evidence, stopped_by, .. } = climbs[0];
            vec![
                reached.into(),
                if *evidence == Evidence::None { "-".into() } else { evidence.into() },
                stopped_by.clone().map_or("-".into(), |text| Span(Tone::Doubtful, text)),
                climbs.iter().map(|climb| climb.target).unique().join(", ").into(),
            ]
        };
        let header = ["Highest rung", "Evidence", "Stopped by", "Targets"];
        page.layouts([Layout::wrapping().with_table(header, alike.iter().map(row))]);
    }
}
