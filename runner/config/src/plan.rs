//! Resolves a matrix and a selection into a flat list of cells, and the builds that they need.

use std::collections::{BTreeSet, HashMap};

use gfxmatrix_results::gate::{GatePolicy, Glob, Requirement, Scope};
use gfxmatrix_results::{Cell, DeviceKind, Evidence, Expectation, Run, TargetInfo};
use itertools::{Itertools, iproduct};

use crate::bail;
use crate::error::Error;
use crate::matrix::{
    Body, CaseSpec, DeviceChoice, ExpectRule, Matrix, PruneRule, TargetSpec, Times, Version,
};
use crate::recipe::Recipe;
use crate::selection::{AXES, Selection, coordinates};
use crate::test_id::TestId;

/// It is the same on every host: which cells get a GPU is decided when they run.
#[derive(Clone)]
pub struct Plan<'m> {
    pub matrix: &'m Matrix,
    pub selection: Selection,
    scope: Scope,
    pub device: DeviceChoice,
    /// A scheduler has promised the GPUs, so a host that lacks them is at fault.
    pub is_promised_gpus: bool,
    pub recipes: Vec<Recipe<'m>>,
    pub cells: Vec<Planned<'m>>,
    pub warnings: Vec<String>,
    /// The run whose failures are all that it holds.
    pub rerun_of: Option<String>,
    /// By which shards are balanced. They come from a bundle, or go into one.
    pub times: Times,
}

#[derive(Clone)]
pub struct Planned<'m> {
    pub cell: Cell,
    pub case: &'m CaseSpec,
    /// An index into the plan's recipes.
    pub recipe: usize,
    /// It takes a matching GPU if the host has one. Otherwise it runs where its cell says.
    pub wants_gpu: bool,
    /// If there are any, it runs these of its tests and no others.
    pub tests: BTreeSet<TestId>,
}

impl Planned<'_> {
    pub(crate) fn on(&self, device: DeviceKind, wants_gpu: bool) -> Self {
        Self { cell: Cell { device, ..self.cell.clone() }, wants_gpu, tests: self.tests.clone(), ..*self }
    }
}

impl<'m> Plan<'m> {
    pub fn new(matrix: &'m Matrix, selection: &Selection, device: DeviceChoice) -> Result<Self, Error> {
        let names = names(matrix);
        let cases = matrix.suites.iter().flat_map(|suite| &suite.cases);
        let holders: Vec<_> = cases.filter(|case| case.holds_tests()).map(|case| &*case.name).collect();
        if let Some(stray) = selection.stray_pattern(&names, &holders) {
            return Err(Error::Usage(stray));
        }
        let (selection, scope, (recipes, cells, warnings, rerun_of)) =
            (selection.clone(), selection.scope(), Default::default());
        let (device, is_promised_gpus) = match device {
            DeviceChoice::Gpu => (DeviceChoice::Auto, true),
            DeviceChoice::GpuAndEmulator => (DeviceChoice::Both, true),
            other => (other, false),
        };
        let times = matrix.bundle.as_ref().map(|bundle| bundle.times.clone()).unwrap_or_default();
        let mut plan = Self {
            matrix,
            selection,
            scope,
            device,
            is_promised_gpus,
            recipes,
            cells,
            warnings,
            rerun_of,
            times,
        };
        let applied = plan.fill();
        if plan.cells.is_empty() {
            let help = "a canary runs only where an [[expect]] covers it, or if --library names it in full";
            bail!(Usage, "the selection matches no cell; `gfxmatrix list` shows them all\nhelp: {help}");
        }
        for (rule, applied) in matrix.expects.iter().zip(applied) {
            let stray = rule.selection.stray_pattern(&names, &holders);
            let origin = &rule.expectation.origin;
            plan.warnings.extend(match (applied, stray) {
                (true, stray) => stray.map(|stray| format!("{origin}: in this [[expect]], {stray}")),
                (false, stray) => {
                    let cause =
                        stray.as_deref().unwrap_or("no cell fits it, or earlier entries take them all");
                    Some(format!("{origin}: this [[expect]] matches nothing: {cause}"))
                }
            });
        }
        for rule in matrix.includes.iter().chain(&matrix.excludes) {
            let stray = rule.selection.stray_pattern(&names, &holders);
            plan.warnings.extend(stray.map(|stray| format!("{}: in this rule, {stray}", rule.origin)));
        }
        Ok(plan)
    }

    /// Each of these globs must match a cell that the others, and the matrix's rules, leave in the plan.
    pub fn require_matches(&self, given: &Selection) -> Result<(), Error> {
        if given.record().is_empty() {
            return Ok(());
        }
        let names =
            std::array::from_fn(|axis| self.cells().map(|it| coordinates(it)[axis]).unique().collect());
        let holders = self.cells.iter().filter(|it| it.case.holds_tests()).map(|it| &*it.case.name);
        let stray = given.stray_pattern(&names, &holders.unique().collect_vec());
        stray.map_or(Ok(()), |stray| Err(Error::Usage(format!("among the selected cells, {stray}"))))
    }

