//! The turns that a failed attempt took. The schedule takes them again, since the fault that ended the attempt may
//! show in that order alone.

use std::sync::Arc;

use super::schedule::{MOST_INSTRUCTIONS_IN_A_TURN, Task, Turn};
use crate::position::WaveId;

const MOST_STEPS: usize = 1 << 22;
/// In instructions. A wave that went on for longer may have waited for another, which no schedule would starve so.
const LONGEST_STEP: u64 = 1 << 16;

#[derive(Clone, Copy)]
enum Step {
    Dispatch,
    Run { slot: u32, index: u8, instructions: u32 },
}

#[derive(Default)]
pub struct Recording {
    steps: Vec<Step>,
    is_closed: bool,
}

impl Recording {
    pub fn dispatch(&mut self) {
        self.add(Step::Dispatch);
    }

    #[inline(always)]
    pub fn run(&mut self, WaveId { slot, index }: WaveId, instructions: u64) {
        self.is_closed |= instructions > LONGEST_STEP;
        self.add(Step::Run { slot: slot as u32, index: index as u8, instructions: instructions as u32 });
    }

    /// For the turn that has failed, some time after that many instructions.
    pub fn fail(&mut self, wave: WaveId, instructions: u64) {
        self.run(wave, instructions + u64::from(MOST_INSTRUCTIONS_IN_A_TURN));
    }

    #[inline(always)]
    fn add(&mut self, step: Step) {
        if !self.is_closed && self.steps.len() < MOST_STEPS {
            self.steps.push(step);
        }
    }

    pub fn into_script(self) -> Script {
        Script { steps: Arc::new(self.steps), next: 0, executed: 0 }
    }
}

#[derive(Clone)]
pub struct Script {
    steps: Arc<Vec<Step>>,
    next: usize,
    /// Of the next step.
    executed: u32,
}

impl Script {
    pub fn upcoming(&self) -> Option<(Task, Turn)> {
        let (task, instructions) = match *self.steps.get(self.next)? {
            Step::Dispatch => (Task::Dispatch, 0),
            Step::Run { slot, index, instructions } => {
                (Task::Run(WaveId { slot: slot as usize, index: index.into() }), instructions - self.executed)
            }
        };
        Some((
            task,
            Turn { instructions: instructions.min(MOST_INSTRUCTIONS_IN_A_TURN), shared_accesses: u32::MAX },
        ))
    }

    /// The last step's length is a guess, so it ends where its wave waits.
    pub fn advance(&mut self, executed: u64, has_waited: bool) {
        self.executed += executed as u32;
        let goes_on =
            matches!(self.steps[self.next], Step::Run { instructions, .. } if self.executed < instructions);
        if !goes_on || has_waited && self.next + 1 == self.steps.len() {
            (self.next, self.executed) = (self.next + 1, 0);
        }
    }
}
