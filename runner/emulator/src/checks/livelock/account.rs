//! Turns a proof of livelock into findings.

use super::{Cycle, Livelock, Read};
use crate::FindingKind;
use crate::checks::log::{Description, Log, memory_place};
use crate::lanes;
use crate::memory::Memory;
use crate::position::{Position, WaveId};

impl Livelock {
    /// Reports where each wave is stuck, and sums the proof up.
    pub fn explain(
        &self,
        log: &mut Log,
        memory: &Memory,
        position: impl Fn(WaveId, u64, usize) -> Position,
        barrier_pc: impl Fn(usize) -> u64,
    ) -> String {
        let mut spinning: Vec<_> = self.proof.waves.iter().filter(|(_, cycle)| cycle.repeats).collect();
        spinning.sort_by_key(|(id, _)| **id);
        for (id, cycle) in &spinning {
            let (pc, lane) = cycle
                .reads
                .iter()
                .map(|read| (read.pc, read.lane))
                .min()
                .unwrap_or((cycle.start.pc, lanes::first(cycle.start.exec())));
            log.report(FindingKind::Livelock, position(**id, pc, lane), |log| cycle.account(log, memory));
        }
        let mut waiting: Vec<_> = self
            .proof
            .stuck
            .iter()
            .flat_map(|(&slot, waves)| lanes::each(*waves).map(move |index| WaveId { slot, index }))
            .collect();
        waiting.sort();
        for id in &waiting {
            let message = "a wave waits at a barrier that a spinning wave never reaches".to_owned();
            log.report(FindingKind::Livelock, position(*id, barrier_pc(id.slot), 0), |_| Description {
                place: None,
                message,
            });
        }
        let first = spinning.first().map(|(_, cycle)| log.message(cycle.account(log, memory)));
        format!("no wave can make progress; {}", first.unwrap_or_default())
    }
}

impl Cycle {
    fn account(&self, log: &Log, memory: &Memory) -> Description {
        let mut reads: Vec<_> = self.reads.iter().collect();
        reads.sort_by_key(|read| read.pc);
        let place =
            |read: &Read| memory_place(memory, read.space, read.place.buffer, read.place.offset as i64);
        let described: Vec<_> = reads
            .iter()
            .map(|read| {
                let value =
                    if read.value < 1 << 16 { read.value.to_string() } else { format!("{:#x}", read.value) };
                format!("{value} at {} ({})", place(read), log.cite("a read in the loop", read.pc))
            })
            .collect();
        let message = if reads.is_empty() {
            format!("a wave repeats a loop that reads no shared memory ({})", log.line(self.start.pc))
        } else {
            format!("a wave spins, reading {}", described.join(" and "))
        };
        Description { place: reads.first().map(|read| place(read)), message }
    }
}
