//! Sorts a run's cells by the nodes that they need.

use std::collections::{HashSet, VecDeque};
use std::time::Instant;

use gfxmatrix_config::Result;
use gfxmatrix_config::slurm::Request;
use gfxmatrix_engine::Silent;
use gfxmatrix_engine::ledger::{PARTS, Part};
use itertools::Itertools;

use super::client::{Listed, Phase};
use super::job::{Job, Work};
use super::{Batch, Queue, batch};

/// The jobs that ask for the same kind of node.
pub(super) struct Pool<'a> {
    /// `None` for the emulator.
    pub target: Option<&'a str>,
    pub request: Request,
    pub unsubmitted: VecDeque<Work>,
    pub jobs: Vec<Job>,
    /// When a node last served it. Waiting behind our own jobs does not count towards the deadline.
    pub served: Instant,
    /// Why sbatch could not take a job just now.
    pub trouble: Option<String>,
}

impl<'a> Queue<'a> {
    /// Batches for each target, beside the jobs that an earlier process has left in the queue.
    pub fn pools(&mut self) -> Result<Vec<Pool<'a>>> {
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
}
