//! The three address spaces that a wave sees, behind one bounds-checked interface.

use std::sync::Mutex;

use super::routes::Addresses;
use super::{Access, Kind, Transfer};
use crate::lanes::{self, ROW_LANES, Row};
use crate::memory::wave_sync::{RESOURCES, Resource};
use crate::memory::{BufferId, Layout, LazyGarbage, Memory, SharedMemory};
use crate::semantics::atomic::Update;
use crate::wave::Wave;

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

    pub fn wave_sync(&self) -> &Mutex<[Resource; RESOURCES]> {
        match self {
            Self::Exclusive(memory) => &memory.wave_sync,
            Self::Shared(memory) => memory.wave_sync,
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
    pub unwritten_scratch: &'a mut LazyGarbage,
    pub scratch_per_lane: usize,
}

/// The part of a buffer that lanes reach if their addresses differ only in the low word. Others come back
/// for a window of their own.
#[derive(Default)]
struct Window {
    buffer: BufferId,
    /// Where it starts in the buffer, and the low word that leads there.
    origin: usize,
    low: u32,
    /// How far beyond that an access may start.
    last: u32,
    high: u32,
    /// LDS and scratch ignore the high word.
    high_bits: u32,
}

#[inline(never)]
fn touch_lanes(contents: &mut [u8], unwritten: &mut LazyGarbage, access: &Access, transfer: &Transfer) {
    let (lanes, bytes) = transfer.offsets.coalesced(access.lanes, access.bytes);
    for offset in lanes::each(lanes).map(|lane| transfer.offsets.of(lane)) {
        if unwritten.is_pending(offset) || unwritten.is_pending(offset + bytes - 1) {
            unwritten.touch(contents, offset..offset + bytes, false);
        }
    }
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

    /// Gives the pages of an access their garbage. Only a launch with checks has any.
    #[inline(always)]
    pub(super) fn touch(&mut self, access: &Access, transfer: &Transfer) {
        let (contents, unwritten) = match (access.space, &mut self.global) {
            (Space::Global, Global::Exclusive(memory)) => memory.unwritten_mut(transfer.buffer),
            (Space::Scratch, _) => (&mut *self.scratch, &mut *self.unwritten_scratch),
            _ => return,
        };
        if !unwritten.is_done() {
            touch_lanes(contents, unwritten, access, transfer);
        }
    }

    /// For a plain load that nothing observes.
    #[inline(always)]
    pub(super) fn read_into_rows(&self, access: &Access, transfer: &Transfer, wave: &mut Wave) {
        let Transfer { buffer, offsets, .. } = transfer;
        if let (Space::Global, Global::Shared(memory)) = (access.space, &self.global) {
            return access.load_into_rows(&memory.cells(*buffer).skip(offsets.origin), offsets, wave);
        }
        access.load_into_rows(&self.contents(access.space, *buffer)[offsets.origin..], offsets, wave);
    }

    /// Picks the buffer of the first lane, and gives the lanes that lie within it.
    #[inline(always)]
    pub(super) fn locate(&self, access: &Access, offset: u64, transfer: &mut Transfer) -> u64 {
        let Some(window) = self.window(access, offset, &transfer.addresses) else { return 0 };
        (transfer.buffer, transfer.offsets.origin) = (window.buffer, window.origin);
        let mut outside = 0;
        for (half, lanes) in lanes::rows(access.lanes) {
            let (low, high) = (&transfer.addresses.low[half].0, &transfer.addresses.high[half].0);
            let (mut relative, mut excess, active, mut any) = (Row::ZERO, Row::ZERO, Row::spread(lanes), 0);
            for lane in 0..ROW_LANES {
                relative.0[lane] = low[lane].wrapping_sub(window.low);
                excess.0[lane] = relative.0[lane].saturating_sub(window.last)
                    | (high[lane] ^ window.high) & window.high_bits;
                any |= excess.0[lane] & active.0[lane];
            }
            if any != 0 {
                std::hint::cold_path();
                let row = (0..ROW_LANES).fold(0, |row, lane| row | u32::from(excess.0[lane] != 0) << lane);
                outside |= u64::from(row) << (ROW_LANES * half);
            }
            if access.space == Space::Scratch {
                let starts = (ROW_LANES * half..).map(|lane| (lane * self.scratch_per_lane) as u32);
                relative
                    .0
                    .iter_mut()
                    .zip(starts)
                    .for_each(|(offset, start)| *offset = offset.wrapping_add(start));
            }
            transfer.offsets.relative[half] = relative;
        }
        access.lanes & !outside
    }

    #[inline(always)]
    fn window(&self, access: &Access, offset: u64, addresses: &Addresses) -> Option<Window> {
        if access.space != Space::Global {
            let size = if access.space == Space::Lds { self.lds.len() } else { self.scratch_per_lane };
            let low = (addresses.base.wrapping_add(offset) as u32).wrapping_neg();
            return Some(Window { low, last: size.checked_sub(access.bytes)? as u32, ..Window::default() });
        }
        let (layout, first) = (self.global.layout(), lanes::first(access.lanes));
        let place = layout.locate(addresses.of(first).wrapping_add(offset), 1).ok()?;
        let is_widened = access.policy.is_scalar && matches!(access.kind, Kind::Load { .. });
        let buffer = layout.buffer(place.buffer);
        let reach = buffer.reach(place.offset);
        let size = if is_widened && reach.end == buffer.bytes { buffer.padded_bytes() } else { reach.end };
        let (own, room) =
            (lanes::word(&addresses.low, first), size.checked_sub(place.offset + access.bytes)?);
        let (below, above) = ((place.offset - reach.start).min(own as usize), room.min(!own as usize));
        Some(Window {
            buffer: place.buffer,
            origin: place.offset - below,
            low: own - below as u32,
            last: (below + above) as u32,
            high: lanes::word(&addresses.high, first),
            high_bits: u32::MAX,
        })
    }

    #[inline(always)]
    pub(super) fn read(&self, access: &Access, transfer: &mut Transfer) {
        let Transfer { buffer, offsets, data, .. } = transfer;
        let contents: &[u8] = match (access.space, &self.global) {
            (Space::Global, Global::Exclusive(memory)) => memory.contents(*buffer),
            (Space::Global, Global::Shared(memory)) => {
                let _whole = memory.keep_whole(access.policy.is_coherent, access.bytes);
                return data.gather(
                    &memory.cells(*buffer).skip(offsets.origin),
                    offsets,
                    access.lanes,
                    access.bytes,
                );
            }
            (Space::Lds, _) => self.lds,
            (Space::Scratch, _) => self.scratch,
        };
        data.gather(&contents[offsets.origin..], offsets, access.lanes, access.bytes);
    }

    #[inline(always)]
    pub(super) fn write(&mut self, access: &Access, Transfer { buffer, offsets, data, .. }: &Transfer) {
        let contents: &mut [u8] = match (access.space, &mut self.global) {
            (Space::Global, Global::Exclusive(memory)) => memory.contents_mut(*buffer),
            (Space::Global, Global::Shared(memory)) => {
                let _whole = memory.keep_whole(access.policy.is_coherent, access.bytes);
                let mut cells = memory.cells(*buffer).skip(offsets.origin);
                data.scatter(&mut cells, offsets, access.lanes, access.bytes);
                return memory.complete_stores();
            }
            (Space::Lds, _) => self.lds,
            (Space::Scratch, _) => self.scratch,
        };
        data.scatter(&mut contents[offsets.origin..], offsets, access.lanes, access.bytes);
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
        let offset = transfer.offsets.of(lanes::first(access.lanes));
        Some(memory.cells(transfer.buffer).update(offset, access.bytes, |old| update(old, first, second)))
    }
}
