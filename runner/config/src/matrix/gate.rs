//! `[gate]`: what a release must meet.

use std::collections::BTreeMap;

use gfxmatrix_results::gate::{Budget, GatePolicy, Glob, Requirement, Rule, Waiver};
use gfxmatrix_results::{Evidence, Resource};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Node, Result};
use crate::selection::{AXES, Selection};
use crate::values::{At, Count, List, Name, Patterns, Real, Time, Word, readable, words_in};

/// What a release must meet.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct GateKeys {
    targets: Patterns,
    suites: Patterns,
    require: Vec<At<Demands<Selection>>>,
    budget: Vec<At<BudgetKeys>>,
    waiver: Vec<At<WaiverKeys>>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct Demands<Rest> {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    rest: Rest,
    /// The least that counts.
    evidence: Option<Word<Evidence>>,
    /// Executed cases on each target.
    min_cases: Option<Count>,
    max_flake_rate: Option<Rate>,
}

#[derive(Deserialize, JsonSchema)]
struct BudgetKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    selection: Selection,
    #[serde(default)]
    kernel: Patterns,
    sgprs: Option<Count<0>>,
    vgprs: Option<Count<0>>,
    agprs: Option<Count<0>>,
    sgpr_spills: Option<Count<0>>,
    vgpr_spills: Option<Count<0>>,
    lds_bytes: Option<Count<0>>,
    scratch_bytes: Option<Count<0>>,
    spills: Option<Count<0>>,
    time: Option<Time>,
    gpu_time: Option<Time>,
    run_time: Option<Time>,
}

#[derive(Deserialize, JsonSchema)]
struct WaiverKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    selection: Selection,
    #[serde(default)]
    rule: List<Word<Rule>>,
    reason: Name,
    /// Its last day.
    expires: Option<Day>,
}

#[derive(Clone, Copy)]
struct Rate(f64);
readable!(for Rate, |node| {
    let percent = node.as_str().and_then(|text| text.strip_suffix('%')?.trim().parse::<f64>().ok());
    let rate = percent.map(|it| it / 100.0).or_else(|| Some(node.read::<Real>().ok()?.0));
    rate.filter(|rate| 0.0 < *rate && *rate < 1.0).map(Rate).ok_or_else(|| {
        node.out_of_range("must be a rate above 0 and below 1")
            .help(r#"write `0.01` or `"1%"`; no number of attempts can prove a rate of 0"#)
    })
}, {"type": ["number", "string"], "exclusiveMinimum": 0, "exclusiveMaximum": 1, "pattern": "%$"});

struct Day(String);
readable!(for Day, |node| {
    let is_day = |day: &&str| day.len() == 10 && humantime::parse_rfc3339(&format!("{day}T00:00:00Z")).is_ok();
    let day = node.as_str().filter(is_day).map(|day| Day(day.to_owned()));
    day.ok_or_else(|| node.error("expected a day").help("write it as `2030-01-31`"))
}, {"type": "string", "pattern": "^[0-9]{4}-[0-9]{2}-[0-9]{2}$"});

pub(super) fn policy(gate: At<Demands<GateKeys>>) -> Result<GatePolicy> {
    let GateKeys { targets, suites, require, budget, waiver } = &gate.rest;
    let own = Selection { target: targets.0.clone(), suite: suites.0.clone(), ..Selection::default() };
    let own = requirement(&gate, &own);
    let is_given = own != Requirement { origin: own.origin.clone(), ..Requirement::default() };
    let others = require.iter().map(|it| requirement(it, &it.rest));
    Ok(GatePolicy {
        requirements: is_given.then_some(own).into_iter().chain(others).collect(),
        budgets: budget.iter().map(|it| it.budget(&it.node)).try_collect()?,
        waivers: waiver.iter().map(|it| it.waiver(&it.node)).try_collect()?,
        ..GatePolicy::default()
    })
}

fn requirement<Rest>(demands: &At<Demands<Rest>>, selection: &Selection) -> Requirement {
    Requirement {
        scope: selection.scope(),
        evidence: demands.evidence.map(|it| it.0),
        min_cases: demands.min_cases.map(|it| it.0),
        max_flake_rate: demands.max_flake_rate.map(|it| it.0),
        origin: demands.node.origin(),
    }
}

impl BudgetKeys {
    fn budget(&self, node: &Node) -> Result<Budget> {
        let limits = [
            (Resource::Sgprs, self.sgprs),
            (Resource::Vgprs, self.vgprs),
            (Resource::Agprs, self.agprs),
            (Resource::SgprSpills, self.sgpr_spills.or(self.spills)),
            (Resource::VgprSpills, self.vgpr_spills.or(self.spills)),
            (Resource::LdsBytes, self.lds_bytes),
            (Resource::ScratchBytes, self.scratch_bytes),
        ];
        let resources: BTreeMap<_, _> =
            limits.iter().filter_map(|(it, most)| Some((*it, (*most)?.0.into()))).collect();
        let times = [self.time, self.gpu_time, self.run_time].map(|time| time.map(|it| it.0.as_secs_f64()));
        if resources.is_empty() && times == [None; 3] {
            let resources = Resource::ALL.iter().join("`, `");
            let help = format!("add one of `{resources}`, `spills`, `time`, `gpu_time`, `run_time`");
            return Err(node.error("this budget limits nothing").help(help));
        }
        if let Some(case) = node.get("case").filter(|_| !resources.is_empty()) {
            let mistake = case.error("a kernel's resources do not depend on the case");
            return Err(mistake.help("select it with `kernel`"));
        }
        node.one_of(&["kernel", "time"])?;
        AXES.iter()
            .chain(&["stack", "kernel"])
            .try_for_each(|it| node.one_of(&["run_time", it]).map(drop))?;
        let ([seconds, gpu_seconds, run_seconds], scope) = (times, self.selection.scope());
        let kernel = self.kernel.0.iter().cloned().map(Glob::from).collect();
        Ok(Budget { scope, kernel, resources, seconds, gpu_seconds, run_seconds, origin: node.origin() })
    }
}

impl WaiverKeys {
    fn waiver(&self, node: &Node) -> Result<Waiver> {
        let (rule, expires) = (words_in(self.rule.0.clone()), self.expires.as_ref().map(|day| day.0.clone()));
        if self.selection.record().is_empty() && rule.is_empty() {
            let help = format!("add `rule`, or one of `{}`", AXES.join("`, `"));
            return Err(node.error("this would waive everything").help(help));
        }
        let (scope, reason) = (self.selection.scope(), self.reason.0.clone());
        Ok(Waiver { scope, rule, reason, expires, origin: node.origin() })
    }
}
