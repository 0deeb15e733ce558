//! The sole use of some GPUs for a while.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use gfxmatrix_config::Result;
use gfxmatrix_device::Identity;
use gfxmatrix_exec::ObservedGpu;
use gfxmatrix_process::{Environment, Lost};
use gfxmatrix_results::{DeviceUse, Verdict};
use itertools::Itertools;

use super::discovery::Card;
use super::held::{Held, STUCK};
use super::pool::{Pool, Shortage};
use super::setup::{Runtime, Setup};
use super::topology::is_same_card;
use crate::attempt::{Attempt, OnGpu};
use crate::worker::{Call, Fault, Job};

pub struct Lease<'p> {
    pool: &'p Pool,
    pub cards: Vec<usize>,
    setup: Setup,
    /// The cards as the setup's runtime describes them.
    described: Vec<Card>,
    held: RefCell<Vec<Held>>,
    /// The arch of the last launch that was observed. A command may choose its own XNACK mode.
    observed_arch: RefCell<Option<String>>,
    /// Nothing has run since the last probe.
    is_probed: Cell<bool>,
    pub(super) has_seen_failure: Cell<bool>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.held.take().into_iter().for_each(|held| self.pool.take_back(held));
    }
}

impl<'p> Lease<'p> {
    /// Each card is probed the first time that a run takes it in this setup.
    pub(super) fn admit(pool: &'p Pool, held: Vec<Held>, setup: &Setup) -> Result<Result<Self, Shortage>> {
        let (cards, setup) = (held.iter().map(|held| held.card).collect(), setup.clone());
        let (described, observed_arch, is_probed, has_seen_failure) = Default::default();
        let held = held.into();
        let mut lease =
            Self { pool, cards, setup, described, held, observed_arch, is_probed, has_seen_failure };
        for held in lease.held.get_mut() {
            let mut identity = match held.admit(pool, &lease.setup)? {
                Ok(identity) => identity,
                Err(unfit) => return Ok(Err(unfit)),
            };
            if lease.setup.runtime == Runtime::BehindLauncher {
                (identity.runtime, identity.folder) = Default::default();
            }
            lease.described.push(Card { identity, ..pool.cards[held.card].clone() });
        }
        Ok(Ok(lease))
    }

    pub fn first(&self) -> &Card {
        &self.described[0]
    }

    /// What an attempt that ends now records of its device.
    pub fn record(&self, is_retry: bool) -> Arc<OnGpu> {
        let (first, device) = (self.first().record(), self.described.iter().map(|card| &card.id).join("+"));
        let sickness = self.cards.iter().find_map(|at| self.pool.retirement(*at));
        let arch = self.observed_arch.borrow().clone().unwrap_or(first.arch);
        let is_emulated = self.first().identity.is_emulated;
        OnGpu { record: DeviceUse { device, sickness, arch, ..first }, is_emulated, is_retry }.into()
    }

    /// Why nothing more should run here.
    pub fn sickness(&self) -> Option<String> {
        self.pool.sicknesses(&self.cards).into_iter().next()
    }

    /// Checks each card's identity and health, and retires those that fail.
    pub fn probe(&self) -> Result<()> {
        if !self.is_probed.replace(true) && self.sickness().is_none() {
            self.held.borrow_mut().iter_mut().try_for_each(|held| held.check(self.pool))?;
        }
        Ok(())
    }

    /// One attempt in the first card's worker.
    pub fn attempt(&self, job: &Job, timeout: Duration) -> Result<Attempt, Lost> {
        let held = &mut self.held.borrow_mut()[0];
        // Making a context takes time, which must not count against the case.
        if !held.is_open_in(&self.setup)
            && let Err((_, cause)) = held.open(self.pool, &self.setup).map_err(|_| Lost::Interrupted)?
        {
            return Ok(Attempt::new(Verdict::InfraError, cause));
        }
        self.is_probed.set(false);
        let attempt: Attempt = held.worker.call(&Call::AttemptOnGpu(job.clone()), timeout)?;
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

    /// For a command that could not be killed. Another card's reset may hold it, so only a probe quarantines.
    pub fn abandon(&self) {
        // The only error is an interrupt, which the next step meets again.
        let _ = self.probe();
        let unretired = self.cards.iter().filter(|at| self.pool.retirement(**at).is_none());
        unretired.for_each(|at| self.pool.retire(*at, STUCK, Fault::Unclear));
    }

    /// Shows a command these cards alone.
    pub fn environment(&self) -> Environment {
        let entries = self.described.iter().map(|card| card.entry.clone()).collect_vec();
        self.setup.environment(self.first().vendor, &entries)
    }

    /// Why a launch that was seen on `gpu` does not count. If it does, the lease records the arch that it had.
    pub fn objection_to(&self, gpu: &ObservedGpu) -> Option<String> {
        let leased = || self.described.iter().map(|card| &card.identity);
        let is_card =
            |it: &&Identity| is_same_card(&gpu.address, &it.address) && gpu.is_emulated == it.is_emulated;
        if leased().filter(is_card).any(|it| self.setup.allows_arch(&gpu.arch, &it.arch) || it.uuid.is_some())
        {
            self.observed_arch.replace(self.first().identity.uuid.is_none().then(|| gpu.arch.clone()));
            return None;
        }
        let seen =
            if gpu.is_emulated { "the emulator".into() } else { format!("{} at {}", gpu.arch, gpu.address) };
        let leased = leased().map(|it| format!("{} at {}", it.arch, it.address)).join(" and ");
        Some(format!("a kernel ran on {}, but the case had leased {leased}", seen.trim()))
    }
}
