//! Notices a full disk, which must not pass for a fault of what was being built or tested.

use std::io;
use std::path::Path;

use gfxmatrix_results::{Event, EventSink, JournalError};

/// A failed write has often given its blocks back by the time that we look.
const LEAST_FREE_BYTES: u64 = 1 << 20;
const COMPLAINTS: [&str; 2] = ["No space left on device", "Disk quota exceeded"];

pub(super) fn is_blamed_in(output: &str) -> bool {
    COMPLAINTS.iter().any(|complaint| output.contains(complaint))
}

fn is_full(folder: &Path) -> bool {
    rustix::fs::statvfs(folder).is_ok_and(|disk| {
        let free = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
        // Some file systems state no size at all.
        (disk.f_blocks > 0 && free.saturating_mul(disk.f_frsize) < LEAST_FREE_BYTES)
            || (disk.f_files > 0 && disk.f_ffree == 0)
    })
}

/// Refuses every event while the cache, where builds and cases write, has no room.
pub(crate) struct WhileThereIsRoom<'a> {
    pub cache: &'a Path,
    pub sink: &'a mut dyn EventSink,
}

impl EventSink for WhileThereIsRoom<'_> {
    fn append(&mut self, event: &Event) -> Result<(), JournalError> {
        if is_full(self.cache) {
            let cause =
                "the disk is full, so no result can be trusted\nhelp: make room, and run again with --resume";
            return Err(JournalError::Io {
                path: self.cache.to_owned(),
                source: io::Error::new(io::ErrorKind::StorageFull, cause),
            });
        }
        self.sink.append(event)
    }
}
