//! Attempts on GPUs: what a sick device did counts for nothing, and a hang or a crash gets a second opinion.

use std::collections::HashSet;
use std::sync::Arc;

use gfxmatrix_results::Verdict;

use super::lease::Lease;
use super::pool::{Need, Pool};
use crate::Error;
use crate::command::Attempts;
use crate::worker::{Attempt, OnGpu};

/// The GPUs that one case may use.
#[derive(Clone, Copy)]
pub(crate) struct Gpus<'a> {
    pub pool: &'a Pool,
    pub need: &'a Need,
}

fn is_violent(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Timeout | Verdict::Crash | Verdict::Hang)
}

impl<'a> Gpus<'a> {
    /// Has `attempt` run on `lease`, or on a new one. It is told which tests to take, if this is a retry.
    /// The inner error says why nothing could run.
    pub fn attempt(
        self,
        lease: &mut Option<Lease<'a>>,
        mut attempt: impl FnMut(&Lease, Option<&HashSet<String>>) -> Result<Attempts, Error>,
    ) -> Result<Result<Attempts, String>, Error> {
        let (mut done, mut tried, mut again) = (Attempts::new(), Vec::new(), None);
        for _ in 0..=self.pool.settings.retries {
            let held =
                match lease.take().map_or_else(|| self.pool.lease(self.need, &tried), |held| Ok(Ok(held)))? {
                    Ok(held) => held,
                    Err(cause) if again.is_none() => return Ok(Err(cause)),
                    Err(_) => break,
                };
            for (_, earlier) in &mut done {
                earlier.is_set_aside = earlier.verdict == Verdict::InfraError && earlier.was_on_sick_gpu();
            }
            let mut attempts = attempt(&held, again.as_ref())?;
            let troubled = examine(&held, &mut attempts, again.is_some())?;
            done.extend(attempts);
            if troubled.is_empty() {
                *lease = Some(held).filter(|held| held.sickness().is_none());
                break;
            }
            tried.extend(&held.cards);
            again = Some(troubled);
        }
        Ok(Ok(done))
    }
}

/// Probes the device if the attempts give cause, and marks them with it. Returns the tests to try elsewhere.
fn examine(lease: &Lease, attempts: &mut Attempts, is_retry: bool) -> Result<HashSet<String>, Error> {
    let any = |fits: fn(Verdict) -> bool| attempts.iter().any(|(_, attempt)| fits(attempt.verdict));
    // After a driver crash, programs merely fail. One probe in a lease tells, and spares a failing repeat more.
    let is_first_failure = any(Verdict::is_failure) && !lease.has_seen_failure.replace(true);
    if is_first_failure || any(is_violent) || any(|verdict| verdict == Verdict::InfraError) {
        lease.probe()?;
    }
    let (sickness, mut troubled) = (lease.sickness(), HashSet::new());
    let gpu =
        Arc::new(OnGpu { record: lease.record(), is_emulated: lease.first().identity.is_emulated, is_retry });
    for (test, attempt) in attempts {
        let Attempt { verdict, message, .. } = attempt;
        let blame = sickness.as_ref().filter(|_| !matches!(verdict, Verdict::Pass | Verdict::Skip));
        if blame.is_some() || is_violent(*verdict) {
            troubled.insert(test.clone());
        }
        if let Some(sickness) = blame.filter(|sickness| !message.starts_with(*sickness)) {
            (*verdict, *message) =
                (Verdict::InfraError, format!("{sickness}\nthe case gave {verdict} there: {message}"));
        }
        attempt.gpu = Some(gpu.clone());
    }
    Ok(troubled)
}
