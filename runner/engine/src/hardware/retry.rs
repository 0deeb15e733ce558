//! Attempts on GPUs: what a sick device did counts for nothing, and a hang or a crash gets a second opinion.
//! So does a program that found no device during a reset.

use std::collections::HashSet;
use std::time::Instant;

use gfxmatrix_config::{Result, TestId};
use gfxmatrix_results::Verdict;

use super::lease::Lease;
use super::pool::{Need, Pool, Shortage};
use crate::attempt::{Attempt, Attempts};

/// How often an attempt is made again because it met a reset. A case may cause resets itself.
const MOST_RESETS: u32 = 3;

/// The GPUs that one case may use.
#[derive(Clone, Copy)]
pub struct Gpus<'a> {
    pub pool: &'a Pool,
    pub need: &'a Need,
}

fn is_abrupt(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Timeout | Verdict::Crash | Verdict::Hang)
}

impl<'a> Gpus<'a> {
    /// Has `attempt` run on `lease`, or on a new one. It is told which tests to take, if this is a retry.
    /// The inner error says why nothing could run.
    pub fn attempt(
        self,
        lease: &mut Option<Lease<'a>>,
        mut attempt: impl FnMut(&Lease, Option<&HashSet<TestId>>) -> Result<Attempts>,
    ) -> Result<Result<Attempts, Shortage>> {
        let (mut done, mut tried, mut again) = (Attempts::new(), Vec::new(), None);
        let (mut retries, mut resets, mut spoilt) = (0, 0, Vec::<usize>::new());
        while retries <= self.pool.settings.retries.0 && resets <= MOST_RESETS {
            let held =
                match lease.take().map_or_else(|| self.pool.lease(self.need, &tried), |it| Ok(Ok(it)))? {
                    Ok(held) => held,
                    Err(shortage) if again.is_none() => return Ok(Err(shortage)),
                    Err(_) => break,
                };
            spoilt.drain(..).for_each(|at| done[at].1.is_set_aside = true);
            let started = Instant::now();
            let mut attempts = attempt(&held, again.as_ref())?;
            if gives_cause_to_probe(&held, &attempts) {
                held.probe()?;
            }
            let (sickness, met_reset) = (held.sickness(), self.pool.had_outage_since(started));
            let gpu = held.record(again.is_some());
            let (mut troubled, mut needs_other_gpu) = (HashSet::new(), false);
            for (at, (test, attempt)) in attempts.iter_mut().enumerate() {
                let blame = blame(attempt, sickness.as_deref(), met_reset);
                if let Some(blame) = blame {
                    void(attempt, blame);
                    spoilt.push(done.len() + at);
                }
                if blame.is_some() || is_abrupt(attempt.verdict) {
                    troubled.insert(test.clone());
                    needs_other_gpu |= blame.is_none() || sickness.is_some();
                }
                attempt.gpu = Some(gpu.clone());
            }
            done.extend(attempts);
            if needs_other_gpu {
                tried.extend(&held.cards);
                retries += 1;
            } else {
                *lease = Some(held).filter(|_| sickness.is_none());
                resets += 1;
            }
            if troubled.is_empty() {
                break;
            }
            again = Some(troubled);
        }
        Ok(Ok(done))
    }
}

fn gives_cause_to_probe(lease: &Lease, attempts: &Attempts) -> bool {
    let any = |fits: &dyn Fn(&Attempt) -> bool| attempts.iter().any(|(_, attempt)| fits(attempt));
    // After a driver crash, programs merely fail. One probe in a lease tells, and spares a failing repeat more.
    let is_first_failure = any(&|it| it.verdict.is_failure()) && !lease.has_seen_failure.replace(true);
    // A program that finds no device fails or skips.
    let may_lack_device = any(&|it| it.verdict.is_failure() && !it.launched)
        || (any(&|it| it.verdict == Verdict::Skip) && !any(&|it| it.launched));
    is_first_failure
        || may_lack_device
        || any(&|it| is_abrupt(it.verdict) || it.verdict == Verdict::InfraError)
}

/// Why an attempt says nothing about its test. One that ran a kernel may itself have caused the reset.
fn blame<'s>(attempt: &Attempt, sickness: Option<&'s str>, met_reset: bool) -> Option<&'s str> {
    match attempt.verdict {
        Verdict::Pass => None,
        Verdict::Skip if attempt.launched => None,
        _ if sickness.is_some() => sickness,
        verdict => (met_reset && (!attempt.launched || verdict == Verdict::InfraError))
            .then_some("the host's GPUs did not answer for a while, as during a reset"),
    }
}

fn void(Attempt { verdict, message, .. }: &mut Attempt, blame: &str) {
    if !message.starts_with(blame) {
        *message = format!("{blame}\nthe case gave {verdict} there: {message}");
    }
    *verdict = Verdict::InfraError;
}
