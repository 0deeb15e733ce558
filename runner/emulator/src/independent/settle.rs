//! Ends an attempt: compares what its threads have touched, and tells the device what the launch has done.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::Launch;
use super::backup::{Backup, PageBytes};
use super::byte_set::{Page, User};
use super::global::{Addition, Doubt, MOST_ADDITIONS, Use, require};
use crate::checks::{DeviceChecks, Footprint, Usage};
use crate::memory::{BufferId, LINE_BYTES, Memory, PAGE_BYTES, PAGE_LINES, Place, runs};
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
                require(!meets(own, &other) && !meets(&other, own))?;
                require(other.counter.is_none_or(|counter| *own.counter.get_or_insert(counter) == counter))?;
                own.read.extend(other.read);
                own.written.extend(other.written);
                own.counted.extend(other.counted);
                own.changed.extend(other.changed);
                own.additions.extend(other.additions);
                require(own.additions.len() <= MOST_ADDITIONS)?;
            }
        }
    }
    require(!merged.values().any(|it| it.counted.meets(&it.read) || it.counted.meets(&it.written)))?;
    Ok(merged.into_values().collect())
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
        let (buffer, pages) = (used.buffer, &used.written.pages);
        pages.iter().for_each(|page| add_garbage(memory, buffer, page));
        if checks.definedness(buffer).is_none() {
            continue;
        }
        let bytes = pages.iter().flat_map(|page| page.lines).map(|line| line.count_ones() as usize).sum();
        if bytes == memory.buffer(buffer).bytes {
            checks.wrote(memory, Place { buffer, offset: 0 }, bytes);
            continue;
        }
        for page in pages {
            runs(&page.lines).for_each(|run| {
                checks.wrote(memory, Place { buffer, offset: page.start + run.start }, run.len())
            });
        }
    }
    backup.drain(|_, _| {});
}

/// The workgroups take their turns in an order that the seed gives.
fn add_up(additions: &mut [Addition], launch: Launch, contents: &mut [u8]) {
    additions.sort_by_key(|addition| SplitMix(launch.order ^ addition.workgroup).next_word());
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
            runs(&page.lines).map(|run| page.start + run.start..page.start + run.end).chain(Some(last..last))
        {
            unwritten.garbage().fill(end, &mut contents[end..run.start]);
            end = run.end;
        }
        unwritten.touch(contents, page.start..last, true);
    }
}

fn leave_footprint(used: &Use, launch: Launch, backup: &Backup, memory: &Memory, footprint: &mut Footprint) {
    let mut add = |usage, page: &Page, lines: &[u128; PAGE_LINES]| {
        let User { workgroup, wave, pc, lane } = page.first_user;
        let by = Position { pc, workgroup: launch.work.dispatch.workgroup_id(workgroup), wave, lane };
        footprint.add_page(usage, memory.address_of(used.buffer) + page.start as u64, lines, by);
    };
    for (usage, set) in
        [(Usage::Read, &used.read), (Usage::Write, &used.written), (Usage::Update, &used.counted)]
    {
        for page in &set.pages {
            add(Some(usage), page, &page.lines);
            if usage.writes() {
                let now = &memory.contents(used.buffer)[page.start..];
                let changed = backup.with_page(used.buffer, page.start, |old| changed_words(page, old, now));
                if changed != [0; _] {
                    add(None, page, &changed);
                }
            }
        }
    }
    used.changed.pages.iter().for_each(|page| add(None, page, &page.lines));
}

/// Of those that the page has bytes of.
fn changed_words(page: &Page, old: Option<&PageBytes>, now: &[u8]) -> [u128; PAGE_LINES] {
    let Some(old) = old else { return page.lines };
    let mut changed = [0; PAGE_LINES];
    let lines = old.chunks(LINE_BYTES).zip(now.chunks(LINE_BYTES));
    for ((changed, bytes), (old, now)) in changed.iter_mut().zip(page.lines).zip(lines) {
        let pairs = || old.as_chunks::<4>().0.iter().zip(now.as_chunks::<4>().0);
        *changed = match pairs().map(|(old, now)| u32::from(old != now)).sum() {
            0 => 0,
            32 => bytes,
            _ => bytes & pairs().rfold(0, |bits, (old, now)| bits << 4 | if old != now { 15 } else { 0 }),
        };
    }
    changed
}
