//! Copies and fills of boxes of memory.

use gfxmatrix_emulator::Emulator;

use crate::c::Pointer;
use crate::memory::Allocations;
use crate::status::{Result, Status, require};

/// Bounds the temporary buffer of a fill. Every pattern's length divides it.
const FILL_CHUNK: usize = 1 << 20;

/// `hipExtent`: bytes in a row, rows in a slice, and slices.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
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
    pub fn address(self) -> u64 {
        match self {
            Self::Device(address) => address,
            Self::Host(pointer) => pointer.address(),
        }
    }

    pub fn read(self, emulator: &mut Emulator, bytes: &mut [u8]) -> Result {
        match self {
            Self::Device(address) => Ok(emulator.read(address, bytes)?),
            Self::Host(pointer) => pointer.bytes(bytes.len()).map(|own| bytes.copy_from_slice(own)),
        }
    }

    pub fn write(self, emulator: &mut Emulator, bytes: &[u8]) -> Result {
        match self {
            Self::Device(address) => Ok(emulator.write(address, bytes)?),
            Self::Host(pointer) => pointer.write(bytes),
        }
    }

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

    pub fn rows(self, extent: Extent) -> impl Iterator<Item = Place> {
        extent.rows().map(move |at| self.row(at))
    }

    /// The bytes from its first to its last.
    pub fn span(self, Extent([width, rows, slices]): Extent) -> usize {
        let steps = [(rows - 1, self.strides[0]), (slices - 1, self.strides[1])];
        steps.iter().fold(width, |span, (count, stride)| span.saturating_add(count.saturating_mul(*stride)))
    }

    /// Ordinary host memory has no bounds that we could know.
    pub fn check(self, extent: Extent, emulator: &Emulator, allocations: &Allocations) -> Result {
        let (Self { start, strides }, Extent([width, rows, _])) = (self, extent);
        require(rows == 1 || strides[0] >= width, Status::InvalidPitchValue)?;
        let room = match start {
            Place::Device(address) => emulator.buffer_at(address).map_or(0, |buffer| buffer.end - address),
            Place::Host(pointer) if pointer.is_null() => 0,
            Place::Host(pointer) => match allocations.containing(pointer.address()) {
                Some(registered) => registered.start + registered.bytes as u64 - pointer.address(),
                None => isize::MAX as u64,
            },
        };
        require(self.span(extent) as u64 <= room, Status::InvalidValue)
    }
}

pub fn copy(emulator: &mut Emulator, to: Region, from: Region, extent: Extent) -> Result {
    let bytes = extent.0[0];
    extent.rows().try_for_each(|at| match (to.row(at), from.row(at)) {
        (Place::Device(to), Place::Device(from)) => Ok(emulator.copy(to, from, bytes)?),
        (Place::Host(to), Place::Host(from)) => to.copy_from(from, bytes),
        (Place::Host(mut to), from) => from.read(emulator, to.bytes_mut(bytes)?),
        (to, Place::Host(from)) => to.write(emulator, from.bytes(bytes)?),
    })
}

pub fn fill(emulator: &mut Emulator, to: Region, pattern: &[u8], extent: Extent) -> Result {
    let bytes = extent.0[0];
    let chunk = pattern.repeat(bytes.min(FILL_CHUNK) / pattern.len());
    for row in to.rows(extent) {
        for offset in (0..bytes).step_by(FILL_CHUNK) {
            row.offset(offset).write(emulator, &chunk[..chunk.len().min(bytes - offset)])?;
        }
    }
    Ok(())
}
