//! The commands and flags for fleets.

use std::collections::BTreeMap;
use std::num::NonZero;

use clap::{Args, ValueEnum};
use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{Drivers, Plan, Result, bail};
use gfxmatrix_engine::Share;
use gfxmatrix_fleet::{CiJob, ci_jobs, parse_shard, take_shard};
use gfxmatrix_results::{Shard, Status};
use serde_json::json;

use crate::arguments::Scope;
use crate::output;

/// GitLab names a job after its values in the matrix, and makes no pipeline if a name has over 255 characters.
const MOST_NAMED_TARGET_BYTES: usize = 100;

#[derive(Args)]
pub struct PlanArguments {
    #[command(flatten)]
    scope: Scope,
    /// A target whose GPU some runner has; a glob, and may be repeated [always: those that require hardware]
    #[arg(long, value_name = "G", value_delimiter = ',')]
    gpu: Vec<String>,
    /// Jobs for each kind of runner
    #[arg(long, value_name = "N", default_value = "1")]
    shards: NonZero<u8>,
    /// The CI system
    #[arg(long, default_value = "github", ignore_case = true)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// One line of JSON, for `strategy.matrix`
    Github,
    /// A hidden job with a `parallel:matrix`, for a child pipeline
    Gitlab,
}

#[derive(Args)]
pub struct Sharding {
    /// Take only the I-th of N shares of the cells; `merge` joins them again
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    shard: Option<Shard>,
    /// Share out only these targets' cells, and leave the others to other runs
    #[arg(long, value_name = "G", value_delimiter = ',', requires = "shard")]
    shard_target: Vec<String>,
}

impl Sharding {
    pub fn apply(self, plan: &mut Plan) -> Result<Share> {
        let Some(shard) = self.shard else { return Ok(Share::default()) };
        take_shard(plan, Shard { targets: self.shard_target, ..shard })
    }
}

pub fn plan(PlanArguments { scope, gpu, shards, format }: PlanArguments, drivers: Drivers) -> Result<Status> {
    let matrix = load_matrix(&scope.matrix, drivers)?;
    let jobs = ci_jobs(&scope.plan(&matrix)?, &gpu, shards.into())?;
    let (text, most) = match format {
        Format::Github => (json!({ "include": jobs }).to_string(), 256),
        Format::Gitlab => (for_gitlab(&jobs), 200),
    };
    if jobs.len() > most {
        bail!(Usage, "that makes {} jobs, and a job matrix may have {most}", jobs.len());
    }
    output::line(text).map(|()| Status::Passed)
}

/// A JSON string is a YAML string too.
fn for_gitlab(jobs: &[CiJob]) -> String {
    let (mut lists, mut matrix) = (BTreeMap::new(), String::new());
    for CiJob { name, runner, shard, targets, device } in jobs {
        let mut targets = targets.clone();
        if targets.len() > MOST_NAMED_TARGET_BYTES {
            let variable = format!("JOB_TARGETS_{}", runner.to_uppercase().replace('-', "_"));
            let list = std::mem::replace(&mut targets, format!("${variable}"));
            lists.insert(variable, list);
        }
        let names = ["NAME", "RUNNER", "SHARD", "TARGETS", "DEVICE"];
        let values = names.iter().zip([name, runner, shard, &targets, *device]);
        let variables = Vec::from_iter(values.map(|(name, value)| format!("JOB_{name}: {}", json!(value))));
        matrix += &format!("\n      - {}", variables.join("\n        "));
    }
    let lists = if lists.is_empty() { String::new() } else { format!("\n  variables: {}", json!(lists)) };
    format!(".gfxmatrix-jobs:{lists}\n  parallel:\n    matrix:{matrix}")
}