    /// Keeps some of the cells, and the builds that those need. `keep` also gets each cell's index.
    pub fn retain(&mut self, mut keep: impl FnMut(usize, &Planned) -> bool) {
        let mut indices = 0..;
        self.cells.retain(|planned| indices.next().is_some_and(|index| keep(index, planned)));
        let (recipes, mut places) = (std::mem::take(&mut self.recipes), HashMap::new());
        for planned in &mut self.cells {
            planned.recipe = *places.entry(planned.recipe).or_insert_with_key(|old| {
                self.recipes.push(recipes[*old]);
                self.recipes.len() - 1
            });
        }
    }

    /// The same cells, for a fleet that has GPUs for exactly these targets. Those that then have
    /// `wants_gpu` never fall back to the emulator, and the others never take a GPU.
    pub fn assuming(&self, gpus: &[String]) -> Self {
        let place = |planned: &Planned<'m>| {
            let wants_gpu = planned.wants_gpu && gpus.contains(&planned.cell.target);
            let device = match planned.cell.device {
                _ if wants_gpu => DeviceKind::Hardware,
                DeviceKind::Hardware => DeviceKind::None,
                other => other,
            };
            planned.on(device, wants_gpu)
        };
        Self { is_promised_gpus: true, cells: self.cells.iter().map(place).collect(), ..self.clone() }
    }

    /// Walks the whole matrix, keeps the selected cells, and says which `[[expect]]` entries applied anywhere.
    fn fill(&mut self) -> Vec<bool> {
        let matrix = self.matrix;
        let mut applied = vec![false; matrix.expects.len()];
        let versions = matrix.suites.iter().flat_map(|suite| iproduct!([suite], &suite.versions));
        let recipes = iproduct!(versions, &matrix.toolchains, &matrix.targets);
        for ((suite, version), toolchain, target) in
            recipes.filter(|((_, it), by, _)| by.goes_with(&it.label))
        {
            let (recipe, planned_before) = (Recipe { suite, version, toolchain, target }, self.cells.len());
            for case in &suite.cases {
                let (place, holds_tests) = (recipe.place(&case.name), case.holds_tests());
                let rules =
                    rules_for(matrix, version).filter(|it| it.1.scope.covers_case(place, holds_tests));
                let mut is_wanted = self.asks_for(version);
                let mut rules = rules.inspect(|(index, _)| (applied[*index], is_wanted) = (true, true));
                let own = rules.find(|(_, rule)| rule.scope.covers_case(place, false));
                drop(rules);
                if is_wanted && self.scope.covers_case(place, holds_tests) && matrix.holds(place, holds_tests)
                {
                    self.add(recipe, case, own.map(|(_, rule)| rule.expectation.clone()));
                }
            }
            self.recipes.extend((self.cells.len() > planned_before).then_some(recipe));
        }
        applied
    }

    fn add(&mut self, recipe: Recipe, case: &'m CaseSpec, expect: Option<Expectation>) {
        let parameters = case.parameters.0.iter().map(|(key, value)| (key.clone(), serde_json::json!(value)));
        let [suite, name, target, library, toolchain] = recipe.place(&case.name).map(str::to_owned);
        let cell = Cell {
            suite,
            case: name,
            target,
            library,
            toolchain,
            device: DeviceKind::None,
            canary: recipe.version.canary && expect.is_some(),
            parameters: parameters.collect(),
            sweep: case.sweep.clone(),
            expect,
            parent: None,
        };
        for (device, wants_gpu) in self.places(recipe, case) {
            let (cell, tests) = (Cell { device, ..cell.clone() }, BTreeSet::new());
            self.cells.push(Planned { cell, case, recipe: self.recipes.len(), wants_gpu, tests });
        }
    }

    /// The device of each of a case's cells, and whether a GPU may take it.
    fn places(&self, recipe: Recipe, case: &CaseSpec) -> Vec<(DeviceKind, bool)> {
        let is_modelled = recipe.target.target.model().is_some();
        let emulator = if is_modelled { DeviceKind::Emulator } else { DeviceKind::None };
        // A canary may hang a GPU. Naming it is not enough where `auto` has the emulator instead.
        let is_asked_for =
            self.asks_for(recipe.version) && (self.device != DeviceChoice::Auto || !is_modelled);
        let runs = !matches!(case.body, Body::Instructions(_));
        let suits_gpu = runs && (!recipe.version.canary || is_asked_for);
        let (emulated, on_gpu) = ((emulator, false), (DeviceKind::Hardware, true));
        match self.device {
            DeviceChoice::Auto if !(suits_gpu && self.is_promised_gpus) => vec![(emulator, suits_gpu)],
            DeviceChoice::Both if suits_gpu && is_modelled => vec![emulated, on_gpu],
            DeviceChoice::Auto | DeviceChoice::Hardware | DeviceChoice::Both if suits_gpu => vec![on_gpu],
            DeviceChoice::Hardware if runs => Vec::new(),
            _ => vec![emulated],
        }
    }

    /// The cell of one of a case's tests, or the case's own.
    pub fn test_cell(&self, planned: &Planned, test: &TestId) -> Cell {
        let (mut cell, version) = (planned.cell.clone(), self.recipes[planned.recipe].version);
        if let TestId::Named(test) = test {
            cell.case = format!("{}/{test}", planned.cell.case);
            cell.parent = Some(planned.cell.case.clone());
            let rule = rules_for(self.matrix, version).find(|(_, rule)| rule.scope.covers(&cell));
            cell.expect = rule.map(|(_, rule)| rule.expectation.clone());
            cell.canary = version.canary && cell.expect.is_some();
        }
        cell
    }

    pub fn selects_test(&self, planned: &Planned, test: &TestId) -> bool {
        let (cell, version) = (self.test_cell(planned, test), self.recipes[planned.recipe].version);
        let Matrix { includes, excludes, .. } = self.matrix;
        let covers = |rule: &PruneRule| rule.scope.covers(&cell);
        (self.asks_for(version) || cell.canary)
            && (planned.tests.is_empty() || planned.tests.contains(test))
            && self.scope.covers(&cell)
            && (includes.is_empty() || includes.iter().any(covers))
            && !excludes.iter().any(covers)
    }

    fn asks_for(&self, version: &Version) -> bool {
        !version.canary || self.selection.library.contains(&version.label)
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.cells.iter().map(|planned| &planned.cell)
    }

    /// The targets that have cells.
    pub fn targets(&self) -> Vec<TargetInfo> {
        let is_used = |spec: &&TargetSpec| self.recipes.iter().any(|recipe| recipe.target.name == spec.name);
        let floor = (self.device == DeviceChoice::Hardware).then_some(Evidence::Hardware);
        let describe = |spec: &TargetSpec| TargetInfo {
            name: spec.name.clone(),
            family: spec.target.family().to_string(),
            wave_size: spec.target.wave_size(),
            required_evidence: floor.unwrap_or(spec.evidence),
        };
        self.matrix.targets.iter().filter(is_used).map(describe).collect()
    }
}

