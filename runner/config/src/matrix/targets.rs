//! `targets` and `[target.NAME]`.

use gfxmatrix_isa::Target;
use gfxmatrix_results::Evidence;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Toolchain;
use crate::document::Result;
use crate::suggest::advice;
use crate::values::{AnyTarget, At, Table, Word};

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

pub(super) fn resolve(
    listed: &[At<AnyTarget>],
    tables: &Table<TargetKeys, AnyTarget>,
    toolchains: &[Toolchain],
) -> Result<Vec<TargetSpec>> {
    let mut specs = Vec::<TargetSpec>::new();
    for At { value: AnyTarget(target), node } in listed {
        // A processor that our table lacks is fine if a compiler knows it, as that of a bundle did.
        let mut compilers = toolchains.iter().filter_map(|toolchain| toolchain.compiler.as_ref().ok());
        if !node.is_bundled() && !compilers.any(|compiler| compiler.knows(target)) {
            node.text()?.parse::<Target>().map_err(|error| node.error(error))?;
        }
        if specs.iter().any(|spec| spec.target == *target) {
            return Err(node.error(format!("`{target}` is listed twice")));
        }
        specs.push(TargetSpec {
            name: target.to_string(),
            target: target.clone(),
            evidence: Evidence::Emulated,
        });
    }
    for (target, keys) in &tables.0 {
        let at = position(&specs, target)?;
        specs[at].evidence = keys.evidence.map_or(specs[at].evidence, |it| it.0);
    }
    Ok(specs)
}

pub(super) fn position(
    specs: &[TargetSpec],
    At { value: AnyTarget(target), node }: &At<AnyTarget>,
) -> Result<usize> {
    specs.iter().position(|spec| spec.target == *target).ok_or_else(|| {
        let help = advice(node.as_str().unwrap_or_default(), specs.iter().map(|spec| &spec.name));
        node.error(format!("`{target}` is not in `targets`")).help(help)
    })
}
