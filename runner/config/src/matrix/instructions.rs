//! `[[case.instructions]]`: a suite's rules on the instructions of its kernels.

use gfxmatrix_isa::{Isa, mnemonics};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Body, Kind, cases, steps};
use crate::document::{Node, Result};
use crate::globs::Globs;
use crate::suggest::advice;
use crate::template::{self, Template};
use crate::values::{At, Name, Patterns, readable};

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "InstructionCase")]
pub(super) struct CaseKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    common: cases::CaseKeys,
    instructions: Vec<At<InstructionRule>>,
    /// What a command suite has built.
    file: Option<At<Name>>,
    /// Why it is skipped where no rule applies.
    otherwise: Option<Name>,
}

/// A case that reads the built code and runs nothing.
pub struct InstructionCase {
    pub rules: Vec<InstructionRule>,
    /// The program, library or code object of a command suite.
    pub file: Option<Template>,
    /// Why the case is skipped on a target that no rule covers.
    pub otherwise: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("anyOf" = [{"required": ["require"]}, {"required": ["forbid"]}]))]
pub struct InstructionRule {
    pub target: Patterns,
    /// Each pattern must match a kernel. None stands for every kernel.
    pub kernel: Patterns,
    pub require: Vec<Mnemonic>,
    pub forbid: Vec<Mnemonic>,
}

/// A pattern that matches some instruction. A misspelt one could be forbidden for ever without a failure.
pub struct Mnemonic(pub String);
readable!(for Mnemonic, |node| {
    let pattern = node.read::<Name>()?.0.to_lowercase();
    let (glob, known) = (Globs::new([&pattern]), || Isa::ALL.into_iter().rev().flat_map(mnemonics));
    if known().any(|name| glob.matches(name)) {
        return Ok(Mnemonic(pattern));
    }
    let nearest = known().min_by_key(|name| (strsim::levenshtein(name, &pattern), *name));
    Err(node.error(format!("no target has an instruction `{pattern}`")).help(advice(&pattern, nearest)))
}, as Name);

/// Only tables are rules, so a parameter may have the same name.
pub(super) fn has_rules(case: &Node) -> bool {
    case.get("instructions").is_some_and(|node| node.items().iter().any(Node::is_table))
}

pub(super) fn read(case: &Node, kind: &Kind) -> Result<(cases::CaseKeys, Body)> {
    if let Some(node) = ["run", "gtest", "pytest", "ctest", "launch"].iter().find_map(|key| case.get(key)) {
        return Err(node.error("a case with `instructions` runs nothing").help("make it two cases"));
    }
    // Any other key is a parameter, which only labels the case.
    let misplaced =
        ["target", "kernel", "require", "forbid"].iter().find_map(|key| Some((key, case.get(key)?)));
    if let Some((key, node)) = misplaced {
        return Err(node.error(format!("`{key}` belongs in a rule")).help("move it into `instructions`"));
    }
    let CaseKeys { common, instructions, file, otherwise } = case.read()?;
    let file = match (kind, file) {
        (Kind::Command(_), Some(it)) => Some(steps::template(&it.node, &it.0, &template::suite_names())?),
        (Kind::Command(_), None) => return Err(case.missing("file")),
        (_, Some(file)) => return Err(file.node.error("only a command suite needs `file`")),
        (_, None) => None,
    };
    if let Some(rule) = instructions.iter().find(|rule| rule.require.is_empty() && rule.forbid.is_empty()) {
        return Err(rule.node.error("this rule checks nothing").help("add `require` or `forbid`"));
    }
    let rules = instructions.into_iter().map(|rule| rule.value).collect();
    let case = InstructionCase { rules, file, otherwise: otherwise.map(|it| it.0) };
    Ok((common, Body::Instructions(case.into())))
}
