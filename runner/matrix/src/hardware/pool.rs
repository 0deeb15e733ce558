//! A host's GPUs, shared out among the threads of one run and among runners.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use gfxmatrix_device::Vendor;
use gfxmatrix_isa::Target;
use itertools::Itertools;

use super::discovery::{Card, Standing, Survey, Surveyor};
use super::lease::{Held, Lease};
use super::state::{LEASE, State, TURN};
use super::visibility;
use crate::config::devices::{DeviceSettings, Expected};
use crate::globs::Globs;
use crate::worker::Worker;
use crate::{Error, Matrix, interrupt, sources};

/// How often a waiting thread tries a lease that another runner holds.
const POLL: Duration = Duration::from_millis(10);
/// After this long with no try, a wait for a lease counts as a new one.
const PAUSE: Duration = Duration::from_secs(10);

/// What a case asks for: `count` of these cards, the earlier ones by preference.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Need {
    pub cards: Vec<usize>,
    pub count: usize,
}

pub(crate) struct Pool {
    pub cards: Vec<Card>,
    pub settings: DeviceSettings,
    pub(super) surveys: Vec<Survey>,
    pub(super) stacks: Vec<PathBuf>,
    pub(super) state: State,
    slots: Mutex<Vec<Slot>>,
    freed: Condvar,
}

struct Slot {
    /// Absent while one of our threads has the card.
    idle: Option<Held>,
    /// Why this run no longer uses it.
    retired: Option<String>,
    /// The first and the last of the tries that other runners have foiled, one after another.
    wanted: Option<(Instant, Instant)>,
}

impl Pool {
    /// Looks for the GPUs of these targets; without `targets`, for all. Runtimes print to `log`.
    pub fn discover(
        matrix: Option<&Matrix>,
        targets: Option<&[&Target]>,
        log: Option<&Path>,
    ) -> Result<Self, Error> {
        let settings = matrix.map(|matrix| matrix.devices.clone()).unwrap_or_default();
        let toolchains = matrix.iter().flat_map(|matrix| &matrix.toolchains);
        let stacks: Vec<_> = toolchains.filter_map(|toolchain| toolchain.stack.runtime.clone()).collect();
        let any_target =
            |fits: &dyn Fn(&Target) -> bool| targets.is_none_or(|all| all.iter().any(|it| fits(it)));
        let (state, wanted) = (State::new(), |arch: &str| any_target(&|target| target.is_served_by(arch)));
        let surveyor = Surveyor { settings: &settings, state: &state, stacks: &stacks, log };
        let vendors = [Vendor::Amd, Vendor::Nvidia]
            .into_iter()
            .filter(|it| any_target(&|target| Vendor::of(target) == *it));
        let surveys: Vec<_> = vendors.map(|vendor| surveyor.survey(vendor, &wanted)).try_collect()?;
        let cards: Vec<_> = surveys.iter().flat_map(|survey| survey.cards.clone()).collect();
        let slot = |(index, card): (usize, &Card)| {
            let environment = visibility::showing(card.vendor, Some(std::slice::from_ref(&card.entry)));
            let retired = match &card.standing {
                Standing::Usable => None,
                Standing::Sick(cause) | Standing::Withheld(cause) => Some(cause.clone()),
            };
            let worker = Worker::for_gpu(log, environment, settings.probe_timeout);
            Slot { idle: Some(Held::new(index, worker)), retired, wanted: None }
        };
        let slots = Mutex::new(cards.iter().enumerate().map(slot).collect());
        Ok(Self { cards, settings, surveys, stacks, state, slots, freed: Condvar::new() })
    }

    fn survey_for(&self, target: &Target) -> Option<&Survey> {
        self.surveys.iter().find(|survey| survey.vendor == Vendor::of(target))
    }

    /// The error says what was found instead.
    pub fn need(&self, target: &Target, count: usize) -> Result<Need, String> {
        let cards: Vec<_> = self.cards.iter().positions(|card| card.serves(target)).collect();
        if cards.len() >= count {
            return Ok(Need { cards, count });
        }
        let describe = |card: &Card| match &card.standing {
            Standing::Withheld(cause) if target.is_served_by(&card.identity.arch) => {
                format!("{} ({cause})", card.identity.arch)
            }
            _ => card.identity.arch.clone(),
        };
        let kinds = self.cards.iter().map(describe).sorted().dedup_with_count();
        let found = match kinds.map(|(count, kind)| format!("{count} {kind}")).join(", ") {
            none if none.is_empty() => {
                self.survey_for(target).and_then(|it| it.absence.clone()).unwrap_or_default()
            }
            found => format!("it has {found}"),
        };
        let wanted =
            if count == 1 { format!("no {target} GPU") } else { format!("fewer than {count} {target} GPUs") };
        Err(format!("{} has {wanted}: {found}", sources::host_name()))
    }

    pub fn has_usable(&self, target: &Target) -> bool {
        self.usable(target) > 0
    }

    /// How many real GPUs could serve it.
    fn usable(&self, target: &Target) -> usize {
        let fits = |card: &&Card| {
            card.standing == Standing::Usable && card.serves(target) && !card.identity.is_emulated
        };
        self.cards.iter().filter(fits).count()
    }

