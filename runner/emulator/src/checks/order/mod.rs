//! Happens-before within a launch: which accesses come before whatever a wave does next, under any schedule.
//!
//! Each wave has a clock, which counts its memory instructions and waits. The waves of a workgroup know each other
//! by vector clocks, and other workgroups through `Releases`.

mod clocks;
mod releases;

use rustc_hash::FxHashMap;

pub use releases::{NO_NODE, NodeId, Release, Releases, Stage};

use crate::memory::Place;
use crate::simd::Simd;
use clocks::{History, Known, MOST_WAVES, join};
use releases::View;

/// One memory instruction of one wave. A replay of the launch comes to the same one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Moment {
    /// Counts the launch's waves in the order of dispatch.
    pub wave: u32,
    pub clock: u32,
}

/// The strongest sign of a hand-over that a wave has been through.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Follows {
    #[default]
    Nothing,
    /// It has branched on what another wave wrote.
    Flag,
    Poll,
}

#[derive(Clone, Default)]
struct Clocks {
    issued: Known,
    completed: Known,
    written_back: Known,
}

#[derive(Default)]
struct WaveOrder {
    /// For each wave of the workgroup, its accesses up to these clocks have reached that stage.
    clocks: Clocks,
    history: History,
    /// The atomics in LDS that its own have built on. It passes their order on, but has not seen it.
    carried: Known,
    /// What it has acquired since the last barrier. A counter's newest node covers the older ones, so it stays apart.
    acquired: NodeId,
    counter: (Place, NodeId),
    view: View,
    follows: Follows,
    /// Its newest release, which the lanes of one instruction share, with the clock.
    released: (u32, NodeId),
}

/// One workgroup's. It is reused by successive workgroups, whose clocks run on, so that little needs clearing.
#[derive(Default)]
pub struct Order {
    first_wave: u32,
    waves: Vec<WaveOrder>,
    /// Accesses up to this clock came before the last barrier, whichever wave made them.
    settled: u32,
    settled_since: NodeId,
    /// What any wave had acquired by the last barrier.
    acquired: NodeId,
    view: View,
    /// For each kind of cache, what the waves that invalidated it had acquired by then.
    invalidated: [View; 3],
    /// For each named barrier, what the waves that have signalled it know: so far, and when it last opened.
    named: FxHashMap<u32, [Known; 2]>,
}

impl Order {
    pub fn start_workgroup(&mut self, first_wave: u32, count: usize, releases: &mut Releases) {
        self.waves.resize_with(count, WaveOrder::default);
        for wave in &mut self.waves {
            (wave.acquired, wave.counter, wave.view, wave.follows) = Default::default();
        }
        (self.first_wave, self.acquired) = (first_wave, NO_NODE);
        (self.view, self.invalidated) = Default::default();
        self.synchronise(releases);
    }

    #[inline(always)]
    pub fn clock(&self, wave: usize) -> u32 {
        self.waves[wave].clocks.issued[wave % MOST_WAVES]
    }

    #[inline(always)]
    pub fn tick(&mut self, wave: usize) {
        let clock = &mut self.waves[wave].clocks.issued[wave % MOST_WAVES];
        *clock = clock.saturating_add(1);
    }

    #[inline(always)]
    pub fn now(&self, wave: usize) -> Moment {
        self.moment(wave, self.clock(wave))
    }

    pub fn moment(&self, wave: usize, clock: u32) -> Moment {
        Moment { wave: self.first_wave.wrapping_add(wave as u32), clock }
    }

    /// Within this workgroup, if it is of this one.
    #[inline(always)]
    pub fn index_of(&self, moment: Moment) -> Option<usize> {
        Some(moment.wave.wrapping_sub(self.first_wave) as usize).filter(|index| *index < self.waves.len())
    }

    pub fn settled(&self) -> u32 {
        self.settled
    }

    pub fn follows(&self, wave: usize) -> Follows {
        self.waves[wave].follows
    }

