//! `targets` and `[target.NAME]`.

use gfxmatrix_isa::Target;
use gfxmatrix_results::Evidence;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{MatrixFile, Toolchain};
use crate::document::Result;
use crate::suggest::advice;
use crate::values::{AnyTarget, At, Word};

#[derive(Deserialize, JsonSchema)]
pub(super) struct TargetKeys {
    /// The least that counts.
    evidence: Option<Word<Evidence>>,
}

pub struct TargetSpec {
    pub target: Target,
    /// The canonical spelling.
    pub name: String,
    /// The least that counts here.
    pub evidence: Evidence,
}

pub(super) fn resolve(file: &MatrixFile, toolchains: &[Toolchain]) -> Result<Vec<TargetSpec>> {
    let mut specs = Vec::<TargetSpec>::new();
    for At { value: AnyTarget(target), node } in &file.targets.0 {
        // A processor that our table lacks is fine if a compiler knows it, as that of a bundle did.
        let mut compilers = toolchains.iter().filter_map(|toolchain| toolchain.compiler.as_ref().ok());
        if !node.is_bundled() && !compilers.any(|compiler| compiler.knows(target)) {
            node.text()?.parse::<Target>().map_err(|error| node.error(error))?;
        }
        if specs.iter().any(|spec| spec.target == *target) {
            return Err(node.error(format!("`{target}` is listed twice")));
        }
        let (name, target) = (target.to_string(), target.clone());
        specs.push(TargetSpec { name, target, evidence: Evidence::Emulated });
    }
    for (target, keys) in &file.target.0 {
        let at = position(&specs, target)?;
        specs[at].evidence = keys.evidence.map_or(specs[at].evidence, |it| it.0);
    }
    file.slurm.target.0.iter().try_for_each(|(name, _)| position(&specs, name).map(drop))?;
    Ok(specs)
}

fn position(specs: &[TargetSpec], written: &At<AnyTarget>) -> Result<usize> {
    let At { value: AnyTarget(target), node } = written;
    specs.iter().position(|spec| spec.target == *target).ok_or_else(|| {
        let help = advice(node.as_str().unwrap_or_default(), specs.iter().map(|spec| &spec.name));
        node.error(format!("`{target}` is not in `targets`")).help(help)
    })
}
