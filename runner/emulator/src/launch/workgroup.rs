//! A resident workgroup: its waves, its LDS and its barrier.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::schedule::Pace;
use super::sync::Meetings;
use crate::barrier::Barrier;
use crate::lanes::low_bits;
use crate::memory::{Garbage, LazyGarbage};
use crate::wave::Wave;

pub struct Workgroup {
    pub id: [u32; 3],
    pub lds: Vec<u8>,
    pub waves: Vec<ResidentWave>,
    pub barrier: Barrier,
    pub meetings: Meetings,
}

pub struct ResidentWave {
    pub registers: Wave,
    pub scratch: Vec<u8>,
    pub unwritten_scratch: LazyGarbage,
    pub pace: Pace,
    pub polls: RecentPolls,
    pub executed: u64,
}

impl Workgroup {
    /// LDS starts out as whatever the last workgroup left, which is rarely zero.
    pub fn new(id: [u32; 3], lds_bytes: usize, garbage: Garbage, waves: Vec<ResidentWave>) -> Self {
        let barrier = Barrier { live: low_bits(waves.len() as u32), arrived: 0, waiting: 0 };
        let mut lds = vec![0; lds_bytes];
        garbage.fill(0, &mut lds);
        Self { id, lds, waves, barrier, meetings: Meetings::default() }
    }
}

/// Notices a wave that reads the same value from the same place again, so that others can run instead.
#[derive(Default)]
pub struct RecentPolls([u64; 4]);

impl RecentPolls {
    pub fn repeats(&mut self, pc: u64, address: u64, value: u32) -> bool {
        let poll = FxBuildHasher.hash_one((pc, address, value));
        let seen = self.0.contains(&poll);
        if !seen {
            self.0.rotate_right(1);
            self.0[0] = poll;
        }
        seen
    }
}
