//! The gate's answer: one line for each refusal.

use gfxmatrix_results::gate::{Decision, Waived};

use crate::page::{Page, Tone};
use crate::wording::count;

pub fn gate_page(decision: &Decision) -> Page {
    let mut page = Page::default();
    page.paragraph(decision.status().into(), verdict(decision));
    add_reasons(&mut page, decision);
    page
}

pub(crate) fn verdict(decision: &Decision) -> String {
    match (decision.refusals.len(), decision.waived.len()) {
        (0, 0) => "PASSED: this run may ship.".to_owned(),
        (0, waived) => format!("PASSED: this run may ship, with {} waived.", count(waived, "refusal")),
        (refusals, _) => format!("REFUSED: this run may not ship, for {}.", count(refusals, "reason")),
    }
}

pub(crate) fn add_reasons(page: &mut Page, decision: &Decision) {
    for refusal in &decision.refusals {
        page.paragraph(Tone::Plain, refusal.to_string());
    }
    add_remarks(page, decision);
}

/// What was waived, the warnings, and what the answer rests on.
pub(crate) fn add_remarks(page: &mut Page, decision: &Decision) {
    for Waived { refusal, waiver } in &decision.waived {
        let until = waiver.expires.as_ref().map(|day| format!(" until {day}")).unwrap_or_default();
        let (rule, summary, origin, reason) =
            (refusal.rule, &refusal.summary, &waiver.origin, &waiver.reason);
        page.paragraph(Tone::Plain, format!("Waived{until} by {origin} ({reason}): {rule}: {summary}"));
    }
    for warning in &decision.warnings {
        page.paragraph(Tone::Doubtful, format!("Warning: {warning}"));
    }
    page.paragraph(Tone::Plain, &decision.basis);
}
