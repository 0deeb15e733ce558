//! Orders the work of one pass of a loop over lanes.

use super::graph::{Node, Value};
use super::vector::Target;

/// The host overlaps passes that are shorter than this by itself. Longer ones take two octets, step by step.
const LEAST_TASKS_TO_PAIR: usize = 24;
/// With more values alive at once, a pair would mostly move them to memory and back.
const MOST_VALUES_TO_PAIR: usize = 20;

#[derive(Clone, Copy)]
pub enum Task {
    Compute(Value),
    /// For this octet of the pass.
    Write(Target, usize, Value),
}

impl Task {
    pub fn reads<'a>(&'a self, nodes: &'a [(Node, usize)]) -> &'a [Value] {
        match self {
            Self::Compute(value) => nodes[usize::from(*value)].0.inputs(),
            Self::Write(.., value) => std::slice::from_ref(value),
        }
    }
}

pub struct Schedule {
    /// Each with its octet.
    pub nodes: Vec<(Node, usize)>,
    pub tasks: Vec<Task>,
    pub octets: usize,
}

impl Schedule {
    /// Each value is computed just before it is first needed, and one that nothing needs is left out.
    pub fn new(nodes: &[Node], writes: &[(Target, Value)]) -> Self {
        let mut schedule =
            Self { nodes: nodes.iter().map(|node| (*node, 0)).collect(), tasks: Vec::new(), octets: 1 };
        let mut seen = vec![false; nodes.len()];
        for &(target, value) in writes {
            schedule.visit(value, &mut seen);
            schedule.tasks.push(Task::Write(target, 0, value));
        }
        if schedule.tasks.len() >= LEAST_TASKS_TO_PAIR && schedule.most_alive() <= MOST_VALUES_TO_PAIR {
            schedule.pair();
        }
        schedule
    }

    fn visit(&mut self, value: Value, seen: &mut [bool]) {
        let (node, _) = self.nodes[usize::from(value)];
        if !node.inputs().is_empty() && !std::mem::replace(&mut seen[usize::from(value)], true) {
            node.inputs().iter().for_each(|input| self.visit(*input, seen));
            self.tasks.push(Task::Compute(value));
        }
    }

    fn most_alive(&self) -> usize {
        let (mut is_alive, mut count, mut most) = (vec![false; self.nodes.len()], 0, 0);
        for task in self.tasks.iter().rev() {
            count -= usize::from(matches!(task, Task::Compute(_)));
            for value in task.reads(&self.nodes).iter().map(|value| usize::from(*value)) {
                let needs_room = !self.nodes[value].0.is_shared();
                count += usize::from(needs_room && !std::mem::replace(&mut is_alive[value], true));
            }
            most = most.max(count);
        }
        most
    }

    fn pair(&mut self) {
        let first = std::mem::take(&mut self.nodes);
        let twin = |value: Value| match first[usize::from(value)].0 {
            node if node.is_shared() => value,
            _ => value + first.len() as Value,
        };
        self.nodes =
            first.iter().copied().chain(first.iter().map(|(node, _)| (node.with_inputs(twin), 1))).collect();
        let both = self.tasks.iter().flat_map(|task| match *task {
            Task::Compute(value) => [*task, Task::Compute(twin(value))],
            Task::Write(target, _, value) => [*task, Task::Write(target, 1, twin(value))],
        });
        (self.tasks, self.octets) = (both.collect(), 2);
    }
}