    pub fn is_broken_for(&self, target: &Target) -> bool {
        self.survey_for(target).is_some_and(|survey| survey.is_broken)
    }

    /// How the usable cards fall short of `[[devices.expect]]`, for one target's processor or for all.
    pub fn shortfall(&self, target: Option<&Target>) -> Option<String> {
        let host = sources::host_name();
        let lack = |Expected { hosts, target: listed, count }: &Expected| {
            let applies = target.is_none_or(|target| target.base_processor() == listed.base_processor());
            // A job cannot see beyond its allocation.
            let count = self.survey_for(listed)?.allocated.map_or(*count, |allocated| allocated.min(*count));
            let found = self.usable(listed);
            (applies && found < count && Globs::new(hosts).matches(&host))
                .then(|| format!("{host} has {found} of the {count} {listed} GPUs that [devices] expects"))
        };
        Some(self.settings.inventory.iter().filter_map(lack).join("; ")).filter(|lacks| !lacks.is_empty())
    }

    fn slots(&self) -> MutexGuard<'_, Vec<Slot>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for healthy cards, other than those to `avoid`. The inner error says why there will be none.
    pub fn lease(&self, need: &Need, avoid: &[usize]) -> Result<Result<Lease<'_>, String>, Error> {
        let (mut turns, mut slots) = (HashMap::new(), self.slots());
        while !interrupt::is_raised() {
            let is_open = |at: &usize| !avoid.contains(at) && slots[*at].retired.is_none();
            let open: Vec<_> = need.cards.iter().copied().filter(is_open).collect();
            if open.len() < need.count {
                let state =
                    |at: &usize| Some(format!("{}: {}", self.cards[*at].id, slots[*at].retired.as_ref()?));
                let causes = need.cards.iter().filter_map(state).join("; ");
                return Ok(Err(format!("no healthy GPU is left: {causes}\nhelp: see `gfxmatrix devices`")));
            }
            let mut locks = Vec::new();
            for at in open {
                if locks.len() < need.count && slots[at].idle.is_some() {
                    locks.extend(self.try_take(at, &mut slots[at], &mut turns).map(|lock| (at, lock)));
                }
            }
            if locks.len() < need.count {
                // Two runners that each kept a part of what they need would wait for ever.
                turns.retain(|_, _| need.count == 1);
                drop(locks);
                slots = self.freed.wait_timeout(slots, POLL).unwrap_or_else(PoisonError::into_inner).0;
                continue;
            }
            let held =
                locks.into_iter().filter_map(|(at, lock)| Some(slots[at].idle.take()?.under(lock))).collect();
            drop(slots);
            turns.clear();
            let lease = Lease::new(self, held);
            if lease.admit()? {
                return Ok(Ok(lease));
            }
            drop(lease);
            slots = self.slots();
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
                turns.extend(self.state.try_lock(id, TURN)?.map(|turn| (at, turn)));
            }
            if turns.contains_key(&at) { self.state.try_lock(id, LEASE) } else { Ok(None) }
        };
        let (lock, limit) = (lock(), self.settings.lease_timeout);
        let since = slot
            .wanted
            .filter(|(_, last)| last.elapsed() < PAUSE)
            .map_or_else(Instant::now, |(first, _)| first);
        let waited = slot.wanted.insert((since, Instant::now())).0.elapsed();
        slot.retired = match (lock, self.state.quarantine_of(id)) {
            (_, Some(quarantine)) => Some(quarantine),
            (Err(cause), _) => Some(self.state.explain(&cause)),
            (Ok(Some(lock)), _) => {
                slot.wanted = None;
                return Some(Some(lock));
            }
            (Ok(None), _) => (waited > limit).then(|| {
                let holder = self.state.holder(id).unwrap_or_else(|| "another runner".to_owned());
                format!("still leased to {holder} after {}", humantime::format_duration(limit))
            }),
        };
        None
    }

    /// Takes a card out of this run; with `is_sick`, out of every run until someone clears it.
    pub(super) fn retire(&self, at: usize, cause: &str, is_sick: bool) {
        let Card { id, identity, .. } = &self.cards[at];
        let is_marked = is_sick && !identity.is_emulated && self.state.quarantine(id, cause).is_ok();
        let marked = self.state.quarantine_of(id).filter(|_| is_marked);
        self.slots()[at].retired = Some(marked.unwrap_or_else(|| cause.to_owned()));
    }

    pub(super) fn retirement(&self, at: usize) -> Option<String> {
        self.slots()[at].retired.clone()
    }

    /// Those of the cards that are out of use, with the causes.
    pub fn casualties(&self, need: &Need) -> Vec<(&Card, String)> {
        let retired = need.cards.iter().filter_map(|at| Some((&self.cards[*at], self.retirement(*at)?)));
        retired.collect()
    }

    pub(super) fn take_back(&self, held: Held) {
        let at = held.card;
        self.slots()[at].idle = Some(held.under(None));
        self.freed.notify_all();
    }
}
