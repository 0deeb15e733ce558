//! `inactive-lane`: follows a value that was taken from a lane that is switched off, until it is stored or decides
//! something. Hardware gives such a value a meaning, so it is kept apart from uninitialized ones.

use gfxmatrix_isa::{Format, Instruction, Value};
use rustc_hash::FxHashMap;

use super::{DefinedRegisters, is_decided, words};
use crate::FindingKind::InactiveLane;
use crate::checks::WaveChecks;
use crate::checks::log::Description;
use crate::execute::{Action, Op, PRIVATE_APERTURE};
use crate::lanes;
use crate::registers::{Register, RegisterSet};
use crate::wave::Wave;

/// Following a value is slow, and a reduction discards the same lanes every time.
const MOST_REPEATS: u32 = 8;
const MOST_READS: usize = 1024;

/// Each value's origin is the address of the instruction that took it.
pub type InactiveValues = DefinedRegisters<u64>;

/// How often each instruction has given such values to each set of lanes.
pub type InactiveReads = FxHashMap<(u64, u64), u32>;

impl InactiveValues {
    pub fn is_empty(&self) -> bool {
        self.undefined.is_empty()
    }

    fn set(&mut self, registers: RegisterSet, lanes: u64, origin: Option<u64>, wave: &Wave) {
        let (shadow, bits) = (&mut self.shadow(wave).bits, if origin.is_some() { u32::MAX } else { 0 });
        for register in registers.iter() {
            match words(shadow, register) {
                [scalar] => *scalar = bits,
                vector => lanes::each(lanes).for_each(|lane| vector[lane] = bits),
            }
        }
        self.recount(registers.iter(), origin);
    }
}

/// A spill, or a variable of unoptimised code.
fn is_private(access: &Instruction, wave: &Wave) -> bool {
    match (access.format, access.src[0].value) {
        (Format::Scratch, _) => true,
        // Compilers keep the descriptor of scratch memory there.
        (Format::Buffer, _) => access.src[2].value == Value::Sgpr(0),
        (Format::Flat, Value::Vgpr(address)) if access.src[0].words == 2 => {
            wave.vector(i32::from(address) + 1, lanes::first(wave.exec())) == (PRIVATE_APERTURE >> 32) as u32
        }
        _ => false,
    }
}

impl WaveChecks<'_, '_> {
    pub(in crate::checks) fn note_inactive_reads(&mut self, op: &Op, wave: &Wave) {
        let Action::Alu(alu) = &op.action else { return };
        if wave.exec() == wave.all_lanes() || !self.shared.enabled.has(InactiveLane) {
            return;
        }
        let (readers, reads) = (alu.readers_of_inactive_lanes(wave), &mut self.shared.watched.inactive_reads);
        if readers == 0 || reads.len() >= MOST_READS {
            return;
        }
        let repeats = reads.entry((self.pc, readers)).or_default();
        if *repeats < MOST_REPEATS {
            *repeats += 1;
            let values = &mut self.state.watch.get_or_insert_default().inactive;
            values.set(RegisterSet::of([&op.instruction.dst]), readers, Some(self.pc), wave);
        }
    }

    pub(in crate::checks) fn follow_inactive(
        &mut self,
        values: &mut InactiveValues,
        op: &Op,
        wave: &mut Wave,
    ) {
        if !values.may_be_undefined(&op.touched) {
            return;
        }
        let (footprint, exec) = (&op.footprint, wave.exec());
        values.shadow(wave);
        let found = values.find(&footprint.reads, exec);
        let misuse = match &op.action {
            Action::Alu(alu) => {
                let (undecided, origin) = values.follow_alu(op, alu, wave);
                (undecided != 0).then(|| ("decides a branch", (lanes::first(undecided), origin)))
            }
            Action::Control(control) => {
                let found = found.filter(|_| !is_decided(control, wave, &values.shadow(wave).bits));
                found.map(|found| ("decides a branch", found))
            }
            _ if is_private(&op.instruction, wave) => None,
            _ => match values.find(&RegisterSet::of(op.instruction.address_operands()), exec) {
                Some(found) => Some(("decides an address", found)),
                // A whole wave stages its tile there, with the surplus that a later store leaves out.
                None if op.instruction.format == Format::Lds && exec == wave.all_lanes() => None,
                // Code masks a lane's store by giving it an offset beyond the descriptor's range.
                None if op.instruction.format == Format::Buffer => {
                    let has_value = |lane: &usize| values.find(&footprint.reads, 1 << lane).is_some();
                    let lanes = lanes::each(exec).filter(has_value).fold(0, |all, lane| all | 1 << lane);
                    self.inactive_store = found.map(|(_, origin)| (lanes, origin));
                    None
                }
                None => found.map(|found| ("is stored", found)),
            },
        };
        if !matches!(op.action, Action::Alu(_)) {
            values.set(footprint.writes, exec, None, wave);
        }
        let Some((what, (lane, origin))) = misuse else { return };
        // The masks of this branch would report it again where it ends.
        values.define({ values.undefined }.iter().filter(|it| matches!(it, Register::Scalar(_))));
        self.report_inactive(what, lane, origin);
    }

    /// `lanes` are those whose store has not been dropped.
    #[inline(always)]
    pub(in crate::checks) fn check_inactive_store(&mut self, lanes: u64) {
        if let Some((own, origin)) = self.inactive_store.take_if(|(own, _)| *own & lanes != 0) {
            self.report_inactive("is stored", lanes::first(own & lanes), origin);
        }
    }

    #[cold]
    fn report_inactive(&mut self, what: &str, lane: usize, origin: Option<u64>) {
        let (pc, mut position) = (self.pc, self.position(lane));
        position.pc = origin.unwrap_or(pc);
        self.shared.log.report(InactiveLane, position, |log| Description {
            place: None,
            message: format!(
                "a value is taken from a lane that is switched off, and {what} at {}",
                log.cite("the use of the value", pc)
            ),
        });
    }
}
