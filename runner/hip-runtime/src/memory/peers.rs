//! Which of the other devices' memory a kernel can reach.

use gfxmatrix_emulator::Emulator;

use super::{Allocation, Allocations, Kind};
use crate::devices;

/// A pool's memory follows the pool's own list, and not peer access.
fn is_out_of_reach(allocations: &Allocations, allocation: &Allocation, device: usize) -> bool {
    let is_open = match allocation.pool {
        Some(pool) => allocations.pools.all.all.get(&pool).is_none_or(|pool| pool.peers.contains(&device)),
        None => allocations.peers.contains(&[device, allocation.device]),
    };
    allocation.kind == Kind::Device
        && allocation.device != device
        && !is_open
        && !allocations.is_planned(allocation.start)
}

impl Allocations {
    /// Any access to what the device cannot reach is a memory fault.
    pub fn as_seen_from<T>(
        &self,
        device: usize,
        emulator: &mut Emulator,
        turn: impl FnOnce(&mut Emulator) -> T,
    ) -> T {
        let candidates = self.live().take(if devices::count() > 1 { usize::MAX } else { 0 });
        let hidden: Vec<_> = candidates.filter(|it| is_out_of_reach(self, it, device)).collect();
        hidden.iter().for_each(|it| emulator.set_reachable(it.start, false));
        let outcome = turn(emulator);
        hidden.iter().for_each(|it| emulator.set_reachable(it.start, true));
        outcome
    }

    /// For a kernel that has faulted with these words among its arguments.
    pub fn explain_fault(
        &self,
        emulator: &Emulator,
        device: usize,
        words: impl Iterator<Item = u64>,
    ) -> Option<String> {
        let found =
            words.filter_map(|word| self.containing(word)).find(|it| is_out_of_reach(self, it, device))?;
        let (name, owner) = (emulator.place_of(found.start)?.buffer, found.device);
        Some(format!("it ran on device {device}, which has no peer access to `{name}` on device {owner}"))
    }
}
