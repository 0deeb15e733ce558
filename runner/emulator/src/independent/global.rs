//! What one thread's workgroups do to global memory.
//!
//! Most buffers are only read, or only written with each byte once, or only counted in. Any other is tracked line by
//! line, which the launch must be started again for. Lines that waves share are left to `hand_overs`.

use std::ops::Range;

use gfxmatrix_isa::Opcode;
use rustc_hash::FxHashMap;

use super::backup::Backup;
use super::byte_set::{ByteSet, User};
use super::doubt::{Care, Doubt, Order, require};
use crate::checks::{Definedness, DeviceChecks, Usage};
use crate::execute::memory::Kind;
use crate::lanes;
use crate::memory::{BufferId, Cells, LINE_BYTES, LazyGarbage, SharedMemory, by_line, runs_in_line};
use crate::semantics::atomic::Update;

/// For each buffer, on all threads together.
const MOST_ADDITIONS: usize = 1 << 19;
const RECENT_BUFFERS: usize = 16;
/// Of workgroups that take turns. Once their lines are forgotten, their own accesses count as foreign.
const MOST_LINES: usize = 1 << 14;

/// What the threads of an attempt share.
#[derive(Clone, Copy)]
pub struct Device<'a> {
    pub memory: &'a SharedMemory<'a>,
    pub checks: &'a DeviceChecks,
    pub backup: &'a Backup,
    pub care: &'a Care,
    pub wants_footprint: bool,
    pub own_buffers: [BufferId; 3],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Read,
    /// Through the scalar cache, which even the wave's own stores do not update.
    ScalarRead,
    Write,
    /// An atomic that returns nothing, and may meet others of its kind.
    Count(Opcode),
}

/// One lane's part in a float atomic, which has yet to happen.
pub struct Addition {
    pub moment: (u64, u32, usize),
    pub offset: usize,
    pub bytes: usize,
    pub operand: u64,
    pub update: Update,
}

/// What has been done to one buffer.
pub struct Use {
    pub buffer: BufferId,
    pub is_tracked: bool,
    /// Bits from `READ`, `WRITTEN` and `COUNTED`.
    pub ways: u8,
    pub counter: Option<Opcode>,
    /// The ray unit has read it.
    pub has_nodes: bool,
    /// Only if the buffer is tracked, or a footprint wants it.
    pub read: ByteSet,
    pub written: ByteSet,
    pub counted: ByteSet,
    /// Whole lines, whose accesses the checks on order get. Of the other sets, only `written` has any of them.
    pub shared: ByteSet,
    /// For a footprint: bytes whose stores have all left them as they were.
    pub unchanged: ByteSet,
    pub additions: Vec<Addition>,
    /// For a footprint, if the seed orders the atomics: their bytes by usage, and those that they have changed.
    pub exchanges: Vec<(Option<Usage>, ByteSet)>,
}

const READ: u8 = 1;
const WRITTEN: u8 = 2;
const COUNTED: u8 = 4;

impl Use {
    /// If they are too many to keep, they must be made as they come.
    pub fn limit_additions(&self) -> Result<(), Doubt> {
        if self.additions.len() <= MOST_ADDITIONS { Ok(()) } else { Err(Doubt::Unordered(Order::Workgroups)) }
    }

    /// Whether a store may change a byte that an earlier store left as it was. Only a tracked buffer allows two.
    #[inline(always)]
    fn may_undo_unchanged(&self) -> bool {
        self.is_tracked && !self.unchanged.is_empty()
    }

    /// Only one kind of atomic gives the same result in any order.
    #[inline(always)]
    pub fn add_counter(&mut self, opcode: Opcode) -> Result<(), Doubt> {
        let is_same = *self.counter.get_or_insert(opcode) == opcode;
        if is_same { Ok(()) } else { Err(Doubt::Unordered(Order::Workgroups)) }
    }

    #[inline(always)]
    pub fn add_ways(&mut self, ways: u8) -> Result<(), Doubt> {
        self.ways |= ways;
        // Written and counted bytes are always recorded, so the end of the attempt shows whether they meet.
        if self.is_tracked || self.ways == READ || self.ways & READ == 0 {
            Ok(())
        } else {
            Err(Doubt::Untracked(self.buffer))
        }
    }
}

/// Every access writes to it. The allocator may put another thread's right beside it, so it has its own cache lines.
#[repr(align(128))]
pub struct Buffer<'a> {
    used: Use,
    records_reads: bool,
    /// The host may be looking, so a write could not be taken back.
    is_host_visible: bool,
    /// These two are absent if every byte has a value.
    defined: Option<Definedness<'a>>,
    unwritten: Option<&'a LazyGarbage>,
}

