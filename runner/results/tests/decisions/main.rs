//! Gate, comparison and trends, on runs that are put together here.

mod compare;
mod gate;
mod trend;

use gfxmatrix_results::{
    CaseResult, Cell, DeviceKind, DeviceUse, Evidence, Header, Outcome, Run, TargetInfo, Timing, Verdict,
};
use itertools::Itertools;

/// A result of the suite `s` on an emulated gfx942.
fn result(case: &str, verdict: Verdict) -> CaseResult {
    let cell = serde_json::json!({
        "suite": "s", "case": case, "target": "gfx942", "library": "x@1", "toolchain": "clang-21", "device": "emulator",
    });
    let evidence = match verdict {
        _ if verdict.is_executed() => Evidence::Emulated,
        Verdict::Built | Verdict::Unsupported | Verdict::Skip => Evidence::Compiled,
        _ => Evidence::None,
    };
    let (runs, failures) = (verdict.is_executed().into(), verdict.is_failure().into());
    CaseResult::new(
        serde_json::from_value(cell).unwrap(),
        Outcome { runs, failures, ..Outcome::new(verdict, evidence, "") },
        1,
    )
}

fn pass(case: &str) -> CaseResult {
    result(case, Verdict::Pass)
}

fn repeated(case: &str, failures: u32, runs: u32) -> CaseResult {
    let verdict = match failures {
        0 => Verdict::Pass,
        _ if failures == runs => Verdict::Fail,
        _ => Verdict::Flaky,
    };
    result(case, verdict).with(|_, outcome| (outcome.failures, outcome.runs) = (failures, runs))
}

trait Edit: Sized {
    fn with(self, edit: impl FnOnce(&mut Cell, &mut Outcome)) -> Self;

    fn on(self, target: &str) -> Self {
        self.with(|cell, _| cell.target = target.into())
    }

    /// Its kernel `k` took this many seconds, give or take a tenth, in each of 20 attempts.
    fn on_gpu(self, model: &str, mean: f64) -> Self {
        let kernel_times =
            [("k".to_owned(), Timing { count: 20, mean, variance: (mean / 10.0).powi(2) })].into();
        self.with(|cell, outcome| {
            (cell.device, outcome.evidence) = (DeviceKind::Hardware, Evidence::Hardware);
            outcome.devices = vec![DeviceUse { model: model.into(), kernel_times, ..DeviceUse::default() }];
        })
    }
}

impl Edit for CaseResult {
    fn with(mut self, edit: impl FnOnce(&mut Cell, &mut Outcome)) -> Self {
        edit(&mut self.cell, &mut self.outcome);
        let repeat = self.outcome.runs;
        Self::new(self.cell, self.outcome, repeat)
    }
}

/// Its targets are content with `compiled`.
fn run(results: impl IntoIterator<Item = CaseResult>) -> Run {
    let results = Vec::from_iter(results);
    let describe = |name: &String| TargetInfo {
        name: name.clone(),
        family: if name.starts_with("gfx9") { "CDNA" } else { "RDNA" }.into(),
        wave_size: if name.starts_with("gfx9") || name.ends_with("wave64") { 64 } else { 32 },
        required_evidence: Evidence::Compiled,
    };
    let targets = results.iter().map(|result| &result.cell.target).unique().map(describe).collect();
    let mut run =
        Run::new(Header { targets, started: "2030-01-01T00:00:00Z".into(), ..Header::default() }, Vec::new());
    (run.results, run.seconds) = (results, Some(100.0));
    run
}
