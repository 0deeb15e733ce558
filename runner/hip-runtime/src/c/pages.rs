//! Tells whether the host has touched pinned memory, with no signal and no change to what any access does.
//!
//! A shared mapping keeps its contents when its pages are dropped from the page table. The next access, also one
//! by a system call, brings them back, and Linux lists which pages are there.

#![expect(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// Linux brings back a whole aligned block of this size when one page of it is read.
pub const BLOCK_BYTES: u64 = 64 << 10;

/// Puts zeroed memory in place of one of the emulator's buffers. It must be the caller's own, and hold nothing.
pub fn replace(Range { start, end }: Range<u64>, is_observable: bool) -> bool {
    let sharing = if is_observable { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
    let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_FIXED | libc::MAP_NORESERVE;
    let (at, bytes) = (start as *mut libc::c_void, (end - start).next_multiple_of(BLOCK_BYTES) as usize);
    // SAFETY: a buffer starts on a block and has a larger guard gap behind it. The caller holds the emulator,
    // so nothing borrows those bytes, and they stay readable and writable.
    unsafe {
        libc::mmap(at, bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) == at && {
            libc::madvise(at, bytes, libc::MADV_NOHUGEPAGE);
            true
        }
    }
}

/// For a block of observable memory. Says whether `is_touched` can now tell.
pub fn forget_touches(block: u64) -> bool {
    // SAFETY: the contents of a shared mapping stay as they are.
    let status = unsafe { libc::madvise(block as *mut _, BLOCK_BYTES as usize, libc::MADV_DONTNEED) };
    status == 0
}

pub fn is_touched(block: u64) -> bool {
    // SAFETY: it only reads a constant of the system.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let mut entries = vec![[0; 8]; (BLOCK_BYTES / page) as usize];
    let read = |table: File| table.read_exact_at(entries.as_flattened_mut(), block / page * 8);
    File::open("/proc/self/pagemap").and_then(read).is_ok()
        && entries.iter().any(|entry| i64::from_ne_bytes(*entry) < 0)
}
