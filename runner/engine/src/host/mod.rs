//! Does the queue's work on this machine: real builds, in workers, on the emulator or on GPUs.

mod durations;
mod recorder;
mod test_globs;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use gfxmatrix_build::{Product, Used, is_disk_full};
use gfxmatrix_config::{Error, Plan, Planned, Result, TestId, bail};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Build, Event, Evidence, Expectation, Level, Outcome, Policy, Verdict};
use parking_lot::Mutex;

use crate::hardware::{Assignment, Gpus, Need, Placement};
use crate::queue::{self, Executor, JOB_SLOTS, Listing, Turn, Update, Work};
use crate::runners::command::Group;
use crate::runners::{Setting, Shared, instructions};
use crate::series::{Series, Tallies, Tally};
use crate::share::{Share, key};
use crate::trial::{Trial, diagnosis};
use durations::Durations;
use test_globs::TestGlobs;

pub use recorder::Recorder;

const MOST_SLOTS: usize = 4096;
const DISK_FULL: &str =
    "the disk is full, so no result can be trusted\nhelp: make room, and run again with --resume";

pub struct Host<'a> {
    plan: &'a Plan<'a>,
    shared: &'a Shared<'a>,
    share: &'a Share,
    policy: Policy,
    logs: PathBuf,
    placement: Placement<'a>,
    /// For each recipe: its product, or what its cells get for want of one.
    products: Vec<OnceLock<Result<Product, (Verdict, String)>>>,
    durations: Mutex<Durations>,
    globs: TestGlobs<'a>,
    warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Host<'a> {
    /// Runs the recorder's plan.
    pub fn run(shared: &'a Shared, share: &'a Share, jobs: usize, mut recorder: Recorder<'a>) -> Result<()> {
        let (plan, cache) = (recorder.plan, &shared.builder.cache.folder);
        let logs = recorder.ledger.folder.join(recorder.part.path("logs"));
        fs::create_dir_all(&logs).map_err(Error::io(&logs))?;
        let host = Self {
            placement: Placement::new(plan, Some(&logs.join("workers.log")))?,
            products: plan.recipes.iter().map(|_| OnceLock::new()).collect(),
            durations: Durations::load(cache).into(),
            globs: TestGlobs::of(plan.matrix),
            warnings: Mutex::default(),
            shared,
            share,
            policy: recorder.ledger.header.policy.clone(),
            plan,
            logs,
        };
        let served = queue::serve(&host, &host.work(jobs), |update| match update {
            _ if is_disk_full(cache) => bail!(Infrastructure, "{}: {DISK_FULL}", cache.display()),
            Update::Built(number, build) => {
                write_build_log(&build, &host.logs, number)?;
                Used::store(&shared.builder.watcher, &recorder.ledger.folder)?;
                recorder.observer.built(&build);
                recorder.ledger.take_build(*build)
            }
            Update::Listed(cell, tests) => recorder.split(cell, tests.iter()).map(drop),
            Update::Results(cell, tallies) => match host.complete(&plan.cells[cell], tallies) {
                Some(tallies) => recorder.record(cell, tallies),
                None => recorder.split(cell, [].iter()).map(drop),
            },
        });
        host.durations.lock().save();
        served?;
        let mut warnings = host.warnings.into_inner().into_iter().chain(host.globs.warnings());
        warnings.try_for_each(|warning| recorder.ledger.write(Event::Warning(warning)))
    }

    /// GPUs have lanes of their own, so that neither kind of work waits for the other.
    fn work(&self, jobs: usize) -> Work<'_> {
        let (mut needs, mut builds) = (Vec::<&Need>::new(), vec![Vec::new(); self.plan.recipes.len()]);
        for (cell, planned) in self.plan.cells.iter().enumerate() {
            let need = self.placement.of(planned).gpus().map(|gpus| gpus.need);
            needs.extend(need.filter(|need| !needs.contains(need)));
            let pool = needs.iter().position(|known| Some(*known) == need).map_or(JOB_SLOTS, |at| at + 1);
            builds[planned.recipe].push((cell, pool));
        }
        let gpus = needs.iter().map(|need| need.cards.len() / need.count);
        let pools = [jobs.min(MOST_SLOTS)].into_iter().chain(gpus).collect();
        Work { policy: &self.policy, pools, builds, hunted: self.share.hunted() }
    }

    /// The inner error is the outcome of a cell that cannot be tried.
    fn with_trial<T>(&self, cell: usize, work: impl FnOnce(Trial) -> T) -> Result<T, Box<Outcome>> {
        let planned @ Planned { case, cell, .. } = &self.plan.cells[cell];
        let (recipe, place) = (self.plan.recipes[planned.recipe], self.placement.of(planned));
        let product = self.products[planned.recipe].wait().as_ref();
        let product = product.map_err(|(verdict, cause)| Outcome::new(*verdict, Evidence::None, cause))?;
        let untried = |(verdict, cause)| Outcome::new(verdict, Evidence::Compiled, cause);
        let settled = instructions::judge(case, recipe, product)
            .or_else(|| self.obstacle(planned, &place).map(untried));
        settled.map_or(Ok(()), Err)?;
        let setting = Setting {
            expect: &|test| self.plan.test_cell(planned, test).expect,
            warn: &|text| _ = self.warnings.lock().insert(format!("in {} {}, {text}", cell.suite, cell.case)),
            keeps_files: place.gpus().is_some() || !self.policy.hunt.is_off(),
            ..Setting::new(self.shared, recipe, case, &self.policy)
        };
        Ok(work(Trial { setting, product, gpus: place.gpus() }))
    }

    fn obstacle(&self, Planned { cell, case, .. }: &Planned, at: &Assignment) -> Option<(Verdict, String)> {
        if let Assignment::Nowhere(verdict, cause) = at {
            return Some((*verdict, cause.clone()));
        }
        let is_unasked_canary = cell.canary && !self.plan.selection.library.contains(&cell.library);
        let mut needed =
            cell.expect.iter().filter(|_| is_unasked_canary).flat_map(Expectation::needed_checks);
        let off = needed.find(|kind| self.policy.level(*kind) == Level::Off);
        let cause = off.map(|kind| format!("this canary needs the {kind} check, which is off"));
        let own = || Some(case.command()?.limits_on(at.gpus().is_some()).skip.clone()?.0);
        Some((Verdict::Skip, cause.or_else(own)?))
    }

    fn selects(&self, planned: &Planned, test: &TestId) -> bool {
        self.globs.see(&planned.cell, test);
        self.plan.selects_test(planned, test)
    }

    /// Makes tallies ready for the journal. `None` if a result file holds no test that is selected.
    fn complete(&self, planned: &Planned, mut tallies: Tallies) -> Option<Tallies> {
        let is_final = tallies.iter().all(|(_, tally)| tally.outcome.unfinished.is_none());
        for (test, tally) in tallies.iter().filter(|_| is_final) {
            self.durations.lock().note(&planned.cell, test, &tally.outcome);
        }
        if tallies.len() > 1 && !planned.case.lists_tests() {
            drop_silent_case(&mut tallies);
            tallies.retain(|(test, _)| *test == TestId::Whole || self.selects(planned, test));
            if tallies.is_empty() && is_final {
                return None;
            }
        }
        tallies.iter_mut().for_each(|(_, tally)| self.placement.complete(planned, &mut tally.outcome));
        Some(tallies)
    }
}

