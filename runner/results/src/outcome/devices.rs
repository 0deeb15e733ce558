//! What a result records of the GPUs and the kernels behind it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Rate, Verdict};

/// What one GPU saw of one result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceUse {
    pub host: String,
    /// As in `Attempts`, and as `gfxmatrix devices` names it. Several that ran together are joined by `+`.
    pub device: String,
    /// The product's name, the same for every card of its kind.
    pub model: String,
    /// As the device states it, with its features.
    pub arch: String,
    pub driver: String,
    pub runtime: String,
    pub runs: u32,
    pub failures: u32,
    /// The GPU time of all of an attempt's kernels together. Only passing attempts count, and no commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Timing>,
    /// The same for each kernel, summed over its launches within an attempt.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kernel_times: BTreeMap<String, Timing>,
    /// Why it was found sick during this case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sickness: Option<String>,
}

impl DeviceUse {
    pub fn rate(&self) -> Option<Rate> {
        (self.runs > 1).then(|| Rate::new(self.failures, self.runs))
    }
}

/// A sample of times, in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub count: u32,
    pub mean: f64,
    /// With `count - 1` degrees of freedom; zero for a single time.
    pub variance: f64,
}

impl Timing {
    pub fn add(&mut self, seconds: f64) {
        self.merge(Self { count: 1, mean: seconds, variance: 0.0 });
    }

    /// Becomes the sample that holds the times of both.
    pub fn merge(&mut self, other: Self) {
        let squares = |sample: &Self| sample.variance * f64::from(sample.count.saturating_sub(1));
        let (own, added, step) = (f64::from(self.count), f64::from(other.count), other.mean - self.mean);
        let all = (own + added).max(1.0);
        let squares = squares(self) + squares(&other) + step * step * own * added / all;
        *self = Self {
            count: self.count.saturating_add(other.count),
            mean: self.mean + step * added / all,
            variance: squares / (all - 1.0).max(1.0),
        };
    }
}

/// One kernel's part in one attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KernelRun {
    pub name: String,
    pub launches: u64,
    /// Wave instructions, over all its launches. Only the emulator counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<u64>,
}

/// What the emulator, with its checks on, made of a case that failed on a GPU.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Rerun {
    pub verdict: Verdict,
    pub message: String,
    pub seed: Option<u64>,
}

#[cfg(test)]
mod tests {
    use super::Timing;

    #[test]
    fn a_sample_is_the_same_however_it_is_put_together() {
        let of = |times: &[f64]| {
            let mut sample = Timing::default();
            times.iter().for_each(|time| sample.add(*time));
            sample
        };
        let mut merged = of(&[2.0, 4.0, 4.0]);
        merged.merge(of(&[4.0, 5.0, 5.0, 7.0, 9.0]));
        for sample in [merged, of(&[2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0])] {
            assert_eq!(sample.count, 8);
            assert!((sample.mean - 5.0).abs() < 1e-12 && (sample.variance - 32.0 / 7.0).abs() < 1e-12);
        }
    }
}
