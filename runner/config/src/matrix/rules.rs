//! `[[expect]]`, `[[include]]`, `[[exclude]]` and `[[suppress]]`.

use gfxmatrix_results::gate::Scope;
use gfxmatrix_results::{Expectation, FindingKind, Suppression, Verdict};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::Result;
use crate::selection::{AXES, Selection};
use crate::values::{At, Count, List, Name, Patterns, Word, readable, words_in};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct AxisKeys {
    suite: Patterns,
    case: Patterns,
    target: Patterns,
    library: Patterns,
    toolchain: Patterns,
    stack: Patterns,
}
readable!(for Selection, |node| {
    let AxisKeys { suite, case, target, library, toolchain, stack } = node.read()?;
    node.one_of(&["toolchain", "stack"])?;
    let toolchain = [toolchain.0, stack.0].concat();
    Ok(Selection { suite: suite.0, case: case.0, target: target.0, library: library.0, toolchain })
}, |generator| AxisKeys::json_schema(generator));

/// A known failure, or what a canary must show.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ExpectKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    selection: Selection,
    #[serde(default)]
    verdict: Vec<Word<Verdict>>,
    #[serde(default)]
    finding: List<Word<FindingKind>>,
    /// Text that each failed attempt must print.
    output: Option<Name>,
    /// The most schedules to try.
    repeat: Option<Count>,
    reason: Name,
}

pub struct ExpectRule {
    pub selection: Selection,
    pub scope: Scope,
    pub expectation: Expectation,
}
readable!(for ExpectRule, |node| {
    let ExpectKeys { selection, verdict, finding, output, repeat, reason } = node.read()?;
    let (verdict, findings, repeat) = (words_in(verdict), words_in(finding.0), repeat.map(|it| it.0));
    let (finding, output, origin) = (findings.first().copied(), output.map(|it| it.0), node.origin());
    let expectation = Expectation { verdict, finding, findings, output, repeat, reason: reason.0, origin };
    Ok(ExpectRule { scope: selection.scope(), selection, expectation })
}, as ExpectKeys);

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1))]
struct PruneKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    selection: Selection,
    #[serde(rename = "reason")]
    _reason: Option<Name>,
}

/// An `[[include]]` or an `[[exclude]]`.
pub struct PruneRule {
    pub selection: Selection,
    pub scope: Scope,
    pub origin: String,
}
readable!(for PruneRule, |node| {
    let PruneKeys { selection, .. } = node.read()?;
    if selection.record().is_empty() {
        return Err(node.error("this would cover every cell").help(format!("add one of `{}`", AXES.join("`, `"))));
    }
    Ok(PruneRule { scope: selection.scope(), selection, origin: node.origin() })
}, as PruneKeys);

/// Findings to hide.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 2))]
pub(super) struct SuppressKeys {
    #[serde(default)]
    kind: Vec<Word<FindingKind>>,
    #[serde(default)]
    kernel: Patterns,
    #[serde(default)]
    file: Patterns,
    reason: Name,
}

pub(super) fn suppression(At { value, node }: At<SuppressKeys>) -> Result<Suppression> {
    let SuppressKeys { kind, kernel: Patterns(kernel), file: Patterns(file), reason: Name(reason) } = value;
    if kind.is_empty() && kernel.is_empty() && file.is_empty() {
        return Err(node.error("this would suppress every finding").help("add `kind`, `kernel` or `file`"));
    }
    Ok(Suppression { kind: words_in(kind), kernel, file, reason, origin: node.origin() })
}
