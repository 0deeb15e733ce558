//! What streams and graphs hold, and how it is carried out.

use std::sync::Arc;

use crate::c::Pointer;
use crate::handles::Handle;
use crate::kernels::KernelCall;
use crate::runtime::{Runtime, with};
use crate::status::{Result, Status, require};

/// Bounds the temporary buffer of a fill. Every pattern's length divides it.
const FILL_CHUNK: usize = 1 << 20;

#[derive(Clone)]
pub enum Work {
    Nothing,
    Kernel(KernelCall),
    Copy { to: Region, from: Region, extent: Extent },
    Fill { to: Region, pattern: Vec<u8>, extent: Extent },
    Host(Arc<dyn Fn() + Send + Sync>),
    Record(Handle),
    Sequence(Vec<Work>),
}

/// `hipExtent`: bytes in a row, rows in a slice, and slices.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extent(pub [usize; 3]);

#[derive(Clone, Copy)]
pub enum Place {
    Device(u64),
    Host(Pointer),
}

#[derive(Clone, Copy)]
pub struct Region {
    pub start: Place,
    /// The bytes from one row to the next, and from one slice to the next.
    pub strides: [usize; 2],
}

impl Extent {
    pub fn line(bytes: usize) -> Self {
        Self([bytes, 1, 1])
    }

    pub fn is_empty(self) -> bool {
        self.0.contains(&0)
    }

    fn rows(self) -> impl Iterator<Item = [usize; 2]> {
        let Self([_, rows, slices]) = self;
        (0..slices).flat_map(move |slice| (0..rows).map(move |row| [row, slice]))
    }
}

impl Place {
    fn offset(self, bytes: usize) -> Self {
        match self {
            Self::Device(address) => Self::Device(address + bytes as u64),
            Self::Host(pointer) => Self::Host(pointer.offset(bytes)),
        }
    }
}

impl Region {
    pub fn line(start: Place) -> Self {
        Self { start, strides: [0; 2] }
    }

    fn row(self, [row, slice]: [usize; 2]) -> Place {
        self.start.offset(row * self.strides[0] + slice * self.strides[1])
    }
}

/// Runs `work` now, or adds it to the graph that `stream` is capturing.
pub fn submit(stream: Handle, make: impl FnOnce(&mut Runtime) -> Result<Work>) -> Result {
    let work = with(|runtime| make(runtime).and_then(|work| runtime.capture(stream, work)))?;
    work.as_ref().map_or(Ok(()), perform)
}

/// A host function runs without the lock, so that it holds up no other thread.
fn perform(work: &Work) -> Result {
    match work {
        Work::Nothing => Ok(()),
        Work::Kernel(call) => with(|runtime| runtime.run_kernel(call)),
        Work::Copy { to, from, extent } => with(|runtime| {
            let copied = extent.rows().try_for_each(|at| runtime.copy(to.row(at), from.row(at), extent.0[0]));
            runtime.report_findings();
            copied
        }),
        Work::Fill { to, pattern, extent } => {
            with(|runtime| extent.rows().try_for_each(|at| runtime.fill(to.row(at), pattern, extent.0[0])))
        }
        Work::Host(function) => {
            function();
            Ok(())
        }
        Work::Record(event) => with(|runtime| runtime.streams.stamp(*event)),
        Work::Sequence(steps) => steps.iter().try_for_each(perform),
    }
}

impl Runtime {
    /// The address says where memory lives, whatever direction the program states.
    pub fn place(&self, pointer: Pointer) -> Place {
        if self.emulator.owns(pointer.address()) {
            Place::Device(pointer.address())
        } else {
            Place::Host(pointer)
        }
    }

    pub fn copying(&self, to: Region, from: Region, extent: Extent) -> Result<Work> {
        if extent.is_empty() {
            return Ok(Work::Nothing);
        }
        self.check(to, extent).and(self.check(from, extent)).map(|()| Work::Copy { to, from, extent })
    }

    pub fn filling(&self, to: Region, pattern: &[u8], extent: Extent) -> Result<Work> {
        if extent.is_empty() {
            return Ok(Work::Nothing);
        }
        if let Place::Host(pointer) = to.start {
            self.allocations.containing(pointer.address()).ok_or(Status::InvalidValue)?;
        }
        self.check(to, extent).map(|()| Work::Fill { to, pattern: pattern.to_vec(), extent })
    }

    /// Ordinary host memory has no bounds that we could know.
    fn check(&self, Region { start, strides }: Region, Extent([width, rows, slices]): Extent) -> Result {
        require(rows == 1 || strides[0] >= width, Status::InvalidPitchValue)?;
        let steps = [(rows - 1, strides[0]), (slices - 1, strides[1])];
        let span = steps
            .iter()
            .fold(width, |span, (count, stride)| span.saturating_add(count.saturating_mul(*stride)));
        let room = match start {
            Place::Device(address) => {
                self.emulator.buffer_at(address).map_or(0, |buffer| buffer.end - address)
            }
            Place::Host(pointer) if pointer.is_null() => 0,
            Place::Host(pointer) => match self.allocations.containing(pointer.address()) {
                Some(registered) => registered.start + registered.bytes as u64 - pointer.address(),
                None => isize::MAX as u64,
            },
        };
        require(span as u64 <= room, Status::InvalidValue)
    }

    fn copy(&mut self, to: Place, from: Place, bytes: usize) -> Result {
        match (to, from) {
            (Place::Device(to), Place::Device(from)) => self.emulator.copy(to, from, bytes)?,
            (Place::Device(to), Place::Host(from)) => self.emulator.write(to, from.bytes(bytes)?)?,
            (Place::Host(mut to), Place::Device(from)) => self.emulator.read(from, to.bytes_mut(bytes)?)?,
            (Place::Host(to), Place::Host(from)) => to.copy_from(from, bytes)?,
        }
        Ok(())
    }

    fn fill(&mut self, to: Place, pattern: &[u8], bytes: usize) -> Result {
        let chunk = pattern.repeat(bytes.min(FILL_CHUNK) / pattern.len());
        for offset in (0..bytes).step_by(FILL_CHUNK) {
            let part = &chunk[..chunk.len().min(bytes - offset)];
            match to.offset(offset) {
                Place::Device(address) => self.emulator.write(address, part)?,
                Place::Host(pointer) => pointer.write(part)?,
            }
        }
        Ok(())
    }
}
