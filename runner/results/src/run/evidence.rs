//! Whether each target, library version and toolchain has the evidence that it requires.

use std::collections::BTreeSet;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::comparison::place;
use crate::{CaseResult, Evidence, Header, Outcome, TargetInfo, Verdict};

/// Why a target lacks the evidence that it requires.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Gap {
    pub target: String,
    /// Set if the gap concerns only this library version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// Set if it concerns only this toolchain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toolchain: Option<String>,
    pub required: Evidence,
    pub cause: String,
}

impl Gap {
    /// The gaps in those of `results` that are on `target`.
    pub fn all_on(target: &TargetInfo, results: &[&CaseResult], header: &Header) -> Vec<Self> {
        let results = results.iter().copied().filter(|it| it.cell.target == target.name).collect_vec();
        match shortfall(target.required_evidence, &results) {
            // Each test of a program may have gone to another shard.
            Some(_) if header.shard.is_some() && results.is_empty() => Vec::new(),
            Some(cause) => vec![Self::new(target, cause)],
            // A shard may hold only those cases of a version that skip. The merged run tells.
            None if header.shard.is_some() => Vec::new(),
            None => Self::of_idle_versions(target, &results),
        }
    }

    fn new(target: &TargetInfo, cause: String) -> Self {
        let (target, required) = (target.name.clone(), target.required_evidence);
        Self { target, library: None, toolchain: None, required, cause }
    }

    /// The toolchains and library versions of which nothing ran. Others that ran do not speak for them.
    pub(crate) fn of_idle_versions(target: &TargetInfo, results: &[&CaseResult]) -> Vec<Self> {
        let is_idle = |results: &[&CaseResult]| {
            let (declared, others): (Vec<&CaseResult>, Vec<_>) =
                results.iter().partition(|it| it.is_declared());
            results.iter().all(|it| it.expected && it.outcome.evidence < target.required_evidence)
                && (declared.is_empty() || !others.iter().all(|it| it.is_inspection()))
        };
        let gap = |library: Option<&String>, toolchain: &String| {
            let of = library.map(|library| format!(" of {library}")).unwrap_or_default();
            let (library, cause) = (library.cloned(), format!("no case{of} ran with {toolchain}"));
            Self { library, toolchain: Some(toolchain.clone()), ..Self::new(target, cause) }
        };
        let mut gaps = Vec::new();
        // Canaries test the suites, and prove nothing about a version that is to ship.
        let real = results.iter().copied().filter(|result| !result.cell.canary);
        for (toolchain, results) in real.into_group_map_by(|it| &it.cell.toolchain) {
            if is_idle(&results) {
                gaps.push(gap(None, toolchain));
                continue;
            }
            let versions = results.into_iter().into_group_map_by(|it| &it.cell.library).into_iter();
            let idle = versions.filter(|(library, results)| !library.is_empty() && is_idle(results));
            gaps.extend(idle.map(|(library, _)| gap(Some(library), toolchain)));
        }
        gaps.sort_by(|one, other| one.cause.cmp(&other.cause));
        gaps
    }
}

/// The command that a test belongs to, on one target.
fn program(CaseResult { cell, .. }: &CaseResult) -> Option<[&String; 4]> {
    Some([&cell.suite, cell.parent.as_ref()?, &cell.library, &cell.toolchain])
}

/// How one target's results fall short of its `floor`.
pub(crate) fn shortfall(floor: Evidence, results: &[&CaseResult]) -> Option<String> {
    let missing: BTreeSet<_> =
        results.iter().filter_map(|it| it.outcome.missing_devices.as_deref()).collect();
    if !missing.is_empty() {
        return Some(missing.into_iter().join("; "));
    }
    let (weak, strong): (Vec<&CaseResult>, Vec<_>) =
        results.iter().partition(|it| it.outcome.evidence < floor);
    // A test program may hold tests of its host code, as long as some of its tests reach the device.
    let proved: BTreeSet<_> = strong.iter().filter_map(|result| program(result)).collect();
    let is_host_test = |result: &CaseResult| {
        result.outcome.verdict == Verdict::Pass && program(result).is_some_and(|it| proved.contains(&it))
    };
    // With `--device both`, one of a case's two results may speak for the other.
    let on_gpu = strong.iter().filter(|result| !result.outcome.devices.is_empty());
    let on_gpu: BTreeSet<_> = on_gpu.map(|result| place(result)).collect();
    // A result that is not as expected already counts against the run, and a skip claims nothing.
    let short: Vec<_> = (weak.iter())
        .filter(|result| result.expected && result.outcome.verdict != Verdict::Skip && !result.is_declared())
        .filter(|result| !is_host_test(result) && !result.is_inspection())
        .filter(|result| !on_gpu.contains(&place(result)))
        .collect();
    if let Some(Outcome { verdict, message, .. }) = short.first().map(|it| &it.outcome) {
        return Some(format!(
            "{} of {} results fall short ({verdict}: {message})",
            short.len(),
            results.len()
        ));
    }
    (strong.is_empty() && weak.iter().all(|result| result.expected)).then(|| "no case ran on it".to_owned())
}
