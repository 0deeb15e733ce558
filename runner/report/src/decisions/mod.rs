//! The pages that decide a release: gate, comparison and history.

pub(crate) mod comparison;
pub(crate) mod gate;
mod history;
mod kernels;

pub use comparison::{comparison_comment, comparison_page};
pub use gate::gate_page;
pub use history::history_page;

use crate::page::{Page, Span, Tone};

/// A table of the first `most` rows, if there are any, and a line that says where the others are.
fn short_table(page: &mut Page, header: &[&str], rows: impl IntoIterator<Item = Vec<Span>>, most: usize) {
    let mut rows = rows.into_iter();
    let shown: Vec<_> = rows.by_ref().take(most).collect();
    if !shown.is_empty() {
        page.table(header, shown);
    }
    match rows.count() {
        0 => {}
        more => page.paragraph(Tone::Plain, format!("And {more} more, which --json lists.")),
    }
}

/// A time with three significant digits.
fn time(seconds: f64) -> String {
    let (unit, scale) =
        [("s", 1.0), ("ms", 1e-3)].into_iter().find(|unit| seconds >= unit.1).unwrap_or(("µs", 1e-6));
    let value = seconds / scale;
    format!("{value:.*} {unit}", [100.0, 10.0].iter().filter(|limit| value < **limit).count())
}

/// Such as "+12.5%".
fn growth(ratio: f64) -> String {
    match (ratio - 1.0) * 100.0 {
        percent if !percent.is_finite() => "new".to_owned(),
        percent if percent != 0.0 && percent.abs() < 0.05 => {
            format!("{}<0.1%", if percent > 0.0 { '+' } else { '-' })
        }
        percent => format!("{percent:+.1}%"),
    }
}
