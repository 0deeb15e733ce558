//! What one thread's workgroups do to global memory.
//!
//! Most buffers are only read, or only written with each byte once, or only counted in. Any other is tracked line by
//! line, which the launch must be started again for.

use std::ops::Range;

use gfxmatrix_isa::Opcode;
use rustc_hash::FxHashMap;

use super::backup::Backup;
use super::byte_set::{ByteSet, User};
use crate::checks::{Definedness, DeviceChecks};
use crate::lanes;
use crate::memory::{BufferId, Cells, LazyGarbage, SharedMemory, by_line};
use crate::semantics::atomic::Update;

const MOST_RESTARTS: usize = 4;
/// For each buffer, on all threads together.
pub const MOST_ADDITIONS: usize = 1 << 19;
const RECENT_BUFFERS: usize = 16;

/// Why an attempt is given up.
#[derive(Clone, Copy)]
pub enum Doubt {
    /// Another may do, if it tracks this buffer.
    Untracked(BufferId),
    Final,
}

pub fn require(condition: bool) -> Result<(), Doubt> {
    if condition { Ok(()) } else { Err(Doubt::Final) }
}

/// The buffers to track.
#[derive(Default)]
pub struct Tracking(Vec<BufferId>);

impl Tracking {
    pub fn add(&mut self, buffer: BufferId) {
        self.0.push(buffer);
    }

    fn has(&self, buffer: BufferId) -> bool {
        self.0.len() >= MOST_RESTARTS || self.0.contains(&buffer)
    }
}

/// What the threads of an attempt share.
#[derive(Clone, Copy)]
pub struct Device<'a> {
    pub memory: &'a SharedMemory<'a>,
    pub checks: &'a DeviceChecks,
    pub backup: &'a Backup,
    pub tracking: &'a Tracking,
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
    /// Only if the buffer is tracked, or a footprint wants it.
    pub read: ByteSet,
    pub written: ByteSet,
    pub counted: ByteSet,
    /// For a footprint: bytes whose stores have all left them as they were.
    pub unchanged: ByteSet,
    pub additions: Vec<Addition>,
}

const READ: u8 = 1;
const WRITTEN: u8 = 2;
const COUNTED: u8 = 4;

impl Use {
    /// For what cannot be told apart without tracking.
    pub fn doubt(&self) -> Doubt {
        if self.is_tracked { Doubt::Final } else { Doubt::Untracked(self.buffer) }
    }

    #[inline(always)]
    pub fn add_ways(&mut self, ways: u8) -> Result<(), Doubt> {
        self.ways |= ways;
        if self.is_tracked || self.ways.is_power_of_two() { Ok(()) } else { Err(self.doubt()) }
    }
}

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
    /// Earlier workgroups.
    foreign: [u128; 2],
    /// Other waves of this one, since the last barrier.
    others: [u128; 2],
    own: [u128; 2],
    turn: u32,
}

pub struct GlobalRecord<'a> {
    device: Device<'a>,
    buffers: Vec<Buffer<'a>>,
    places: FxHashMap<BufferId, usize>,
    recent: [(BufferId, usize); RECENT_BUFFERS],
    /// Those that the current workgroup has touched, by buffer and number.
    lines: FxHashMap<(BufferId, usize), Line>,
    /// The current wave's, and the first since the last barrier.
    turn: u32,
    first_turn: u32,
    pub user: User,
}

impl<'a> GlobalRecord<'a> {
    pub fn new(device: Device<'a>) -> Self {
        let (buffers, places, lines, user) = Default::default();
        Self { device, buffers, places, recent: [(BufferId::MAX, 0); _], lines, turn: 0, first_turn: 0, user }
    }

    pub fn start_workgroup(&mut self, number: u64) {
        self.lines.clear();
        (self.user.workgroup, self.turn, self.first_turn) = (number, 0, 0);
    }

    pub fn start_turn(&mut self, wave: usize) {
        (self.user.wave, self.turn) = (wave, self.turn + 1);
    }

