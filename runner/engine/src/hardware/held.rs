//! One card's worker, and the probes that tell a sick card from a reset or from a stack that is too old for it.

use std::collections::HashMap;
use std::fs::File;
use std::time::Instant;

use gfxmatrix_config::{Error, Result};
use gfxmatrix_device::Identity;
use gfxmatrix_process::{Lost, Worker};
use gfxmatrix_results::Verdict;

use super::pool::{Pool, Shortage};
use super::runtimes::outlast_reset;
use super::setup::{Runtime, Setup};
use super::topology::is_same_card;
use crate::worker::{Call, Fault, Refusal};

pub(super) const STUCK: &str = "a process that used it cannot be killed, and was abandoned";

/// The worker keeps its context from lease to lease.
#[derive(Default)]
pub(super) struct Held {
    pub card: usize,
    pub worker: Worker,
    /// That of the worker's process.
    setup: Setup,
    /// What came of each setup the first time.
    admitted: HashMap<Setup, Result<Identity, Shortage>>,
    /// One of its processes outlived SIGKILL.
    is_stuck: bool,
    /// The lease, while the card is in use.
    pub lock: Option<File>,
}

impl Held {
    pub fn new(card: usize) -> Self {
        Self { card, ..Self::default() }
    }

    /// The card as this setup sees it. Only the first call for each setup probes.
    /// A card that has been retired gives `InfraError`, and a healthy one that the setup cannot use `Unsupported`.
    pub fn admit(&mut self, pool: &Pool, setup: &Setup) -> Result<Result<Identity, Shortage>> {
        if !self.admitted.contains_key(setup) {
            let opened = self.open(pool, setup)?;
            self.admitted.insert(setup.clone(), opened);
        }
        Ok(self.admitted[setup].clone())
    }

    pub fn is_open_in(&mut self, setup: &Setup) -> bool {
        self.setup == *setup && self.worker.is_running()
    }

    /// Probes the card, in the context that is open if there is one.
    pub fn check(&mut self, pool: &Pool) -> Result<()> {
        let setup = if self.worker.is_running() { self.setup.clone() } else { Setup::default() };
        self.open(pool, &setup).map(drop)
    }

    /// Leaves the worker with a context in this setup. Only the setup that found a card may condemn it.
    pub fn open(&mut self, pool: &Pool, setup: &Setup) -> Result<Result<Identity, Shortage>> {
        if *setup == Setup::default() {
            // An open context may have been lost in a reset that is over.
            let open =
                self.is_open_in(setup).then(|| self.probe(pool, setup)).transpose()?.and_then(Result::ok);
            return open.map_or_else(|| self.examine(pool), |found| Ok(Ok(found)));
        }
        let mut cause = String::new();
        // The first try may have met a reset.
        for _ in 0..2 {
            match self.probe(pool, setup)? {
                Ok(found) if !self.is_stuck => return Ok(Ok(found)),
                Ok(_) => {}
                Err((_, refusal)) => cause = refusal,
            }
            if let Err(retired) = self.examine(pool)? {
                return Ok(Err(retired));
            }
        }
        let arch = &pool.cards[self.card].identity.arch;
        let runtime = match &setup.runtime {
            Runtime::Stack(folder) => format!("the stack's runtime in {}", folder.display()),
            Runtime::Host | Runtime::BehindLauncher => "the runtime".to_owned(),
        };
        let cause = format!("{runtime} cannot use a healthy {arch} for this target: {cause}");
        Ok(Err((Verdict::Unsupported, cause)))
    }

    /// Probes in new processes until the card's health is clear, and retires it unless that is good.
    fn examine(&mut self, pool: &Pool) -> Result<Result<Identity, Shortage>> {
        let (card, mut last_silence) = (self.card, None);
        let is_silent = |answer: &Result<Identity, Refusal>| matches!(answer, Err((Fault::Unclear, _)));
        let mut probe = || {
            let answer = self.probe(pool, &Setup::default())?;
            last_silence = is_silent(&answer).then(Instant::now).or(last_silence);
            Ok(answer)
        };
        let mut answer = outlast_reset(pool.settings.probe_timeout.0, &mut probe, is_silent)?;
        // One card can keep processes from starting on all, so silence proves nothing until another answers.
        let is_alone = is_silent(&answer) && pool.does_another_answer(card)?;
        if is_alone {
            answer = probe()?;
        }
        let (fault, cause) = match answer {
            Ok(_) if self.is_stuck => {
                (last_silence.map_or(Fault::Card, |_| Fault::Unclear), STUCK.to_owned())
            }
            Ok(found) => {
                last_silence.into_iter().for_each(|time| pool.note_outage(time));
                return Ok(Ok(found));
            }
            Err((Fault::Unclear, cause)) if is_alone => (Fault::Card, cause),
            Err(refusal) => refusal,
        };
        self.worker.stop();
        pool.retire(card, &cause, fault);
        Ok(Err((Verdict::InfraError, cause)))
    }

    /// Has the worker open the card unless it has done so, and checks its identity and its memory.
    fn probe(&mut self, pool: &Pool, setup: &Setup) -> Result<Result<Identity, Refusal>> {
        let (card, timeout) = (&pool.cards[self.card], pool.settings.probe_timeout.0);
        if !self.is_open_in(setup) {
            self.worker.stop();
            self.is_stuck |= self.worker.is_stuck;
            self.worker = Worker::new(pool.log.as_deref(), card.alone(setup), Some(timeout));
            self.setup = setup.clone();
        }
        let folder = if let Runtime::Stack(folder) = &setup.runtime { folder } else { &card.runtime };
        let known = &card.identity;
        let is_it = |found: &Identity| {
            setup.allows_arch(&found.arch, &known.arch)
                && is_same_card(&found.address, &known.address)
                && (&found.uuid, found.is_emulated) == (&known.uuid, known.is_emulated)
        };
        let refusal = match self.worker.call(&Call::OpenGpu(card.vendor, folder.clone()), timeout) {
            Ok(Ok(found)) if is_it(&found) => return Ok(Ok(found)),
            Ok(Ok(Identity { model, arch, address, .. })) => {
                (Fault::Card, format!("another device answers in its place: {model}, {arch}, at {address}"))
            }
            Ok(Err(refusal)) => refusal,
            Err(Lost::Interrupted) => return Err(Error::Interrupted),
            Err(lost @ Lost::Broken(_)) => (Fault::Elsewhere, lost.to_string()),
            Err(lost) => (Fault::Unclear, format!("its probe failed: {lost}")),
        };
        self.worker.stop();
        Ok(Err(refusal))
    }
}
