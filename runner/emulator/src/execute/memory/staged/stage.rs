//! The steps that staged instructions are made of. Each is shown to the checks like any other access.

use super::super::address::Addressing;
use super::super::routes::Range;
use super::super::transfer::Execution;
use super::super::{Access, Counter, Data, Kind, Observer, Policy, Space};
use crate::execute::Stop;
use crate::lanes;
use crate::semantics::atomic::arrive;
use crate::wave::Wave;

const LOAD: Kind = Kind::Load { signed: false, low: 0, bits: u32::MAX, kept: 0 };
const STORE: Kind = Kind::Store { low: 0 };
/// Only its variant matters, since the instruction works out the new value.
const ATOMIC: Kind = Kind::Atomic { update: |old, _, _| old, second: None, dst: None };

/// Up to four words for each lane.
#[derive(Clone)]
pub struct Words {
    pub values: Data,
    /// A bit is set for each bit of `values` that nothing wrote.
    pub undefined: Data,
}

impl Words {
    pub const ZERO: Self = Self { values: Data::ZERO, undefined: Data::ZERO };

    /// One lane's values and its undefined bits.
    pub fn lane(&self, lane: usize) -> [u128; 2] {
        [&self.values, &self.undefined].map(|data| u128::from_le_bytes(data.bytes(lane)))
    }

    pub fn set_lane(&mut self, lane: usize, [values, undefined]: [u128; 2]) {
        self.values.set_bytes(lane, &values.to_le_bytes());
        self.undefined.set_bytes(lane, &undefined.to_le_bytes());
    }
}

/// What an access moves, for each of which lanes. Their addresses are those of the last `aim`.
#[derive(Clone, Copy)]
pub struct Span {
    pub space: Space,
    pub lanes: u64,
    pub bytes: usize,
    /// Its bounds are checked all at once, not word by word.
    pub is_whole: bool,
}

impl Span {
    pub fn new(space: Space, lanes: u64, bytes: usize) -> Self {
        Self { space, lanes, bytes, is_whole: false }
    }
}

pub struct Stage<'a, 'm, O> {
    pub execution: Execution<'a, 'm, O>,
    pub policy: Policy,
}

impl<O: Observer> Stage<'_, '_, O> {
    pub fn wave(&self) -> &Wave {
        self.execution.wave
    }

    /// Gives each active lane the instruction's own address.
    pub fn aim(&mut self, addressing: &Addressing, bytes: usize) -> Result<Span, Stop> {
        let Execution { wave, transfer, range, .. } = &mut self.execution;
        let routes = addressing.resolve(wave, &mut transfer.addresses, bytes)?;
        *range = routes.range;
        let space = Space::ALL.into_iter().find(|space| routes.lanes[*space as usize] != 0);
        Ok(Span::new(space.unwrap_or(Space::Global), wave.exec(), bytes))
    }

    /// The address that a lane was last given.
    pub fn address(&self, lane: usize) -> u64 {
        self.execution.transfer.addresses.of(lane)
    }

    pub fn aim_at(&mut self, span: Span, address: impl Fn(&Wave, usize) -> u64) -> Span {
        let Execution { wave, transfer, range, .. } = &mut self.execution;
        (*range, transfer.addresses.base) = (Range::Unlimited, 0);
        lanes::each(span.lanes).for_each(|lane| transfer.addresses.set(lane, address(wave, lane)));
        span
    }

    /// Lanes that are out of bounds get zeros.
    pub fn load(&mut self, span: Span) -> Result<Words, Stop> {
        self.load_as(LOAD, span)
    }

    pub fn store(&mut self, span: Span, words: &Words) -> Result<(), Stop> {
        self.store_as(STORE, span, words)
    }

    /// An atomic by one lane in LDS. `change` takes and gives a value and its undefined bits.
    pub fn update(
        &mut self,
        lane: usize,
        address: u64,
        bytes: usize,
        change: impl FnOnce([u128; 2]) -> [u128; 2],
    ) -> Result<[u128; 2], Stop> {
        let span = Span { is_whole: true, ..Span::new(Space::Lds, 1 << lane, bytes) };
        self.aim_at(span, |_, _| address);
        let mut words = self.load_as(ATOMIC, span)?;
        let old = words.lane(lane);
        words.set_lane(lane, change(old));
        self.store_as(ATOMIC, span, &words).map(|()| old)
    }

    fn load_as(&mut self, kind: Kind, span: Span) -> Result<Words, Stop> {
        let mut words = Words::ZERO;
        self.in_parts(kind, span, |execution, access, first| {
            execution.transfer.undefined = Data::ZERO;
            execution.load(access);
            let transfer = &execution.transfer;
            words.values.merge(first, &transfer.data, 0..access.words(), access.lanes);
            words.undefined.merge(first, &transfer.undefined, 0..access.words(), access.lanes);
        })?;
        Ok(words)
    }

    fn store_as(&mut self, kind: Kind, span: Span, words: &Words) -> Result<(), Stop> {
        self.in_parts(kind, span, |execution, access, first| {
            let part = first..first + access.words();
            execution.transfer.data.merge(0, &words.values, part.clone(), access.lanes);
            execution.transfer.undefined.merge(0, &words.undefined, part, access.lanes);
            execution.store(access);
        })
    }

    /// `perform` gets each part that is in bounds, and the number of its first word.
    fn in_parts(
        &mut self,
        kind: Kind,
        Span { space, lanes, bytes, is_whole }: Span,
        mut perform: impl FnMut(&mut Execution<O>, &Access, usize),
    ) -> Result<(), Stop> {
        if lanes == 0 {
            return Ok(());
        }
        let transfer = &mut *self.execution.transfer;
        let shared_lanes = if space == Space::Scratch { 0 } else { lanes };
        transfer.offsets.find_pattern(&transfer.addresses.low, shared_lanes, bytes);
        let access = Access { space, kind, policy: self.policy, lanes, bytes, register: Access::STAGED };
        self.execution.in_parts(access, 0, is_whole, |execution, access, first| {
            if execution.is_admitted(access) {
                perform(execution, access, first);
            }
        })
    }

    /// For scalar registers, each word takes the place of a lane.
    fn of_registers(&self, kind: Kind, register: i32, count: usize, lanes: u64) -> Access {
        Access { space: Space::Global, kind, policy: self.policy, lanes, bytes: 4 * count, register }
    }

    pub fn read(&mut self, register: i32, count: usize, lanes: u64) -> Words {
        let (access, mut words) = (self.of_registers(STORE, register, count, lanes), Words::ZERO);
        let Execution { wave, observer, .. } = &mut self.execution;
        access.collect(wave, &mut words.values);
        observer.iter_mut().for_each(|observer| observer.collecting(&access, &mut words.undefined, wave));
        words
    }

    pub fn write(&mut self, register: i32, count: usize, lanes: u64, words: &Words) {
        let access = self.of_registers(LOAD, register, count, lanes);
        let Execution { wave, observer, .. } = &mut self.execution;
        access.deliver(&words.values, wave);
        observer.iter_mut().for_each(|observer| observer.delivering(&access, &words.undefined, wave));
    }

    /// Arrives at a barrier in LDS, after the wave's transfers of this kind.
    pub fn arrive(&mut self, counter: Counter, lane: usize, address: u64) -> Result<(), Stop> {
        (self.policy.background, self.policy.arrives) = (None, true);
        self.execution.observer.iter_mut().for_each(|observer| observer.following(counter));
        self.update(lane, address, 8, |[old, undefined]| [arrive(old as u64, 1).into(), undefined]).map(drop)
    }
}
