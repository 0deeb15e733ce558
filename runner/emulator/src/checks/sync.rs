//! Shows named barriers and global wave sync to the checks.

use super::WaveChecks;
use super::order::Follows;
use crate::FindingKind::MissingWait;
use crate::execute::Op;
use crate::wave::Wave;

impl WaveChecks<'_, '_> {
    pub fn issued_sync(&mut self, op: &Op) {
        if self.shared.enabled.has(MissingWait) {
            self.state.waits.issue_sync(op, self.pc);
        }
    }

    /// The state of a barrier or a semaphore has changed, or the wave has looked at it.
    pub fn met_others(&mut self) {
        self.shared.livelock.disturb();
    }

    /// The wave will try the same instruction again, which is a loop of its own.
    pub fn waited_in_vain(&mut self, wave: &Wave) {
        self.shared.livelock.at_loop_edge(self.id, wave);
    }

    pub fn signalled_named(&mut self, barrier: u32) {
        self.group.order.signal(self.id.index, barrier);
    }

    pub fn opened_named(&mut self, barrier: u32) {
        self.group.order.open(barrier);
    }

    pub fn passed_named(&mut self, barrier: u32) {
        self.group.order.pass(self.id.index, barrier, self.shared.releases);
    }

    /// A resource of global wave sync orders as a counter in memory would.
    pub fn reached_wave_sync(&mut self, resource: usize) {
        self.group.order.tick(self.id.index);
        let release = self.group.order.release(self.id.index, self.pc, 0, self.shared.releases);
        self.shared.wave_sync[resource] = self.shared.releases.join(self.shared.wave_sync[resource], release);
    }

    pub fn passed_wave_sync(&mut self, resource: usize) {
        let node = self.shared.wave_sync[resource];
        self.group.order.acquire(self.id.index, node, None, Follows::Poll, self.shared.releases);
        self.met_others();
    }
}
