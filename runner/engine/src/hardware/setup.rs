//! What a case chooses for its own process, and so is no property of a card: the runtime and the XNACK mode.

use std::path::PathBuf;

use gfxmatrix_config::{CaseSpec, Recipe};
use gfxmatrix_device::Vendor;
use gfxmatrix_process::Environment;

use super::visibility;

/// The default is the setup in which the card was found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Setup {
    pub(super) runtime: Runtime,
    pub(super) xnack: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Runtime {
    /// The one that found the card.
    #[default]
    Host,
    /// A stack's, in this folder.
    Stack(PathBuf),
    /// A stack's that only its launcher can reach, as in a container.
    BehindLauncher,
}

impl Setup {
    pub fn of(recipe: Recipe, case: &CaseSpec) -> Self {
        let (target, stack) = (&recipe.target.target, &recipe.toolchain.stack);
        let runtime = match recipe.rocm() {
            None => Runtime::Host,
            Some(_) if !stack.launcher.is_empty() && case.command().is_some() => Runtime::BehindLauncher,
            Some(rocm) => Runtime::Stack(rocm.join("lib")),
        };
        Self { runtime, xnack: xnack_of(&target.target_id()) }
    }

    /// Shows a process these devices alone, in this XNACK mode.
    pub(super) fn environment(&self, vendor: Vendor, entries: &[String]) -> Environment {
        let mode = self.xnack.map(|is_on| ("HSA_XNACK".to_owned(), Some(u8::from(is_on).to_string())));
        visibility::showing(vendor, Some(entries)).into_iter().chain(mode).collect()
    }

    /// Whether a device that states `seen` in this setup can be the one that was found as `known`.
    pub(super) fn allows_arch(&self, seen: &str, known: &str) -> bool {
        with_xnack(seen, false) == with_xnack(known, false)
            && self.xnack.is_none_or(|is_on| xnack_of(seen).is_none_or(|seen| seen == is_on))
    }
}

/// The mode that a target id states.
pub(super) fn xnack_of(arch: &str) -> Option<bool> {
    arch.split(':').find_map(|feature| feature.strip_prefix("xnack")).map(|sign| sign == "+")
}

pub(super) fn with_xnack(arch: &str, is_on: bool) -> String {
    if is_on { arch.replace(":xnack-", ":xnack+") } else { arch.replace(":xnack+", ":xnack-") }
}
