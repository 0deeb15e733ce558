//! Finds a host's GPUs. Only worker processes call a runtime, since it may crash or never answer.

use std::path::{Path, PathBuf};
use std::{env, thread};

use gfxmatrix_device::{Identity, Vendor};
use gfxmatrix_isa::Target;

use super::state::State;
use super::topology::{self, GpuNode, is_same_card};
use super::visibility;
use crate::Error;
use crate::config::devices::DeviceSettings;
use crate::worker::{Listing, Lost, Source, Worker};

/// One GPU, or one partition of it.
#[derive(Clone, Debug)]
pub(crate) struct Card {
    /// The same for every process on the host, whatever it may see.
    pub id: String,
    pub vendor: Vendor,
    /// Only the processor and the address, if the runtime did not say more.
    pub identity: Identity,
    pub driver: String,
    /// Its entry in a visibility mask.
    pub entry: String,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    Usable,
    /// It should serve its target and cannot, which is the machine's fault.
    Sick(String),
    /// It is not ours to use, so it counts as absent.
    Withheld(String),
}

/// What was found of one vendor.
pub(super) struct Survey {
    pub vendor: Vendor,
    pub cards: Vec<Card>,
    /// Why there are no cards.
    pub absence: Option<String>,
    /// The runtime crashed or did not answer, and no one card is to blame.
    pub is_broken: bool,
    /// How many devices an inherited mask names.
    pub allocated: Option<usize>,
}

pub(super) struct Surveyor<'a> {
    pub settings: &'a DeviceSettings,
    pub state: &'a State,
    /// The ROCm folders of the matrix's stacks.
    pub stacks: &'a [PathBuf],
    pub log: Option<&'a Path>,
}

/// `own`, the ROCm folder of a case's stack, comes before the system's runtime, and the other `stacks` after.
pub(super) fn source(vendor: Vendor, own: Option<&Path>, stacks: &[PathBuf]) -> Source {
    let system = env::var_os("ROCM_PATH").map(PathBuf::from).into_iter().chain(["/opt/rocm".into()]);
    let lib = |rocm: PathBuf| (vendor == Vendor::Amd).then(|| rocm.join("lib"));
    // An empty folder leaves the search to the loader.
    let folders = (own.map(Path::to_owned).and_then(lib).into_iter().chain([PathBuf::new()]))
        .chain(system.chain(stacks.iter().cloned()).filter_map(lib));
    let libraries =
        folders.flat_map(|folder| vendor.library_files().iter().map(move |name| folder.join(name)));
    Source { vendor, libraries: libraries.collect() }
}

impl Card {
    pub fn serves(&self, target: &Target) -> bool {
        let arch = &self.identity.arch;
        !matches!(self.standing, Standing::Withheld(_)) && target.is_served_by(arch)
    }
}