    /// The workgroup's barrier has opened.
    pub fn synchronise(&mut self, releases: &mut Releases) {
        Simd::detect().call(
            #[inline(always)]
            || self.join_clocks(releases),
        )
    }

    #[inline(always)]
    fn join_clocks(&mut self, releases: &mut Releases) {
        let (mut all, mut follows) = (Clocks::default(), Follows::Nothing);
        for index in 0..self.waves.len() {
            self.settled = self.settled.max(self.clock(index));
            let acquired = self.acquired_by(index, releases);
            let wave = &mut self.waves[index];
            join(&mut all.completed, wave.clocks.completed);
            join(&mut all.written_back, wave.clocks.written_back);
            follows = follows.max(wave.follows);
            if acquired != NO_NODE {
                self.acquired = releases.join(self.acquired, acquired);
                (wave.acquired, wave.view) = Default::default();
            }
        }
        (all.issued, self.settled_since) = ([self.settled; MOST_WAVES], releases.next_id());
        for wave in &mut self.waves {
            (wave.clocks, wave.follows) = (all.clone(), follows);
            wave.history.clear();
        }
    }

    pub fn signal(&mut self, wave: usize, barrier: u32) {
        join(&mut self.named.entry(barrier).or_default()[0], self.waves[wave].clocks.issued);
    }

    pub fn open(&mut self, barrier: u32) {
        self.named.entry(barrier).and_modify(|[signalled, opened]| *opened = *signalled);
    }

    pub fn pass(&mut self, wave: usize, barrier: u32, releases: &mut Releases) {
        if let Some([_, opened]) = self.named.get(&barrier).copied() {
            self.tick(wave);
            self.learn(wave, opened, 0..self.waves.len(), releases);
        }
    }

    /// Orders `wave` after an access by `other` at `clock`, and after all that `other` had been ordered after.
    pub fn follow(&mut self, wave: usize, other: usize, clock: u32, releases: &mut Releases) {
        let theirs = &self.waves[other];
        let mut issued = theirs.history.at(other, clock, &theirs.clocks.issued);
        [theirs.carried, self.waves[wave].carried].into_iter().for_each(|carried| join(&mut issued, carried));
        self.learn(wave, issued, other..other + 1, releases);
    }

    /// As `follow`, for an atomic that returns nothing.
    pub fn carry(&mut self, wave: usize, other: usize, clock: u32) {
        let theirs = &self.waves[other];
        let both = [theirs.history.at(other, clock, &theirs.clocks.issued), theirs.carried];
        both.into_iter().for_each(|known| join(&mut self.waves[wave].carried, known));
    }

    /// Beyond `issued`, it passes on all that the other waves know by now, which can hide a fault but invent none.
    fn learn(&mut self, wave: usize, issued: Known, others: std::ops::Range<usize>, releases: &mut Releases) {
        let WaveOrder { clocks, history, .. } = &mut self.waves[wave];
        history.remember(wave, &clocks.issued);
        join(&mut clocks.issued, issued);
        for other in others {
            let acquired = self.acquired_by(other, releases);
            let (theirs, follows) = (self.waves[other].clocks.clone(), self.waves[other].follows);
            let own = &mut self.waves[wave];
            join(&mut own.clocks.completed, theirs.completed);
            join(&mut own.clocks.written_back, theirs.written_back);
            (own.acquired, own.follows) = (releases.join(own.acquired, acquired), own.follows.max(follows));
        }
    }

    /// The wave's stores up to `clock` have completed. A fence also covers the stores that it has been ordered after,
    /// as LLVM's memory model has it, since one compute unit's stores stay in order.
    #[inline(always)]
    pub fn waited(&mut self, wave: usize, clock: u32, is_fence: bool) {
        let Clocks { issued, completed, .. } = &mut self.waves[wave].clocks;
        completed[wave % MOST_WAVES] = clock.max(completed[wave % MOST_WAVES]);
        if is_fence {
            join(completed, *issued);
        }
    }

