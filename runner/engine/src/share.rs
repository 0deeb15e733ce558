//! Narrows a plan to the share that one run takes.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use gfxmatrix_build::sources;
use gfxmatrix_config::{Error, Plan, Planned, Result, TestId};
use gfxmatrix_results::{Cell, DeviceKind, Shard, Sources, TargetInfo};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::runners::command::Group;
use crate::series::Unfinished;

/// A case on a target, with a library version and a toolchain.
pub type CaseKey = [String; 5];
/// Tells the cells of a plan apart: `--device both` has two in each place.
pub type Key = (CaseKey, DeviceKind);

/// For a test, the place of the case that holds it.
pub fn place(cell: &Cell) -> CaseKey {
    [&cell.suite, cell.case_and_test().0, &cell.target, &cell.library, &cell.toolchain].map(str::to_owned)
}

pub fn key(cell: &Cell) -> Key {
    (place(cell), cell.device)
}

#[derive(Clone, Default)]
pub struct Share {
    pub shard: Option<Shard>,
    /// What the shard is a share of.
    pub whole: Option<Arc<Whole>>,
    /// The shard of each case or test whose time is known.
    pub balanced: Arc<BTreeMap<(CaseKey, TestId), usize>>,
    /// For gtest and CTest cases, the tests that earlier work has done.
    pub done: HashMap<Key, HashSet<TestId>>,
    /// What earlier work had come to, for each test of the cases that it left unfinished.
    pub unfinished: HashMap<Key, Unfinished>,
    /// Earlier work has found the failure that ends the hunt.
    pub is_caught: bool,
}

impl Share {
    /// For how long earlier work has hunted every case that still wants attempts.
    pub fn hunted(&self) -> Duration {
        let checkpoints =
            self.unfinished.values().flat_map(BTreeMap::values).flatten().flat_map(|it| &it.unfinished);
        let least = checkpoints.filter(|it| it.next < u32::MAX).map(|it| it.hunted).reduce(f64::min);
        let hunted = least.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or_default();
        if self.is_caught { Duration::MAX } else { hunted }
    }

    /// Keeps this run's share of the tests that a case has listed. Tests that need each other stay together.
    pub fn tests_of(&self, case: &Cell, groups: Vec<Group>) -> Vec<Group> {
        let done = self.done.get(&key(case));
        let is_due = |test: &TestId| done.is_none_or(|done| !done.contains(test));
        let is_ours = |test: &TestId| {
            let Some(Shard { index, count, .. }) = self.shard else { return true };
            let known = self.balanced.get(&(place(case), test.clone())).copied();
            index == known.unwrap_or_else(|| shard_of(test, count))
        };
        let is_kept = |tests: &[TestId]| is_ours(&tests[0]) && tests.iter().any(is_due);
        let keep = |group: Group| match group {
            Group::Whole => Some(group),
            Group::Ctest(_) => is_kept(&group.tests()).then_some(group),
            Group::Gtest(mut tests) => {
                tests.retain(|test| is_kept(&[TestId::named(&test.name)]));
                (!tests.is_empty()).then_some(Group::Gtest(tests))
            }
        };
        groups.into_iter().filter_map(keep).collect()
    }
}

/// By name and not by position, since machines with other devices may list other tests.
fn shard_of(test: &TestId, count: usize) -> usize {
    let hash = blake3::hash(test.to_string().as_bytes());
    let number = hash.as_bytes()[..4].iter().fold(0, |number, byte| number << 8 | usize::from(*byte));
    number % count + 1
}

/// In a shard's folder. With it, `merge` can name what is missing, and needs no matrix.
const FILE_NAME: &str = "plan.json";

/// A plan before it is dealt out.
#[derive(Serialize, Deserialize)]
pub struct Whole {
    pub sources: Sources,
    pub targets: Vec<TargetInfo>,
    /// One for each place.
    pub cases: Vec<WholeCase>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WholeCase {
    pub cell: Cell,
    /// Every shard has this case, and a share of its tests.
    pub lists_tests: bool,
}

impl Whole {
    pub fn of(plan: &Plan) -> Self {
        let case = |planned: &Planned| WholeCase {
            cell: Cell { device: DeviceKind::None, ..planned.cell.clone() },
            lists_tests: planned.case.lists_tests(),
        };
        let cases = plan.cells.iter().unique_by(|planned| place(&planned.cell)).map(case).collect();
        Self { sources: sources::describe(plan), targets: plan.targets(), cases }
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::write(folder.join(FILE_NAME), crate::changes::stored(self)).map_err(Error::io(folder))
    }

    pub fn read(folder: &Path) -> Option<Self> {
        gfxmatrix_build::json::read(&folder.join(FILE_NAME)).ok()
    }
}
