//! Narrows a plan to the share that one run takes.

use std::collections::{HashMap, HashSet};

use gfxmatrix_results::{Cell, DeviceKind, Shard};
use itertools::Itertools;

use crate::command::Group;
use crate::selection::coordinates;

/// A case on a target, with a library version and a toolchain. It is the same on every machine,
/// which the device of a cell is not.
pub(crate) type Place = [String; 5];

pub(crate) fn place(cell: &Cell) -> Place {
    coordinates(cell).map(str::to_owned)
}

#[derive(Clone, Default)]
pub(crate) struct Share {
    pub shard: Option<Shard>,
    /// For each gtest or CTest case, the tests that have a result from before a resumption.
    pub done: HashMap<(Place, DeviceKind), HashSet<String>>,
}

impl Share {
    /// Keeps this run's share of the tests that a case has listed. Tests that need each other stay together.
    pub fn tests_of(&self, case: &Cell, groups: Vec<Group>) -> Vec<Group> {
        let done = self.done.get(&(place(case), case.device));
        let is_due = |test: &str| done.is_none_or(|done| !done.contains(test));
        let is_ours = |test: &str| self.shard.as_ref().is_none_or(|shard| takes_test(shard, test));
        let batch = groups.iter().map(|group| group.tests().len()).max().unwrap_or(0).max(1);
        let (mut kept, mut gtests) = (Vec::new(), Vec::new());
        for group in groups {
            if let Group::Gtest(names) = group {
                gtests.extend(names.into_iter().filter(|name| is_ours(name) && is_due(name)));
                continue;
            }
            let tests = group.tests();
            if tests.first().is_none_or(|first| is_ours(first) && tests.iter().any(|test| is_due(test))) {
                kept.push(group);
            }
        }
        kept.extend(gtests.into_iter().chunks(batch).into_iter().map(|names| Group::Gtest(names.collect())));
        kept
    }
}

/// By name and not by position, since machines with other devices may list other tests.
fn takes_test(shard: &Shard, test: &str) -> bool {
    let hash = blake3::hash(test.as_bytes());
    let number = hash.as_bytes()[..4].iter().fold(0, |number, byte| number << 8 | usize::from(*byte));
    number % shard.count + 1 == shard.index
}
