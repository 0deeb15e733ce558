//! `uninitialized`, the register half: follows undefined bits until they decide a branch or an address.

mod inactive;
mod probe;

use std::ops::Range;

use gfxmatrix_isa::sgpr;

pub use inactive::{InactiveReads, InactiveValues};
pub use probe::{PATTERNS, affects_result};

use super::WaveChecks;
use super::log::{Description, Log, memory_place};
use crate::FindingKind;
use crate::execute::control::Control;
use crate::execute::memory::{Access, Data, Kind, Space};
use crate::execute::{Action, Alu, Op};
use crate::lanes::{self, ROW_LANES, Row};
use crate::memory::{Memory, Place};
use crate::registers::{Register, RegisterSet};
use crate::wave::{Wave, row_of};

/// The load that brought undefined bits into a register.
#[derive(Clone, Copy)]
pub struct Origin {
    pub pc: u64,
    pub space: Space,
    pub place: Place,
}

impl Origin {
    pub fn describe(origin: Option<Self>, log: &Log, memory: &Memory) -> String {
        origin.map_or("an uninitialized value".to_owned(), |Self { pc, space, place }| {
            let place = memory_place(memory, space, place.buffer, place.offset as i64);
            format!(
                "an uninitialized value, read from {place} at {}",
                log.cite("the read of the uninitialized value", pc)
            )
        })
    }
}

/// Says that a memory instruction's registers have undefined bits.
#[derive(Clone, Copy)]
pub struct Taint {
    /// Of its data, if any.
    pub origin: Option<Origin>,
}

/// `O` says where undefined bits came from.
pub struct DefinedRegisters<O = Origin> {
    undefined: RegisterSet,
    /// Made when the first undefined bit arrives.
    shadow: Option<Box<Shadow<O>>>,
}

impl<O> Default for DefinedRegisters<O> {
    fn default() -> Self {
        Self { undefined: RegisterSet::default(), shadow: None }
    }
}

struct Shadow<O> {
    /// Laid out as the wave's registers, with a bit set for each undefined bit.
    bits: Wave,
    origins: Vec<Option<O>>,
}

/// A register's words: one for a scalar, one for each lane for a vector.
fn words(wave: &mut Wave, register: Register) -> &mut [u32] {
    match register {
        Register::Scalar(number) => std::slice::from_mut(&mut wave.scalars[usize::from(number)]),
        Register::Vector(number) => {
            let first = row_of(number.into(), wave.halves);
            bytemuck::cast_slice_mut(&mut wave.rows[first..first + wave.halves])
        }
    }
}

impl<O: Copy> DefinedRegisters<O> {
    #[inline(always)]
    pub fn may_be_undefined(&self, registers: &RegisterSet) -> bool {
        self.shadow.is_some() && !self.undefined.intersection(registers).is_empty()
    }

    fn shadow(&mut self, wave: &Wave) -> &mut Shadow<O> {
        let fresh = || Box::new(Shadow { bits: Wave::new(0, wave.size() as u32), origins: Vec::new() });
        let shadow = self.shadow.get_or_insert_with(fresh);
        shadow.bits.rows.resize(wave.rows.len(), Row::ZERO);
        shadow.origins.resize(Register::Vector(wave.rows.len() as u16).index(), None);
        shadow
    }

    /// Lets `change` write the shadow of an access's destination.
    pub fn change(
        &mut self,
        access: &Access,
        origin: Option<O>,
        wave: &Wave,
        change: impl FnOnce(&mut Wave),
    ) {
        change(&mut self.shadow(wave).bits);
        self.recount(destination(access), origin);
    }

    pub fn collect(&self, access: &Access, undefined: &mut Data) {
        self.shadow.iter().for_each(|shadow| access.collect(&shadow.bits, undefined));
    }

    /// As `collect`, where the shadow may be older than the wave's last registers.
    pub fn collect_from(&mut self, access: &Access, undefined: &mut Data, wave: &Wave) {
        access.collect(&self.shadow(wave).bits, undefined);
    }

    fn recount(&mut self, registers: impl Iterator<Item = Register>, origin: Option<O>) {
        let Some(shadow) = &mut self.shadow else { return };
        for register in registers {
            if words(&mut shadow.bits, register).iter().all(|bits| *bits == 0) {
                self.undefined.remove(register);
            } else {
                self.undefined.add(register);
                shadow.origins[register.index()] = origin.or(shadow.origins[register.index()]);
            }
        }
    }

    fn define(&mut self, registers: impl Iterator<Item = Register>) {
        for register in registers {
            self.shadow.iter_mut().for_each(|shadow| words(&mut shadow.bits, register).fill(0));
            self.undefined.remove(register);
        }
    }

