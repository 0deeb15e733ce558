//! Ends an attempt: compares what its threads have touched, and tells the device what the launch has done.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::Launch;
use super::backup::Backup;
use super::byte_set::{ByteSet, Lines, Page, User};
use super::doubt::{Doubt, require};
use super::global::{Addition, Use};
use crate::checks::{DeviceChecks, Footprint, Usage};
use crate::memory::{BufferId, LINE_BYTES, Memory, PAGE_BYTES, PageBytes, Place, runs};
use crate::position::Position;
use crate::random::SplitMix;

/// Gives one use for each buffer.
pub fn merge(uses: impl Iterator<Item = Use>) -> Result<Vec<Use>, Doubt> {
    let mut merged = FxHashMap::<BufferId, Use>::default();
    for other in uses {
        match merged.entry(other.buffer) {
            Entry::Vacant(entry) => _ = entry.insert(other),
            Entry::Occupied(entry) => {
                let own = entry.into_mut();
                own.add_ways(other.ways)?;
                let meets = |a: &Use, b: &Use| a.written.meets(&b.written) || a.written.meets(&b.read);
                if meets(own, &other) || meets(&other, own) {
                    return Err(Doubt::Shared(own.buffer));
                }
                other.counter.map_or(Ok(()), |counter| own.add_counter(counter))?;
                own.has_nodes |= other.has_nodes;
                own.read.extend(&other.read);
                own.written.extend(&other.written);
                own.counted.extend(&other.counted);
                own.unchanged.extend(&other.unchanged);
                own.additions.extend(other.additions);
                own.limit_additions()?;
            }
        }
    }
    require(merged.values().all(|it| !it.has_nodes || it.written.is_empty() && it.counted.is_empty()))?;
    match merged.values().find(|it| it.counted.meets(&it.read) || it.counted.meets(&it.written)) {
        Some(used) => Err(Doubt::Shared(used.buffer)),
        None => Ok(merged.into_values().collect()),
    }
}

pub fn commit(
    uses: Vec<Use>,
    launch: Launch,
    backup: &mut Backup,
    memory: &mut Memory,
    checks: &mut DeviceChecks,
    mut footprint: Option<&mut Footprint>,
) {
    for mut used in uses {
        add_up(&mut used.additions, launch, memory.contents_mut(used.buffer));
        if let Some(footprint) = footprint.as_mut().filter(|_| !launch.own_buffers.contains(&used.buffer)) {
            leave_footprint(&used, launch, backup, memory, footprint);
        }
        let (buffer, pages) = (used.buffer, || used.written.pages());
        if !memory.buffer(buffer).unwritten.is_done() {
            pages().for_each(|page| add_garbage(memory, buffer, &page));
        }
        if checks.definedness(buffer).is_none() {
            continue;
        }
        let bytes = pages().flat_map(|page| runs(page.lines)).map(|run| run.len()).sum();
        if bytes == memory.buffer(buffer).bytes {
            checks.wrote(memory, Place { buffer, offset: 0 }, bytes);
            continue;
        }
        for page in pages() {
            runs(page.lines).for_each(|run| {
                checks.wrote(memory, Place { buffer, offset: page.start + run.start }, run.len())
            });
        }
    }
    backup.clear();
}

/// The seed orders the workgroups, and the waves of each between two barriers.
fn add_up(additions: &mut [Addition], launch: Launch, contents: &mut [u8]) {
    additions.sort_by_key(|&Addition { moment: (workgroup, round, wave), .. }| {
        let place = SplitMix(launch.order ^ workgroup).next_word();
        (place, round, SplitMix(place ^ u64::from(round) << 32 ^ wave as u64).next_word())
    });
    for &mut Addition { offset, bytes, operand, update, .. } in additions {
        let (place, mut old) = (&mut contents[offset..offset + bytes], [0; 8]);
        old[..bytes].copy_from_slice(place);
        place.copy_from_slice(&update(u64::from_le_bytes(old), operand, 0).to_le_bytes()[..bytes]);
    }
}

/// If the page had never been touched, the bytes around those that were written still lack theirs.
fn add_garbage(memory: &mut Memory, buffer: BufferId, page: &Page) {
    let (contents, unwritten) = memory.unwritten_mut(buffer);
    if unwritten.is_pending(page.start) {
        let mut end = page.start;
        let last = contents.len().min(page.start + PAGE_BYTES);
        for run in
            runs(page.lines).map(|run| page.start + run.start..page.start + run.end).chain(Some(last..last))
        {
            unwritten.garbage().fill(end, &mut contents[end..run.start]);
            end = run.end;
        }
        unwritten.touch(contents, page.start..last, true);
    }
}

fn leave_footprint(used: &Use, launch: Launch, backup: &Backup, memory: &Memory, footprint: &mut Footprint) {
    let mut add = |usage, page: &Page, lines: &Lines| {
        let User { workgroup, wave, pc, lane } = page.first_user;
        let by = Position { pc, workgroup: launch.work.dispatch.workgroup_id(workgroup), wave, lane };
        footprint.add_page(usage, memory.address_of(used.buffer) + page.start as u64, lines, by);
    };
    used.read.pages().for_each(|page| add(Some(Usage::Read), &page, page.lines));
    for (usage, set) in &used.exchanges {
        set.pages().for_each(|page| add(*usage, &page, page.lines));
    }
    let mut add_writes = |usage, page: &Page, [touched, changed]: [&Lines; 2]| {
        for (usage, lines) in [(Some(usage), touched), (None, changed)] {
            if lines.iter().any(|line| *line != 0) {
                add(usage, page, lines);
            }
        }
    };
    for page in used.written.pages() {
        let without = |lines: &Lines, set: &ByteSet| {
            set.page_at(page.start).map(|others| std::array::from_fn(|line| lines[line] & !others[line]))
        };
        // The checks on order have left their own footprint.
        let unshared = without(page.lines, &used.shared);
        let written = unshared.as_ref().unwrap_or(page.lines);
        add_writes(
            Usage::Write,
            &page,
            [written, without(written, &used.unchanged).as_ref().unwrap_or(written)],
        );
    }
    let bytes = if used.counter.is_some_and(|opcode| opcode.name().ends_with("64")) { 8 } else { 4 };
    for page in used.counted.pages().filter(|_| used.exchanges.is_empty()) {
        let now = &memory.contents(used.buffer)[page.start..];
        let changed =
            backup.with_page(used.buffer, page.start, |old| changed_counters(&page, old, now, bytes));
        add_writes(Usage::Update, &page, [page.lines, changed.as_ref().unwrap_or(page.lines)]);
    }
}

/// Each has that many `bytes`.
fn changed_counters(page: &Page, old: &PageBytes, now: &[u8], bytes: usize) -> Lines {
    let mut changed = [0; _];
    for start in runs(page.lines).flat_map(|run| run.step_by(bytes)) {
        if old[start..start + bytes] != now[start..start + bytes] {
            changed[start / LINE_BYTES] |= ((1 << bytes) - 1) << (start % LINE_BYTES);
        }
    }
    changed
}
