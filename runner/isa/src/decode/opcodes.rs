//! Loads the generated opcode tables.

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::opcode::TABLES;
use crate::{Form, Format, Instruction, Isa, Opcode};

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
pub enum Bank {
    Scalar,
    Vector,
    /// Half of a vector register.
    Half,
    Accumulator,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub field: Field,
    pub bank: Bank,
    pub words: u8,
}

impl Slot {
    fn parse(operand: &str) -> Option<Self> {
        let (field, shape) = operand.split_once(':').unwrap_or((operand, "s1"));
        let field = match field {
            "dst" => Field::Dst,
            "mask" => Field::Mask,
            "vcc" => Field::Vcc,
            "literal" => Field::Literal,
            _ => Field::Src(field.strip_prefix("src")?.parse().ok()?),
        };
        let bank = match &shape[..1] {
            "s" => Bank::Scalar,
            "h" => Bank::Half,
            "a" => Bank::Accumulator,
            _ => Bank::Vector,
        };
        Some(Self { field, bank, words: shape[1..].parse().ok()? })
    }
}

/// One row of a table.
pub struct Entry {
    pub opcode: Opcode,
    form: Form,
    pub mnemonic: &'static str,
    slots: Box<[Slot]>,
}

impl Entry {
    /// With no operands yet.
    pub fn instruction(&self, format: Format) -> Instruction {
        Instruction::new(self.opcode, self.form, self.mnemonic, format)
    }

    /// In assembly order.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.slots.iter().copied()
    }

    pub fn words(&self, field: Field) -> Option<u8> {
        self.slots().find(|slot| slot.field == field).map(|slot| slot.words)
    }
}

/// Keyed by encoding and opcode.
pub type Table = HashMap<(&'static str, u32), Entry>;

pub fn table(isa: Isa) -> &'static Table {
    static LOADED: [OnceLock<Table>; Isa::ALL.len()] = [const { OnceLock::new() }; Isa::ALL.len()];
    let row = |line: &'static str| {
        let mut columns = line.split(' ');
        let key = (columns.next()?, columns.next()?.parse().ok()?);
        let (mnemonic, operands) = (columns.next()?, columns.next()?);
        columns.next()?.split(',').find(|name| *name == "*" || *name == isa.name())?;
        let (opcode, form) = Opcode::of_mnemonic(mnemonic)?;
        Some((
            key,
            Entry { opcode, form, mnemonic, slots: operands.split(',').filter_map(Slot::parse).collect() },
        ))
    };
    LOADED[isa as usize].get_or_init(|| {
        let own = TABLES.iter().filter(|(name, _)| *name == isa.capabilities().opcode_table);
        own.flat_map(|(_, text)| text.lines()).filter_map(row).collect()
    })
}