/// Who has touched a line of a tracked buffer. Each pair has the bytes that were read, and those that were written.
struct Line {
    workgroup: u64,
    /// Other workgroups.
    foreign: [u128; 2],
    /// Other waves of this one, since the last barrier.
    others: [u128; 2],
    own: [u128; 2],
    /// Whose those are: the round, and the wave.
    turn: (u32, u32),
}

pub struct GlobalRecord<'a> {
    device: Device<'a>,
    buffers: Vec<Buffer<'a>>,
    places: FxHashMap<BufferId, usize>,
    recent: [(BufferId, usize); RECENT_BUFFERS],
    /// Those that the resident workgroups have touched, and their places by buffer and number.
    lines: Vec<Line>,
    line_places: FxHashMap<(usize, usize), usize>,
    /// Counts the current workgroup's barriers.
    pub round: u32,
    pub user: User,
}

impl<'a> GlobalRecord<'a> {
    pub fn new(device: Device<'a>) -> Self {
        let (buffers, places, lines, line_places, user) = Default::default();
        Self { device, buffers, places, recent: [(BufferId::MAX, 0); _], lines, line_places, round: 0, user }
    }

    #[inline(always)]
    pub fn turn_to(&mut self, workgroup: u64, round: u32) {
        if self.order() < Order::Workgroups || self.lines.len() > MOST_LINES {
            self.lines.clear();
            self.line_places.clear();
        }
        (self.user.workgroup, self.round) = (workgroup, round);
    }

    #[inline(always)]
    pub fn order(&self) -> Order {
        self.device.care.order
    }

    pub fn tracks(&self, buffer: BufferId) -> bool {
        self.device.care.tracks(buffer)
    }

    #[inline(always)]
    pub fn shares(&self, buffer: BufferId) -> bool {
        self.device.care.shares(buffer)
    }

    pub fn into_uses(self) -> Vec<Use> {
        self.buffers.into_iter().map(|buffer| buffer.used).collect()
    }

    /// The number by which the other methods know the buffer.
    #[inline(always)]
    pub fn find(&mut self, buffer: BufferId) -> usize {
        match self.recent[buffer % RECENT_BUFFERS] {
            (recent, place) if recent == buffer => place,
            _ => self.find_slowly(buffer),
        }
    }

    #[inline(never)]
    fn find_slowly(&mut self, buffer: BufferId) -> usize {
        let Device { memory, checks, care, wants_footprint, own_buffers, .. } = self.device;
        let place = *self.places.entry(buffer).or_insert_with(|| {
            let (layout, is_tracked) = (memory.layout.buffer(buffer), care.tracks(buffer));
            let [read, written, counted, shared, unchanged] =
                [(); 5].map(|()| ByteSet::new(layout.padded_bytes()));
            self.buffers.push(Buffer {
                used: Use {
                    buffer,
                    is_tracked,
                    ways: 0,
                    counter: None,
                    has_nodes: false,
                    read,
                    written,
                    counted,
                    shared,
                    unchanged,
                    additions: Vec::new(),
                    exchanges: Vec::new(),
                },
                records_reads: is_tracked
                    || (wants_footprint || care.order == Order::HandOvers) && !own_buffers.contains(&buffer),
                is_host_visible: checks.is_host_visible(buffer),
                defined: checks.definedness(buffer),
                unwritten: Some(&layout.unwritten).filter(|it| !it.is_done()),
            });
            self.buffers.len() - 1
        });
        self.recent[buffer % RECENT_BUFFERS] = (buffer, place);
        place
    }

    /// Notes a read, if it does not matter which bytes it takes.
    #[inline(always)]
    pub fn reads_anywhere(&mut self, place: usize) -> bool {
        let buffer = &mut self.buffers[place];
        !buffer.records_reads && buffer.has_only_values() && buffer.used.add_ways(READ).is_ok()
    }

    pub fn note_nodes(&mut self, buffer: BufferId) {
        let place = self.find(buffer);
        self.buffers[place].used.has_nodes = true;
    }

    /// For an access whose order others check. Its lines can have no other kind.
    pub fn share(&mut self, place: usize, range: Range<usize>, kind: Kind) -> Result<(), Doubt> {
        let (Device { memory, backup, own_buffers, .. }, buffer) = (self.device, &mut self.buffers[place]);
        let id = buffer.used.buffer;
        for (line, bytes) in by_line(range) {
            let (Use { read, written, shared, .. }, start) = (&mut buffer.used, line * LINE_BYTES);
            if shared.line(line) == 0 {
                require(!buffer.is_host_visible && !own_buffers.contains(&id))?;
                if read.line(line) | written.line(line) != 0 {
                    return Err(Doubt::Shared(id));
                }
                shared.add(line, u128::MAX, &self.user, drop);
                // The checks ask whether a store changes memory.
                if let Some(unwritten) = buffer.unwritten.filter(|it| it.is_pending(start)) {
                    let (cells, mut garbage) = (memory.cells(id), [0; LINE_BYTES]);
                    unwritten.garbage().fill(start, &mut garbage);
                    cells.copy_from(start, &garbage[..LINE_BYTES.min(cells.len() - start)]);
                }
            }
            require(
                matches!(kind, Kind::Store { .. })
                    || buffer.has_only_values()
                    || buffer.has_values(line, bytes),
            )?;
            if !matches!(kind, Kind::Load { .. }) {
                buffer.used.written.add(line, bytes, &self.user, |start| backup.save(memory, id, start));
            }
        }
        Ok(())
    }

