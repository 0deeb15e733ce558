//! Executes a memory instruction, and shows each step to an observer.

use super::spaces::Places;
use super::{Access, Data, Kind, MemoryOp, Piece, Space, Spaces};
use crate::execute::Stop;
use crate::lanes::{self, MOST_LANES};
use crate::memory::{Miss, Place};
use crate::wave::Wave;

/// Working storage for one instruction.
pub struct Transfer {
    pub addresses: [u64; MOST_LANES],
    pub places: Places,
    pub data: Data,
}

impl Default for Transfer {
    fn default() -> Self {
        Self {
            addresses: [0; MOST_LANES],
            places: [Place::default(); MOST_LANES],
            data: [[0; 4]; MOST_LANES],
        }
    }
}

/// An atomic is shown as a load and then a store, one lane at a time.
pub trait Observer {
    /// These lanes' accesses are dropped. `place` is the first of them, if it is a mistake.
    fn dropped(&mut self, access: &Access, place: Option<(usize, i64)>, spaces: &Spaces);

    /// The bytes have not reached registers yet, and may be replaced.
    fn loaded(&mut self, access: &Access, transfer: &mut Transfer, spaces: &Spaces, wave: &Wave);

    /// Memory still holds the old bytes.
    fn storing(&mut self, access: &Access, transfer: &Transfer, spaces: &Spaces);
}

struct Execution<'a, 'm, O> {
    wave: &'a mut Wave,
    spaces: &'a mut Spaces<'m>,
    transfer: &'a mut Transfer,
    observer: Option<&'a mut O>,
    descriptor_end: Option<u64>,
}

impl MemoryOp {
    /// Gives the lanes that went to each space.
    #[inline(always)]
    pub fn run<O: Observer>(
        &self,
        wave: &mut Wave,
        spaces: &mut Spaces,
        transfer: &mut Transfer,
        observer: Option<&mut O>,
    ) -> Result<[u64; 3], Stop> {
        let routes = self.addressing.resolve(wave, &mut transfer.addresses)?;
        let mut execution = Execution { wave, spaces, transfer, observer, descriptor_end: routes.end };
        for &Piece { offset, bytes, register } in &self.pieces {
            for (space, lanes) in Space::ALL.into_iter().zip(routes.lanes) {
                if lanes != 0 {
                    let access =
                        Access { space, kind: self.kind, policy: self.policy, lanes, bytes, register };
                    execution.access(access, offset)?;
                }
            }
        }
        Ok(routes.lanes)
    }
}

impl<O: Observer> Execution<'_, '_, O> {
    #[inline(always)]
    fn access(&mut self, access: Access, offset: u64) -> Result<(), Stop> {
        let inside = self.locate(&access, offset);
        if inside != access.lanes {
            return self.access_partly(access, offset);
        }
        self.perform(&access);
        Ok(())
    }

    #[inline(always)]
    fn locate(&mut self, access: &Access, offset: u64) -> u64 {
        let Transfer { addresses, places, .. } = self.transfer;
        let inside = self.spaces.locate_all(access, |lane| addresses[lane].wrapping_add(offset), places);
        inside & !self.beyond_descriptor(access, offset)
    }

    #[inline(always)]
    fn beyond_descriptor(&self, access: &Access, offset: u64) -> u64 {
        let Some(end) = self.descriptor_end else { return 0 };
        let is_beyond =
            |lane: &usize| self.transfer.addresses[*lane].saturating_add(offset + access.bytes as u64) > end;
        lanes::each(access.lanes).filter(is_beyond).fold(0, |mask, lane| mask | 1 << lane)
    }

