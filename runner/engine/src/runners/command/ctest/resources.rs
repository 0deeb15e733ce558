//! `RESOURCE_GROUPS`: gives tests slots of the resources in a specification file, as CTest does.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use gfxmatrix_build::Context;
use itertools::Itertools;
use serde::Deserialize;

use crate::runners::command::locks::{Reservation, Slots};
use crate::runners::command::{MOST_FILE_BYTES, read_file};

#[derive(Deserialize)]
pub(super) struct ResourceGroup {
    requirements: Vec<Requirement>,
}

#[derive(Deserialize)]
struct Requirement {
    #[serde(rename = ".type")]
    kind: String,
    slots: u64,
}

/// Each resource, and how many slots it has.
pub(super) struct Specification(Vec<Reservation>);

impl Specification {
    /// It must have room for `groups`.
    pub fn read(path: &Path, groups: &[ResourceGroup]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct File {
            local: Vec<BTreeMap<String, Vec<Entry>>>,
        }
        #[derive(Deserialize)]
        struct Entry {
            id: String,
            slots: Option<u32>,
        }
        let file = read_file(path, MOST_FILE_BYTES)
            .and_then(|bytes| serde_json::from_slice::<File>(&bytes).map_err(|cause| cause.to_string()))
            .map_err(|cause| format!("cannot read the resources in {}: {cause}", path.display()))?;
        let resources = file.local.into_iter().flatten().flat_map(|(kind, entries)| {
            entries.into_iter().map(move |entry| ((kind.clone(), entry.id), entry.slots.unwrap_or(1).into()))
        });
        let own = Some(Self(resources.collect())).filter(|it| it.allocate(groups, &Slots::new()).is_some());
        own.ok_or_else(|| "its RESOURCE_GROUPS need more than the specification has".to_owned())
    }

    /// A resource and a number of slots for each requirement, in their order, if there is room for all.
    pub fn allocate(&self, groups: &[ResourceGroup], used: &Slots) -> Option<Vec<Reservation>> {
        let free = |(it, slots): &Reservation| slots.saturating_sub(used.get(it).copied().unwrap_or(0));
        let needs = groups.iter().flat_map(|group| &group.requirements).enumerate();
        let needs = needs.sorted_by_key(|(_, need)| Reverse(need.slots)).collect_vec();
        let placed = self.place(&needs, &mut self.0.iter().map(free).collect_vec())?;
        Some(placed.into_iter().sorted().map(|(_, taken)| taken).collect())
    }

    /// Tries the resource with the most room first, and only one of those that have the same.
    fn place(&self, needs: &[(usize, &Requirement)], free: &mut [u64]) -> Option<Vec<(usize, Reservation)>> {
        let Some(((number, need), later)) = needs.split_first() else { return Some(Vec::new()) };
        let fitting = (0..free.len()).filter(|at| self.0[*at].0.0 == need.kind && free[*at] >= need.slots);
        let candidates =
            fitting.sorted_by_key(|at| Reverse(free[*at])).unique_by(|at| free[*at]).collect_vec();
        candidates.into_iter().find_map(|at| {
            free[at] -= need.slots;
            let placed = self.place(later, free);
            free[at] += need.slots;
            Some([placed?, vec![(*number, (self.0[at].0.clone(), need.slots))]].concat())
        })
    }
}

/// Tells a test what `allocate` gave it.
pub(super) fn announce(groups: &[ResourceGroup], allocated: &[Reservation], context: &mut Context) {
    context.set("CTEST_RESOURCE_GROUP_COUNT", groups.len());
    let mut allocated = allocated.iter();
    for (number, group) in groups.iter().enumerate() {
        let shares = allocated.by_ref().take(group.requirements.len());
        let kinds =
            shares.map(|((kind, id), slots)| (kind, format!("id:{id},slots:{slots}"))).into_group_map();
        let name = format!("CTEST_RESOURCE_GROUP_{number}");
        context.set(&name, kinds.keys().sorted().join(","));
        for (kind, shares) in kinds {
            context.set(&format!("{name}_{}", kind.to_uppercase()), shares.join(";"));
        }
    }
}
