//! Submits a run's jobs, watches them, and submits again what they leave undone.

use std::collections::{HashSet, VecDeque};
use std::time::{Duration, Instant};
use std::{fs, thread};

use gfxmatrix_results::{Evidence, Outcome, Verdict};
use humantime::format_duration;
use itertools::Itertools;

use super::client::{Client, Listed, Phase, Refusal, SCRIPT};
use super::job::{Ending, Job, Work};
use super::{Batch, Stage, batch};
use crate::config::slurm::Request;
use crate::fleet::ledger::{Ledger, PARTS, Part};
use crate::fleet::resume::Deaf;
use crate::fleet::share::key;
use crate::{Error, Observer, Plan, interrupt};

/// How often the jobs' journals are read.
const TICK: Duration = Duration::from_millis(200);

/// The jobs that ask for the same kind of node.
struct Pool<'a> {
    /// `None` for the emulator.
    target: Option<&'a str>,
    request: &'a Request,
    unsubmitted: VecDeque<Work>,
    jobs: Vec<Job>,
    /// When a node last served it. Waiting behind our own jobs does not count towards the deadline.
    served: Instant,
    /// Why sbatch could not take a job just now.
    trouble: Option<String>,
}

pub(super) struct Queue<'a> {
    plan: &'a Plan<'a>,
    stage: &'a Stage,
    client: &'a Client,
    ledger: &'a mut Ledger,
    observer: &'a mut dyn Observer,
    last_part: usize,
}

impl<'a> Queue<'a> {
    pub fn new(
        plan: &'a Plan,
        stage: &'a Stage,
        client: &'a Client,
        ledger: &'a mut Ledger,
        observer: &'a mut dyn Observer,
    ) -> Self {
        Self { plan, stage, client, ledger, observer, last_part: 0 }
    }

    pub fn run(mut self) -> Result<(), Error> {
        let mut pools = self.pools()?;
        let deadlines = pools.iter().map(|pool| pool.request.queue_timeout / 2);
        let interval = deadlines.fold(self.plan.matrix.slurm.poll, Duration::min);
        let mut polled = None::<Instant>;
        while !interrupt::is_raised()
            && pools.iter().any(|it| !(it.jobs.is_empty() && it.unsubmitted.is_empty()))
        {
            let is_due = polled.is_none_or(|polled| polled.elapsed() >= interval);
            // First the states and then the journals, so that a job that has ended is read to its end.
            let listing = is_due.then(|| self.client.list());
            for pool in &mut pools {
                for job in &mut pool.jobs {
                    if let Some(Ok(listing)) = &listing {
                        job.update(listing.get(&job.part.number).cloned());
                    }
                    job.follow(self.ledger, self.observer)?;
                    pool.served = pool.served.max(job.alive.unwrap_or(pool.served));
                }
                self.close_ended(pool)?;
                if let Some(listing) = &listing {
                    self.enforce_deadline(pool, listing.as_ref().err())?;
                }
                if is_due || pool.trouble.is_none() {
                    self.submit(pool)?;
                }
            }
            if is_due {
                polled = Some(Instant::now());
                let running =
                    pools.iter().flat_map(|pool| &pool.jobs).filter(|job| job.alive.is_some()).count();
                let all: usize = pools.iter().map(|pool| pool.jobs.len() + pool.unsubmitted.len()).sum();
                self.observer.status(&format!("Slurm jobs: {running} running, {} waiting", all - running));
            }
            thread::sleep(TICK.min(interval));
        }
        self.cancel(pools.into_iter().flat_map(|pool| pool.jobs).collect())
    }