    /// Hardware checks bounds word by word, so the words that are inside still take effect.
    #[cold]
    fn access_partly(&mut self, whole: Access, offset: u64) -> Result<(), Stop> {
        let (count, bytes) =
            if whole.is_atomic() { (1, whole.bytes) } else { (whole.words(), whole.bytes.min(4)) };
        for word in 0..count {
            let (access, offset) =
                (Access { bytes, register: whole.register + word as i32, ..whole }, offset + 4 * word as u64);
            let inside = self.locate(&access, offset) | self.locate_in_padding(&access);
            let outside = Access { lanes: access.lanes & !inside, ..access };
            if outside.lanes != 0 {
                self.drop_lanes(&outside, offset)?;
            }
            if inside != 0 {
                self.perform(&Access { lanes: inside, ..access });
            }
        }
        Ok(())
    }

    /// The words of a scalar load that starts inside a buffer and ends in its padding.
    fn locate_in_padding(&mut self, access: &Access) -> u64 {
        let is_scalar_load = access.policy.is_scalar && matches!(access.kind, Kind::Load { .. });
        let (true, Ok(start)) = (is_scalar_load, self.spaces.global.locate(self.transfer.addresses[0], 1))
        else {
            return 0;
        };
        let words = (self.spaces.global.buffer(start.buffer).padded_bytes() - start.offset) / 4;
        let inside = access.lanes & lanes::low_bits(words.min(MOST_LANES) as u32);
        lanes::each(inside)
            .for_each(|word| self.transfer.places[word] = Place { offset: start.offset + 4 * word, ..start });
        inside
    }

    fn drop_lanes(&mut self, access: &Access, offset: u64) -> Result<(), Stop> {
        let by_design = self.beyond_descriptor(access, offset);
        let mut first_mistake = None;
        for lane in lanes::each(access.lanes & !by_design) {
            let address = self.transfer.addresses[lane].wrapping_add(offset);
            match self.spaces.locate(access.space, lane, address, access.bytes) {
                Err(Miss::Near { buffer, offset }) => {
                    first_mistake = first_mistake.or(Some((buffer, offset)))
                }
                _ => {
                    let lane = if access.policy.is_scalar { lanes::first(self.wave.exec()) } else { lane };
                    return Err(Stop::wild(address, lane));
                }
            }
        }
        if let Some(observer) = &mut self.observer {
            for (lanes, place) in [(by_design, None), (access.lanes & !by_design, first_mistake)] {
                observer.dropped(&Access { lanes, ..*access }, place, self.spaces);
            }
        }
        access.deliver(&[[0; 4]; MOST_LANES], self.wave);
        lanes::each(access.lanes).for_each(|lane| access.return_value(self.wave, lane, 0));
        Ok(())
    }

    #[inline(always)]
    fn perform(&mut self, access: &Access) {
        match access.kind {
            Kind::Load { .. } => {
                self.load(access);
                access.deliver(&self.transfer.data, self.wave);
            }
            Kind::Store { .. } => {
                access.collect(self.wave, &mut self.transfer.data);
                self.store(access);
            }
            Kind::Atomic { .. } => self.update_each_lane(access),
        }
    }

    #[inline(never)]
    fn update_each_lane(&mut self, all: &Access) {
        let Kind::Atomic { update, .. } = all.kind else { return };
        for lane in lanes::each(all.lanes) {
            let access = Access { lanes: 1 << lane, ..*all };
            self.load(&access);
            let (old, [first, second]) =
                (access.value(&self.transfer.data[lane]), access.operands(self.wave, lane));
            let new = update(old, first, second);
            self.transfer.data[lane] = [new as u32, (new >> 32) as u32, 0, 0];
            self.store(&access);
            access.return_value(self.wave, lane, old);
        }
    }

    #[inline(always)]
    fn load(&mut self, access: &Access) {
        self.spaces.read(access, &self.transfer.places, &mut self.transfer.data);
        if let Some(observer) = &mut self.observer {
            observer.loaded(access, self.transfer, self.spaces, self.wave);
        }
    }

    #[inline(always)]
    fn store(&mut self, access: &Access) {
        if let Some(observer) = &mut self.observer {
            observer.storing(access, self.transfer, self.spaces);
        }
        self.spaces.write(access, &self.transfer.places, &self.transfer.data);
    }
}
