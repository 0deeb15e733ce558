//! The architectures that a kind of change is confined to.

use std::collections::HashSet;

use serde::Serialize;

use super::{Change, ChangeKind, Comparison};
use crate::{CaseResult, TargetInfo, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reach<'r> {
    pub targets: Vec<&'r str>,
    /// The targets on which the same cases ran on both sides, without that change.
    pub spared: Vec<&'r str>,
    /// The wave width or the family, such as `wave64`, that all of `targets` and none of `spared` have.
    pub only: Option<String>,
}

impl<'r> Comparison<'r> {
    /// Those of the new side first.
    pub fn targets(&self) -> Vec<&'r TargetInfo> {
        let mut unseen: HashSet<_> = self.changes.iter().map(|change| &change.cell().target).collect();
        let all = self.new.run.header.targets.iter().chain(&self.old.run.header.targets);
        all.filter(|target| unseen.remove(&target.name)).collect()
    }

    /// `None` if there is no such change.
    pub fn reach(&self, kind: ChangeKind) -> Option<Reach<'r>> {
        let case = |change: &Change<'r>| (&change.cell().suite, &change.cell().case);
        let cases: HashSet<_> = self.of_kind(kind).map(case).collect();
        let hit: HashSet<_> = self.of_kind(kind).map(|change| &change.cell().target).collect();
        // A target on which the new side fails as well is no witness for the change being confined.
        let passes =
            |result: Option<&CaseResult>| result.is_some_and(|it| it.outcome.verdict == Verdict::Pass);
        let is_witness =
            |change: &&Change<'r>| passes(change.old) && passes(change.new) && cases.contains(&case(change));
        let witnesses: HashSet<_> =
            self.changes.iter().filter(is_witness).map(|it| &it.cell().target).collect();

        let (targets, mut spared): (Vec<_>, Vec<_>) =
            self.targets().into_iter().partition(|it| hit.contains(&it.name));
        spared.retain(|target| witnesses.contains(&target.name));
        let first = *targets.first()?;
        let traits: [fn(&TargetInfo) -> String; 2] =
            [|it| format!("wave{}", it.wave_size), |it| it.family.clone()];
        let only = traits.into_iter().filter(|_| !spared.is_empty()).find_map(|of| {
            let is_like = |target: &&TargetInfo| of(target) == of(first);
            (targets.iter().all(is_like) && !spared.iter().any(is_like)).then(|| of(first))
        });
        let names = |targets: Vec<&'r TargetInfo>| targets.into_iter().map(|target| &*target.name).collect();
        Some(Reach { targets: names(targets), spared: names(spared), only })
    }
}