/// A case keeps a row beside its tests only if it has something to add.
fn drop_silent_case(tallies: &mut Tallies) {
    let is_silent = |(test, Tally { outcome, .. }): &(TestId, Tally)| {
        *test == TestId::Whole && outcome.shown_verdict() == Verdict::Pass && outcome.findings.is_empty()
    };
    if let Some((_, whole)) = tallies.iter().position(is_silent).map(|at| tallies.remove(at)) {
        let first = &mut tallies[0].1.outcome;
        first.suppressed.extend(whole.outcome.suppressed);
        whole.outcome.notes.into_iter().for_each(|note| first.note(note));
    }
}

impl Executor for Host<'_> {
    /// Its process starts only when it gets work.
    fn worker(&self) -> Worker {
        Worker::new(Some(&self.logs.join("workers.log")), Vec::new(), None)
    }

    fn build(&self, worker: &mut Worker, number: usize) -> Result<Option<Build>> {
        let (record, product) = match self.shared.builder.build(worker, self.plan.recipes[number], false) {
            Ok(built) => (Some(built.record), built.product),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => (None, Err((Verdict::InfraError, error.to_string()))),
        };
        self.products[number].get_or_init(|| product);
        Ok(record)
    }

    fn list(&self, worker: &mut Worker, cell: usize, lanes: usize) -> Result<Listing> {
        let planned = &self.plan.cells[cell];
        let listed = self.with_trial(cell, |it| it.discover(worker, &|test| self.selects(planned, test)));
        Ok(listed.unwrap_or_else(|outcome| Ok(Err(Tally::settled(*outcome).into())))?.map(|groups| {
            let groups = self.share.tests_of(&planned.cell, groups).into_iter();
            groups.flat_map(|group| group.into_batches(planned.case.command(), lanes)).collect()
        }))
    }

    fn estimate(&self, cell: usize, group: &Group) -> Duration {
        let (durations, cell) = (self.durations.lock(), &self.plan.cells[cell].cell);
        group.tests().iter().fold(Duration::ZERO, |sum, test| sum.saturating_add(durations.of(cell, test)))
    }

    fn series(&self, cell: usize, group: &Group) -> Series<'_> {
        let planned @ Planned { cell, case, .. } = &self.plan.cells[cell];
        let expect = Box::new(move |test: &TestId| self.plan.test_cell(planned, test).expect);
        let mut series = Series::new(&self.policy, &cell.target, expect);
        // A command may write to files of its own choice, so only its author can let it run beside itself.
        let is_on_gpu = self.placement.of(planned).gpus().is_some();
        series.may_overlap =
            !self.policy.hunt.is_off() || (!is_on_gpu && case.command().is_none_or(|case| case.may_overlap));
        self.share.unfinished.get(&key(cell)).into_iter().for_each(|it| series.resume(group.tests(), it));
        series
    }

    fn attempt(&self, worker: &mut Worker, turn: &Turn) -> Result<()> {
        let (cell, _) = turn.unit.id;
        gfxmatrix_process::echo(format_args!("--- {}", self.plan.cells[cell].cell));
        let attempt = |trial: Trial| {
            // In a hunt every device takes every case, so each lane prefers a device of its own.
            let own = trial.gpus.filter(|_| !self.policy.hunt.is_off()).map(|Gpus { pool, need }| {
                let mut own = need.clone();
                own.cards.rotate_left(turn.lane * need.count % need.cards.len());
                (pool, own)
            });
            let gpus = own.as_ref().map(|(pool, need)| Gpus { pool, need }).or(trial.gpus);
            let setting = Setting { threads: turn.threads, ..trial.setting };
            Trial { gpus, setting, ..trial }.take_turn(worker, turn)
        };
        self.with_trial(cell, attempt).map_err(|outcome| Error::Infrastructure(outcome.message))?
    }

    fn diagnose(&self, worker: &mut Worker, cell: usize, tallies: &mut Tallies) -> Result<()> {
        if tallies.iter().all(|(_, tally)| tally.outcome.failures == 0) {
            return Ok(());
        }
        self.with_trial(cell, |trial| diagnosis::diagnose(trial, worker, tallies)).unwrap_or(Ok(()))
    }
}

pub fn write_build_log(build: &Build, logs: &Path, index: usize) -> Result<()> {
    let path = &logs.join(format!("build-{index}.log"));
    let Build { suite, library, target, toolchain, error: Some(error), .. } = build else { return Ok(()) };
    fs::write(path, format!("{suite} {library} {target} {toolchain}\n{error}\n")).map_err(Error::io(path))
}
