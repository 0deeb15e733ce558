//! Decides where each cell of a plan runs on this host.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use gfxmatrix_config::{DeviceChoice, Plan, Planned, Result};
use gfxmatrix_isa::Target;
use gfxmatrix_results::{DeviceKind, DeviceUse, Evidence, Outcome, Verdict};
use itertools::Itertools;
use parking_lot::Mutex;

use super::{Gpus, Need, Pool};

pub enum Assignment<'a> {
    Emulator,
    Gpu(Gpus<'a>),
    /// What the cell gets for want of a device.
    Nowhere(Verdict, String),
}

impl<'a> Assignment<'a> {
    pub fn gpus(&self) -> Option<Gpus<'a>> {
        if let Self::Gpu(gpus) = self { Some(*gpus) } else { None }
    }
}

pub struct Placement<'a> {
    plan: &'a Plan<'a>,
    pool: Pool,
    /// By recipe and number of GPUs.
    needs: HashMap<(usize, usize), Result<Need, String>>,
    /// The cards whose sickness some result records.
    reported: Mutex<HashSet<String>>,
}

fn wish(planned: &Planned) -> (usize, usize) {
    (planned.recipe, planned.case.command().map_or(1, |case| case.gpus))
}

impl<'a> Placement<'a> {
    /// Touches no runtime unless a cell wants a GPU.
    pub fn new(plan: &'a Plan<'a>, log: Option<&Path>) -> Result<Self> {
        let wishing = plan.cells.iter().filter(|it| it.wants_gpu).unique_by(|it| wish(it));
        let wishing = wishing.map(|planned| (planned, plan.recipes[planned.recipe])).collect_vec();
        let targets = wishing.iter().map(|(_, recipe)| &recipe.target.target).collect_vec();
        // A card that its runtimes are too old for looks the same as a reset, so only a run that needs it waits.
        let is_patient = wishing.iter().any(|(planned, recipe)| {
            planned.cell.device == DeviceKind::Hardware || recipe.target.evidence == Evidence::Hardware
        });
        let pool = Pool::discover(Some(plan.matrix), Some(&targets), log, is_patient)?;
        let needs = wishing.iter().map(|(planned, recipe)| {
            let need = pool.need_of(*recipe, planned.case);
            let is_posing = plan.is_promised_gpus && need.as_ref().is_ok_and(|need| pool.is_emulated(need));
            let need = if is_posing { Err("the HIP runtime here is the emulator's".into()) } else { need };
            (wish(planned), need)
        });
        Ok(Self { plan, needs: needs.collect(), pool, reported: Mutex::default() })
    }

    pub fn of<'s>(&'s self, planned: &'s Planned) -> Assignment<'s> {
        let (plan, target) = (self.plan, &self.plan.recipes[planned.recipe].target.target);
        let lack = match self.needs.get(&wish(planned)).filter(|_| planned.wants_gpu) {
            Some(Ok(need)) => return Assignment::Gpu(Gpus { pool: &self.pool, need }),
            need => need.and_then(|need| need.clone().err()),
        };
        let is_due = planned.wants_gpu && (plan.is_promised_gpus || self.pool.is_broken_for(target));
        let verdict = match (planned.cell.device, target.model()) {
            (DeviceKind::Emulator, _) => return Assignment::Emulator,
            _ if is_due => Verdict::InfraError,
            (_, None) if plan.device != DeviceChoice::Hardware => {
                let lack = lack.map(|lack| format!(", and {lack}")).unwrap_or_default();
                let cause = format!("the emulator has no model of {target}{lack}");
                return Assignment::Nowhere(Verdict::Built, cause);
            }
            // The case's other cell runs on the emulator.
            _ if plan.device == DeviceChoice::Both => Verdict::Skip,
            _ => Verdict::Built,
        };
        Assignment::Nowhere(verdict, lack.unwrap_or_else(|| format!("there is no {target} GPU for this run")))
    }

    /// Adds what this host made of the cell: where it ran, and which of its devices are missing or sick.
    pub fn complete(&self, planned: &Planned, outcome: &mut Outcome) {
        let kind = match self.of(planned) {
            Assignment::Emulator | Assignment::Nowhere(Verdict::InfraError, _) => planned.cell.device,
            Assignment::Nowhere(..) => DeviceKind::None,
            Assignment::Gpu(Gpus { pool, need }) => {
                let mut reported = self.reported.lock();
                let casualties = pool.casualties(&need.cards).into_iter();
                for (card, cause) in casualties.filter(|(card, _)| reported.insert(card.id.clone())) {
                    match outcome.devices.iter_mut().find(|used| used.device == card.id) {
                        Some(used) => used.sickness = Some(cause),
                        None => outcome.devices.push(DeviceUse { sickness: Some(cause), ..card.record() }),
                    }
                }
                if pool.is_emulated(need) { DeviceKind::Emulator } else { DeviceKind::Hardware }
            }
        };
        outcome.ran_on = Some(kind).filter(|kind| *kind != planned.cell.device);
        let target = &self.plan.recipes[planned.recipe].target.target;
        outcome.missing_devices = planned.wants_gpu.then(|| self.pool.shortfall(Some(target))).flatten();
        if let Some(cause) = self.unused_gpu(planned, target) {
            outcome.note(format!("{} did not run on its GPU: {cause}", planned.cell.target));
        }
    }

    /// Why a cell did without a GPU on a host that has its processor, or whose runtime is broken.
    fn unused_gpu(&self, planned: &Planned, target: &Target) -> Option<&String> {
        let lack = self.needs.get(&wish(planned)).filter(|_| planned.wants_gpu)?.as_ref().err()?;
        // Any other verdict has the cause as its message.
        let is_quiet =
            matches!(self.of(planned), Assignment::Emulator | Assignment::Nowhere(Verdict::Skip, _));
        (is_quiet && (self.pool.has_processor_of(target) || self.pool.is_broken_for(target))).then_some(lack)
    }
}
