//! `gfxmatrix devices`: what a host has, and in what health.

use std::path::Path;
use std::time::Duration;

use gfxmatrix_config::{Error, Matrix, Result, bail};
use serde::Serialize;

use super::discovery::{Card, Standing};
use super::{Need, Pool, Setup, state};

#[derive(Serialize)]
pub struct Inventory {
    pub devices: Vec<ListedDevice>,
    /// For each vendor that has no device here, why not.
    pub notes: Vec<String>,
    /// Sick runtimes, and what `[[devices.expect]]` misses.
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct ListedDevice {
    pub device: String,
    pub model: String,
    /// With its features.
    pub arch: String,
    pub driver: String,
    pub runtime: String,
    /// It is our own drop-in runtime.
    pub emulated: bool,
    pub health: Health,
    /// Why it is not `ok`.
    pub cause: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    Ok,
    Leased,
    Sick,
    Unavailable,
}

impl Inventory {
    /// Probes each device that is free, and quarantines those that prove sick.
    pub fn take(matrix: Option<&Matrix>) -> Result<Self> {
        let mut pool = Pool::discover(matrix, None, Some(Path::new("/dev/null")), false)?;
        pool.settings.lease_timeout.0 = Duration::ZERO;
        let devices = pool.cards.iter().enumerate().map(|(at, card)| list(&pool, at, card));
        let devices = devices.collect::<Result<_, _>>()?;
        let absences = |is_broken| {
            let surveys = pool.surveys.iter().filter(move |survey| survey.is_broken == is_broken);
            surveys.filter_map(|survey| survey.absence.clone())
        };
        let problems = absences(true).chain(pool.shortfall(None)).collect();
        Ok(Self { devices, notes: absences(false).collect(), problems })
    }

    pub fn is_sound(&self) -> bool {
        self.problems.is_empty() && self.devices.iter().all(|device| device.health != Health::Sick)
    }
}

fn list(pool: &Pool, at: usize, card: &Card) -> Result<ListedDevice> {
    let need = Need { cards: vec![at], count: 1, setup: Setup::default() };
    let is_sick = || pool.has_failed_probe(at) || state::quarantine_of(&card.id).is_some();
    let (health, cause) = match (&card.standing, state::holder(&card.id)) {
        (Standing::Withheld(cause), _) => (Health::Unavailable, Some(cause.clone())),
        (Standing::Sick(cause), _) => (Health::Sick, Some(cause.clone())),
        (_, Some(holder)) => (Health::Leased, Some(format!("leased to {holder}"))),
        _ if pool.lease(&need, &[])?.is_ok() => (Health::Ok, None),
        _ => (if is_sick() { Health::Sick } else { Health::Unavailable }, pool.retirement(at)),
    };
    let gfxmatrix_results::DeviceUse { device, model, arch, driver, runtime, .. } = card.record();
    let emulated = card.identity.is_emulated;
    Ok(ListedDevice { device, model, arch, driver, runtime, emulated, health, cause })
}

/// Ends the quarantine and the lease of these devices, or of all. Says of each what it had.
pub fn clear_devices(named: &[String]) -> Result<Vec<String>> {
    let marked = state::marked();
    if let Some(stray) = named.iter().find(|device| !marked.contains(device)) {
        let others = if marked.is_empty() { "no device has" } else { "these have: " };
        bail!(Usage, "`{stray}` has no quarantine or lease; {others}{}", marked.join(", "));
    }
    let clear = |device: &String| {
        let lease = state::holder(device).map(|holder| format!("leased to {holder}"));
        let had: Vec<_> = state::quarantine_of(device).into_iter().chain(lease).collect();
        state::clear(device).map_err(|cause| Error::Infrastructure(state::explain(&cause)))?;
        Ok(format!("Cleared {device}, which was {}", had.join(", and ")))
    };
    if named.is_empty() { &marked } else { named }.iter().map(clear).collect()
}
