//! Runs a failure again to learn its cause: in the diagnosis build, or on the emulator after a GPU.

use std::collections::HashMap;
use std::sync::Arc;

use gfxmatrix_config::{Result, TestId};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Expectation, FindingKind, Level, Policy, Rerun, Verdict};

use super::alone::{self, one_attempt};
use super::{Setting, Tests, Trial};
use crate::attempt::{Attempt, Attempts};
use crate::series::{Tallies, Tally, findings};

/// Schedules that the emulator gets to show what a GPU showed only now and then.
const FLAKY_SCHEDULES: u32 = 20;

/// The only error is an interrupt.
pub fn diagnose(trial: Trial, worker: &mut Worker, tallies: &mut Tallies) -> Result<()> {
    if trial.gpus.is_some() {
        rerun_on_emulator(trial, tallies)?;
    } else if trial.setting.policy.level(FindingKind::Shift) != Level::Off {
        rerun_for_diagnosis(trial, worker, tallies);
    }
    crate::queue::unless_interrupted(())
}

/// Gives each failure the emulator's verdict and findings, with the matrix's checks even if the run has none.
fn rerun_on_emulator(trial: Trial, tallies: &mut Tallies) -> Result<()> {
    let command = trial.setting.case.command();
    if trial.setting.recipe.target.target.model().is_none()
        || command.is_some_and(|it| it.limits.skip.is_some())
    {
        return Ok(());
    }
    let is_flaky = |(_, tally): &&(TestId, Tally)| tally.outcome.verdict == Verdict::Flaky;
    let flaky: Vec<_> = tallies.iter().filter(is_flaky).map(|(test, _)| test.clone()).collect();
    let until_it_shows = Expectation { repeat: Some(FLAKY_SCHEDULES), ..Expectation::default() };
    let expect = &|test: &TestId| flaky.iter().any(|name| name == test).then(|| until_it_shows.clone());
    let (checks, mut reruns) = (&trial.setting.builder.matrix.checks, HashMap::new());
    for (test, Tally { outcome, .. }) in tallies.iter_mut().filter(|(_, it)| it.outcome.verdict.is_failure())
    {
        let seed = outcome.seed.unwrap_or_default();
        let key = (seed, trial.setting.case.lists_tests().then(|| test.clone()));
        if !reruns.contains_key(&key) {
            let policy = &Policy { checks: checks.clone(), ..one_attempt(trial.setting.policy, seed) };
            let setting = Setting { policy, expect, keeps_files: false, ..trial.setting };
            reruns.insert(key.clone(), alone::run_with(Trial { setting, gpus: None, ..trial }, test)?);
        }
        let Some(found) = alone::outcome_of(&reruns[&key], test) else { continue };
        outcome.rerun =
            Some(Rerun { verdict: found.verdict, message: found.message.clone(), seed: found.seed });
        outcome.findings.extend(found.findings.iter().cloned());
        outcome.suppressed.extend(&found.suppressed);
    }
    Ok(())
}

/// Adds to each failure what the diagnosis build finds under the same seed.
fn rerun_for_diagnosis(trial: Trial, worker: &mut Worker, tallies: &mut Tallies) {
    let is_sole = tallies.iter().filter(|(_, tally)| tally.needs_diagnosis()).count() == 1;
    let lists_tests = trial.setting.case.lists_tests();
    let mut reruns = HashMap::new();
    for (test, tally) in tallies.iter_mut().filter(|(_, tally)| tally.needs_diagnosis()) {
        // An attempt that killed its worker counted no instructions, and says nothing about the kernel.
        let is_telling = trial.setting.case.command().is_some() || tally.outcome.instructions.is_some();
        let Some(seed) = tally.outcome.seed.filter(|_| is_telling) else { continue };
        let rerun = reruns.entry((seed, lists_tests.then(|| test.clone())));
        let attempts = rerun.or_insert_with(|| for_diagnosis(trial, worker, test, seed).unwrap_or_default());
        // A crash ends the program before it writes its result file.
        let is_ours = |(name, attempt): &&(TestId, Attempt)| {
            name == test
                || (*name == TestId::Whole
                    && attempt.during.as_ref().map_or(is_sole, |during| during == test))
        };
        let found = attempts.iter().filter(is_ours).flat_map(|(_, attempt)| &attempt.findings);
        let causes = found.filter(|finding| finding.kind.is_diagnosis()).cloned().collect();
        findings::admit(trial.setting.policy, causes, &mut tally.outcome);
    }
}

fn for_diagnosis(trial: Trial, worker: &mut Worker, test: &TestId, seed: u64) -> Option<Attempts> {
    let Setting { builder, shared, recipe, .. } = trial.setting;
    let build = |_: &String| builder.build(worker, recipe, true).ok()?.product.ok().map(Arc::new);
    let product = &shared.diagnosis_builds.insert_cloned(format!("{:?}", recipe.place("")), build)?;
    let (runner, is_due) = ((shared.choose)(product, trial.setting, None), &|name: &TestId| name == test);
    let groups = runner.list(worker, is_due).ok()?;
    runner.attempt(worker, groups.first()?, Tests::once(seed, is_due)).ok()
}
