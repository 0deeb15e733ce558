//! Submits a run's jobs, watches them, and submits again what they leave undone.

use std::time::{Duration, Instant};
use std::{fs, thread};

use gfxmatrix_config::{Error, Plan};
use gfxmatrix_engine::Observer;
use gfxmatrix_engine::ledger::Ledger;
use gfxmatrix_engine::share::key;
use gfxmatrix_process::interrupt;
use gfxmatrix_results::{Evidence, Outcome, Verdict};
use humantime::format_duration;
use itertools::Itertools;

use super::client::{Client, Refusal, SCRIPT};
use super::job::{Ending, Job, Work};
use super::pool::Pool;
use super::{Batch, Stage, batch};

/// How often the jobs' journals are read.
const TICK: Duration = Duration::from_millis(200);

pub(super) struct Queue<'a> {
    pub plan: &'a Plan<'a>,
    pub stage: &'a Stage,
    pub client: &'a Client,
    pub ledger: &'a mut Ledger,
    pub observer: &'a mut dyn Observer,
    pub last_part: usize,
}

impl Queue<'_> {
    pub fn run(mut self) -> Result<(), Error> {
        let mut pools = self.pools()?;
        let deadlines = pools.iter().map(|pool| pool.request.queue_timeout / 2);
        let interval = deadlines.fold(self.plan.matrix.slurm.poll.0, Duration::min);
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

    fn submit(&mut self, pool: &mut Pool) -> Result<(), Error> {
        pool.trouble = None;
        while (pool.jobs.len() as u32) < self.plan.matrix.slurm.max_jobs.0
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
                        // There is no other node for it, and this one may recover.
                        Refusal::ForGood(_) if !job.work.avoided_nodes.is_empty() => {
                            pool.unsubmitted.push_back(Work { avoided_nodes: Vec::new(), ..job.work });
                        }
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
        let begun = |number: &usize| (key(&self.plan.cells[*number].cell), self.ledger.unfinished(*number));
        let batch = Batch {
            bundle: bundle.clone(),
            cache: cache.clone(),
            gpus: gpus.clone(),
            cells: work.cells.iter().map(cell).collect(),
            unfinished: work.cells.iter().map(begun).filter(|(_, tests)| !tests.is_empty()).collect(),
            tries: work.tries,
            avoided_nodes: work.avoided_nodes.clone(),
        };
        batch.write(&folder)?;
        fs::write(folder.join(SCRIPT), self.stage.script(&folder)?).map_err(Error::io(&folder))?;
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
        if !may_retry || tries > self.plan.matrix.slurm.retries.0 {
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
