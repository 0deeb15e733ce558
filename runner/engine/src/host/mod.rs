//! Does the queue's work on this machine: real builds, in workers, on the emulator or on GPUs.

mod durations;
mod recorder;
mod test_globs;

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use gfxmatrix_build::{Builder, is_disk_full};
use gfxmatrix_config::{Error, Plan, Planned, WHOLE};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Build, Event, Evidence, Expectation, Level, Outcome, Policy, Verdict};
use parking_lot::Mutex;

use crate::hardware::{Assignment, Gpus, Need, Placement};
use crate::observer::Observer;
use crate::queue::{self, Executor, JOB_SLOTS, Listing, Task, Update, Work};
use crate::runners::command::Group;
use crate::runners::{Setting, Shared, instructions};
use crate::series::{Series, Tallies, Tally, Turn};
use crate::share::Share;
use crate::trial::{Program, Runnable, Trial, diagnosis};
use durations::Durations;
use recorder::{Recorder, Sink};
use test_globs::TestGlobs;

const MOST_SLOTS: usize = 4096;

pub struct Host<'a> {
    plan: &'a Plan<'a>,
    builder: &'a Builder<'a>,
    shared: &'a Shared,
    share: &'a Share,
    policy: &'a Policy,
    folder: &'a Path,
    logs: PathBuf,
    placement: Placement<'a>,
    /// One for each recipe.
    programs: Vec<OnceLock<Runnable>>,
    durations: Mutex<Durations>,
    globs: TestGlobs<'a>,
    warnings: Mutex<BTreeSet<String>>,
}

impl<'a> Host<'a> {
    /// The logs go under `folder`.
    pub fn new(
        plan: &'a Plan,
        builder: &'a Builder,
        shared: &'a Shared,
        share: &'a Share,
        policy: &'a Policy,
        folder: &'a Path,
    ) -> Result<Self, Error> {
        let logs = folder.join("logs");
        fs::create_dir_all(&logs).map_err(Error::io(&logs))?;
        Ok(Self {
            placement: Placement::new(plan, Some(&logs.join("workers.log")))?,
            programs: plan.recipes.iter().map(|_| OnceLock::new()).collect(),
            durations: Durations::load(builder.cache.folder()).into(),
            globs: TestGlobs::of(plan.matrix),
            warnings: Mutex::default(),
            plan,
            builder,
            shared,
            share,
            policy,
            folder,
            logs,
        })
    }

    /// `sink` has been told of the cells.
    pub fn run(&self, jobs: NonZero<usize>, sink: Sink, observer: &mut dyn Observer) -> Result<(), Error> {
        let (plan, folder, cache) = (self.plan, self.folder, self.builder.cache.folder());
        let journal = &mut |event| match is_disk_full(cache) {
            true => Err(Error::Infrastructure(format!(
                "{}: the disk is full, so no result can be trusted\nhelp: make room, and run again with --resume",
                cache.display()
            ))),
            false => sink(event),
        };
        let (numbered, tests) = (plan.cells.len(), Default::default());
        let mut recorder = Recorder { plan, journal, observer, folder, numbered, tests };
        let served = queue::serve(self, &self.work(jobs), |update| match update {
            Update::Built(number, build) => {
                write_build_log(&build, &self.logs, number)?;
                recorder.built(*build)
            }
            Update::Listed(cell, tests) => recorder.split(cell, tests),
            Update::Results(cell, tallies) => match self.complete(&plan.cells[cell], tallies) {
                Some(tallies) => recorder.record(cell, tallies),
                None => recorder.split(cell, Vec::new()),
            },
        });
        self.durations.lock().save();
        served?;
        let warnings = std::mem::take(&mut *self.warnings.lock()).into_iter().chain(self.globs.warnings());
        warnings.map(Event::Warning).try_for_each(journal)
    }

