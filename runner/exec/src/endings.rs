//! Which ends of child processes are crashes, and which of those a death test excuses.

use std::collections::HashSet;

use crate::{Ending, Problem, ProblemKind};

/// The signals that a fault raises. Others, such as SIGPIPE and SIGTERM, come from outside.
const FAULTS: [(i32, &str); 7] = [
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGSYS, "SIGSYS"),
    (libc::SIGTRAP, "SIGTRAP"),
];

fn fault_name(signal: i32) -> Option<&'static str> {
    FAULTS.iter().find(|(number, _)| *number == signal).map(|(_, name)| *name)
}

pub fn is_fault(signal: i32) -> bool {
    fault_name(signal).is_some()
}

#[derive(Clone, Debug, Default)]
pub struct Endings {
    sent: HashSet<(u32, i32)>,
    ended: HashSet<u32>,
    /// What death tests have excused, each with the gtest process that ran it.
    excused: Vec<(u32, Problem)>,
}

impl Endings {
    pub(crate) fn note_sent(&mut self, process: u32, signal: i32) {
        self.sent.extend(is_fault(signal).then_some((process, signal)));
    }

    pub(crate) fn has_ended(&self, process: u32) -> bool {
        self.ended.contains(&process)
    }

    /// Adds the problems that this end shows, and takes away those that it excuses.
    pub(crate) fn settle(&mut self, ending: &Ending, problems: &mut Vec<Problem>) {
        let Ending { process, parent, is_death_test, .. } = *ending;
        self.ended.insert(process);
        // We cannot see which test of a gtest program failed, so it may have been the death test.
        let doubted = self.excused.extract_if(.., |(gtest, _)| *gtest == process);
        problems
            .extend(doubted.map(|(_, problem)| Problem { kind: ProblemKind::UnconfirmedDeath, ..problem }));
        let consequence = self.consequence(ending, problems).filter(|problem| !problems.contains(problem));
        problems.extend(consequence);
        if is_death_test {
            // A hang is no death: only the emulator ends it.
            let is_death =
                |kind| matches!(kind, ProblemKind::ChildCrash | ProblemKind::Trap | ProblemKind::Fault);
            let deaths =
                problems.extract_if(.., |problem| problem.process == process && is_death(problem.kind));
            self.excused.extend(deaths.map(|problem| (parent, problem)));
        }
    }

    fn consequence(&self, ending: &Ending, problems: &[Problem]) -> Option<Problem> {
        let Ending { process, signal, ref parent_name, .. } = *ending;
        let name = fault_name(signal)?;
        if self.sent.iter().any(|(to, sent)| *sent == signal && (*to == process || *to == 0 || process == 0))
        {
            return None;
        }
        // A program that checks its calls aborts on an error, and the cause of that error is then the problem.
        let own = problems
            .iter()
            .filter(|problem| signal == libc::SIGABRT && [0, problem.process].contains(&process));
        let cause = own.filter(|it| !matches!(it.kind, ProblemKind::Refused | ProblemKind::UnseenRefusal));
        match cause.max_by_key(|problem| problem.kind) {
            Some(lack) if lack.kind < ProblemKind::Unsupported => {
                Some(Problem { kind: ProblemKind::Unsupported, ..lack.clone() })
            }
            Some(_) => None,
            None => {
                let of = if parent_name.is_empty() { String::new() } else { format!(" of `{parent_name}`") };
                let message = format!("a child process{of} was killed by {name}");
                Some(Problem::new(ProblemKind::ChildCrash, message, process))
            }
        }
    }
}
