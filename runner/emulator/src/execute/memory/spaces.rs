//! The three address spaces that a wave sees, behind one bounds-checked interface.

use super::{Access, Kind, Transfer};
use crate::lanes::{self, ROW_LANES, low_bits};
use crate::memory::{BufferId, Layout, Memory, SharedMemory};
use crate::semantics::atomic::Update;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    Lds,
    Scratch,
}

impl Space {
    pub const ALL: [Self; 3] = [Self::Global, Self::Lds, Self::Scratch];
}

pub enum Global<'a> {
    Exclusive(&'a mut Memory),
    /// Other threads run other workgroups of the launch.
    Shared(&'a SharedMemory<'a>),
}

impl Global<'_> {
    #[inline(always)]
    pub fn reborrow(&mut self) -> Global<'_> {
        match self {
            Self::Exclusive(memory) => Global::Exclusive(memory),
            Self::Shared(memory) => Global::Shared(memory),
        }
    }

    #[inline(always)]
    pub fn layout(&self) -> &Layout {
        match self {
            Self::Exclusive(memory) => memory,
            Self::Shared(memory) => memory.layout,
        }
    }

    /// The checks need this.
    #[inline(always)]
    pub fn exclusive(&self) -> &Memory {
        match self {
            Self::Exclusive(memory) => memory,
            Self::Shared(_) => unreachable!("a launch with checks has one thread"),
        }
    }
}

pub struct Spaces<'a> {
    pub global: Global<'a>,
    pub lds: &'a mut [u8],
    /// Each lane's private memory, one after the other.
    pub scratch: &'a mut [u8],
    pub scratch_per_lane: usize,
}

impl Spaces<'_> {
    /// For the checks. In LDS and scratch, `buffer` means nothing.
    #[inline(always)]
    pub fn contents(&self, space: Space, buffer: BufferId) -> &[u8] {
        match space {
            Space::Global => self.global.exclusive().contents(buffer),
            Space::Lds => self.lds,
            Space::Scratch => self.scratch,
        }
    }

    /// Picks the buffer of the first lane, and gives the lanes that lie within it.
    #[inline(always)]
    pub(super) fn locate(&self, access: &Access, offset: u64, transfer: &mut Transfer) -> u64 {
        let (buffer, shift, significant, size) = match access.space {
            Space::Global => {
                let (layout, first) = (self.global.layout(), transfer.addresses[lanes::first(access.lanes)]);
                let Ok(place) = layout.locate(first.wrapping_add(offset), 1) else { return 0 };
                let is_widened = access.policy.is_scalar && matches!(access.kind, Kind::Load { .. });
                let buffer = layout.buffer(place.buffer);
                let size = if is_widened { buffer.padded_bytes() } else { buffer.bytes };
                (place.buffer, (place.offset as u64).wrapping_sub(first), u64::MAX, size)
            }
            Space::Lds => (0, offset, low_bits(32), self.lds.len()),
            Space::Scratch => (0, offset, low_bits(32), self.scratch_per_lane),
        };
        let Some(last) = size.checked_sub(access.bytes) else { return 0 };
        transfer.buffer = buffer;
        let (addresses, offsets) =
            (transfer.addresses.as_chunks::<ROW_LANES>().0, transfer.offsets.as_chunks_mut::<ROW_LANES>().0);
        let mut inside = 0;
        for (half, _) in lanes::rows(access.lanes) {
            let mut row = 0;
            for lane in 0..ROW_LANES {
                let offset = (addresses[half][lane].wrapping_add(shift) & significant) as usize;
                offsets[half][lane] = offset;
                row |= u64::from(offset <= last) << lane;
            }
            inside |= row << (ROW_LANES * half);
            if access.space == Space::Scratch {
                let starts = (ROW_LANES * half..).map(|lane| lane * self.scratch_per_lane);
                offsets[half].iter_mut().zip(starts).for_each(|(offset, start)| *offset += start);
            }
        }
        inside & access.lanes
    }

    #[inline(always)]
    pub(super) fn read(&self, access: &Access, transfer: &mut Transfer) {
        let Transfer { buffer, offsets, data, .. } = transfer;
        let contents: &[u8] = match (access.space, &self.global) {
            (Space::Global, Global::Exclusive(memory)) => memory.contents(*buffer),
            (Space::Global, Global::Shared(memory)) => {
                let _whole = memory.keep_whole(access);
                return data.gather(&memory.cells(*buffer), offsets, access.lanes, access.bytes);
            }
            (Space::Lds, _) => self.lds,
            (Space::Scratch, _) => self.scratch,
        };
        data.gather(contents, offsets, access.lanes, access.bytes);
    }

    #[inline(always)]
    pub(super) fn write(&mut self, access: &Access, Transfer { buffer, offsets, data, .. }: &Transfer) {
        let contents: &mut [u8] = match (access.space, &mut self.global) {
            (Space::Global, Global::Exclusive(memory)) => memory.contents_mut(*buffer),
            (Space::Global, Global::Shared(memory)) => {
                let _whole = memory.keep_whole(access);
                data.scatter(&mut memory.cells(*buffer), offsets, access.lanes, access.bytes);
                return memory.complete_stores();
            }
            (Space::Lds, _) => self.lds,
            (Space::Scratch, _) => self.scratch,
        };
        data.scatter(contents, offsets, access.lanes, access.bytes);
    }

    /// If other threads can reach the place, does one lane's atomic there and gives the old value.
    pub(super) fn update_if_shared(
        &self,
        access: &Access,
        transfer: &Transfer,
        update: Update,
        [first, second]: [u64; 2],
    ) -> Option<u64> {
        let (Space::Global, Global::Shared(memory)) = (access.space, &self.global) else { return None };
        let offset = transfer.offsets[lanes::first(access.lanes)];
        Some(memory.cells(transfer.buffer).update(offset, access.bytes, |old| update(old, first, second)))
    }
}
