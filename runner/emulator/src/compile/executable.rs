//! Compiled code in memory of its own, which is never writable and executable at once.
#![expect(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Mmap, MmapMut};

use crate::lanes::Row;
use crate::simd::wide;
use crate::wave::Wave;

/// Names what the functions that compiled code calls work on.
pub trait Host {
    type Context<'a>;
}

impl Host for () {
    type Context<'a> = ();
}

/// What compiled code calls for an instruction that it cannot do itself.
pub trait Callee<H: Host> {
    /// Says whether the code goes on.
    fn call(context: &mut H::Context<'_>, wave: &mut Wave, argument: usize) -> bool;
}

wide! {
    /// Gives the wave's rows, which may have moved, or null.
    pub(super) extern "C" fn thunk<H: Host, C: Callee<H>>(context: &mut H::Context<'_>, wave: &mut Wave, argument: usize) -> *mut Row {
        let rows = wave.rows.len();
        if C::call(context, wave, argument) { wave.rows[..rows].as_mut_ptr() } else { std::ptr::null_mut() }
    }
}

pub struct Executable<H: Host> {
    entry: for<'a> unsafe extern "C" fn(&mut Wave, *mut Row, &mut H::Context<'a>) -> u32,
    rows: usize,
    _memory: Mmap,
}

impl<H: Host> Executable<H> {
    /// `code` is a `Compiler<H>`'s, and touches only the first `rows` of a wave. `None` if the system forbids new code.
    pub(super) fn new(code: &[u8], rows: usize) -> Option<Self> {
        // Code that always began a page would crowd a few sets of the instruction cache.
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let start = COUNT.fetch_add(1, Ordering::Relaxed) * 13 % 64 * 64;
        let mut memory = MmapMut::map_anon(start + code.len()).ok()?;
        memory[start..].copy_from_slice(code);
        let memory = memory.make_exec().ok()?;
        // SAFETY: the compiler emits one function of this type, and the mapping lives as long as the pointer.
        let entry = unsafe { std::mem::transmute_copy(&memory[start..].as_ptr()) };
        Some(Self { entry, rows, _memory: memory })
    }

    /// Gives the number of the branch that was taken, or their count if none was, or more if a callee said to stop.
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, context: &mut H::Context<'_>) -> usize {
        let rows = wave.rows[..self.rows].as_mut_ptr();
        // SAFETY: there is a compiler only if the host has its instructions. No address in the code depends on a
        // kernel's values: each is a fixed place in the wave's registers, in its constants or on its stack.
        unsafe { (self.entry)(wave, rows, context) as usize }
    }
}