    pub fn wrote_back(&mut self, wave: usize) {
        let Clocks { issued, written_back, .. } = &mut self.waves[wave].clocks;
        join(written_back, *issued);
    }

    pub fn invalidate(&mut self, wave: usize, cache: usize, releases: &Releases) {
        for node in [self.acquired, self.waves[wave].acquired, self.waves[wave].counter.1] {
            self.invalidated[cache].extend(node, releases);
        }
    }

    fn acquired_by(&mut self, wave: usize, releases: &mut Releases) -> NodeId {
        let WaveOrder { acquired, counter, .. } = &mut self.waves[wave];
        *acquired = releases.join(*acquired, std::mem::take(counter).1);
        *acquired
    }

    /// For the instruction that the wave is executing.
    pub fn release(&mut self, wave: usize, pc: u64, lane: usize, releases: &mut Releases) -> NodeId {
        let moment = self.now(wave);
        if self.waves[wave].released.0 != moment.clock {
            let parents = [self.acquired, self.acquired_by(wave, releases)];
            let Clocks { issued, completed, written_back } = &self.waves[wave].clocks;
            let clocks = (0..self.waves.len()).map(|it| [issued[it], completed[it], written_back[it]]);
            let node = releases.add(Release { moment, pc: pc as u32, lane: lane as u8, parents }, clocks);
            self.waves[wave].released = (moment.clock, node);
        }
        self.waves[wave].released.1
    }

    /// `counter` is the place of an atomic, whose node covers those that it had before.
    pub fn acquire(
        &mut self,
        wave: usize,
        node: NodeId,
        counter: Option<Place>,
        follows: Follows,
        releases: &mut Releases,
    ) {
        if counter != Some(self.waves[wave].counter.0) {
            self.acquired_by(wave, releases);
        }
        let own = &mut self.waves[wave];
        own.follows = own.follows.max(follows);
        match counter {
            Some(place) => own.counter = (place, node),
            None => own.acquired = releases.join(own.acquired, node),
        }
    }

    /// By what orders the waves of this workgroup directly.
    #[inline(always)]
    pub fn knows(&self, wave: usize, other: usize, clock: u32) -> bool {
        clock <= self.waves[wave].clocks.issued[other % MOST_WAVES]
    }

    /// By a hand-over in global memory since the last barrier.
    #[cold]
    pub fn was_told(&mut self, wave: usize, other: usize, clock: u32, releases: &mut Releases) -> bool {
        let access = self.moment(other, clock);
        self.stage(wave, access, self.settled_since, Stage::Issued, releases).0 > Stage::Unordered
    }

    /// As `View::stage`, for what `wave` does next. Its own workgroup's accesses need no more than order.
    #[inline]
    pub fn stage(
        &mut self,
        wave: usize,
        access: Moment,
        since: NodeId,
        wanted: Stage,
        releases: &mut Releases,
    ) -> (Stage, NodeId) {
        if self.index_of(access).is_some_and(|other| self.knows(wave, other, access.clock)) {
            return (Stage::WrittenBack, NO_NODE);
        }
        let WaveOrder { acquired, counter, view, .. } = &mut self.waves[wave];
        [*acquired, counter.1].into_iter().for_each(|node| view.extend(node, releases));
        self.view.extend(self.acquired, releases);
        match view.stage(access, since, wanted, releases) {
            own if own.0 >= wanted => own,
            own => own.max(self.view.stage(access, since, wanted, releases)),
        }
    }

    /// Whether the workgroup has invalidated this kind of cache since it learned that `access` had got that far.
    pub fn has_invalidated_after(
        &mut self,
        cache: usize,
        access: Moment,
        since: NodeId,
        wanted: Stage,
        releases: &mut Releases,
    ) -> bool {
        self.invalidated[cache].stage(access, since, wanted, releases).0 >= wanted
    }
}
