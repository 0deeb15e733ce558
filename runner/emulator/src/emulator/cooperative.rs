//! What HIP sets up so that the workgroups of a launch can wait for each other.

use std::sync::PoisonError;

use super::Emulator;
use crate::memory::wave_sync::Request;
use crate::{Error, Launch};

/// The structure that ROCm's device library reads. All but the number of workgroups starts as zero.
const GRID_SYNC_BYTES: usize = 48;
const WORKGROUPS_AT: usize = 40;

impl Emulator {
    /// Gives the structure's address. The library counts there on later processors, and in the first resource of
    /// global wave sync on earlier ones.
    pub(super) fn prepare_grid_sync(&mut self, launch: Launch) -> Result<u64, Error> {
        let workgroups = launch.grid.into_iter().fold(1, u32::saturating_mul);
        let resources = self.memory.wave_sync.get_mut().unwrap_or_else(PoisonError::into_inner);
        resources[0].serve(Request::Initialize, workgroups - 1, None);
        let address = match self.grid_sync {
            Some(address) => address,
            None => self.allocate("grid sync", GRID_SYNC_BYTES)?,
        };
        self.grid_sync = Some(address);
        let mut contents = [0; GRID_SYNC_BYTES];
        contents[WORKGROUPS_AT..][..4].copy_from_slice(&workgroups.to_le_bytes());
        self.write(address, &contents).map(|()| address)
    }
}
