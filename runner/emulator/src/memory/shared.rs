//! Device memory while several threads run one launch.
//!
//! Kernels may race on any byte, so every access is an atomic one. Rust leaves a race between atomics of
//! different sizes undefined; x86-64 and AArch64 give it the meaning that a GPU does, and no address is ever
//! derived from what was read without a bounds check.
#![expect(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};
use std::sync::{Mutex, MutexGuard};

use super::wave_sync::{RESOURCES, Resource};
use super::{BufferId, LINE_BYTES, Layout, Memory, Readable, Writable};
use crate::simd::prefetch_bytes;

/// The threads that use the memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Threads {
    One,
    Independent,
    /// Their workgroups may hand data to each other.
    Ordered,
}

pub struct SharedMemory<'a> {
    pub layout: &'a Layout,
    pub wave_sync: &'a Mutex<[Resource; RESOURCES]>,
    whole: &'a Memory,
    arena: &'a [AtomicU8],
    wide_accesses: Mutex<()>,
    threads: Threads,
}

impl<'a> SharedMemory<'a> {
    pub fn new(whole: &'a mut Memory, threads: Threads) -> Self {
        // SAFETY: `AtomicU8` is laid out as `u8`, and the borrow keeps every access away but that of `look`.
        let arena = unsafe { &*(std::ptr::from_mut(whole.arena.bytes_mut()) as *const [AtomicU8]) };
        let Memory { layout, wave_sync, .. } = &*whole;
        Self { layout, wave_sync, whole, arena, wide_accesses: Mutex::new(()), threads }
    }

    /// Shows the bytes as plain ones, for the checks. They only read, and no other thread is there to write.
    #[inline(always)]
    pub fn look(&self, look: impl FnOnce(&Memory)) {
        assert!(self.threads == Threads::One, "the checks need one thread");
        look(self.whole)
    }

    #[inline(always)]
    pub fn has_one_thread(&self) -> bool {
        self.threads == Threads::One
    }

    /// The buffer's bytes, and its padding.
    #[inline(always)]
    pub fn cells(&self, id: BufferId) -> Cells<'a> {
        Cells(&self.arena[self.layout.buffer(id).range()])
    }

    /// Kernels rely on coherent 16-byte accesses not being torn, and the host has no atomic as wide.
    #[inline(always)]
    pub fn keep_whole(&self, is_coherent: bool, bytes: usize) -> Option<MutexGuard<'_, ()>> {
        (is_coherent && bytes > 8).then(|| self.wide_accesses.lock().ok()).flatten()
    }

    /// Waits cost nothing in the emulator, so a store must be complete before the next instruction.
    #[inline(always)]
    pub fn complete_stores(&self) {
        if self.threads == Threads::Ordered {
            fence(SeqCst);
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Cells<'a>(&'a [AtomicU8]);

/// An atomic integer, for which any aligned bytes are a value.
trait AtomicInteger {}
impl AtomicInteger for AtomicU16 {}
impl AtomicInteger for AtomicU32 {}
impl AtomicInteger for AtomicU64 {}

/// The cells as wider atomics, if they are aligned and sized for that.
#[inline(always)]
fn atoms<T: AtomicInteger>(cells: &[AtomicU8]) -> Option<&[T]> {
    let first = cells.as_ptr().cast::<T>();
    // SAFETY: the pointer is aligned, the atoms cover exactly `cells`, and both types allow shared writes.
    (first.is_aligned() && cells.len().is_multiple_of(size_of::<T>()))
        .then(|| unsafe { std::slice::from_raw_parts(first, cells.len() / size_of::<T>()) })
}

/// Pairs the widest atomics that fit the cells with their parts of `$bytes`.
macro_rules! each_atom {
    ($cells:expr, $bytes:ident, |$atom:ident, $part:ident| $work:expr) => {
        each_atom!($cells, $bytes, |$atom, $part| $work, AtomicU64 8, AtomicU32 4, AtomicU16 2)
    };
    ($cells:expr, $bytes:ident, |$atom:ident, $part:ident| $work:expr, $($wide:ident $size:literal),*) => {
        $(if let Some(wide) = atoms::<$wide>($cells) {
            wide.iter().zip($bytes.as_chunks_mut::<$size>().0).for_each(|($atom, $part)| $work);
        } else)* {
            $cells.iter().zip($bytes.as_chunks_mut::<1>().0).for_each(|($atom, $part)| $work);
        }
    };
}

/// Not inlined, since LLVM would then take every aligned word apart into bytes too.
#[inline(never)]
fn load_narrow<const BYTES: usize>(cells: &[AtomicU8]) -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    each_atom!(cells, bytes, |atom, part| *part = atom.load(Acquire).to_le_bytes(), AtomicU16 2);
    bytes
}

