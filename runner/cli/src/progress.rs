//! Progress on standard error: a live bar on a terminal, and plain lines elsewhere.

use std::time::Duration;

use gfxmatrix_engine::Observer;
use gfxmatrix_report::printable;
use gfxmatrix_results::{Build, CaseResult, Cell, Outcome, Status, Verdict};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::output;

const TEMPLATE: &str = "{prefix:>8.bold} [{bar:30}] {pos}/{len} {elapsed} {wide_msg}";
/// How many plain lines tell of a stage's progress.
const STEPS: u64 = 10;

pub struct Progress {
    bar: ProgressBar,
    cells: usize,
    /// The bar counts builds until they are done or a cell is, and then cells.
    is_building: bool,
    /// The last status that was printed as a line.
    status: String,
    /// The first unexpected result ends the run, as an interrupt would.
    fails_fast: bool,
}

impl Progress {
    /// `restart` gives it its sizes.
    pub fn new(fails_fast: bool, has_bar: bool) -> Self {
        let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
        let target = if has_bar { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let bar = ProgressBar::with_draw_target(Some(1), target).with_style(style.progress_chars("=> "));
        let bar = bar.with_prefix("building").with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(250));
        Self { bar, cells: 0, is_building: true, status: String::new(), fails_fast }
    }

    fn advance(&self, name: &str) {
        self.bar.set_message(printable(name));
        self.bar.inc(1);
        let (done, all) = (self.bar.position(), self.bar.length().unwrap_or(1).max(1));
        if self.bar.is_hidden() && done * STEPS / all != (done - 1) * STEPS / all {
            output::note(format_args!("{}: {done} of {all} done", self.bar.prefix()));
        }
    }

    fn start_running(&mut self) {
        if self.cells > 0 && std::mem::take(&mut self.is_building) {
            self.bar.set_prefix("running");
            self.bar.set_position(0);
            self.bar.set_length(self.cells as u64);
        }
    }

    fn tell(&self, line: &str) {
        self.bar.suspend(|| output::note(printable(line)));
    }
}

impl Observer for Progress {
    fn built(&mut self, build: &Build) {
        let Build { suite, library, target, toolchain, .. } = build;
        let name = format!("{} for {target} ({toolchain})", if library.is_empty() { suite } else { library });
        if build.error.is_some() {
            self.tell(&format!("{}: {name}", Verdict::BuildError));
        }
        if self.is_building {
            self.advance(&name);
        }
        if Some(self.bar.position()) == self.bar.length() {
            self.start_running();
        }
    }

    fn restart(&mut self, builds: usize, cells: usize) {
        self.bar.set_position(0);
        self.bar.set_length(builds as u64);
        self.bar.set_prefix("building");
        (self.cells, self.is_building) = (cells, true);
        if builds == 0 {
            self.start_running();
        }
    }

    fn note(&mut self, text: &str) {
        self.bar.suspend(|| output::note(text));
    }

    fn status(&mut self, text: &str) {
        self.bar.set_message(printable(text));
        if self.bar.is_hidden() && std::mem::replace(&mut self.status, text.to_owned()) != text {
            output::note(text);
        }
    }

    fn split(&mut self, tests: usize) {
        self.start_running();
        self.bar.set_length((self.bar.length().unwrap_or(1) + tests as u64).saturating_sub(1));
    }

    fn finished(&mut self, cell: &Cell, outcome: &Outcome) {
        self.start_running();
        let status = CaseResult::judge(cell, outcome);
        if status != Status::Passed && outcome.verdict != Verdict::BuildError {
            let prefix = if cell.expect.is_some() { "unexpected " } else { "" };
            self.tell(&format!("{prefix}{}: {cell}", outcome.verdict));
        }
        self.advance(&cell.to_string());
        if status == Status::Failed && std::mem::take(&mut self.fails_fast) {
            gfxmatrix_process::interrupt::raise();
            self.tell("stopping at the first failure");
        }
    }
}