    /// GPUs have lanes of their own, so that neither kind of work waits for the other.
    fn work(&self, jobs: NonZero<usize>) -> Work<'_> {
        let (mut needs, mut builds) = (Vec::<&Need>::new(), vec![Vec::new(); self.plan.recipes.len()]);
        for (cell, planned) in self.plan.cells.iter().enumerate() {
            let pool = match self.placement.of(planned) {
                Assignment::Gpu(Gpus { need, .. }) => {
                    1 + needs.iter().position(|known| *known == need).unwrap_or_else(|| {
                        needs.push(need);
                        needs.len() - 1
                    })
                }
                _ => JOB_SLOTS,
            };
            builds[planned.recipe].push((cell, pool));
        }
        let gpus = needs.iter().map(|need| need.cards.len() / need.count);
        let pools = [jobs.get().min(MOST_SLOTS)].into_iter().chain(gpus).collect();
        Work { policy: self.policy, pools, builds, hunted: self.share.hunted() }
    }

    /// The inner error is the outcome of a cell that cannot be tried.
    fn with_trial<T>(
        &self,
        cell: usize,
        work: impl FnOnce(Trial) -> Result<T, Error>,
    ) -> Result<Result<T, Outcome>, Error> {
        let planned @ Planned { case, .. } = &self.plan.cells[cell];
        let (program, place) = (self.programs[planned.recipe].wait(), self.placement.of(planned));
        Ok(Err(match (program, self.obstacle(planned, &place)) {
            (Err(outcome), _) => (**outcome).clone(),
            (Ok(program), _)
                if let Some(outcome) =
                    instructions::judge(case, self.plan.recipes[planned.recipe], &program.product) =>
            {
                outcome
            }
            (_, Some((verdict, cause))) => Outcome::new(verdict, Evidence::Compiled, cause),
            (Ok(program), None) => {
                let gpus = if let Assignment::Gpu(gpus) = place { Some(gpus) } else { None };
                let subject = format!("{} {}", planned.cell.suite, planned.cell.case);
                let setting = Setting {
                    builder: self.builder,
                    shared: self.shared,
                    recipe: self.plan.recipes[planned.recipe],
                    case,
                    parameters: &case.parameters,
                    policy: self.policy,
                    expect: &|test| self.plan.test_cell(planned, test).expect,
                    warn: &|text| _ = self.warnings.lock().insert(format!("in {subject}, {text}")),
                    keeps_files: gpus.is_some() || !self.policy.hunt.is_off(),
                    threads: NonZero::<usize>::MIN,
                };
                return work(Trial { setting, program, gpus }).map(Ok);
            }
        }))
    }

    fn obstacle(
        &self,
        Planned { cell, case, .. }: &Planned,
        place: &Assignment,
    ) -> Option<(Verdict, String)> {
        let is_on_gpu = match place {
            Assignment::Nowhere(verdict, cause) => return Some((*verdict, cause.clone())),
            place => matches!(place, Assignment::Gpu(_)),
        };
        let is_unasked_canary = cell.canary && !self.plan.selection.library.contains(&cell.library);
        let mut needed =
            cell.expect.iter().filter(|_| is_unasked_canary).flat_map(Expectation::needed_checks);
        let off = needed.find(|kind| self.policy.level(*kind) == Level::Off);
        let cause = off.map(|kind| format!("this canary needs the {kind} check, which is off"));
        cause
            .or_else(|| case.command()?.limits_on(is_on_gpu).skip.clone().map(|it| it.0))
            .map(|cause| (Verdict::Skip, cause))
    }

    fn selects(&self, planned: &Planned, test: &str) -> bool {
        self.globs.see(&planned.cell, test);
        self.plan.selects_test(planned, test)
    }

    /// Makes tallies ready for the journal. `None` if a result file holds no test that is selected.
    fn complete(&self, planned: &Planned, mut tallies: Tallies) -> Option<Tallies> {
        let is_final = tallies.iter().all(|(_, tally)| tally.outcome.unfinished.is_none());
        for (test, tally) in tallies.iter().filter(|_| is_final) {
            self.durations.lock().note(&planned.cell, test, &tally.outcome);
        }
        if tallies.len() > 1 && planned.case.command().is_some_and(|case| !case.lists_tests()) {
            drop_silent_case(&mut tallies);
            tallies.retain(|(test, _)| test == WHOLE || self.selects(planned, test));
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
    let is_silent = |(test, Tally { outcome, .. }): &(String, Tally)| {
        test == WHOLE && outcome.shown_verdict() == Verdict::Pass && outcome.findings.is_empty()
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

    fn build(&self, worker: &mut Worker, number: usize) -> Result<Option<Build>, Error> {
        let recipe = self.plan.recipes[number];
        let built = match self.builder.build(worker, recipe) {
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            built => built,
        };
        let record = built.as_ref().ok().map(|built| built.record.clone());
        self.programs[number].get_or_init(|| Program::new(built));
        Ok(record)
    }

    fn list(&self, worker: &mut Worker, cell: usize, lanes: usize) -> Result<Listing, Error> {
        let planned = &self.plan.cells[cell];
        let listed =
            self.with_trial(cell, |trial| trial.discover(worker, &|test| self.selects(planned, test)))?;
        Ok(listed.unwrap_or_else(|outcome| Err(Tally::settled(outcome).into())).map(|groups| {
            let groups = self.share.tests_of(&planned.cell, groups).into_iter();
            groups.flat_map(|group| group.into_batches(planned.case.command(), lanes)).collect()
        }))
    }

    fn estimate(&self, cell: usize, group: &Group) -> Duration {
        let (durations, cell) = (self.durations.lock(), &self.plan.cells[cell].cell);
        let each = group.tests().into_iter().map(|test| durations.of(cell, test));
        each.reduce(Duration::saturating_add).unwrap_or_else(|| durations.of(cell, WHOLE))
    }

    fn series(&self, cell: usize, group: &Group) -> Series<'_> {
        let planned @ Planned { cell, case, .. } = &self.plan.cells[cell];
        let expect = Box::new(move |test: &str| self.plan.test_cell(planned, test).expect);
        let mut series = Series::new(self.policy, &cell.target, expect);
        // A command may write to files of its own choice, so only its author can let it run beside itself.
        let is_on_gpu = matches!(self.placement.of(planned), Assignment::Gpu(_));
        series.may_overlap =
            !self.policy.hunt.is_off() || (!is_on_gpu && case.command().is_none_or(|case| case.may_overlap));
        if let Some(unfinished) = self.share.unfinished_of(cell) {
            series.resume(&group.tests(), unfinished);
        }
        series
    }

    fn attempt(&self, worker: &mut Worker, task: Task, turn: &dyn Turn) -> Result<(), Error> {
        let attempt = |trial: Trial| {
            // In a hunt every device takes every case, so each lane prefers a device of its own.
            let own = trial.gpus.filter(|_| !self.policy.hunt.is_off()).map(|Gpus { pool, need }| {
                let mut own = need.clone();
                own.cards.rotate_left(task.lane * need.count % need.cards.len());
                (pool, own)
            });
            let gpus = own.as_ref().map(|(pool, need)| Gpus { pool, need }).or(trial.gpus);
            Trial { gpus, setting: Setting { threads: task.threads, ..trial.setting }, ..trial }
                .take_turn(worker, task.group, turn)
        };
        self.with_trial(task.cell, attempt)?.map_err(|outcome| Error::Infrastructure(outcome.message))
    }

    fn diagnose(&self, worker: &mut Worker, cell: usize, tallies: &mut Tallies) -> Result<(), Error> {
        if tallies.iter().all(|(_, tally)| tally.outcome.failures == 0) {
            return Ok(());
        }
        self.with_trial(cell, |trial| diagnosis::diagnose(trial, worker, tallies)).map(drop)
    }
}

pub fn write_build_log(build: &Build, logs: &Path, index: usize) -> Result<(), Error> {
    let path = &logs.join(format!("build-{index}.log"));
    let Build { suite, library, target, toolchain, error: Some(error), .. } = build else { return Ok(()) };
    fs::write(path, format!("{suite} {library} {target} {toolchain}\n{error}\n")).map_err(Error::io(path))
}
