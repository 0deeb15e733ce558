//! `[[case]]`: expands lists and ranges into single cases.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gfxmatrix_kernel_suite::Script;
use gfxmatrix_results::Sweep;
use gfxmatrix_suite::{Parameters, Value};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::instructions::{self, InstructionCase};
use super::{CommandCase, Kind, Style, kernel};
use crate::document::{Node, Result};
use crate::suggest::advice;
use crate::values::{At, List, Name, Scalar, Table, Time};

const MOST_CASES: usize = 1_000_000;
pub(super) const MOST_CELLS: usize = 5_000_000;

/// Any other key is a parameter. A list, or a range such as "1..128", makes one case for each value.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Case")]
pub(super) struct CaseKeys {
    pub name: At<Name>,
    pub timeout: Option<Time>,
    #[serde(rename = "..")]
    #[schemars(flatten)]
    pub parameters: At<Table<List<At<Scalar>>>>,
}

pub struct CaseSpec {
    pub name: String,
    pub parameters: Parameters,
    pub timeout: Duration,
    pub sweep: Option<Sweep>,
    pub body: Body,
}

/// What a case holds beside its parameters.
#[derive(Clone)]
pub enum Body {
    /// Nothing.
    Driver,
    Command(Arc<CommandCase>),
    Kernel(Arc<Script>),
    /// They are its whole test, and nothing runs.
    Instructions(Arc<InstructionCase>),
}

impl CaseSpec {
    pub fn command(&self) -> Option<&CommandCase> {
        if let Body::Command(command) = &self.body { Some(command) } else { None }
    }

    /// Whether its tests can be listed before it runs.
    pub fn lists_tests(&self) -> bool {
        self.command().is_some_and(|it| !matches!(it.style, Style::Plain | Style::Junit { .. }))
    }

    /// Whether tests, whose names are not known yet, will take its place.
    pub fn holds_tests(&self) -> bool {
        self.command().is_some_and(|command| !matches!(command.style, Style::Plain))
    }
}

struct Axis<'a> {
    key: &'a str,
    values: Vec<Value>,
    is_range: bool,
}

/// Gathers one suite's cases.
pub(super) struct CaseReader<'a> {
    pub kind: &'a Kind,
    pub folder: &'a Path,
    pub timeout: Duration,
    /// With more cases than this, the matrix would have too many cells.
    pub room: usize,
    pub names: HashSet<String>,
    pub cases: Vec<CaseSpec>,
}

impl CaseReader<'_> {
    fn check_room(&self, case: &Node, added: usize) -> Result<()> {
        let total = added.saturating_add(self.cases.len());
        if total > MOST_CASES {
            return Err(case.error(format!("a suite may have at most {MOST_CASES} cases")));
        } else if total > self.room {
            let help = "each case counts once for every target, toolchain and library version";
            return Err(case.error(format!("a matrix may have at most {MOST_CELLS} cells")).help(help));
        }
        Ok(())
    }

    pub fn expand(&mut self, case: &Node) -> Result<()> {
        let (CaseKeys { name: template, timeout, parameters }, body) = match self.kind {
            _ if instructions::has_rules(case) => instructions::read(case, self.kind)?,
            Kind::Driver { .. } => (case.read()?, Body::Driver),
            Kind::Command(suite) => CommandCase::read(case, suite)?,
            _ => kernel::read(case, self.folder)?,
        };
        let (timeout, mut axes, mut count) = (timeout.map_or(self.timeout, |it| it.0), Vec::new(), 1_usize);
        self.check_room(case, count)?;
        for (key, items) in &parameters.0 {
            let axis = read_axis(key, &items.0)?;
            count = count.saturating_mul(axis.values.len());
            self.check_room(case, count)?;
            axes.push(axis);
        }
        let swept = axes.iter().rfind(|axis| axis.is_range).map(|axis| axis.key);
        for values in axes.iter().map(|axis| &axis.values).multi_cartesian_product() {
            let pairs = axes.iter().zip(values).map(|(axis, value)| (axis.key.to_owned(), value.clone()));
            let parameters = Parameters(pairs.collect());
            let name = fill(&template, &parameters, None)?;
            if !self.names.insert(name.clone()) {
                let help = naming_advice(&template.0, &axes);
                return Err(template.node.error(format!("two cases are named `{name}`")).help(help));
            }
            if !matches!(body, Body::Instructions(_))
                && let Err(error) = self.kind.prepare(&parameters, self.folder)
            {
                return Err(case.get(&error.key).unwrap_or(case).error(format!("case `{name}`: {error}")));
            }
            let mut sweep = None;
            if let Some(&Value::Integer(value)) = swept.map(|key| &parameters.0[key]) {
                sweep = Some(Sweep { name: fill(&template, &parameters, swept)?, value });
            }
            self.cases.push(CaseSpec { name, parameters, timeout, sweep, body: body.clone() });
        }
        Ok(())
    }
}

fn naming_advice(written: &str, axes: &[Axis]) -> String {
    let mut varying = axes.iter().filter(|it| it.values.len() > 1).map(|it| format!("{{{}}}", it.key));
    match varying.find(|placeholder| !written.contains(placeholder)) {
        Some(placeholder) => format!("put `{placeholder}` in the name"),
        None => "rename one, or remove the repeated value".to_owned(),
    }
}

fn read_axis<'a>(key: &'a str, items: &[At<Scalar>]) -> Result<Axis<'a>> {
    let mut axis = Axis { key, values: Vec::new(), is_range: false };
    for item in items {
        match item.node.as_str().and_then(parse_range) {
            Some(range) if range.is_empty() => {
                return Err(item.node.error("this range is empty").help("write the smaller end first"));
            }
            Some(range) => {
                // One value too many is enough for the caller to refuse the case.
                let room = (MOST_CASES + 1).saturating_sub(axis.values.len());
                axis.values.extend(range.take(room).map(Value::Integer));
                axis.is_range = items.len() == 1;
            }
            None => axis.values.push(item.0.clone()),
        }
    }
    Ok(axis)
}

fn parse_range(text: &str) -> Option<RangeInclusive<i64>> {
    let (first, last) = text.split_once("..")?;
    Some(first.trim().parse().ok()?..=last.trim_start_matches('=').trim().parse().ok()?)
}

/// Replaces each `{key}` but `kept` by its parameter.
fn fill(written: &At<Name>, parameters: &Parameters, kept: Option<&str>) -> Result<String> {
    let (mut name, mut rest, template) = (String::new(), written.0.as_str(), &written.node);
    while let Some((before, after)) = rest.split_once('{') {
        let (key, after) = after.split_once('}').ok_or_else(|| template.error("a `{` is not closed"))?;
        let unknown = || template.error(format!("this case has no parameter `{key}`"));
        let value = parameters.0.get(key).ok_or_else(|| unknown().help(advice(key, parameters.0.keys())))?;
        name += &if kept == Some(key) { format!("{before}{{{key}}}") } else { format!("{before}{value}") };
        rest = after;
    }
    // A name is stored and printed, and must be the same when it is read back.
    Ok(gfxmatrix_results::redact(&(name + rest)).into())
}
