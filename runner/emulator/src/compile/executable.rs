//! Compiled code in memory of its own, which is never writable and executable at once.
#![expect(unsafe_code)]

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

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

/// What compiled code tries before a callee. It gets all that it needs as arguments, and leaves the rows in place.
pub trait Shortcut<H: Host> {
    fn call(context: &mut H::Context<'_>, wave: &mut Wave, arguments: [u64; 2], sum: u64) -> Tried;
}

#[repr(u32)]
pub enum Tried {
    /// Nothing has happened.
    Declined = 0,
    Done = 1,
    Stopped = 2,
}

wide! {
    pub(super) extern "C" fn try_thunk<H: Host, S: Shortcut<H>>(context: &mut H::Context<'_>, wave: &mut Wave, first: u64, sum: u64, second: u64) -> Tried {
        let rows = (wave.rows.as_ptr(), wave.rows.len());
        let tried = S::call(context, wave, [first, second], sum);
        assert!(rows == (wave.rows.as_ptr(), wave.rows.len()));
        tried
    }
}

wide! {
    /// Gives the wave's rows, which may have moved, or null.
    pub(super) extern "C" fn thunk<H: Host, C: Callee<H>>(context: &mut H::Context<'_>, wave: &mut Wave, argument: usize) -> *mut Row {
        let rows = wave.rows.len();
        if C::call(context, wave, argument) { wave.rows[..rows].as_mut_ptr() } else { std::ptr::null_mut() }
    }
}

/// Where a run of compiled code has ended.
#[repr(C)]
pub struct Ending {
    /// The number of the branch that was taken, or their count if none was, or more if a callee said to stop.
    pub exit: u32,
    pub function: u32,
    /// Executed in the functions before that one.
    pub instructions: u64,
}

/// Where an exit leads. Compiled code follows it only if the wave has that many rows.
#[repr(C)]
pub(super) struct Link {
    body: AtomicUsize,
    rows: AtomicUsize,
}

impl Link {
    pub(super) const ROWS_AT: usize = std::mem::offset_of!(Self, rows);

    pub(super) fn none() -> Self {
        Self { body: AtomicUsize::new(0), rows: AtomicUsize::new(usize::MAX) }
    }
}

/// What a `Compiler<H>` has made.
pub(super) struct Function {
    pub code: Vec<u8>,
    /// Where it goes on after its prologue.
    pub body: usize,
    /// It touches only the first so many of a wave.
    pub rows: usize,
    /// The code holds their addresses.
    pub links: Box<[Link]>,
}

pub struct Executable<H: Host> {
    entry: for<'a> unsafe extern "C" fn(&mut Wave, *mut Row, &mut H::Context<'a>, usize) -> Ending,
    body: usize,
    rows: usize,
    links: Box<[Link]>,
    _memory: Mmap,
}

impl<H: Host> Executable<H> {
    /// `None` if the system forbids new code.
    pub(super) fn new(Function { code, body, rows, links }: Function) -> Option<Self> {
        // Code that always began a page would crowd a few sets of the instruction cache.
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let start = COUNT.fetch_add(1, Relaxed) * 13 % 64 * 64;
        let mut memory = MmapMut::map_anon(start + code.len()).ok()?;
        memory[start..].copy_from_slice(&code);
        let memory = memory.make_exec().ok()?;
        // SAFETY: the compiler emits one function of this type, and the mapping lives as long as the pointer.
        let entry = unsafe { std::mem::transmute_copy(&memory[start..].as_ptr()) };
        Some(Self { entry, body: memory[start + body..].as_ptr() as usize, rows, links, _memory: memory })
    }

    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, context: &mut H::Context<'_>) -> Ending {
        let count = wave.rows.len();
        assert!(count >= self.rows);
        let rows = wave.rows.as_mut_ptr();
        // SAFETY: there is a compiler only if the host has its instructions. Each address in the code is a fixed
        // place in the wave's registers, in its constants or links, or on its stack, but that a kernel may choose
        // a lane within one register. A link leads to a function of the same `Chain`, which keeps them all for as long as it lives.
        unsafe { (self.entry)(wave, rows, context, count) }
    }
}

/// Functions that jump straight to each other, each under a number of the caller's choice.
pub struct Chain<H: Host>(Vec<Option<Executable<H>>>);

impl<H: Host> Default for Chain<H> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<H: Host> Chain<H> {
    /// A function is never replaced, since links may lead to it.
    pub(super) fn insert(&mut self, number: usize, function: Function) {
        self.0.resize_with(self.0.len().max(number + 1), || None);
        if self.0[number].is_none() {
            self.0[number] = Executable::new(function);
        }
    }

    #[inline(always)]
    fn get(&self, number: usize) -> Option<&Executable<H>> {
        self.0.get(number)?.as_ref()
    }

    /// It does nothing unless both are there.
    pub fn link(&mut self, from: usize, exit: usize, to: usize) {
        if let (Some(from), Some(to)) = (self.get(from), self.get(to)) {
            from.links[exit].body.store(to.body, Relaxed);
            from.links[exit].rows.store(to.rows, Relaxed);
        }
    }

    /// `None` if it has no such function. A run comes back now and then, even from an endless loop.
    #[inline(always)]
    pub fn run(&self, number: usize, wave: &mut Wave, context: &mut H::Context<'_>) -> Option<Ending> {
        let function = self.get(number)?;
        wave.provide_rows(function.rows);
        Some(function.run(wave, context))
    }
}
