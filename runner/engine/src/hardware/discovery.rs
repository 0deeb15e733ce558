//! Finds a host's GPUs, and for each a runtime that can use it.

use std::iter::once_with;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::thread;

use gfxmatrix_build::sources;
use gfxmatrix_config::Result;
use gfxmatrix_device::{Identity, Vendor};
use gfxmatrix_isa::Target;
use gfxmatrix_process::Environment;
use gfxmatrix_results::DeviceUse;

use super::runtimes::{self, Listed, Lister, Miss, outlast_reset};
use super::setup::{Setup, with_xnack, xnack_of};
use super::topology::{self, GpuNode, is_same_card};
use super::{state, visibility};

/// One GPU, or one partition of it.
#[derive(Clone, Debug)]
pub struct Card {
    /// The same for every process on the host, whatever it may see.
    pub id: String,
    pub vendor: Vendor,
    /// Only the processor and the address, if the runtime did not say more.
    pub identity: Identity,
    /// Its arch in the other XNACK mode, if a target needs that and the card has it.
    pub other_arch: Option<String>,
    /// The folder of the runtime that found it; empty for the loader's path.
    pub runtime: PathBuf,
    pub driver: String,
    /// Its entry in a visibility mask.
    pub entry: String,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    Usable,
    /// It should serve its target and cannot, which is the machine's fault.
    Sick(String),
    /// It is not ours to use, or no runtime here can use it, so it counts as absent.
    Withheld(String),
}

/// What was found of one vendor.
pub(super) struct Discovered {
    pub vendor: Vendor,
    pub cards: Vec<Card>,
    /// Why there are no cards.
    pub absence: Option<String>,
    /// The runtime crashed or did not answer, and no one card is to blame.
    pub is_broken: bool,
    /// How many devices an inherited mask names.
    pub allocated: Option<usize>,
}

/// Cards that none of these needs are not disturbed. Without any, all are asked.
pub type Targets<'a> = Option<&'a [&'a Target]>;

pub(super) struct Discovery<'a> {
    pub lister: Lister<'a>,
    /// The ROCm folders of the matrix's stacks.
    pub stacks: &'a [PathBuf],
    pub targets: Targets<'a>,
    /// Whether to wait for a card that no runtime lists, since the host may be in a reset.
    pub is_patient: bool,
    /// Python is asked only once, and only if no other runtime will do.
    pub of_python: OnceLock<Vec<PathBuf>>,
}

impl Card {
    /// Whether it is the target's GPU, usable or not.
    pub fn matches(&self, target: &Target) -> bool {
        [&self.identity.arch].into_iter().chain(&self.other_arch).any(|arch| target.is_served_by(arch))
    }

    pub fn serves(&self, target: &Target) -> bool {
        !matches!(self.standing, Standing::Withheld(_)) && self.matches(target)
    }

    pub fn record(&self) -> DeviceUse {
        let Identity { model, arch, runtime, .. } = self.identity.clone();
        let (host, device, driver) = (sources::host_name(), self.id.clone(), self.driver.clone());
        DeviceUse { host, device, model, arch, driver, runtime, ..DeviceUse::default() }
    }

    /// Shows a process this card alone.
    pub(super) fn alone(&self, setup: &Setup) -> Environment {
        setup.environment(self.vendor, std::slice::from_ref(&self.entry))
    }

    /// Whether a new process finds it. That makes no context, so it needs no lease.
    pub(super) fn answers(&self, lister: Lister) -> Result<bool> {
        Ok(lister.list(&self.runtime, &self.alone(&Setup::default()))?.is_ok())
    }
}

