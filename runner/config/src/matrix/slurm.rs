//! `[slurm]`: what each batch job asks for.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::Value;
use crate::values::{AnyTarget, Count, Name, Table, Time, Words, readable};

/// With these, gfxmatrix would lose track of a job, or run its cells twice.
const OUR_FLAGS: &str = "--job-name -J --chdir -D --output -o --array -a --wait -W --wrap --requeue --test-only \
                         --clusters -M --quiet";
const GPU_FLAGS: [&str; 3] = ["--gres=", "--gpus", "-G"];

/// What each batch job asks for.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct SlurmSettings {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    common: RequestKeys,
    emulator: RequestKeys,
    /// The targets whose GPUs the cluster has.
    pub(super) target: Table<RequestKeys, AnyTarget>,
    pub retries: Count<0>,
    /// In the queue at once, for each kind of node.
    pub max_jobs: Count<1, 10_000>,
    pub poll: Time,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct RequestKeys {
    partition: Option<Name>,
    constraint: Option<Name>,
    gres: Option<Name>,
    account: Option<Name>,
    /// Such as "30m" or "00:30:00".
    time: Option<TimeLimit>,
    /// Megabytes, or such as "16G".
    memory: Option<Memory>,
    cpus: Option<Count<1, 100_000>>,
    /// More arguments for sbatch.
    args: Arguments,
    /// The most cells in one job.
    batch: Option<Count<1, 1_000_000>>,
    queue_timeout: Option<Time>,
}

pub struct Request {
    /// For sbatch.
    pub arguments: Vec<String>,
    pub batch: usize,
    pub queue_timeout: Duration,
}

impl Default for SlurmSettings {
    fn default() -> Self {
        let ((common, emulator, target), poll) = (Default::default(), Time(Duration::from_secs(10)));
        Self { common, emulator, target, retries: Count(2), max_jobs: Count(50), poll }
    }
}

impl SlurmSettings {
    pub fn targets(&self) -> Vec<String> {
        self.target.0.iter().map(|(target, _)| target.0.to_string()).collect()
    }

    /// For the jobs on this target's GPUs, or else for those of the emulator. Their own table replaces the keys
    /// of `[slurm]`, but adds to its `args`. The common `gres` is for GPUs alone.
    pub fn request(&self, gpu: Option<&str>) -> Request {
        let of_target = |name| self.target.0.iter().find(|it| it.0.0.to_string() == name).map(|it| &it.1);
        let (none, common) = (RequestKeys::default(), &self.common);
        let own = gpu.map_or(Some(&self.emulator), of_target).unwrap_or(&none);
        let mut arguments = Vec::new();
        for ((flag, own), (_, common)) in own.flags().into_iter().zip(common.flags()) {
            let value = own.or(common.filter(|_| gpu.is_some() || flag != "gres"));
            arguments.extend(value.map(|value| format!("--{flag}={value}")));
        }
        arguments.extend(common.args.0.iter().chain(&own.args.0).cloned());
        let asks_for_gpu = |it: &String| it == "--gres" || GPU_FLAGS.iter().any(|flag| it.starts_with(flag));
        if gpu.is_some() && !arguments.iter().any(asks_for_gpu) {
            arguments.push("--gres=gpu:1".to_owned());
        }
        let batch = own.batch.or(common.batch).map_or(200, |it| it.0 as usize);
        let wait = own.queue_timeout.or(common.queue_timeout);
        Request { arguments, batch, queue_timeout: wait.map_or(Duration::from_hours(1), |it| it.0) }
    }
}

impl RequestKeys {
    fn flags(&self) -> [(&'static str, Option<String>); 7] {
        [
            ("partition", self.partition.clone().map(|it| it.0)),
            ("constraint", self.constraint.clone().map(|it| it.0)),
            ("gres", self.gres.clone().map(|it| it.0)),
            ("account", self.account.clone().map(|it| it.0)),
            ("time", self.time.as_ref().map(|it| it.0.clone())),
            ("mem", self.memory.as_ref().map(|it| it.0.clone())),
            ("cpus-per-task", self.cpus.map(|it| it.0.to_string())),
        ]
    }
}

#[derive(Default)]
struct Arguments(Vec<String>);
readable!(for Arguments, |node| {
    let words: Words = node.read()?;
    for word in &words.0 {
        let is_given = |flag: &&str| word.split('=').next() == Some(flag) || (flag.len() == 2 && word.starts_with(flag));
        if let Some(flag) = OUR_FLAGS.split(' ').find(is_given) {
            return Err(word.node.error(format!("gfxmatrix could not follow a job that has `{flag}`")));
        }
    }
    Ok(Arguments(words.texts()))
}, as Words);

/// In Slurm's own forms, or as any other duration here.
struct TimeLimit(String);
readable!(for TimeLimit, |node| match node.as_str().unwrap_or_default().trim() {
    text if !text.chars().all(|it| it.is_ascii_digit() || ":-.".contains(it)) => {
        Ok(TimeLimit(node.read::<Time>()?.0.as_secs().div_ceil(60).max(1).to_string()))
    }
    text if text.contains([':', '-']) => Ok(TimeLimit(text.to_owned())),
    _ => Err(node.error("a bare number is minutes to Slurm, and seconds elsewhere in this file")
        .help(r#"write `"30m"` or `"00:30:00"`"#)),
}, as String);

/// Megabytes, or a number with Slurm's K, M, G or T, which are powers of 1024.
struct Memory(String);
readable!(for Memory, |node| {
    const UNITS: [char; 4] = ['K', 'M', 'G', 'T'];
    let text = match node.value() {
        Value::Integer(megabytes) => megabytes.to_string(),
        _ => node.as_str().unwrap_or_default().replace(' ', "").to_uppercase(),
    };
    let size = text.strip_suffix("IB").or(text.strip_suffix('B')).filter(|it| it.ends_with(UNITS)).unwrap_or(&text);
    match size.strip_suffix(UNITS).unwrap_or(size).parse::<u64>() {
        Ok(_) => Ok(Memory(size.to_owned())),
        Err(_) => Err(node.error("expected a whole amount of memory").help(r#"write `"16G"` or `"500M"`"#)),
    }
}, {"type": ["string", "integer"]});
