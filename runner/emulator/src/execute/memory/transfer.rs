//! Executes a memory instruction, and shows each step to an observer.

use super::offsets::{OCTET, OCTET_BYTES, Offsets, Pattern};
use super::routes::{Addresses, Range};
use super::{Access, Counter, Data, Kind, MemoryOp, Piece, Space, Spaces};
use crate::execute::Stop;
use crate::lanes::{self, Row};
use crate::memory::{BufferId, Miss, Place};
use crate::wave::Wave;

/// Working storage for one instruction. Lanes that go to different buffers take turns in it.
pub struct Transfer {
    pub data: Data,
    /// In a staged access, the bits of `data` that nothing wrote.
    pub undefined: Data,
    pub addresses: Addresses,
    pub offsets: Offsets,
    /// 0 in LDS and scratch.
    pub buffer: BufferId,
}

impl Transfer {
    pub const EMPTY: Self = Self {
        data: Data::ZERO,
        undefined: Data::ZERO,
        addresses: Addresses { low: [Row::ZERO; 2], high: [Row::ZERO; 2], base: 0, room: [Row::ZERO; 2] },
        offsets: Offsets::ZERO,
        buffer: 0,
    };

    /// The lanes of a store, and the bytes that `stored` gives for each. Eight with consecutive words count as one.
    #[inline(always)]
    pub fn stored_together(&self, access: &Access) -> (u64, usize) {
        match self.offsets.pattern(access.lanes) {
            Pattern::Consecutive => self.offsets.coalesced(access.lanes, access.bytes),
            _ => (access.lanes, access.bytes),
        }
    }

    #[inline(always)]
    pub fn stored(&self, lane: usize, bytes: usize) -> [u8; OCTET_BYTES] {
        match bytes {
            OCTET_BYTES => {
                bytemuck::cast(std::array::from_fn::<_, OCTET, _>(|next| self.data.word(0, lane + next)))
            }
            _ => bytemuck::cast([self.data.bytes(lane), [0; 16]]),
        }
    }

    #[inline(always)]
    pub fn place(&self, lane: usize) -> Place {
        Place { buffer: self.buffer, offset: self.offsets.of(lane) }
    }
}

/// An atomic is shown as a load and then a store, one lane at a time.
pub trait Observer {
    /// Whether it is shown the steps of the access that it has just admitted.
    #[inline(always)]
    fn sees_data(&self) -> bool {
        true
    }

    /// The access happens only if so. Otherwise the observer may have made it.
    #[inline(always)]
    fn admits(&mut self, _: &Access, _: &Transfer, _: &mut Wave) -> bool {
        true
    }

    /// Whether the code means this address to lie beyond LDS.
    fn is_lds_marker(&mut self, address: u32) -> bool;

    /// These lanes' accesses are dropped. `place` is the first of them, if it is a mistake.
    fn dropped(&mut self, access: &Access, place: Option<(usize, i64)>, spaces: &Spaces);

    /// The bytes have not reached registers yet, and may be replaced.
    fn loaded(&mut self, access: &Access, transfer: &mut Transfer, spaces: &Spaces, wave: &Wave);

    /// Memory still holds the old bytes.
    fn storing(&mut self, access: &Access, transfer: &Transfer, spaces: &Spaces);

    /// A staged instruction reads registers, and wants their undefined bits too.
    fn collecting(&mut self, _: &Access, _undefined: &mut Data, _: &Wave) {}

    /// A staged instruction writes registers.
    fn delivering(&mut self, _: &Access, _undefined: &Data, _: &Wave) {}

    /// The accesses that follow happen after the wave's earlier transfers of this kind.
    fn following(&mut self, _: Counter) {}
}

pub struct Execution<'a, 'm, O> {
    pub wave: &'a mut Wave,
    pub spaces: &'a mut Spaces<'m>,
    pub transfer: &'a mut Transfer,
    pub observer: Option<&'a mut O>,
    pub range: Range,
}

impl MemoryOp {
    /// The bits of each data register that a load fills, or that a store takes.
    pub fn data_bits(&self) -> u32 {
        match self.kind {
            Kind::Load { kept, .. } => !kept,
            Kind::Store { low } => (lanes::low_bits(8 * self.pieces[0].bytes.min(4) as u32) as u32) << low,
            Kind::Atomic { .. } => u32::MAX,
        }
    }

