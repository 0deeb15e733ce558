//! One job, as the submitting side sees it.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use gfxmatrix_config::Result;
use gfxmatrix_engine::Observer;
use gfxmatrix_engine::ledger::{Ledger, Part};
use gfxmatrix_results::{Bookmark, Event, Events, JournalError};

use super::client::{LOG, Listed, Phase};

/// A network file system may show a job's last lines well after Slurm has reported its end.
const POLLS_TO_SETTLE: u32 = 6;

/// Cells that go into one job.
#[derive(Clone, Default)]
pub(super) struct Work {
    /// The ledger's numbers.
    pub cells: Vec<usize>,
    pub tries: u32,
    pub avoided_nodes: Vec<String>,
    /// What became of the last job that had these cells.
    pub history: Option<String>,
}

#[derive(Default)]
pub(super) struct Job {
    pub work: Work,
    pub part: Part,
    pub folder: PathBuf,
    /// Unknown after an sbatch that gave no answer, until squeue shows it.
    pub id: Option<String>,
    /// What squeue said last.
    pub listed: Option<Listed>,
    /// When it last wrote, or was seen running. `None` until it starts.
    pub alive: Option<Instant>,
    /// It has given some cell its result.
    pub has_progressed: bool,
    /// It has been through all its cells.
    pub has_finished: bool,
    /// The host that its journal names.
    host: Option<String>,
    bookmark: Bookmark,
    damage: Option<String>,
    polls_since_end: u32,
}

/// Why a job will give no more results.
pub(super) struct Ending {
    pub cause: String,
    pub blames_node: bool,
    pub may_retry: bool,
}

impl Job {
    pub fn new(work: Work, part: Part, folder: PathBuf) -> Self {
        Self { work, part, folder, ..Self::default() }
    }

    /// Takes in what its journal has gained.
    pub fn follow(&mut self, ledger: &mut Ledger, observer: &mut dyn Observer) -> Result<()> {
        // It has not started, or the file system has a passing fault.
        let Ok(mut events) = Events::open(&self.folder, self.bookmark) else { return Ok(()) };
        loop {
            let read = events.read();
            let damage = read.as_ref().err().filter(|it| !matches!(it, JournalError::Io { .. }));
            self.damage = damage.map(ToString::to_string);
            let Ok(Some(event)) = read else { return Ok(()) };
            (self.bookmark, self.alive) = (events.bookmark(), Some(Instant::now()));
            match &event {
                Event::Started { header, .. } => self.host = Some(header.host.clone()),
                Event::Result { outcome: it, .. } => {
                    self.has_progressed |= it.verdict.is_executed() || it.runs > 0
                }
                Event::Ended { interrupted, .. } => self.has_finished = !interrupted,
                _ => {}
            }
            ledger.take_in(&mut self.part, event, observer)?;
        }
    }

    /// `listed` is its line in a listing that succeeded.
    pub fn update(&mut self, listed: Option<Listed>) {
        let phase = listed.as_ref().map(Listed::phase);
        self.alive = (phase == Some(Phase::Running)).then(Instant::now).or(self.alive);
        let seems_over = matches!(phase, None | Some(Phase::Completed));
        self.polls_since_end = if seems_over { self.polls_since_end + 1 } else { 0 };
        self.id = listed.as_ref().map(|listed| listed.id.clone()).or(self.id.take());
        self.listed = listed.or(self.listed.take());
    }

    pub fn node(&self) -> Option<String> {
        self.listed.as_ref().map(|it| it.nodes.clone()).filter(|it| !it.is_empty()).or(self.host.clone())
    }

    pub fn title(&self) -> String {
        let node = self.node().map(|node| format!(" on {node}")).unwrap_or_default();
        format!("job {}{node}", self.id.as_deref().unwrap_or("without a number"))
    }

    pub fn ending(&self) -> Option<Ending> {
        let state = self.listed.as_ref().map_or("", |listed| &listed.state);
        let (cause, blames_node, may_retry) = match self.listed.as_ref().map(Listed::phase) {
            _ if self.has_finished => ("met a fault of its machine".to_owned(), true, true),
            Some(Phase::Cancelled) => ("was cancelled".to_owned(), false, false),
            Some(Phase::Lost) => (format!("was lost ({state}){}", self.last_words()), true, true),
            Some(Phase::CutShort) => (format!("was cut short ({state})"), false, true),
            _ if self.polls_since_end > POLLS_TO_SETTLE => {
                (format!("ended before its cells{}", self.last_words()), false, true)
            }
            _ => return None,
        };
        Some(Ending { cause: format!("{} {cause}", self.title()), blames_node, may_retry })
    }

    fn last_words(&self) -> String {
        let is_error = |line: &&str| line.contains("error") || line.contains("exec:");
        let last_error = match fs::read(self.folder.join(LOG)) {
            Ok(log) => String::from_utf8_lossy(&log).lines().rfind(is_error).map(str::to_owned),
            Err(_) if self.listed.is_none() => None,
            Err(_) => Some(format!("it wrote no log; do the nodes share {}?", self.folder.display())),
        };
        self.damage.clone().or(last_error).map(|words| format!(": {words}")).unwrap_or_default()
    }
}