/// Only an entry that names a library applies to a canary.
fn rules_for<'m>(matrix: &'m Matrix, version: &Version) -> impl Iterator<Item = (usize, &'m ExpectRule)> {
    let applies = |rule: &ExpectRule| !(version.canary && rule.selection.library.is_empty());
    matrix.expects.iter().enumerate().filter(move |(_, rule)| applies(rule))
}

fn names(matrix: &Matrix) -> [Vec<&str>; AXES.len()] {
    let suites = || matrix.suites.iter();
    [
        suites().map(|suite| &*suite.name).collect(),
        suites().flat_map(|suite| &suite.cases).map(|case| &*case.name).collect(),
        matrix.targets.iter().map(|target| &*target.name).collect(),
        suites().flat_map(|suite| &suite.versions).map(|version| &*version.label).collect(),
        matrix.toolchains.iter().map(|toolchain| &*toolchain.name).collect(),
    ]
}

/// For a run of another matrix, or of an earlier state of this one: `[gate]`, and also the targets,
/// floors and suites that the run did not answer for by itself. Only those in `selection` count.
pub fn gate_policy_for(matrix: &Matrix, run: &Run, selection: &Selection) -> Result<GatePolicy, Error> {
    let plan = Plan::new(matrix, selection, DeviceChoice::Auto)?;
    let (mut policy, origin) = (matrix.gate.clone(), matrix.argument.display().to_string());
    (policy.checks, policy.suppressions) = (matrix.checks.clone(), Some(matrix.suppressions.clone()));
    let named = |name: &String| vec![Glob::from(name.clone())];
    let mut require = |scope, evidence| {
        let origin = origin.clone();
        policy.requirements.push(Requirement { scope, evidence, origin, ..Requirement::default() });
    };
    let floor = |name: &str| run.header.target(name).map(|target| target.required_evidence);
    for target in plan.targets().iter().filter(|it| floor(&it.name) < Some(it.required_evidence)) {
        require(Scope { target: named(&target.name), ..Scope::default() }, Some(target.required_evidence));
    }
    for suite in plan.cells().filter(|cell| !cell.canary).map(|cell| &cell.suite).unique() {
        if !run.results.iter().any(|result| result.cell.suite == *suite) {
            require(Scope { suite: named(suite), ..Scope::default() }, None);
        }
    }
    Ok(policy)
}
