//! Command lines, `build` steps and `env` tables, with their placeholders checked.

use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Node, Result};
use crate::suggest::advice;
use crate::template::Template;
use crate::values::{At, Scalar, Table, Time, Words, readable};

pub type Variables = Vec<(String, Template)>;
pub(super) type Environment = Table<At<Scalar>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct StepKeys {
    /// One command, or a list of commands that are lists.
    build: Commands,
    /// For each command.
    build_timeout: Option<Time>,
    /// Environment variables.
    pub env: Environment,
}

#[derive(Default)]
struct Commands(Vec<At<Words>>);
readable!(for Commands, |node| {
    let is_one = !node.items().is_empty() && node.items().iter().all(|item| item.as_str().is_some());
    Ok(Commands(if is_one { vec![node.read()?] } else { node.read()? }))
}, as Vec<Words>);

#[derive(Clone, Default)]
pub struct Steps {
    pub commands: Vec<Vec<Template>>,
    /// For each step.
    pub timeout: Duration,
}

impl Steps {
    pub(super) fn new(keys: &StepKeys, names: &[&str]) -> Result<Self> {
        let commands = keys.build.0.iter().map(|line| command(line, names)).try_collect()?;
        Ok(Self { commands, timeout: keys.build_timeout.map_or(Duration::from_hours(1), |it| it.0) })
    }

    pub fn mention(&self, name: &str) -> bool {
        self.commands.iter().flatten().any(|word| word.mentions(name))
    }
}

pub(super) fn template(node: &Node, text: &str, names: &[&str]) -> Result<Template> {
    if text.contains('\0') {
        return Err(node.error("a command cannot be given a NUL character"));
    }
    let template = Template::parse(text);
    if let Some(name) = template.names().find(|name| !names.contains(name)) {
        let help = format!("{}\nfor the braces themselves, write `{{{{{name}}}}}`", advice(name, names));
        return Err(node.error(format!("unknown placeholder `{{{name}}}`")).help(help));
    }
    Ok(template)
}

pub(super) fn command(line: &At<Words>, names: &[&str]) -> Result<Vec<Template>> {
    if line.0.first().is_none_or(|program| program.is_empty()) {
        return Err(line.node.error("this command names no program"));
    }
    line.0.iter().map(|word| template(&word.node, word, names)).collect()
}

pub(super) fn variables(environment: &Environment, names: &[&str]) -> Result<Variables> {
    let variable = |(name, value): &(At<String>, At<Scalar>)| {
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(name.node.error("this cannot name an environment variable"));
        }
        Ok((name.value.clone(), template(&value.node, &value.0.to_string(), names)?))
    };
    environment.0.iter().map(variable).collect()
}
