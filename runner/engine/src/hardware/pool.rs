//! A host's GPUs, shared out among the threads of one run and among runners.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gfxmatrix_build::sources;
use gfxmatrix_config::devices::{DeviceSettings, ExpectedGpus};
use gfxmatrix_config::{CaseSpec, Error, Globs, Matrix, Recipe, Result};
use gfxmatrix_device::Vendor;
use gfxmatrix_isa::Target;
use gfxmatrix_process::interrupt;
use gfxmatrix_results::Verdict;
use itertools::Itertools;
use parking_lot::{Condvar, Mutex};

use super::discovery::{Card, Discovered, Discovery, Standing, Targets};
use super::held::Held;
use super::lease::Lease;
use super::runtimes::{self, Lister};
use super::setup::{Runtime, Setup};
use super::state::{self, LEASE, TURN};
use crate::worker::Fault;

/// How often a waiting thread tries a lease that another runner holds.
const POLL: Duration = Duration::from_millis(10);
/// After this long with no try, a wait for a lease counts as a new one.
const PAUSE: Duration = Duration::from_secs(10);

/// What a case asks for: `count` of these cards, the earlier ones by preference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Need {
    pub cards: Vec<usize>,
    pub count: usize,
    pub setup: Setup,
}

type Log<'a> = Option<&'a Path>;

/// What a case gets for want of a lease, and why.
pub type Shortage = (Verdict, String);

pub struct Pool {
    pub cards: Vec<Card>,
    pub settings: DeviceSettings,
    pub(super) surveys: Vec<Discovered>,
    pub(super) log: Option<PathBuf>,
    slots: Mutex<Vec<Slot>>,
    freed: Condvar,
    /// The last time that a card failed a probe, and later passed one.
    outage: Mutex<Option<Instant>>,
}

struct Slot {
    /// Absent while one of our threads has the card.
    idle: Option<Held>,
    /// Why this run no longer uses it.
    retired: Option<String>,
    has_failed_probe: bool,
    /// The first and the last of the tries that other runners have foiled, one after another.
    wanted: Option<(Instant, Instant)>,
}

impl Pool {
    /// Looks for the GPUs of these targets; without `targets`, for all. Runtimes print to `log`.
    /// With `waits`, a card that no runtime lists is waited for as long as a reset may take.
    pub fn discover(matrix: Option<&Matrix>, targets: Targets, log: Log, waits: bool) -> Result<Self> {
        let settings = matrix.map(|matrix| matrix.devices.clone()).unwrap_or_default();
        let toolchains = matrix.iter().flat_map(|matrix| &matrix.toolchains);
        let stacks: Vec<_> = toolchains.filter_map(|toolchain| toolchain.stack.runtime.clone()).collect();
        let survey = |vendor| {
            let lister = Lister { vendor, timeout: settings.probe_timeout.0, log };
            Discovery { lister, stacks: &stacks, targets, is_patient: waits, of_python: OnceLock::new() }
                .survey()
        };
        let is_used =
            |it: &Vendor| targets.is_none_or(|all| all.iter().any(|target| Vendor::of(target) == *it));
        let surveys: Vec<_> =
            [Vendor::Amd, Vendor::Nvidia].into_iter().filter(is_used).map(survey).try_collect()?;
        let cards: Vec<_> = surveys.iter().flat_map(|survey| survey.cards.clone()).collect();
        let slot = |(index, card): (usize, &Card)| {
            let retired = match &card.standing {
                Standing::Usable => None,
                Standing::Sick(cause) | Standing::Withheld(cause) => Some(cause.clone()),
            };
            Slot { idle: Some(Held::new(index)), retired, has_failed_probe: false, wanted: None }
        };
        let (slots, log) =
            (Mutex::new(cards.iter().enumerate().map(slot).collect()), log.map(Path::to_owned));
        let (freed, outage) = Default::default();
        Ok(Self { cards, settings, surveys, log, slots, freed, outage })
    }

    fn survey_for(&self, target: &Target) -> Option<&Discovered> {
        self.surveys.iter().find(|survey| survey.vendor == Vendor::of(target))
    }