    /// Gives the lanes of EXEC that are now undefined, and where the bits that the instruction reads came from.
    fn follow_alu(&mut self, op: &Op, alu: &Alu, wave: &mut Wave) -> (u64, Option<O>) {
        let crosses_lanes = alu.crosses_lanes() || op.instruction.dpp.is_some();
        let lanes = if crosses_lanes { wave.all_lanes() } else { wave.exec() };
        let origin = self.find(&op.footprint.reads, lanes).and_then(|(_, origin)| origin);
        if origin.is_some() || self.find(&op.footprint.writes, lanes).is_some() {
            self.probe(op, alu, wave, origin);
        }
        (self.shadow(wave).bits.mask(sgpr::EXEC), origin)
    }

    /// The first of `registers` with undefined bits in one of `lanes`: that lane, and where the bits came from.
    fn find(&mut self, registers: &RegisterSet, lanes: u64) -> Option<(usize, Option<O>)> {
        let shadow = self.shadow.as_mut()?;
        self.undefined.intersection(registers).iter().find_map(|register| {
            let bits = words(&mut shadow.bits, register);
            let lane = if bits.len() < ROW_LANES {
                lanes::first(lanes)
            } else {
                lanes::each(lanes).find(|lane| bits[*lane] != 0)?
            };
            Some((lane, shadow.origins[register.index()]))
        })
    }
}

fn destination(access: &Access) -> impl Iterator<Item = Register> {
    let numbers: Range<i32> = match access.kind {
        Kind::Load { .. } if access.policy.is_scalar => {
            access.register..access.register + 64 - access.lanes.leading_zeros() as i32
        }
        Kind::Load { .. } => access.register..access.register + access.words() as i32,
        Kind::Atomic { dst: Some(dst), .. } => dst..dst + access.words() as i32,
        _ => 0..0,
    };
    let is_scalar = access.policy.is_scalar;
    numbers.map(
        move |number| {
            if is_scalar { Register::Scalar(number as u8) } else { Register::Vector(number as u16) }
        },
    )
}

impl WaveChecks<'_, '_> {
    #[cold]
    pub(super) fn follow_undefined(&mut self, op: &Op, wave: &mut Wave, memory: &Memory) {
        let (defined, footprint, exec) = (&mut self.state.defined, &op.footprint, wave.exec());
        defined.shadow(wave);
        let misuse = match &op.action {
            Action::Memory(_) | Action::Staged(_) => {
                let origin = defined.find(&footprint.reads, exec).and_then(|(_, origin)| origin);
                self.taint = Some(Taint { origin });
                let addresses = match &op.action {
                    Action::Staged(staged) => staged.addresses,
                    _ => RegisterSet::of(op.instruction.address_operands()),
                };
                defined.find(&addresses, exec).map(|found| ("an address", found))
            }
            Action::Control(control) => {
                let found = defined
                    .find(&footprint.reads, exec)
                    .filter(|_| !is_decided(control, wave, &defined.shadow(wave).bits));
                defined.define(
                    footprint.writes.iter().chain(footprint.reads.iter().filter(|_| found.is_some())),
                );
                found.map(|found| ("a branch", found))
            }
            Action::Ray(_) | Action::Sync(_) => {
                let found = defined.find(&footprint.reads, exec);
                defined.define(footprint.writes.iter());
                found.map(|found| {
                    (if let Action::Ray(_) = op.action { "a ray query" } else { "a barrier" }, found)
                })
            }
            Action::Alu(alu) => {
                let (undecided, origin) = defined.follow_alu(op, alu, wave);
                if undecided != 0 {
                    // The masks that made EXEC would report the same branch again where it ends.
                    let touched = op.touched.iter();
                    defined.define(touched.filter(|register| matches!(register, Register::Scalar(_))));
                }
                (undecided != 0).then(|| ("a branch", (lanes::first(undecided), origin)))
            }
        };
        if let Some((what, (lane, origin))) = misuse {
            self.shared.log.report(FindingKind::Uninitialized, self.position(lane), |log| Description {
                place: origin.map(|Origin { space, place, .. }| {
                    memory_place(memory, space, place.buffer, place.offset as i64)
                }),
                message: format!("{what} depends on {}", Origin::describe(origin, log, memory)),
            });
        }
    }

    /// A dropped load gives zero, which has been reported or is by design.
    pub(super) fn define_dropped(&mut self, access: &Access) {
        let defined = &mut self.state.defined;
        if let (Some(_), Some(shadow)) = (self.taint, &mut defined.shadow) {
            access.deliver(&Data::ZERO, &mut shadow.bits);
            lanes::each(access.lanes).for_each(|lane| access.return_value(&mut shadow.bits, lane, 0));
            defined.recount(destination(access), None);
        }
    }
}

/// A condition with a defined bit set is not zero, whatever its other bits are.
fn is_decided(control: &Control, wave: &Wave, undefined: &Wave) -> bool {
    matches!(control, Control::Branch { condition, .. } if condition.read(wave) & !condition.read(undefined) != 0)
}
