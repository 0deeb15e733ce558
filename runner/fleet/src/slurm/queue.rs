//! Submits a run's jobs, watches them, and submits again what they leave undone.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use gfxmatrix_config::{Error, Plan, Result};
use gfxmatrix_engine::Observer;
use gfxmatrix_engine::ledger::Ledger;
use gfxmatrix_engine::share::key;
use gfxmatrix_process::interrupt;
use gfxmatrix_results::{Evidence, Outcome, Verdict};
use humantime::format_duration;
use itertools::Itertools;

use super::client::{Client, SCRIPT, is_passing};
use super::job::{Ending, Job, Work};
use super::pool::Pool;
use super::{Batch, Stage, batch};

/// How often the jobs' journals are read.
const TICK: Duration = Duration::from_millis(200);

pub(super) struct Queue<'a> {
    pub plan: &'a Plan<'a>,
    /// The run's folder, as an absolute path.
    pub run: &'a Path,
    pub stage: Stage,
    /// A job's own folder completes it.
    pub command: Vec<OsString>,
    pub client: Client,
    pub ledger: &'a mut Ledger,
    pub observer: &'a mut dyn Observer,
    pub last_part: usize,
}

impl Queue<'_> {
    pub fn run(mut self) -> Result<()> {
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
                    listing.iter().flatten().for_each(|all| job.update(all.get(&job.part.number).cloned()));
                    job.follow(self.ledger, self.observer)?;
                    pool.served = pool.served.max(job.alive.unwrap_or(pool.served));
                }
                let ended = pool.jobs.extract_if(.., |job| job.ending().is_some()).collect_vec();
                for (ending, job) in ended.into_iter().filter_map(|job| Some((job.ending()?, job))) {
                    self.close(pool, job, ending)?;
                }
                listing.iter().try_for_each(|listing| self.enforce_deadline(pool, listing.as_ref().err()))?;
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

    fn submit(&mut self, pool: &mut Pool) -> Result<()> {
        pool.trouble = None;
        let most = self.plan.matrix.slurm.max_jobs.0 as usize;
        while pool.jobs.len() < most && pool.trouble.is_none() && !interrupt::is_raised() {
            let Some(work) = pool.unsubmitted.pop_front() else { break };
            let mut job = self.prepare(work)?;
            let submitted = self.client.submit(&job.folder, &pool.request.arguments, &job.work.avoided_nodes);
            if submitted.is_err() {
                // Slurm may have taken it all the same. Without its folder, it can do nothing.
                fs::remove_dir_all(&job.folder).or_else(|_| batch::dismiss(&job.folder))?;
            }
            match submitted {
                Ok(id) => {
                    job.id = Some(id);
                    pool.jobs.push(job);
                }
                Err(cause) if is_passing(&cause) => {
                    pool.trouble = Some(cause);
                    pool.unsubmitted.push_front(job.work);
                }
                // There is no other node for it, and this one may recover.
                Err(_) if !job.work.avoided_nodes.is_empty() => {
                    pool.unsubmitted.push_back(Work { avoided_nodes: Vec::new(), ..job.work });
                }
                Err(cause) => self.give_up(&job.work, &format!("Slurm refused the job: {cause}"))?,
            }
        }
        Ok(())
    }

    fn prepare(&mut self, work: Work) -> Result<Job> {
        let part = self.ledger.new_part(self.last_part)?;
        let folder: PathBuf = self.run.join(part.path("")).components().collect();
        self.last_part = part.number;
        let cell = |number: &usize| (key(&self.plan.cells[*number].cell), self.ledger.done_tests(*number));
        let begun = |number: &usize| (key(&self.plan.cells[*number].cell), self.ledger.unfinished(*number));
        let batch = Batch {
            stage: self.stage.clone(),
            cells: work.cells.iter().map(cell).collect(),
            unfinished: work.cells.iter().map(begun).filter(|(_, tests)| !tests.is_empty()).collect(),
            tries: work.tries,
            avoided_nodes: work.avoided_nodes.clone(),
        };
        gfxmatrix_build::json::write(&folder.join(batch::FILE_NAME), &batch)?;
        let words = self.command.iter().map(|word| word.as_bytes()).chain([folder.as_os_str().as_bytes()]);
        let script =
            [b"#!/bin/sh\nexec ", &*shlex::bytes::try_join(words).map_err(Error::usage)?, b"\n"].concat();
        fs::write(folder.join(SCRIPT), script).map_err(Error::io(&folder))?;
        Ok(Job::new(work, part, folder))
    }

    /// Its journal is read no more, so a node that goes on after Slurm has lost it cannot count twice.
    fn close(&mut self, pool: &mut Pool, job: Job, ending: Ending) -> Result<()> {
        let Ending { cause, blames_node, may_retry } = ending;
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
    fn enforce_deadline(&mut self, pool: &mut Pool, squeue_trouble: Option<&String>) -> Result<()> {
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
            let listed = job.listed.as_ref().map(|it| format!("{}: {}", it.state, it.reason));
            let state = squeue_trouble.cloned().or(listed);
            if job.alive.is_none() {
                self.give_up(&job.work, &late(state))?;
            } else {
                let (title, state) = (job.title(), state.unwrap_or_default());
                let cause = format!("{title} showed no life for {} ({state})", format_duration(limit));
                self.close(pool, job, Ending { cause, blames_node: true, may_retry: true })?;
            }
        }
        Ok(())
    }

    fn give_up(&mut self, work: &Work, cause: &str) -> Result<()> {
        let message = work.history.iter().map(String::as_str).chain([cause]).join("; then ");
        self.observer.note(&message);
        let outcome = Outcome::new(Verdict::NotRun, Evidence::None, message);
        work.cells.iter().try_for_each(|number| self.ledger.give_up(*number, &outcome, self.observer))
    }

    /// After an interrupt.
    fn cancel(&mut self, mut jobs: Vec<Job>) -> Result<()> {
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
