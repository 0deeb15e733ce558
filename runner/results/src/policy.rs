//! What `[gate]` demands of a run, as it is stored in the run's header.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::scope::{Glob, Scope};
use crate::vocabulary::words;
use crate::{Evidence, FindingKind, Level, Resource, Suppression};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GatePolicy {
    pub requirements: Vec<Requirement>,
    pub budgets: Vec<Budget>,
    pub waivers: Vec<Waiver>,
    /// The least level of each check, where the policy comes from another matrix than the run's.
    #[serde(skip)]
    pub checks: BTreeMap<FindingKind, Level>,
    /// Likewise, the only suppressions that may have hidden a finding.
    #[serde(skip)]
    pub suppressions: Option<Vec<Suppression>>,
}

// The configuration admits only finite numbers.
impl Eq for GatePolicy {}

impl GatePolicy {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Each target, suite, library and toolchain that the scope names must have run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Requirement {
    pub scope: Scope,
    pub evidence: Option<Evidence>,
    /// Executed cases, on each target.
    pub min_cases: Option<u32>,
    /// The most that the upper bound of each case's failure rate may be.
    pub max_flake_rate: Option<f64>,
    /// Where it is written, as `file:line`.
    pub origin: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    pub scope: Scope,
    pub kernel: Vec<Glob>,
    /// For each kernel.
    pub resources: BTreeMap<Resource, u64>,
    /// Wall time on the host, for one attempt at a case.
    pub seconds: Option<f64>,
    /// Measured on a GPU, for each kernel in one attempt at a case.
    pub gpu_seconds: Option<f64>,
    /// For the whole run.
    pub run_seconds: Option<f64>,
    pub origin: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Waiver {
    pub scope: Scope,
    /// Empty means all that can be waived.
    pub rule: Vec<Rule>,
    pub reason: String,
    /// The last day on which it holds, in UTC, as `YYYY-MM-DD`.
    pub expires: Option<String>,
    pub origin: String,
}

words! {
    /// The grounds on which the gate refuses a run.
    Rule {
        Revision = "revision",
        Age = "age",
        Partial = "partial",
        Failure = "failure",
        Incomplete = "incomplete",
        Missing = "missing",
        Vanished = "vanished",
        Skipped = "skipped",
        Evidence = "evidence",
        Cases = "cases",
        FlakeRate = "flake-rate",
        Budget = "budget",
    }
}

impl Rule {
    /// Nothing in a run's own policy can make it the right run.
    pub fn can_be_waived(self) -> bool {
        !matches!(self, Self::Revision | Self::Age | Self::Partial)
    }
}