    /// For an atomic that is no plain counter.
    fn touch_atom(&mut self, place: usize, range: Range<usize>, opcode: Opcode) -> Result<(), Doubt> {
        let layout = self.device.memory.layout.buffer(self.buffers[place].used.buffer);
        require(
            layout.fine_grained.around(range.start).is_empty() && range.start.is_multiple_of(range.len()),
        )?;
        self.touch(place, range, Verb::Count(opcode))
    }

    pub fn defer(&mut self, place: usize, addition: Addition, opcode: Opcode) -> Result<(), Doubt> {
        self.touch_atom(place, addition.offset..addition.offset + addition.bytes, opcode)?;
        let used = &mut self.buffers[place].used;
        used.additions.push(addition);
        used.limit_additions()
    }

    /// For an atomic that the seed has ordered, so that it may meet any other.
    pub fn exchange(
        &mut self,
        place: usize,
        range: Range<usize>,
        usage: Usage,
        changes: bool,
    ) -> Result<(), Doubt> {
        self.touch_atom(place, range.clone(), Opcode::ATOMIC_SWAP_B32)?;
        if !self.device.wants_footprint {
            return Ok(());
        }
        let Use { buffer, exchanges, .. } = &mut self.buffers[place].used;
        for usage in [Some(usage), None].into_iter().take(1 + usize::from(changes)) {
            let at = exchanges.iter().position(|(known, _)| *known == usage).unwrap_or_else(|| {
                exchanges
                    .push((usage, ByteSet::new(self.device.memory.layout.buffer(*buffer).padded_bytes())));
                exchanges.len() - 1
            });
            for (line, bytes) in by_line(range.clone()) {
                exchanges[at].1.add(line, bytes, &self.user, drop);
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn wants_footprint(&self) -> bool {
        self.device.wants_footprint
    }

    /// Call before `touch`, for the lanes of a store that leave their bytes as they are, and then for the others.
    #[inline(always)]
    pub fn note_change(&mut self, place: usize, range: Range<usize>, changes: bool) {
        let Buffer { used, unwritten, .. } = &mut self.buffers[place];
        // Such a page has yet to get the garbage that the store replaces.
        let changes = changes || unwritten.is_some_and(|it| it.is_pending(range.start));
        if changes && used.unchanged.is_empty() {
            return;
        }
        for (line, bytes) in by_line(range) {
            if !changes {
                used.unchanged.add(line, bytes & !used.written.line(line), &self.user, drop);
            } else if used.unchanged.line(line) & bytes != 0 {
                used.unchanged.remove(line, bytes);
            }
        }
    }

    /// The same for each of `lanes`, which `offset` places.
    #[inline(always)]
    pub fn note_changes(
        &mut self,
        place: usize,
        [lanes, changing]: [u64; 2],
        bytes: usize,
        offset: impl Fn(usize) -> usize,
    ) {
        if lanes == changing && !self.buffers[place].used.may_undo_unchanged() {
            return;
        }
        for lane in lanes::each(lanes & !changing).chain(lanes::each(changing)) {
            self.note_change(place, offset(lane)..offset(lane) + bytes, changing >> lane & 1 != 0);
        }
    }

    /// The same for a row of lanes whose `bytes` follow each other.
    #[inline(always)]
    pub fn note_changes_in_row(&mut self, place: usize, start: usize, bytes: usize, changing: u32) {
        if changing != u32::MAX || self.buffers[place].used.may_undo_unchanged() {
            self.note_runs(place, start, bytes, changing);
        }
    }

    #[inline(never)]
    fn note_runs(&mut self, place: usize, start: usize, bytes: usize, changing: u32) {
        for (lanes, changes) in [(!changing, false), (changing, true)] {
            for run in runs_in_line(0, lanes.into()) {
                self.note_change(place, start + bytes * run.start..start + bytes * run.end, changes);
            }
        }
    }

    pub fn cells(&self, buffer: BufferId) -> Cells<'a> {
        self.device.memory.cells(buffer)
    }

    /// The current wave's place in the orders that barriers allow: its workgroup, its round, and its number.
    pub fn moment(&self) -> (u64, u32, usize) {
        (self.user.workgroup, self.round, self.user.wave)
    }

    /// Neighbouring lanes in one line are recorded together.
    #[inline(always)]
    pub fn touch_each(
        &mut self,
        place: usize,
        offsets: impl Iterator<Item = usize>,
        size: usize,
        verb: Verb,
    ) -> Result<(), Doubt> {
        let (all, mut line, mut bytes) = (u128::from(lanes::low_bits(size as u32)), 0, 0);
        for offset in offsets {
            let (number, within) = (offset / LINE_BYTES, offset % LINE_BYTES);
            if number != line && bytes != 0 {
                self.touch_line(place, line, std::mem::take(&mut bytes), verb)?;
            }
            (line, bytes) = (number, bytes | all << within);
            if within + size > LINE_BYTES {
                self.touch_line_apart(place, line + 1, all >> (LINE_BYTES - within), verb)?;
            }
        }
        if bytes == 0 { Ok(()) } else { self.touch_line(place, line, bytes, verb) }
    }

    #[inline(always)]
    pub fn touch(&mut self, place: usize, range: Range<usize>, verb: Verb) -> Result<(), Doubt> {
        for (line, bytes) in by_line(range) {
            self.touch_line(place, line, bytes, verb)?;
        }
        Ok(())
    }

    #[cold]
    fn touch_line_apart(&mut self, place: usize, line: usize, bytes: u128, verb: Verb) -> Result<(), Doubt> {
        self.touch_line(place, line, bytes, verb)
    }

    #[inline(always)]
    fn touch_line(&mut self, place: usize, line: usize, bytes: u128, verb: Verb) -> Result<(), Doubt> {
        let used = &self.buffers[place].used;
        if used.shared.line(line) != 0 {
            return Err(Doubt::Shared(used.buffer));
        } else if used.is_tracked && !matches!(verb, Verb::Count(_)) {
            self.track(place, line, bytes, verb)?;
        }
        let (Device { memory, backup, .. }, buffer) = (&self.device, &mut self.buffers[place]);
        require(verb == Verb::Write || buffer.has_only_values() || buffer.has_values(line, bytes))?;
        let (id, used, user) = (buffer.used.buffer, &mut buffer.used, &self.user);
        let save = |start| backup.save(memory, id, start);
        match verb {
            Verb::Read | Verb::ScalarRead => {
                used.add_ways(READ)?;
                if buffer.records_reads {
                    used.read.add(line, bytes, user, drop);
                }
            }
            Verb::Write => {
                require(!buffer.is_host_visible).and(used.add_ways(WRITTEN))?;
                if used.written.add(line, bytes, user, save) & bytes != 0 && !used.is_tracked {
                    return Err(Doubt::Untracked(id));
                }
            }
            Verb::Count(opcode) => {
                require(!buffer.is_host_visible).and(used.add_counter(opcode)).and(used.add_ways(COUNTED))?;
                used.counted.add(line, bytes, user, save);
            }
        }
        Ok(())
    }

    /// Call before the access is in the buffer's sets.
    #[inline(never)]
    fn track(&mut self, place: usize, number: usize, bytes: u128, verb: Verb) -> Result<(), Doubt> {
        let (used, turn) = (&self.buffers[place].used, (self.round, self.user.wave as u32));
        let at = *self.line_places.entry((place, number)).or_insert(self.lines.len());
        let workgroup = self.user.workgroup;
        if self.lines.get(at).is_none_or(|line| line.workgroup != workgroup) {
            let foreign = [used.read.line(number), used.written.line(number)];
            let line = Line { workgroup, foreign, others: [0; 2], own: [0; 2], turn };
            if at == self.lines.len() { self.lines.push(line) } else { self.lines[at] = line }
        }
        let line = &mut self.lines[at];
        if line.turn != turn {
            let has_met = line.turn.0 != turn.0;
            line.others = [0, 1].map(|way| if has_met { 0 } else { line.others[way] | line.own[way] });
            (line.own, line.turn) = ([0; 2], turn);
        }
        let written_by_others = line.foreign[1] | line.others[1];
        let forbidden = match verb {
            Verb::Write => line.foreign[0] | line.others[0] | written_by_others,
            Verb::ScalarRead => used.written.line(number),
            _ => written_by_others,
        };
        line.own[usize::from(verb == Verb::Write)] |= bytes;
        if bytes & forbidden == 0 { Ok(()) } else { Err(Doubt::Shared(used.buffer)) }
    }
}

impl Buffer<'_> {
    #[inline(always)]
    fn has_only_values(&self) -> bool {
        self.defined.is_none() && self.unwritten.is_none()
    }

    #[inline(never)]
    fn has_values(&self, line: usize, bytes: u128) -> bool {
        let (start, old) = (line * LINE_BYTES, bytes & !self.used.written.line(line));
        old == 0
            || self.unwritten.is_none_or(|it| !it.is_pending(start))
                && self.defined.is_none_or(|defined| defined.covers(line, old))
    }
}