    pub fn pass_barrier(&mut self) {
        self.first_turn = self.turn + 1;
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
        let Device { memory, checks, tracking, wants_footprint, own_buffers, .. } = self.device;
        let place = *self.places.entry(buffer).or_insert_with(|| {
            let (layout, is_tracked) = (memory.layout.buffer(buffer), tracking.has(buffer));
            let [read, written, counted, unchanged] = [(); 4].map(|()| ByteSet::new(layout.padded_bytes()));
            self.buffers.push(Buffer {
                used: Use {
                    buffer,
                    is_tracked,
                    ways: 0,
                    counter: None,
                    read,
                    written,
                    counted,
                    unchanged,
                    additions: Vec::new(),
                },
                records_reads: is_tracked || wants_footprint && !own_buffers.contains(&buffer),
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
        let Buffer { used, records_reads, defined, unwritten, .. } = &mut self.buffers[place];
        !*records_reads && defined.is_none() && unwritten.is_none() && used.add_ways(READ).is_ok()
    }

    pub fn defer(&mut self, place: usize, addition: Addition, opcode: Opcode) -> Result<(), Doubt> {
        let (offset, used) = (addition.offset, &self.buffers[place].used);
        let is_coarse = self.device.memory.layout.buffer(used.buffer).fine_grained.around(offset).is_empty();
        require(is_coarse && offset.is_multiple_of(addition.bytes) && used.additions.len() < MOST_ADDITIONS)?;
        self.touch(place, offset..offset + addition.bytes, Verb::Count(opcode))?;
        self.buffers[place].used.additions.push(addition);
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
        if changes && used.unchanged.pages.is_empty() {
            return;
        }
        for (line, bytes) in by_line(range) {
            if !changes {
                *used.unchanged.line_mut(line, &self.user, drop) |= bytes & !used.written.line(line);
            } else if used.unchanged.line(line) & bytes != 0 {
                *used.unchanged.line_mut(line, &self.user, drop) &= !bytes;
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
        if lanes == changing && self.buffers[place].used.unchanged.pages.is_empty() {
            return;
        }
        for lane in lanes::each(lanes & !changing).chain(lanes::each(changing)) {
            self.note_change(place, offset(lane)..offset(lane) + bytes, changing >> lane & 1 != 0);
        }
    }

    pub fn cells(&self, buffer: BufferId) -> Cells<'a> {
        self.device.memory.cells(buffer)
    }

    /// The current wave's place in the orders that barriers allow: its workgroup, its round, and its number.
    pub fn moment(&self) -> (u64, u32, usize) {
        (self.user.workgroup, self.first_turn, self.user.wave)
    }

    /// Lanes that take the same bytes, or the next ones, make one range.
    #[inline(always)]
    pub fn touch_each(
        &mut self,
        place: usize,
        mut offsets: impl Iterator<Item = usize>,
        bytes: usize,
        verb: Verb,
    ) -> Result<(), Doubt> {
        let mut next = offsets.next();
        while let Some(start) = next.take() {
            let mut end = start + bytes;
            for offset in offsets.by_ref() {
                if offset != end && offset + bytes != end {
                    next = Some(offset);
                    break;
                }
                end = offset + bytes;
            }
            self.touch(place, start..end, verb)?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn touch(&mut self, place: usize, range: Range<usize>, verb: Verb) -> Result<(), Doubt> {
        if self.buffers[place].used.is_tracked && !matches!(verb, Verb::Count(_)) {
            self.track(place, range.clone(), verb)?;
        }
        let (Device { memory, backup, .. }, buffer) = (&self.device, &mut self.buffers[place]);
        require(verb == Verb::Write || buffer.has_values(range.clone()))?;
        let (id, used, user) = (buffer.used.buffer, &mut buffer.used, &self.user);
        let save = |start| backup.save(memory, id, start);
        match verb {
            Verb::Read | Verb::ScalarRead => {
                used.add_ways(READ)?;
                if buffer.records_reads {
                    by_line(range).for_each(|(line, bytes)| *used.read.line_mut(line, user, drop) |= bytes);
                }
            }
            Verb::Write => {
                require(!buffer.is_host_visible).and(used.add_ways(WRITTEN))?;
                for (line, bytes) in by_line(range) {
                    let written = used.written.line_mut(line, user, save);
                    if std::mem::replace(written, *written | bytes) & bytes != 0 && !used.is_tracked {
                        return Err(used.doubt());
                    }
                }
            }
            Verb::Count(opcode) => {
                require(!buffer.is_host_visible && *used.counter.get_or_insert(opcode) == opcode)?;
                used.add_ways(COUNTED)?;
                by_line(range).for_each(|(line, bytes)| *used.counted.line_mut(line, user, save) |= bytes);
            }
        }
        Ok(())
    }

    /// Call before the access is in the buffer's sets.
    #[inline(never)]
    fn track(&mut self, place: usize, range: Range<usize>, verb: Verb) -> Result<(), Doubt> {
        let (used, writes) = (&mut self.buffers[place].used, verb == Verb::Write);
        for (number, bytes) in by_line(range) {
            let written = used.written.line(number);
            let line = self.lines.entry((used.buffer, number)).or_insert_with(|| Line {
                foreign: [used.read.line(number), written],
                others: [0; 2],
                own: [0; 2],
                turn: self.turn,
            });
            if line.turn != self.turn {
                let has_met = line.turn < self.first_turn;
                line.others = [0, 1].map(|way| if has_met { 0 } else { line.others[way] | line.own[way] });
                (line.own, line.turn) = ([0; 2], self.turn);
            }
            let [read_by_others, written_by_others] = [0, 1].map(|way| line.foreign[way] | line.others[way]);
            let forbidden = match verb {
                Verb::Write => read_by_others | written_by_others,
                Verb::ScalarRead => written,
                _ => written_by_others,
            };
            require(bytes & forbidden == 0)?;
            line.own[usize::from(writes)] |= bytes;
        }
        Ok(())
    }
}

impl Buffer<'_> {
    #[inline(always)]
    fn has_values(&self, range: Range<usize>) -> bool {
        let is_filled = |it: &LazyGarbage| !it.is_pending(range.start) && !it.is_pending(range.end - 1);
        self.defined.is_none_or(|defined| defined.covers(range.clone()))
            && self.unwritten.is_none_or(is_filled)
            || self.used.written.contains(range)
    }
}