    /// Batches for each target, beside the jobs that an earlier process has left in the queue.
    fn pools(&mut self) -> Result<Vec<Pool<'a>>, Error> {
        let (plan, mut pools) = (self.plan, Vec::<Pool>::new());
        let pool_of = |pools: &mut Vec<Pool<'a>>, number: usize| {
            let (planned, settings) = (&plan.cells[number], &plan.matrix.slurm);
            let target = planned.wants_gpu.then_some(&*planned.cell.target);
            pools.iter().position(|pool| pool.target == target).unwrap_or_else(|| {
                let own = settings
                    .targets
                    .iter()
                    .find(|(name, _)| Some(&**name) == target)
                    .map(|(_, request)| request);
                let request =
                    if planned.wants_gpu { own.unwrap_or(&settings.gpu) } else { &settings.emulator };
                let (unsubmitted, jobs, trouble) = Default::default();
                pools.push(Pool { target, request, unsubmitted, jobs, served: Instant::now(), trouble });
                pools.len() - 1
            })
        };
        let jobs = self.reattach()?;
        let taken: HashSet<_> = jobs.iter().flat_map(|job| job.work.cells.clone()).collect();
        for job in jobs {
            let pool = pool_of(&mut pools, job.work.cells[0]);
            pools[pool].jobs.push(job);
        }
        let left =
            (0..plan.cells.len()).filter(|number| !self.ledger.is_done(*number) && !taken.contains(number));
        let groups = left
            .into_group_map_by(|number| (&plan.cells[*number].cell.target, plan.cells[*number].wants_gpu));
        for cells in groups.into_values().sorted() {
            let pool = pool_of(&mut pools, cells[0]);
            let pool = &mut pools[pool];
            let work = |cells: &[usize]| Work {
                cells: cells.to_vec(),
                tries: 0,
                avoided_nodes: Vec::new(),
                history: None,
            };
            pool.unsubmitted.extend(cells.chunks(pool.request.batch).map(work));
        }
        self.observer.restart(0, (0..plan.cells.len()).map(|number| self.ledger.due(number).len()).sum());
        Ok(pools)
    }

    /// Takes in all that earlier jobs have written, and returns those that may yet write more.
    fn reattach(&mut self) -> Result<Vec<Job>, Error> {
        let entries = self.stage.run.join(PARTS).read_dir().into_iter().flatten().flatten();
        let numbers = entries
            .filter_map(|entry| entry.file_name().to_str()?.parse::<usize>().ok())
            .sorted()
            .collect_vec();
        // If squeue does not answer, any of them may be alive.
        let (listing, mut jobs) = (numbers.first().and_then(|_| self.client.list().ok()), Vec::new());
        for part in numbers.into_iter().map(Part::new) {
            let folder = self.stage.run.join(part.name());
            let Ok(Batch { cells, tries, avoided_nodes, .. }) = Batch::read(&folder) else { continue };
            let cells = cells.iter().filter_map(|(key, _)| self.ledger.number(key)).collect();
            let mut job = Job::new(Work { cells, tries, avoided_nodes, history: None }, part, folder);
            job.follow(self.ledger, &mut Deaf)?;
            let is_alive = |listed: &Listed| matches!(listed.phase(), Phase::Waiting | Phase::Running);
            let is_queued =
                listing.as_ref().is_none_or(|listing| listing.get(&job.part.number).is_some_and(is_alive));
            if is_queued
                && !job.has_finished
                && !job.work.cells.is_empty()
                && !batch::is_dismissed(&job.folder)
            {
                jobs.push(job);
            } else {
                batch::dismiss(&job.folder)?;
            }
        }
        if !jobs.is_empty() {
            self.observer.note(&format!("reattached to Slurm jobs: {}", jobs.len()));
        }
        Ok(jobs)
    }

    fn submit(&mut self, pool: &mut Pool) -> Result<(), Error> {
        pool.trouble = None;
        while pool.jobs.len() < self.plan.matrix.slurm.max_jobs
            && pool.trouble.is_none()
            && !interrupt::is_raised()
        {
            let Some(work) = pool.unsubmitted.pop_front() else { break };
            let mut job = self.prepare(work)?;
            match self.client.submit(&job.folder, &pool.request.arguments, &job.work.avoided_nodes) {
                Ok(id) => {
                    job.id = Some(id);
                    pool.jobs.push(job);
                }
                // Slurm may have taken it all the same. Without its folder, it can do nothing.
                Err(refusal) => {
                    fs::remove_dir_all(&job.folder)
                        .or_else(|_| fs::write(job.folder.join(batch::STOP), ""))
                        .map_err(Error::io(&job.folder))?;
                    match refusal {
                        Refusal::ForGood(cause) => {
                            self.give_up(&job.work, &format!("Slurm refused the job: {cause}"))?
                        }
                        Refusal::ForNow(cause) => {
                            pool.trouble = Some(cause);
                            pool.unsubmitted.push_front(job.work);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn prepare(&mut self, work: Work) -> Result<Job, Error> {
        let (part, Stage { bundle, cache, gpus, .. }) = (self.ledger.new_part(self.last_part)?, self.stage);
        let folder = self.stage.run.join(part.name());
        self.last_part = part.number;
        let cell = |number: &usize| (key(&self.plan.cells[*number].cell), self.ledger.done_tests(*number));
        let batch = Batch {
            bundle: bundle.clone(),
            cache: cache.clone(),
            gpus: gpus.clone(),
            cells: work.cells.iter().map(cell).collect(),
            tries: work.tries,
            avoided_nodes: work.avoided_nodes.clone(),
        };
        batch.write(&folder)?;
        fs::write(folder.join(SCRIPT), self.stage.script(&folder)).map_err(Error::io(&folder))?;
        Ok(Job::new(work, part, folder))
    }

    fn close_ended(&mut self, pool: &mut Pool) -> Result<(), Error> {
        for job in std::mem::take(&mut pool.jobs) {
            match job.ending() {
                Some(ending) => self.close(pool, job, ending)?,
                None => pool.jobs.push(job),
            }
        }
        Ok(())
    }

    /// Its journal is read no more, so a node that goes on after Slurm has lost it cannot count twice.
    fn close(
        &mut self,
        pool: &mut Pool,
        job: Job,
        Ending { cause, blames_node, may_retry }: Ending,
    ) -> Result<(), Error> {
        let cells =
            job.work.cells.iter().copied().filter(|number| !self.ledger.is_done(*number)).collect_vec();
        if cells.is_empty() {
            return Ok(());
        }
        batch::dismiss(&job.folder)?;
        // A job that ran out of time, but got somewhere, has not failed.
        let tries = job.work.tries + u32::from(blames_node || !job.has_progressed);
        let avoided_nodes =
            job.work.avoided_nodes.iter().cloned().chain(job.node().filter(|_| blames_node)).collect();
        let work = Work { cells, tries, avoided_nodes, history: None };
        if !may_retry || tries > self.plan.matrix.slurm.retries {
            return self.give_up(&work, &cause);
        }
        self.observer.note(&format!("{cause}; cells to run again: {}", work.cells.len()));
        pool.served = Instant::now();
        pool.unsubmitted.push_back(Work { history: Some(cause), ..work });
        Ok(())
    }

    /// Time in the queue is bounded here, and time on a node by Slurm and by each case's timeout.
    fn enforce_deadline(&mut self, pool: &mut Pool, squeue_trouble: Option<&String>) -> Result<(), Error> {
        let (limit, served) = (pool.request.queue_timeout, pool.served);
        let overdue =
            pool.jobs.extract_if(.., |job| job.alive.unwrap_or(served).elapsed() > limit).collect_vec();
        let nodes = pool.target.map_or("the emulator's jobs", |target| target);
        let late = |state: Option<String>| {
            let state = state.map(|state| format!(" ({state})")).unwrap_or_default();
            format!("no node was free for {nodes} within {}{state}", format_duration(limit))
        };
        if served.elapsed() > limit {
            for work in std::mem::take(&mut pool.unsubmitted) {
                self.give_up(&work, &late(pool.trouble.clone()))?;
            }
        }
        for job in overdue {
            batch::dismiss(&job.folder)?;
            if let Some(Err(cause)) = job.id.as_deref().map(|id| self.client.cancel(Some(id))) {
                self.observer.note(&format!("warning: cannot cancel {}: {cause}", job.title()));
            }
            let state = squeue_trouble
                .cloned()
                .or(job.listed.as_ref().map(|it| format!("{}: {}", it.state, it.reason)));
            if job.alive.is_none() {
                self.give_up(&job.work, &late(state))?;
            } else {
                let cause = format!(
                    "{} showed no life for {} ({})",
                    job.title(),
                    format_duration(limit),
                    state.unwrap_or_default()
                );
                self.close(pool, job, Ending { cause, blames_node: true, may_retry: true })?;
            }
        }
        Ok(())
    }

    fn give_up(&mut self, work: &Work, cause: &str) -> Result<(), Error> {
        let message = work.history.iter().map(String::as_str).chain([cause]).join("; then ");
        self.observer.note(&message);
        let outcome = Outcome::new(Verdict::NotRun, Evidence::None, message);
        work.cells.iter().try_for_each(|number| self.ledger.give_up(*number, &outcome, self.observer))
    }

    /// After an interrupt.
    fn cancel(&mut self, mut jobs: Vec<Job>) -> Result<(), Error> {
        if jobs.is_empty() {
            return Ok(());
        }
        // What a job writes while it is being killed says nothing about its cases.
        let followed = jobs.iter_mut().try_for_each(|job| job.follow(self.ledger, self.observer));
        let dismissed = jobs.iter().try_for_each(|job| batch::dismiss(&job.folder));
        if let Err(cause) = self.client.cancel(None) {
            self.observer.note(&format!("warning: {cause}\nhelp: run `scancel --name={}`", self.client.name));
        }
        followed.and(dismissed)
    }
}