    /// Gives the lanes that went to each space.
    #[inline(always)]
    pub fn run<O: Observer>(
        &self,
        wave: &mut Wave,
        spaces: &mut Spaces,
        transfer: &mut Transfer,
        observer: Option<&mut O>,
    ) -> Result<[u64; 3], Stop> {
        let routes = self.addressing.resolve(wave, &mut transfer.addresses, self.pieces[0].bytes)?;
        // In scratch, equal addresses are different places.
        let lanes = routes.lanes[Space::Global as usize] | routes.lanes[Space::Lds as usize];
        transfer.offsets.find_pattern(&transfer.addresses.low, lanes, self.pieces[0].bytes);
        let mut execution = Execution { wave, spaces, transfer, observer, range: routes.range };
        let used = routes.lanes.iter().rfold(0, |used, lanes| used << 1 | u64::from(*lanes != 0));
        for &Piece { offset, bytes, register } in &self.pieces {
            let access = |space: usize| {
                let (space, lanes) = (Space::ALL[space], routes.lanes[space]);
                Access { space, kind: self.kind, policy: self.policy, lanes, bytes, register }
            };
            if used.is_power_of_two() {
                execution.access(access(lanes::first(used)), offset)?;
            } else {
                lanes::each(used).try_for_each(|space| execution.access_scattered(access(space), offset))?;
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
            return self.access_scattered(access, offset);
        }
        self.perform(&access);
        Ok(())
    }

    #[inline(always)]
    fn locate(&mut self, access: &Access, offset: u64) -> u64 {
        self.spaces.locate(access, offset, self.transfer) & !self.beyond_descriptor(access, offset)
    }

    #[inline(always)]
    fn beyond_descriptor(&self, access: &Access, offset: u64) -> u64 {
        let (addresses, reach) = (&self.transfer.addresses, offset + access.bytes as u64);
        let (lanes, add) = (lanes::each(access.lanes), |mask: u64, lane: usize| mask | 1 << lane);
        match self.range {
            Range::Unlimited => 0,
            Range::End(end) => {
                lanes.filter(|lane| addresses.of(*lane).saturating_add(reach) > end).fold(0, add)
            }
            Range::ByLane => {
                lanes.filter(|lane| reach > lanes::word(&addresses.room, *lane).into()).fold(0, add)
            }
        }
    }

    /// The lanes go to several buffers or spaces, or some go to none.
    #[cold]
    #[inline(never)]
    fn access_scattered(&mut self, whole: Access, offset: u64) -> Result<(), Stop> {
        self.in_parts(whole, offset, whole.is_atomic(), |execution, access, _| execution.perform(access))
    }

    /// Gives `perform` each part that lies in one buffer, and the number of its first word. Hardware checks most
    /// bounds word by word, so the words that are inside still take effect, unless the access `stays_whole`.
    pub fn in_parts(
        &mut self,
        whole: Access,
        offset: u64,
        stays_whole: bool,
        mut perform: impl FnMut(&mut Self, &Access, usize),
    ) -> Result<(), Stop> {
        if self.locate(&whole, offset) == whole.lanes {
            perform(self, &whole, 0);
            return Ok(());
        }
        let is_split = !stays_whole && self.by_buffer(whole, offset).0 != 0;
        let (count, bytes) = if is_split { (whole.words(), whole.bytes.min(4)) } else { (1, whole.bytes) };
        for word in 0..count {
            let register = whole.register + if whole.is_staged() { 0 } else { word as i32 };
            let (access, offset) = (Access { bytes, register, ..whole }, offset + 4 * word as u64);
            let (outside, groups) = self.by_buffer(access, offset);
            if outside != 0 {
                self.drop_lanes(&Access { lanes: outside, ..access }, offset)?;
            }
            for lanes in groups {
                self.locate(&Access { lanes, ..access }, offset);
                perform(self, &Access { lanes, ..access }, word);
            }
        }
        Ok(())
    }

    /// Gives the lanes that lie in no buffer, and those of each buffer.
    fn by_buffer(&mut self, mut left: Access, offset: u64) -> (u64, Vec<u64>) {
        let (mut outside, mut groups) = (self.beyond_descriptor(&left, offset), Vec::new());
        left.lanes &= !outside;
        while left.lanes != 0 {
            let (first, inside) = (1 << lanes::first(left.lanes), self.locate(&left, offset));
            if inside & first == 0 {
                outside |= first;
            } else {
                groups.push(inside);
                left.lanes &= !inside;
            }
            left.lanes &= !first;
        }
        (outside, groups)
    }

    fn masked_in_lds(&mut self, access: &Access) -> u64 {
        let Some(observer) = self.observer.as_mut().filter(|_| access.space == Space::Lds) else { return 0 };
        let is_masked = |lane: &usize| observer.is_lds_marker(self.transfer.addresses.of(*lane) as u32);
        lanes::each(access.lanes).filter(is_masked).fold(0, |mask, lane| mask | 1 << lane)
    }

    fn drop_lanes(&mut self, access: &Access, offset: u64) -> Result<(), Stop> {
        let by_design = self.beyond_descriptor(access, offset) | self.masked_in_lds(access);
        let mut first_mistake = None;
        for lane in lanes::each(access.lanes & !by_design) {
            let address = self.transfer.addresses.of(lane).wrapping_add(offset);
            let mistake = match (access.space, self.spaces.global.layout().locate(address, access.bytes)) {
                (Space::Lds | Space::Scratch, _) => (0, (address as i32).into()),
                (_, Err(Miss::Near { buffer, offset })) => (buffer, offset),
                _ if access.policy.is_scalar => {
                    return Err(Stop::wild(address, lanes::first(self.wave.exec())));
                }
                _ => return Err(Stop::wild(address, lane)),
            };
            first_mistake = first_mistake.or(Some(mistake));
        }
        if let Some(observer) = &mut self.observer {
            for (lanes, place) in [(by_design, None), (access.lanes & !by_design, first_mistake)] {
                observer.dropped(&Access { lanes, ..*access }, place, self.spaces);
            }
        }
        if !access.is_staged() {
            access.deliver(&Data::ZERO, self.wave);
            lanes::each(access.lanes).for_each(|lane| access.return_value(self.wave, lane, 0));
        }
        Ok(())
    }

    #[inline(always)]
    fn is_observed(&self) -> bool {
        self.observer.as_ref().is_some_and(|it| it.sees_data())
    }

    #[inline(always)]
    pub fn is_admitted(&mut self, access: &Access) -> bool {
        self.observer.as_mut().is_none_or(|observer| observer.admits(access, self.transfer, self.wave))
    }

    #[inline(always)]
    fn perform(&mut self, access: &Access) {
        if !self.is_admitted(access) {
            return;
        }
        match access.kind {
            Kind::Load { .. } if !self.is_observed() && access.is_plain() => {
                self.spaces.read_into_rows(access, self.transfer, self.wave);
            }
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
            let operands = access.operands(self.wave, lane);
            let shared = match self.is_observed() {
                true => None,
                false => self.spaces.update_if_shared(&access, self.transfer, update, operands),
            };
            let old = shared.unwrap_or_else(|| {
                self.load(&access);
                access.value(&self.transfer.data, lane)
            });
            self.transfer.data.set_bytes(lane, &update(old, operands[0], operands[1]).to_le_bytes());
            if shared.is_none() {
                self.store(&access);
            }
            access.return_value(self.wave, lane, old);
        }
    }

    #[inline(always)]
    pub fn load(&mut self, access: &Access) {
        if self.is_observed() {
            self.spaces.touch(access, self.transfer);
        }
        self.spaces.read(access, self.transfer);
        if let Some(observer) = self.observer.as_mut().filter(|it| it.sees_data()) {
            observer.loaded(access, self.transfer, self.spaces, self.wave);
        }
    }

    #[inline(always)]
    pub fn store(&mut self, access: &Access) {
        if let Some(observer) = self.observer.as_mut().filter(|it| it.sees_data()) {
            self.spaces.touch(access, self.transfer);
            observer.storing(access, self.transfer, self.spaces);
        }
        self.spaces.write(access, self.transfer);
    }
}
