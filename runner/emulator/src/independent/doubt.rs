//! Why an attempt is given up, and what the next one does differently.

use crate::memory::BufferId;

const MOST_TRACKED: usize = 4;
const MOST_SHARED: usize = 6;

#[derive(Clone, Copy)]
pub enum Doubt {
    /// Another attempt may do, if it tracks this buffer.
    Untracked(BufferId),
    /// Or if the checks on order follow all of this one.
    Shared(BufferId),
    /// Or if it records each byte of LDS.
    Coarse,
    /// Or if the seed orders that much.
    Unordered(Order),
    Final,
}

#[inline(always)]
pub fn require(condition: bool) -> Result<(), Doubt> {
    if condition { Ok(()) } else { Err(Doubt::Final) }
}

/// Who the seed chooses among before each atomic.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Order {
    #[default]
    Nobody,
    /// Those of one workgroup, which is enough for atomics in LDS.
    Waves,
    /// These too, so the launch has one thread.
    Workgroups,
    /// As that, and the checks on order follow all atomics, polls and flags, and the shared buffers.
    HandOvers,
}

/// What an attempt has learnt from those before it.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Care {
    tracked: Vec<BufferId>,
    shared: Vec<BufferId>,
    pub is_lds_exact: bool,
    pub order: Order,
}

impl Care {
    /// Says whether another attempt may do better.
    pub fn learn(&mut self, doubt: Doubt) -> bool {
        match doubt {
            Doubt::Untracked(buffer) => self.tracked.push(buffer),
            Doubt::Shared(buffer) if self.shared.len() < MOST_SHARED && !self.shares(buffer) => {
                self.shared.push(buffer);
                self.order = Order::HandOvers;
            }
            Doubt::Coarse => self.is_lds_exact = true,
            Doubt::Unordered(order) if order > self.order => self.order = order,
            Doubt::Shared(_) | Doubt::Unordered(_) | Doubt::Final => return false,
        }
        true
    }

    pub fn shares(&self, buffer: BufferId) -> bool {
        self.shared.contains(&buffer)
    }

    pub fn tracks(&self, buffer: BufferId) -> bool {
        self.tracked.len() >= MOST_TRACKED || self.tracked.contains(&buffer)
    }
}
