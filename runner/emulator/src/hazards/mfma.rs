//! The waits around CDNA's matrix unit. Most follow from the number of passes that a product takes.

use gfxmatrix_isa::{Class, FIRST_AGPR, Instruction, Isa, Operand, Value};

use super::rules::{EXEC, Needs, is_valu, scalar_results};
use crate::execute::matrix::{Number, Shape};

pub const LONGEST_WAIT: u32 = 20;

/// The part of the chip that computes a product, by AMD's names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Xdl,
    /// From gfx942 on, products of f32.
    Sgemm,
    Dgemm,
}

#[derive(Clone, Copy)]
pub struct Mfma {
    pub passes: u32,
    unit: Unit,
}

pub fn is_product(instruction: &Instruction) -> bool {
    matches!(instruction.opcode.class(), Class::Mfma | Class::SparseMfma)
}

impl Mfma {
    pub fn of(instruction: &Instruction, isa: Isa) -> Option<Self> {
        let shape = is_product(instruction).then(|| Shape::of(instruction, isa.capabilities()))??;
        let unit = match shape.a {
            Number::F64 => Unit::Dgemm,
            Number::F32 if isa >= Isa::Gfx942 => Unit::Sgemm,
            _ => Unit::Xdl,
        };
        let is_one_block = usize::from(instruction.dst.words) * 64 == shape.rows * shape.columns;
        let has_bytes = shape.is_selected && shape.a.bits().max(shape.b.bits()) == 8;
        let is_quick = isa >= Isa::Gfx942 && unit == Unit::Xdl && is_one_block && !has_bytes;
        let passes = match (unit, shape.rows as u32) {
            (Unit::Dgemm, 4) => 4,
            (Unit::Dgemm, _) if isa == Isa::Gfx950 => 16,
            (_, rows) if is_quick => rows / 4,
            (_, rows) => rows / 2,
        };
        Some(Self { passes, unit })
    }
}

/// The addend, and the other sources. A sparse product adds to its destination.
fn sources(product: &Instruction) -> (&Operand, &[Operand]) {
    match product.opcode.class() {
        Class::SparseMfma => (&product.dst, &product.src[..3]),
        _ => (&product.src[2], &product.src[..2]),
    }
}

fn is_accumulator(operand: &Operand) -> bool {
    matches!(operand.value, Value::Vgpr(FIRST_AGPR..))
}

/// `first` is a vector instruction, but no product.
pub fn after_valu(first: &Instruction, next: &Instruction, isa: Isa, needs: &mut Needs) {
    let (result, is_first_cdna) = (&first.dst, isa == Isa::Gfx908);
    let is_vector = matches!(result.value, Value::Vgpr(_));
    if is_product(next) || is_first_cdna && is_accumulator(&next.dst) {
        needs.shared(4, &EXEC, scalar_results(first));
        if is_first_cdna && is_accumulator(result) {
            let (addend, factors) = sources(next);
            needs.shared(1, result, [addend]);
            needs.shared(3, result, factors);
        } else if is_vector && first.opcode.class() != Class::Dot {
            needs.shared(2, result, next.src.iter().chain([sources(next).0]));
        }
    } else if is_first_cdna && is_accumulator(result) {
        needs.shared(3, result, &next.src);
    }
}

pub fn after_product(product: Mfma, first: &Instruction, next: &Instruction, isa: Isa, needs: &mut Needs) {
    let (Mfma { passes, unit }, result) = (product, &first.dst);
    let is_small_double = unit == Unit::Dgemm && passes == 4;
    let more = u32::from(isa == Isa::Gfx950 && passes > 2);
    let until_ready = match unit {
        Unit::Dgemm if is_small_double => 6,
        Unit::Dgemm => 11 + 8 * more,
        _ if isa == Isa::Gfx908 => passes + 2,
        Unit::Sgemm => passes + 2,
        Unit::Xdl => passes + 3 + more,
    };
    if let Some(later) = Mfma::of(next, isa) {
        let (addend, factors) = sources(next);
        let until_added = match (unit, later.unit) {
            // The unit hands a whole sum on by itself.
            _ if addend == result && is_small_double && next.opcode == first.opcode => 4,
            _ if addend == result => 2 * u32::from(isa >= Isa::Gfx942 && passes == 2),
            _ if isa == Isa::Gfx908 => 2,
            (Unit::Dgemm | Unit::Sgemm, Unit::Xdl) => 0,
            (Unit::Dgemm, _) if is_small_double => 4,
            (Unit::Dgemm, _) => 9 + 8 * more,
            (Unit::Sgemm, _) => passes,
            (Unit::Xdl, Unit::Xdl) if isa == Isa::Gfx90a => passes,
            (Unit::Xdl, _) => passes + 1 + more,
        };
        needs.shared(until_added, result, [addend]);
        needs.shared(if isa == Isa::Gfx908 { 4 } else { until_ready }, result, factors);
    } else if is_valu(next) {
        let (until_written, until_addend_is_read) = match unit {
            _ if isa == Isa::Gfx908 => (passes - 1, passes.saturating_sub(3)),
            Unit::Dgemm => (until_ready.min(11), 0),
            Unit::Sgemm => (until_ready, 0),
            Unit::Xdl => (until_ready, passes - 1),
        };
        needs.shared(until_ready, result, &next.src);
        needs.shared(until_written, result, [&next.dst]);
        if let Value::Vgpr(_) = next.dst.value {
            needs.shared(until_addend_is_read, sources(first).0, [&next.dst]);
        }
    } else {
        let doubles = if is_small_double { 9 } else { 18 };
        needs.shared(if unit == Unit::Dgemm { doubles } else { until_ready }, result, &next.src);
    }
}