impl Readable for Cells<'_> {
    #[inline(always)]
    fn get<const BYTES: usize>(&self, offset: usize) -> [u8; BYTES] {
        let (cells, mut bytes) = (&self.0[offset..offset + BYTES], [0; BYTES]);
        if atoms::<AtomicU32>(cells).is_none() {
            return load_narrow(cells);
        }
        each_atom!(cells, bytes, |atom, part| *part = atom.load(Acquire).to_le_bytes());
        bytes
    }
}

impl Writable for Cells<'_> {
    #[inline(always)]
    fn put<const BYTES: usize>(&mut self, offset: usize, mut bytes: [u8; BYTES]) {
        let cells = &self.0[offset..][..BYTES];
        each_atom!(cells, bytes, |atom, part| atom.store(bytemuck::cast(*part), Release));
    }
}

impl Cells<'_> {
    #[inline(always)]
    pub fn skip(self, bytes: usize) -> Self {
        Self(&self.0[bytes..])
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Starts loading a line into the host's cache. Any offset will do, since that reads nothing.
    #[inline(always)]
    pub fn prefetch(&self, offset: usize) {
        prefetch_bytes(self.0.as_ptr().wrapping_add(offset).cast(), LINE_BYTES);
    }

    /// As one wide copy, for independent workgroups only.
    #[inline(always)]
    pub fn copy_to(&self, offset: usize, bytes: &mut [u8]) {
        let cells = &self.0[offset..][..bytes.len()];
        // SAFETY: both are that long. If another thread writes these bytes now, the workgroups are not independent
        // and all their work is thrown away. What was read goes to a wave's registers, and no further.
        unsafe { std::ptr::copy_nonoverlapping(cells.as_ptr().cast(), bytes.as_mut_ptr(), bytes.len()) };
    }

    /// The reverse.
    #[inline(always)]
    pub fn copy_from(&self, offset: usize, bytes: &[u8]) {
        let cells = &self.0[offset..][..bytes.len()];
        // SAFETY: as in `copy_to`, and atomics may be written through a shared reference.
        unsafe {
            std::ptr::copy_nonoverlapping(bytes.as_ptr(), cells.as_ptr().cast_mut().cast(), bytes.len())
        };
    }

    #[inline(always)]
    pub fn take(self, bytes: usize) -> Self {
        Self(&self.0[..bytes])
    }

    /// Changes four or eight bytes, and gives their old value. Only an aligned update is indivisible.
    pub fn update(mut self, offset: usize, bytes: usize, change: impl Fn(u64) -> u64) -> u64 {
        let cells = &self.0[offset..][..bytes];
        match (atoms::<AtomicU64>(cells), atoms::<AtomicU32>(cells)) {
            (Some([atom]), _) => atom.update(SeqCst, SeqCst, change),
            (_, Some([atom])) => atom.update(SeqCst, SeqCst, |old| change(old.into()) as u32).into(),
            _ => {
                let old = cells.iter().rfold(0, |value, cell| value << 8 | u64::from(cell.load(Acquire)));
                (offset..offset + bytes)
                    .zip(change(old).to_le_bytes())
                    .for_each(|(at, new)| self.put(at, [new]));
                old
            }
        }
    }
}