impl Surveyor<'_> {
    /// A card whose processor is not `wanted` is not disturbed.
    pub fn survey(&self, vendor: Vendor, wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<Survey, Error> {
        let allocation = visibility::allocation(vendor);
        let nodes = if vendor == Vendor::Amd { topology::gpu_nodes() } else { Vec::new() };
        let allocated = allocation.as_ref().map(Vec::len);
        let mut survey = Survey { vendor, cards: Vec::new(), absence: None, is_broken: false, allocated };
        if !nodes.is_empty() {
            survey.cards = self.ask_about_each(&nodes, allocation.as_deref(), wanted)?;
        } else if allocated == Some(0) {
            survey.absence = Some("the inherited visibility mask hides every device".to_owned());
        } else {
            self.ask_about_all(&mut survey, allocation.as_deref())?;
        }
        Ok(survey)
    }

    fn list(&self, vendor: Vendor, entries: Option<&[String]>) -> Result<Result<Listing, String>, Error> {
        let timeout = self.settings.probe_timeout;
        let mut worker = Worker::for_gpu(self.log, visibility::showing(vendor, entries), timeout);
        match worker.list_gpus(&source(vendor, None, self.stacks), timeout) {
            Err(Lost::Interrupted) => Err(Error::Interrupted),
            Err(lost @ Lost::Broken(_)) => Ok(Ok(Err(lost.to_string()))),
            listed => Ok(listed.map_err(|lost| format!("{} did not list it: {lost}", vendor.library()))),
        }
    }

    /// For NVIDIA, and for AMD where there is no topology.
    fn ask_about_all(&self, survey: &mut Survey, allocation: Option<&[String]>) -> Result<(), Error> {
        let vendor = survey.vendor;
        let listed = self.list(vendor, allocation)?;
        survey.is_broken = listed.is_err();
        let identities = listed.flatten().unwrap_or_else(|absence| {
            survey.absence = Some(absence);
            Vec::new()
        });
        for (index, identity) in identities.into_iter().enumerate() {
            let uuid = identity.uuid.as_ref().map(|uuid| format!("GPU-{uuid}"));
            // Unlike an index, a UUID still holds after another card has dropped out.
            let own =
                uuid.clone().filter(|_| !identity.model.contains("MIG")).unwrap_or_else(|| index.to_string());
            let entry = allocation.and_then(|entries| entries.get(index)).cloned().unwrap_or(own);
            survey.cards.push(self.card(
                vendor,
                uuid.unwrap_or_else(|| identity.address.clone()),
                identity,
                entry,
            ));
        }
        Ok(())
    }

    fn card(&self, vendor: Vendor, id: String, identity: Identity, entry: String) -> Card {
        let (id, driver, sickness) = match identity.is_emulated {
            true => (format!("emulated {} through HIP", identity.arch), "none".to_owned(), None),
            false => (id.clone(), topology::driver_version(vendor), self.state.quarantine_of(&id)),
        };
        Card {
            id,
            vendor,
            identity,
            driver,
            entry,
            standing: sickness.map_or(Standing::Usable, Standing::Sick),
        }
    }

    /// Each card gets a process of its own, so that one which hangs the runtime costs only itself.
    fn ask_about_each(
        &self,
        nodes: &[GpuNode],
        allocation: Option<&[String]>,
        wanted: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Vec<Card>, Error> {
        let accessible: Vec<_> = nodes.iter().filter(|node| node.access().is_ok()).collect();
        let ask = |node: &GpuNode| {
            let index = accessible.iter().position(|other| *other == node);
            let entry = index.map(|index| index.to_string()).unwrap_or_default();
            let is_first_with_uuid = accessible.iter().position(|other| other.uuid == node.uuid) == index;
            let names =
                |it: &String| *it == entry || (is_first_with_uuid && it.eq_ignore_ascii_case(&node.uuid));
            let withheld = match node.access() {
                Err(cause) => Some(cause),
                _ if allocation.is_some_and(|entries| !entries.iter().any(names)) => {
                    Some("outside the inherited visibility mask".to_owned())
                }
                _ => (!wanted(&node.processor)).then(|| "no target needs it".to_owned()),
            };
            let known =
                Identity { arch: node.processor.clone(), address: node.id.clone(), ..Identity::default() };
            let card = self.card(Vendor::Amd, node.id.clone(), known, entry);
            match withheld {
                Some(cause) => Ok(Card { standing: Standing::Withheld(cause), ..card }),
                None if card.standing == Standing::Usable => self.ask_about(card),
                None => Ok(card),
            }
        };
        thread::scope(|scope| {
            let asked: Vec<_> = nodes.iter().map(|node| scope.spawn(|| ask(node))).collect();
            asked
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    /// Holds what the runtime says of a card against what the kernel driver says.
    fn ask_about(&self, card: Card) -> Result<Card, Error> {
        let Identity { arch: processor, address, .. } = &card.identity;
        let standing = match self.list(card.vendor, Some(std::slice::from_ref(&card.entry)))? {
            Err(cause) => {
                // If the folder is unusable, so is every lease, and that is reported.
                let _ = self.state.quarantine(&card.id, &cause);
                Standing::Sick(self.state.quarantine_of(&card.id).unwrap_or(cause))
            }
            Ok(Err(cause)) => Standing::Withheld(cause),
            Ok(Ok(listed)) => match &listed[..] {
                [it] if it.is_emulated
                    || (it.arch.split(':').next() == Some(processor)
                        && is_same_card(&it.address, address)) =>
                {
                    return Ok(self.card(card.vendor, card.id, it.clone(), card.entry));
                }
                [it] => Standing::Sick(format!(
                    "the runtime calls it {} at {}, but the kernel driver {processor} at {address}",
                    it.arch, it.address
                )),
                _ => Standing::Sick("the runtime ignores ROCR_VISIBLE_DEVICES".to_owned()),
            },
        };
        Ok(Card { standing, ..card })
    }
}