    /// The error says what was found instead.
    pub fn need(&self, target: &Target, count: usize) -> Result<Need, String> {
        let cards: Vec<_> = self.cards.iter().positions(|card| card.serves(target)).collect();
        if cards.len() >= count {
            return Ok(Need { cards, count, setup: Setup::default() });
        }
        let describe = |card: &Card| match &card.standing {
            Standing::Withheld(why) if card.matches(target) => format!("{} ({why})", card.identity.arch),
            _ => card.identity.arch.clone(),
        };
        let kinds = self.cards.iter().map(describe).sorted().dedup_with_count();
        let absence = self.survey_for(target).and_then(|it| it.absence.clone()).unwrap_or_default();
        let found = format!("it has {}", kinds.map(|(count, kind)| format!("{count} {kind}")).join(", "));
        let found = if self.cards.is_empty() { absence } else { found };
        let is_withheld = self.cards.iter().any(|card| card.matches(target) && !card.serves(target));
        let kind = if is_withheld { format!("usable {target}") } else { target.to_string() };
        let wanted =
            if count == 1 { format!("no {kind} GPU") } else { format!("fewer than {count} {kind} GPUs") };
        Err(format!("{} has {wanted}: {found}", sources::host_name()))
    }

    /// The same for a case, in its own setup.
    pub fn need_of(&self, recipe: Recipe, case: &CaseSpec) -> Result<Need, String> {
        let need = self.need(&recipe.target.target, case.command().map_or(1, |case| case.gpus))?;
        match Setup::of(recipe, case) {
            // On another runtime, the result would be filed under a stack that did not run it.
            Setup { runtime: Runtime::Stack(folder), .. } if !runtimes::is_in(Vendor::Amd, &folder) => {
                Err(format!("the stack has no {} in {}", Vendor::Amd.library(), folder.display()))
            }
            setup => Ok(Need { setup, ..need }),
        }
    }

    /// Whether its cards are our own drop-in runtime.
    pub fn is_emulated(&self, need: &Need) -> bool {
        self.cards[need.cards[0]].identity.is_emulated
    }

    /// Whether a card has the target's processor, whatever its features and whether or not it can be used.
    pub fn has_processor_of(&self, target: &Target) -> bool {
        let mut processors = self.cards.iter().filter_map(|card| card.identity.arch.split(':').next());
        processors.any(|processor| target.is_served_by(processor))
    }

    /// How many real GPUs could serve it.
    pub fn usable(&self, target: &Target) -> usize {
        let real = self.cards.iter().filter(|it| it.standing == Standing::Usable && !it.identity.is_emulated);
        real.filter(|card| card.matches(target)).count()
    }

    pub fn is_broken_for(&self, target: &Target) -> bool {
        self.survey_for(target).is_some_and(|survey| survey.is_broken)
    }

    /// How the usable cards fall short of `[[devices.expect]]`, for one target's processor or for all.
    pub fn shortfall(&self, target: Option<&Target>) -> Option<String> {
        let lack = |expected: &ExpectedGpus| {
            let (hosts, listed, count) = (&expected.host.0, &expected.target.0, expected.count.0 as usize);
            let applies = target.is_none_or(|target| target.base_processor() == listed.base_processor());
            // A job cannot see beyond its allocation.
            let count = self.survey_for(listed)?.allocated.map_or(count, |allocated| allocated.min(count));
            let (found, host) = (self.usable(listed), sources::host_name());
            (applies && found < count && Globs::new(hosts).matches(&host))
                .then(|| format!("{host} has {found} of the {count} {listed} GPUs that [devices] expects"))
        };
        Some(self.settings.expect.iter().filter_map(lack).join("; ")).filter(|lacks| !lacks.is_empty())
    }

