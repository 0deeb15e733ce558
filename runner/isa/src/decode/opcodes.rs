//! Loads the generated opcode tables.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::{Generation, Isa};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Dst,
    Mask,
    Src(usize),
    /// Implied by the encoding.
    Vcc,
    /// A word that always follows the instruction.
    Literal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Scalar,
    Vector,
    /// Half of a vector register.
    Half,
    Accumulator,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub field: Field,
    pub class: Class,
    pub words: u8,
}

pub struct Opcode {
    pub mnemonic: &'static str,
    operands: &'static str,
}

impl Opcode {
    /// In assembly order.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.operands.split(',').filter_map(|operand| {
            let (field, shape) = operand.split_once(':').unwrap_or((operand, "s1"));
            let field = match field {
                "dst" => Field::Dst,
                "mask" => Field::Mask,
                "vcc" => Field::Vcc,
                "literal" => Field::Literal,
                _ => Field::Src(field.strip_prefix("src")?.parse().ok()?),
            };
            let class = match &shape[..1] {
                "s" => Class::Scalar,
                "h" => Class::Half,
                "a" => Class::Accumulator,
                _ => Class::Vector,
            };
            Some(Slot { field, class, words: shape[1..].parse().ok()? })
        })
    }

    pub fn words(&self, field: Field) -> Option<u8> {
        self.slots().find(|slot| slot.field == field).map(|slot| slot.words)
    }
}

/// Keyed by encoding and opcode.
pub type Table = HashMap<(&'static str, u32), Opcode>;

pub fn table(isa: Isa) -> &'static Table {
    static TABLES: [OnceLock<Table>; Isa::ALL.len()] = [const { OnceLock::new() }; Isa::ALL.len()];
    let text = match isa.generation() {
        Generation::Gfx9 => include_str!("../../opcodes/gfx9.txt"),
        Generation::Gfx10 => include_str!("../../opcodes/gfx10.txt"),
        Generation::Gfx11 => include_str!("../../opcodes/gfx11.txt"),
        Generation::Gfx12 => include_str!("../../opcodes/gfx12.txt"),
    };
    let row = |line: &'static str| {
        let mut columns = line.split(' ');
        let key = (columns.next()?, columns.next()?.parse().ok()?);
        let opcode = Opcode { mnemonic: columns.next()?, operands: columns.next()? };
        columns.next()?.split(',').any(|name| name == "*" || name == isa.name()).then_some((key, opcode))
    };
    TABLES[isa as usize].get_or_init(|| text.lines().filter_map(row).collect())
}
