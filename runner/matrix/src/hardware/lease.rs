//! The sole use of some GPUs for a while, and the probes that watch over their health.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use gfxmatrix_device::Identity;
use gfxmatrix_exec::ObservedGpu;
use gfxmatrix_results::{DeviceUse, Verdict};
use itertools::Itertools;

use super::discovery::{self, Card};
use super::pool::Pool;
use super::topology::is_same_card;
use super::visibility::{self, Environment};
use crate::worker::{Attempt, Job, Lost, Refusal, Source, Worker};
use crate::{Error, sources};

/// One card's worker. It keeps its context from lease to lease.
pub(super) struct Held {
    pub card: usize,
    worker: Worker,
    /// The runtime that the worker has loaded.
    source: Option<Source>,
    is_admitted: bool,
    _lock: Option<File>,
}

impl Held {
    pub fn new(card: usize, worker: Worker) -> Self {
        Self { card, worker, source: None, is_admitted: false, _lock: None }
    }

    pub fn under(self, lock: Option<File>) -> Self {
        Self { _lock: lock, ..self }
    }
}

pub(crate) struct Lease<'p> {
    pool: &'p Pool,
    pub cards: Vec<usize>,
    held: RefCell<Vec<Held>>,
    /// Nothing has run since the last probe.
    is_probed: Cell<bool>,
    pub(super) has_seen_failure: Cell<bool>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.held.take().into_iter().for_each(|held| self.pool.take_back(held));
    }
}

impl Card {
    pub fn record(&self) -> DeviceUse {
        let Identity { model, arch, runtime, .. } = self.identity.clone();
        let (host, device, driver) = (sources::host_name(), self.id.clone(), self.driver.clone());
        DeviceUse { host, device, model, arch, driver, runtime, ..DeviceUse::default() }
    }
}

impl<'p> Lease<'p> {
    pub(super) fn new(pool: &'p Pool, held: Vec<Held>) -> Self {
        let cards = held.iter().map(|held| held.card).collect();
        Self { pool, cards, held: held.into(), is_probed: false.into(), has_seen_failure: false.into() }
    }

    /// Whether the cards are fit for use. Each is probed the first time that a run takes it.
    pub(super) fn admit(&self) -> Result<bool, Error> {
        for held in self.held.borrow_mut().iter_mut().filter(|held| !held.is_admitted) {
            held.is_admitted = self.probe_one(held)?;
        }
        Ok(self.sickness().is_none())
    }

    fn each(&self) -> impl Iterator<Item = &Card> {
        self.cards.iter().map(|at| &self.pool.cards[*at])
    }

    pub fn first(&self) -> &Card {
        &self.pool.cards[self.cards[0]]
    }

    pub fn record(&self) -> DeviceUse {
        let sickness = self.cards.iter().find_map(|at| self.pool.retirement(*at));
        DeviceUse { device: self.each().map(|card| &card.id).join("+"), sickness, ..self.first().record() }
    }

    /// Why nothing more should run here.
    pub fn sickness(&self) -> Option<String> {
        self.cards
            .iter()
            .find_map(|at| Some(format!("{}: {}", self.pool.cards[*at].id, self.pool.retirement(*at)?)))
    }

    /// Checks each card's identity and health, and retires those that fail.
    pub fn probe(&self) -> Result<(), Error> {
        if !self.is_probed.replace(true) && self.sickness().is_none() {
            self.held.borrow_mut().iter_mut().try_for_each(|held| self.probe_one(held).map(drop))?;
        }
        Ok(())
    }

    fn probe_one(&self, held: &mut Held) -> Result<bool, Error> {
        let usual = || discovery::source(self.first().vendor, None, &self.pool.stacks);
        let source = held.source.clone().unwrap_or_else(usual);
        let opened = self.open(held, source)?;
        if let (Err(cause), None) = (&opened, self.pool.retirement(held.card)) {
            self.pool.retire(held.card, cause, false);
        }
        Ok(opened.is_ok())
    }