    /// Waits for healthy cards, other than those to `avoid`.
    pub fn lease(&self, need: &Need, avoid: &[usize]) -> Result<Result<Lease<'_>, Shortage>> {
        let (mut turns, mut slots) = (HashMap::new(), self.slots.lock());
        while !interrupt::is_raised() {
            let is_open = |at: &usize| !avoid.contains(at) && slots[*at].retired.is_none();
            let open: Vec<_> = need.cards.iter().copied().filter(is_open).collect();
            if open.len() < need.count {
                drop(slots);
                let causes = self.sicknesses(&need.cards).join("; ");
                let cause = format!("no healthy GPU is left: {causes}\nhelp: see `gfxmatrix devices`");
                return Ok(Err((Verdict::InfraError, cause)));
            }
            let take = |at: usize| {
                slots[at].idle.as_ref()?;
                Some((at, self.try_take(at, &mut slots[at], &mut turns)?))
            };
            let locks = open.into_iter().filter_map(take).take(need.count).collect_vec();
            if locks.len() < need.count {
                // Two runners that each kept a part of what they need would wait for ever.
                turns.retain(|_, _| need.count == 1);
                drop(locks);
                self.freed.wait_for(&mut slots, POLL);
                continue;
            }
            let mut held = Vec::from_iter(locks.iter().filter_map(|(at, _)| slots[*at].idle.take()));
            held.iter_mut().zip(locks).for_each(|(held, (_, lock))| held.lock = lock);
            drop(slots);
            turns.clear();
            match Lease::admit(self, held, &need.setup)? {
                // One of the cards has been retired, and others may be left.
                Err((Verdict::InfraError, _)) => slots = self.slots.lock(),
                admitted => return Ok(admitted),
            }
        }
        Err(Error::Interrupted)
    }

    /// Our own emulator belongs to this run alone, and so comes with no lock.
    fn try_take(&self, at: usize, slot: &mut Slot, turns: &mut HashMap<usize, File>) -> Option<Option<File>> {
        let Card { id, identity, .. } = &self.cards[at];
        if identity.is_emulated {
            return Some(None);
        }
        let mut lock = || -> io::Result<Option<File>> {
            if !turns.contains_key(&at) {
                turns.extend(state::try_lock(id, TURN)?.map(|turn| (at, turn)));
            }
            if turns.contains_key(&at) { state::try_lock(id, LEASE) } else { Ok(None) }
        };
        let (lock, limit) = (lock(), self.settings.lease_timeout.0);
        let since =
            slot.wanted.filter(|(_, last)| last.elapsed() < PAUSE).map_or_else(Instant::now, |it| it.0);
        let waited = slot.wanted.insert((since, Instant::now())).0.elapsed();
        slot.retired = match (lock, state::quarantine_of(id)) {
            (_, Some(quarantine)) => Some(quarantine),
            (Err(cause), _) => Some(state::explain(&cause)),
            (Ok(Some(lock)), _) => {
                slot.wanted = None;
                return Some(Some(lock));
            }
            (Ok(None), _) => (waited > limit).then(|| {
                let holder = state::holder(id).unwrap_or_else(|| "another runner".to_owned());
                format!("still leased to {holder} after {}", humantime::format_duration(limit))
            }),
        };
        None
    }

    /// Takes a card out of this run.
    pub(super) fn retire(&self, at: usize, cause: &str, fault: Fault) {
        let Card { id, identity, .. } = &self.cards[at];
        let is_marked = fault == Fault::Card && !identity.is_emulated && state::quarantine(id, cause).is_ok();
        let marked = state::quarantine_of(id).filter(|_| is_marked);
        let slot = &mut self.slots.lock()[at];
        slot.retired = Some(marked.unwrap_or_else(|| cause.to_owned()));
        slot.has_failed_probe = fault != Fault::Elsewhere;
    }

    pub(super) fn has_failed_probe(&self, at: usize) -> bool {
        self.slots.lock()[at].has_failed_probe
    }

    /// Whether a new process finds another of this run's cards.
    pub(super) fn does_another_answer(&self, at: usize) -> Result<bool> {
        let (vendor, timeout) = (self.cards[at].vendor, self.settings.probe_timeout.0);
        let is_other =
            |it: &usize| *it != at && self.cards[*it].vendor == vendor && self.retirement(*it).is_none();
        let lister = Lister { vendor, timeout, log: self.log.as_deref() };
        (0..self.cards.len()).find(is_other).map_or(Ok(false), |other| self.cards[other].answers(lister))
    }

    pub(super) fn note_outage(&self, time: Instant) {
        let mut outage = self.outage.lock();
        *outage = outage.max(Some(time));
    }

    /// Whether a healthy card has failed a probe since then, as all do during a reset.
    pub(super) fn had_outage_since(&self, start: Instant) -> bool {
        *self.outage.lock() >= Some(start)
    }

    pub(super) fn retirement(&self, at: usize) -> Option<String> {
        self.slots.lock()[at].retired.clone()
    }

    pub(super) fn sicknesses(&self, cards: &[usize]) -> Vec<String> {
        self.casualties(cards).iter().map(|(card, cause)| format!("{}: {cause}", card.id)).collect()
    }

    /// Those of the cards that are out of use, with the causes.
    pub fn casualties(&self, cards: &[usize]) -> Vec<(&Card, String)> {
        cards.iter().filter_map(|at| Some((&self.cards[*at], self.retirement(*at)?))).collect()
    }

    pub(super) fn take_back(&self, mut held: Held) {
        let at = held.card;
        held.lock = None;
        self.slots.lock()[at].idle = Some(held);
        self.freed.notify_all();
    }
}
