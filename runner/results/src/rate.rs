//! How often a repeated case fails, and how sure that figure is.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

/// The normal quantile that leaves 2.5% on each side.
const Z: f64 = 1.959_963_984_540_054;

/// The share of schedules that fail, with 95% bounds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Rate {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl Rate {
    /// Wilson's interval; or, with no failures, the exact one-sided bound.
    pub fn new(failures: u32, runs: u32) -> Self {
        let runs = f64::from(runs.max(1));
        if failures == 0 {
            return Self { estimate: 0.0, low: 0.0, high: 1.0 - 0.05_f64.powf(runs.recip()) };
        }
        let estimate = f64::from(failures) / runs;
        let pull = Z * Z / runs;
        let centre = (estimate + pull / 2.0) / (1.0 + pull);
        let reach = Z * ((estimate * (1.0 - estimate) + pull / 4.0) / runs).sqrt() / (1.0 + pull);
        Self { estimate, low: centre - reach, high: (centre + reach).min(1.0) }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [estimate, low, high] = [self.estimate, self.low, self.high].map(percent);
        if self.estimate == 0.0 {
            write!(f, "rules out a failure rate above {high}, with 95% confidence")
        } else {
            write!(f, "{estimate}, 95% interval {low} to {high}")
        }
    }
}

/// At least two significant digits.
pub fn percent(share: f64) -> String {
    let percent = share * 100.0;
    let decimals = (1.0 - percent.log10().floor()).clamp(1.0, 9.0) as usize;
    format!("{percent:.decimals$}%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_wilsons() {
        assert_eq!(Rate::new(10, 100).to_string(), "10.0%, 95% interval 5.5% to 17.4%");
        assert_eq!(Rate::new(1, 20).to_string(), "5.0%, 95% interval 0.89% to 23.6%");
    }

    #[test]
    fn a_clean_run_follows_the_rule_of_three() {
        let text = Rate::new(0, 10_000).to_string();
        assert_eq!(text, "rules out a failure rate above 0.030%, with 95% confidence");
    }
}
