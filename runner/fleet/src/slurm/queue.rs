//! Submits a run's jobs, watches them, and submits again what they leave undone.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use gfxmatrix_config::slurm::Request;
use gfxmatrix_config::{Error, Plan, Result};
use gfxmatrix_engine::ledger::{Ledger, PARTS, Part};
use gfxmatrix_engine::share::key;
use gfxmatrix_engine::{Observer, Silent};
use gfxmatrix_process::interrupt;
use gfxmatrix_results::{Evidence, Outcome, Verdict};
use humantime::format_duration;
use itertools::Itertools;

use super::client::{Client, Listed, Phase, SCRIPT, is_passing};
use super::job::{Ending, Job, Work};
use super::{Batch, Staging, batch};

/// How often the jobs' journals are read.
const TICK: Duration = Duration::from_millis(200);

pub(super) struct Queue<'a> {
    pub plan: &'a Plan<'a>,
    /// The run's folder, as an absolute path.
    pub run: &'a Path,
    pub stage: Staging,
    /// A job's own folder completes it.
    pub command: Vec<OsString>,
    pub client: Client,
    pub ledger: &'a mut Ledger,
    pub observer: &'a mut dyn Observer,
    pub last_part: usize,
}

/// The jobs that ask for the same kind of node.
struct Pool<'a> {
    /// `None` for the emulator.
    target: Option<&'a str>,
    request: Request,
    unsubmitted: VecDeque<Work>,
    jobs: Vec<Job>,
    /// When a node last served it. Waiting behind our own jobs does not count towards the deadline.
    served: Instant,
    /// Why sbatch could not take a job just now.
    trouble: Option<String>,
}

impl<'a> Queue<'a> {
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

    /// Batches for each target, beside the jobs that an earlier process has left in the queue.
    fn pools(&mut self) -> Result<Vec<Pool<'a>>> {
        let (plan, mut pools) = (self.plan, Vec::<Pool>::new());
        let pool_of = |pools: &mut Vec<Pool<'a>>, number: usize| {
            let (planned, settings) = (&plan.cells[number], &plan.matrix.slurm);
            let target = planned.wants_gpu.then_some(&*planned.cell.target);
            pools.iter().position(|pool| pool.target == target).unwrap_or_else(|| {
                let request = settings.request(target);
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
        let groups = left.into_group_map_by(|at| (&plan.cells[*at].cell.target, plan.cells[*at].wants_gpu));
        for cells in groups.into_values().sorted() {
            let pool = pool_of(&mut pools, cells[0]);
            let pool = &mut pools[pool];
            let work = |cells: &[usize]| Work { cells: cells.to_vec(), ..Work::default() };
            pool.unsubmitted.extend(cells.chunks(pool.request.batch).map(work));
        }
        self.observer.restart(0, (0..plan.cells.len()).map(|number| self.ledger.due(number).len()).sum());
        Ok(pools)
    }

    /// Takes in all that earlier jobs have written, and returns those that may yet write more.
    fn reattach(&mut self) -> Result<Vec<Job>> {
        let entries = self.run.join(PARTS).read_dir().into_iter().flatten().flatten();
        let numbers = entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).sorted().collect_vec();
        // If squeue does not answer, any of them may be alive.
        let (listing, mut jobs) = (numbers.first().and_then(|_| self.client.list().ok()), Vec::new());
        for part in numbers.into_iter().map(Part::new) {
            let folder = self.run.join(part.path(""));
            let Ok(Batch { cells, tries, avoided_nodes, .. }) = Batch::read(&folder) else { continue };
            let cells = cells.iter().filter_map(|(key, _)| self.ledger.number(key)).collect();
            let mut job = Job::new(Work { cells, tries, avoided_nodes, history: None }, part, folder);
            job.follow(self.ledger, &mut Silent)?;
            let is_alive = |listed: &Listed| matches!(listed.phase(), Phase::Waiting | Phase::Running);
            let is_queued = listing.iter().all(|all| all.get(&job.part.number).is_some_and(is_alive));
            let is_over = job.has_finished || job.work.cells.is_empty() || batch::is_dismissed(&job.folder);
            if is_queued && !is_over {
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