impl Discovery<'_> {
    pub fn survey(&self) -> Result<Discovered> {
        let vendor = self.lister.vendor;
        let allocation = visibility::allocation(vendor);
        let nodes = if vendor == Vendor::Amd { topology::gpu_nodes() } else { Vec::new() };
        let allocated = allocation.as_ref().map(Vec::len);
        let mut survey = Discovered { vendor, cards: Vec::new(), absence: None, is_broken: false, allocated };
        if !nodes.is_empty() {
            survey.cards = self.ask_about_each(&nodes, allocation.as_deref())?;
        } else if allocated == Some(0) {
            survey.absence = Some("the inherited visibility mask hides every device".to_owned());
        } else {
            self.ask_about_all(&mut survey, allocation.as_deref())?;
        }
        Ok(survey)
    }

    /// For NVIDIA, and for AMD where there is no topology.
    fn ask_about_all(&self, survey: &mut Discovered, allocation: Option<&[String]>) -> Result<()> {
        let folders = runtimes::installed(survey.vendor, self.stacks).into_iter();
        let listed = self.lister.find(folders, &visibility::showing(survey.vendor, allocation))?;
        let (runtime, identities) = listed.unwrap_or_else(|(miss, cause)| {
            (survey.is_broken, survey.absence) = (miss >= Miss::Crashed, Some(cause));
            Default::default()
        });
        for (index, identity) in identities.into_iter().enumerate() {
            let uuid = identity.uuid.as_ref().map(|uuid| format!("GPU-{uuid}"));
            // Unlike an index, a UUID still holds after another card has dropped out.
            let own =
                uuid.clone().filter(|_| !identity.model.contains("MIG")).unwrap_or_else(|| index.to_string());
            let entry = allocation.and_then(|entries| entries.get(index)).cloned().unwrap_or(own);
            let card = self.card(uuid.unwrap_or_else(|| identity.address.clone()), identity, entry);
            survey.cards.push(self.ask_about_xnack(Card { runtime: runtime.clone(), ..card })?);
        }
        Ok(())
    }

    fn card(&self, id: String, identity: Identity, entry: String) -> Card {
        let vendor = self.lister.vendor;
        let (id, driver, sickness) = match identity.is_emulated {
            true => (format!("emulated {} through HIP", identity.arch), "none".to_owned(), None),
            false => (id.clone(), topology::driver_version(vendor), state::quarantine_of(&id)),
        };
        let standing = sickness.map_or(Standing::Usable, Standing::Sick);
        Card { id, vendor, identity, other_arch: None, runtime: PathBuf::new(), driver, entry, standing }
    }

    /// Each card gets processes of its own, since each may need another runtime.
    fn ask_about_each(&self, nodes: &[GpuNode], allocation: Option<&[String]>) -> Result<Vec<Card>> {
        let denial = |node: &GpuNode| topology::access(&node.render_node).err().map(|(_, cause)| cause);
        let accessible: Vec<_> = nodes.iter().filter(|node| denial(node).is_none()).collect();
        let allowed = allocation.map(|entries| topology::named_by(entries, &accessible));
        let obstacle = topology::obstacle(nodes);
        let is_wanted = |arch| self.targets.is_none_or(|all| all.iter().any(|it| it.is_served_by(arch)));
        let ask = |at: usize| {
            let node = &nodes[at];
            let index = accessible.iter().position(|other| *other == node);
            let is_hidden = allowed.as_ref().is_some_and(|allowed| !allowed.contains(&node));
            let hidden = is_hidden.then(|| "outside the inherited visibility mask".to_owned());
            let unwanted = (!is_wanted(&node.processor)).then(|| "no target needs it".to_owned());
            let (arch, address) = (node.processor.clone(), node.id.clone());
            let known = Identity { arch, address, ..Identity::default() };
            let card = self.card(node.id.clone(), known, index.map(|it| it.to_string()).unwrap_or_default());
            match denial(node).or(hidden).or(unwanted) {
                Some(cause) => Ok((Card { standing: Standing::Withheld(cause), ..card }, None)),
                None if card.standing == Standing::Usable => self.ask_about(card, obstacle.as_deref()),
                None => Ok((card, None)),
            }
        };
        let joined: Vec<_> = thread::scope(|scope| {
            let threads = Vec::from_iter((0..nodes.len()).map(|at| scope.spawn(move || ask(at))));
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|it| resume_unwind(it))).collect()
        });
        let asked = joined.into_iter().collect::<Result<Vec<_>>>()?;
        let other = asked.iter().map(|(card, _)| card).find(|it| it.standing == Standing::Usable).cloned();
        let settle = |(card, miss): (Card, _)| match other.as_ref().filter(|_| miss == Some(Miss::TimedOut)) {
            Some(other) if other.answers(self.lister)? => self.ask_again(card),
            _ => Ok(card),
        };
        asked.into_iter().map(settle).collect()
    }

    /// For a card that hung the runtime. Another answers, so if it does that again, the host is not to blame.
    fn ask_again(&self, card: Card) -> Result<Card> {
        let (card, miss) = self.ask_about(card, None)?;
        let (Standing::Sick(cause), Some(Miss::TimedOut)) = (&card.standing, miss) else { return Ok(card) };
        // If the folder is unusable, so is every lease, and that is reported.
        let _ = state::quarantine(&card.id, cause);
        let standing = state::quarantine_of(&card.id).map_or(card.standing, Standing::Sick);
        Ok(Card { standing, ..card })
    }

    /// Holds what a runtime says of a card against what the kernel driver says.
    fn ask_about(&self, card: Card, obstacle: Option<&str>) -> Result<(Card, Option<Miss>)> {
        let timeout = self.lister.timeout;
        let find = || {
            let of_python = || self.of_python.get_or_init(|| runtimes::of_python(timeout)).clone();
            let folders = runtimes::installed(card.vendor, self.stacks).into_iter();
            self.lister.find(folders.chain(once_with(of_python).flatten()), &card.alone(&Setup::default()))
        };
        let waits = self.is_patient && obstacle.is_none();
        let may_be_reset = |listed: &Listed<_>| waits && matches!(listed, Err((Miss::NoDevice, _)));
        let (runtime, listed) = match outlast_reset(timeout, find, may_be_reset)? {
            Ok(found) => found,
            Err((miss, cause)) => {
                let explained = obstacle.map_or(cause.clone(), |obstacle| format!("{obstacle}; {cause}"));
                let standing = match miss {
                    Miss::TimedOut => Standing::Sick(cause),
                    _ => Standing::Withheld(explained),
                };
                return Ok((Card { standing, ..card }, Some(miss)));
            }
        };
        let Identity { arch: processor, address, .. } = &card.identity;
        let is_it = |it: &Identity| {
            it.arch.split(':').next() == Some(processor) && is_same_card(&it.address, address)
        };
        let cause = match &listed[..] {
            [it] if it.is_emulated || is_it(it) => {
                let card = Card { runtime, ..self.card(card.id, it.clone(), card.entry) };
                return Ok((self.ask_about_xnack(card)?, None));
            }
            [Identity { arch, address: at, .. }] => {
                format!("the runtime calls it {arch} at {at}, but the kernel driver {processor} at {address}")
            }
            _ => "the runtime ignores ROCR_VISIBLE_DEVICES".to_owned(),
        };
        Ok((Card { standing: Standing::Sick(cause), ..card }, None))
    }

    /// Some GPUs let each process choose its XNACK mode, and others keep the driver's.
    fn ask_about_xnack(&self, card: Card) -> Result<Card> {
        let Some(mode) = xnack_of(&card.identity.arch) else { return Ok(card) };
        let arch = with_xnack(&card.identity.arch, !mode);
        if !self.targets.unwrap_or_default().iter().any(|it| it.is_served_by(&arch) && !card.matches(it)) {
            return Ok(card);
        }
        let environment = card.alone(&Setup { xnack: Some(!mode), ..Setup::default() });
        let list = || self.lister.list(&card.runtime, &environment);
        let listed = outlast_reset(self.lister.timeout, list, Result::is_err)?;
        let has_mode = listed.is_ok_and(|listed| listed.iter().all(|it| it.arch == arch));
        Ok(Card { other_arch: has_mode.then_some(arch), ..card })
    }
}
