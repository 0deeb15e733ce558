//! Where the lanes of an access go: their addresses, their spaces and the range that they must keep to.

use crate::lanes::{self, ROW_LANES, Row};

/// Each lane's address is `base` plus its own 64 bits.
pub struct Addresses {
    pub low: [Row; 2],
    pub high: [Row; 2],
    pub base: u64,
    /// For `Range::ByLane`: how many bytes from each address on are in range.
    pub room: [Row; 2],
}

impl Addresses {
    #[inline(always)]
    pub fn of(&self, lane: usize) -> u64 {
        let [low, high] = [lanes::word(&self.low, lane), lanes::word(&self.high, lane)];
        self.base.wrapping_add(u64::from(low) | u64::from(high) << 32)
    }

    pub fn set(&mut self, lane: usize, address: u64) {
        self.low[lane / ROW_LANES].0[lane % ROW_LANES] = address as u32;
        self.high[lane / ROW_LANES].0[lane % ROW_LANES] = (address >> 32) as u32;
    }
}

/// A buffer descriptor's range. Beyond it, loads give zero and stores are dropped, by design.
#[derive(Clone, Copy, Default)]
pub enum Range {
    #[default]
    Unlimited,
    End(u64),
    ByLane,
}

/// The lanes that go to each space.
#[derive(Default)]
pub struct Routes {
    pub lanes: [u64; 3],
    pub range: Range,
}
