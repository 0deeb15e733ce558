//! The three address spaces that a wave sees, behind one bounds-checked interface.

use super::{Access, Data};
use crate::lanes::{self, MOST_LANES};
use crate::memory::{BufferId, Memory, Miss, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    Lds,
    Scratch,
}

impl Space {
    pub const ALL: [Self; 3] = [Self::Global, Self::Lds, Self::Scratch];
}

/// In LDS and scratch, a `Place` has only an offset.
pub type Places = [Place; MOST_LANES];

pub struct Spaces<'a> {
    pub global: &'a mut Memory,
    pub lds: &'a mut [u8],
    /// Each lane's private memory, one after the other.
    pub scratch: &'a mut [u8],
    pub scratch_per_lane: usize,
}

/// Gives each common size its own copy loop.
macro_rules! with_constant_size {
    ($bytes:expr, $copy:expr) => {
        match $bytes {
            4 => $copy(4),
            8 => $copy(8),
            16 => $copy(16),
            other => $copy(other),
        }
    };
}

pub(crate) use with_constant_size;

impl Spaces<'_> {
    #[inline(always)]
    pub fn contents(&self, space: Space, buffer: BufferId) -> &[u8] {
        match space {
            Space::Global => self.global.contents(buffer),
            Space::Lds => self.lds,
            Space::Scratch => self.scratch,
        }
    }

    #[inline(always)]
    fn contents_mut(&mut self, space: Space, buffer: BufferId) -> &mut [u8] {
        match space {
            Space::Global => self.global.contents_mut(buffer),
            Space::Lds => self.lds,
            Space::Scratch => self.scratch,
        }
    }

    #[inline(always)]
    pub fn locate(&self, space: Space, lane: usize, address: u64, bytes: usize) -> Result<Place, Miss> {
        let (start, size) = match space {
            Space::Global => return self.global.locate(address, bytes),
            Space::Lds => (0, self.lds.len()),
            Space::Scratch => (lane * self.scratch_per_lane, self.scratch_per_lane),
        };
        let offset = address as u32 as usize;
        if offset + bytes <= size {
            Ok(Place { buffer: 0, offset: start + offset })
        } else {
            Err(Miss::Near { buffer: 0, offset: (address as i32).into() })
        }
    }

    /// Gives the lanes that lie within bounds.
    #[inline(always)]
    pub(super) fn locate_all(
        &self,
        access: &Access,
        address: impl Fn(usize) -> u64,
        places: &mut Places,
    ) -> u64 {
        let mut inside = access.lanes;
        let mut each_lane = |space| {
            for lane in lanes::each(access.lanes) {
                match self.locate(space, lane, address(lane), access.bytes) {
                    Ok(place) => places[lane] = place,
                    Err(_) => inside &= !(1 << lane),
                }
            }
        };
        match access.space {
            Space::Global => each_lane(Space::Global),
            Space::Lds => each_lane(Space::Lds),
            Space::Scratch => each_lane(Space::Scratch),
        }
        inside
    }

    #[inline(always)]
    pub(super) fn read(&self, access: &Access, places: &Places, data: &mut Data) {
        for (buffer, lanes) in by_buffer(access, places) {
            let contents = self.contents(access.space, buffer);
            let mut copy = |bytes: usize| {
                for lane in lanes::each(lanes) {
                    bytemuck::bytes_of_mut(&mut data[lane])[..bytes]
                        .copy_from_slice(&contents[places[lane].offset..][..bytes]);
                }
            };
            with_constant_size!(access.bytes, copy);
        }
    }

    #[inline(always)]
    pub(super) fn write(&mut self, access: &Access, places: &Places, data: &Data) {
        for (buffer, lanes) in by_buffer(access, places) {
            let contents = self.contents_mut(access.space, buffer);
            let mut copy = |bytes: usize| {
                for lane in lanes::each(lanes) {
                    contents[places[lane].offset..][..bytes]
                        .copy_from_slice(&bytemuck::bytes_of(&data[lane])[..bytes]);
                }
            };
            with_constant_size!(access.bytes, copy);
        }
    }
}

/// Groups an access's lanes by buffer. There is nearly always one group.
#[inline(always)]
pub fn by_buffer(access: &Access, places: &Places) -> impl Iterator<Item = (BufferId, u64)> {
    let (mut left, is_global) = (access.lanes, access.space == Space::Global);
    std::iter::from_fn(move || {
        let buffer = (left != 0).then(|| places[lanes::first(left)].buffer)?;
        let others =
            lanes::each(if is_global { left } else { 0 }).filter(|lane| places[*lane].buffer != buffer);
        let others = others.fold(0, |mask, lane| mask | 1 << lane);
        Some((buffer, std::mem::replace(&mut left, others) & !others))
    })
}
