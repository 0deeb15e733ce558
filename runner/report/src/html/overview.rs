//! What the page's first screen says about the run as a whole.

use gfxmatrix_results::{CaseResult, Run};
use serde_json::{Value, json};

use crate::causes::{self, Cause};
use crate::details::details;
use crate::page::Page;
use crate::wording::names;
use crate::{canaries, failures, hardware, summary};

/// For each kind of trouble. The list of results has them all.
const MOST_CAUSES: usize = 50;

pub(super) struct Causes {
    pub listed: Vec<Value>,
    /// For each result, the name of its cause, listed or not.
    pub of_result: Vec<Option<String>>,
}

pub(super) fn causes(run: &Run) -> Causes {
    let mut causes = Causes { listed: Vec::new(), of_result: vec![None; run.results.len()] };
    let place = |result: &CaseResult| run.results.element_offset(result);
    let kinds = [
        ("unexpected", causes::unexpected(run)),
        ("unproved", causes::unproved(run)),
        ("known", causes::known(run)),
    ];
    for (standing, all) in kinds {
        for Cause { name, results, .. } in &all {
            for place in results.iter().filter_map(|result| place(result)) {
                causes.of_result[place] = Some(name.clone());
            }
        }
        for Cause { title, name, results, finding } in all.iter().take(MOST_CAUSES) {
            let detail =
                finding.map(|it| it.message.clone()).or_else(|| details(results[0]).into_iter().next());
            causes.listed.push(json!({
                "standing": standing,
                "among": all.len(),
                "title": title,
                "name": name,
                "first": place(results[0]),
                "count": results.len(),
                "targets": names(results.iter().map(|result| &result.cell.target)),
                "cases": names(results.iter().map(|result| &result.cell.case)),
                "detail": detail,
            }));
        }
    }
    causes
}

/// Parts of the summary that the page shows as they are.
pub(super) fn pages(run: &Run) -> Vec<(&'static str, Page)> {
    type Add = fn(&mut Page, &Run);
    let parts: [(_, Add); 7] = [
        ("splits", failures::add_splits),
        ("gaps", failures::add_gaps),
        ("canaries", canaries::add),
        ("warnings", summary::add_warnings),
        ("disagreements", hardware::add_disagreements),
        ("repeats", hardware::add_repeats),
        ("rates", summary::add_rates),
    ];
    let filled = |(name, add): (_, Add)| {
        let mut page = Page::default();
        add(&mut page, run);
        (name, page)
    };
    parts.map(filled).into()
}