    /// Has the worker open and probe its card, unless the error says otherwise. A card at fault is retired.
    fn open(&self, held: &mut Held, source: Source) -> Result<Result<(), String>, Error> {
        if held.source.as_ref() != Some(&source) {
            held.worker.stop();
        }
        let known = &self.pool.cards[held.card].identity;
        let essence = |it: &Identity| (it.arch.clone(), it.address.clone(), it.uuid.clone(), it.is_emulated);
        let answer = match held.worker.is_stuck() {
            true => Ok(Err(Refusal::Sick(STUCK.to_owned()))),
            false => held.worker.open_gpu(&source, self.pool.settings.probe_timeout),
        };
        let refusal = match answer {
            Ok(Ok(found)) if essence(&found) == essence(known) => {
                held.source = Some(source);
                return Ok(Ok(()));
            }
            Ok(Ok(Identity { model, arch, address, .. })) => {
                Refusal::Sick(format!("another device answers in its place: {model}, {arch}, at {address}"))
            }
            Ok(Err(refusal)) => refusal,
            Err(Lost::Interrupted) => return Err(Error::Interrupted),
            Err(lost @ Lost::Broken(_)) => Refusal::Elsewhere(lost.to_string()),
            Err(lost) => Refusal::Sick(format!("its probe failed: {lost}")),
        };
        held.worker.stop();
        held.source = None;
        if let Refusal::Sick(cause) | Refusal::Busy(cause) = &refusal {
            self.pool.retire(held.card, cause, matches!(refusal, Refusal::Sick(_)));
        }
        let (Refusal::Sick(cause) | Refusal::Busy(cause) | Refusal::Elsewhere(cause)) = refusal;
        Ok(Err(cause))
    }

    /// One attempt in the first card's worker, with the runtime in `rocm` if that has one.
    pub fn attempt(&self, job: &Job, rocm: Option<&Path>, timeout: Duration) -> Result<Attempt, Lost> {
        let (held, source) =
            (&mut self.held.borrow_mut()[0], discovery::source(self.first().vendor, rocm, &self.pool.stacks));
        // Making a context takes time, which must not count against the case.
        if (held.source.as_ref() != Some(&source) || !held.worker.is_running())
            && let Err(cause) = self.open(held, source).map_err(|_| Lost::Interrupted)?
        {
            return Ok(Attempt::new(Verdict::InfraError, cause));
        }
        self.is_probed.set(false);
        let attempt = held.worker.attempt_on_gpu(job, timeout)?;
        // A fault spoils a context for good.
        if matches!(attempt.verdict, Verdict::Crash | Verdict::Timeout | Verdict::InfraError) {
            held.worker.stop();
        }
        Ok(attempt)
    }

    /// Gives up our own contexts, which would keep a command off a device in exclusive mode.
    pub fn make_way(&self) {
        self.held.borrow_mut().iter_mut().for_each(|held| held.worker.stop());
        self.is_probed.set(false);
    }

    /// For a command that could not be killed.
    pub fn abandon(&self) {
        self.cards.iter().for_each(|at| self.pool.retire(*at, STUCK, true));
    }

    /// Shows a command these cards alone.
    pub fn environment(&self) -> Environment {
        visibility::showing(
            self.first().vendor,
            Some(&self.each().map(|card| card.entry.clone()).collect_vec()),
        )
    }

    /// Why a launch that was seen on `gpu` does not count.
    pub fn objection_to(&self, gpu: &ObservedGpu) -> Option<String> {
        let is_it = |Card { identity, .. }: &Card| {
            let is_same_arch = gpu.arch == identity.arch || identity.uuid.is_some();
            is_same_card(&gpu.address, &identity.address)
                && is_same_arch
                && gpu.is_emulated == identity.is_emulated
        };
        let seen = if gpu.is_emulated {
            "the emulator".to_owned()
        } else {
            format!("{} at {}", gpu.arch, gpu.address)
        };
        let (seen, leased) = (
            seen.trim(),
            self.each().map(|card| format!("{} at {}", card.identity.arch, card.identity.address)),
        );
        (!self.each().any(is_it))
            .then(|| format!("a kernel ran on {seen}, but the case had leased {}", { leased }.join(" and ")))
    }
}

const STUCK: &str = "a process that used it cannot be killed, and was abandoned";
