//! The matrix instructions, MFMA and WMMA: D = A × B + C, in every lane whatever EXEC holds.

mod layout;
mod lowering;
mod number;

use layout::{Cell, Layout};
pub use lowering::lower;
use number::Number;

use super::Unsupported;
use crate::wave::{MODE, Wave};

/// In MODE. Only f32 factors heed it.
const KEEPS_F32_INPUT_DENORMALS: u32 = 1 << 4;

pub struct MatrixOp(Box<Product>);

struct Product {
    a: Factor,
    b: Factor,
    addend: Addend,
    takes_magnitude: bool,
    negates_addend: bool,
    dst: i32,
    result: Number,
    depth: usize,
    layout: Layout,
    /// Subnormal inputs and results count as zero.
    flushes: bool,
    saturates: bool,
}

struct Factor {
    register: i32,
    number: Number,
    /// For the even and the odd elements of a lane.
    negates: [bool; 2],
    blgp: u8,
}

enum Addend {
    Registers(i32),
    Constant(f64),
}

impl MatrixOp {
    pub fn run(&self, wave: &mut Wave) -> Result<(), Unsupported> {
        let product = &*self.0;
        let (a, b) = (product.lines(&product.a, wave), product.lines(&product.b, wave));
        let line = |number: usize| number * product.depth..(number + 1) * product.depth;
        let sum = |cell: &Cell| {
            product.sum(&a[line(cell.a_line)], &b[line(cell.b_line)], product.addend(cell, wave))
        };
        // D may overlap any input.
        let sums: Vec<_> = product.layout.cells.iter().map(sum).collect();
        for (cell, sum) in product.layout.cells.iter().zip(sums) {
            write(wave, product.dst, cell, product.result, sum);
        }
        Ok(())
    }
}

impl Product {
    /// Each line's `depth` values in turn.
    fn lines(&self, factor: &Factor, wave: &Wave) -> Vec<f64> {
        let Layout { lines, lanes_per_line, .. } = self.layout;
        let keeps = factor.number != Number::F32 || wave.scalar(MODE) & KEEPS_F32_INPUT_DENORMALS != 0;
        let mut values = Vec::with_capacity(lines * self.depth);
        for lane in (0..lines).flat_map(|line| (0..lanes_per_line).map(move |part| line + part * lines)) {
            let lane = layout::b_lane(lane, factor.blgp);
            values.extend((0..self.depth / lanes_per_line).map(|slot| {
                let value =
                    self.flushed(factor.number, read(wave, factor.register, lane, slot, factor.number));
                let value = if keeps { value } else { factor.number.flush(value) };
                if factor.negates[slot % 2] { -value } else { value }
            }));
        }
        values
    }

    fn addend(&self, cell: &Cell, wave: &Wave) -> f64 {
        let value = match self.addend {
            Addend::Registers(first) => read(wave, first, cell.lane, cell.slot, self.result),
            Addend::Constant(value) => value,
        };
        let value = self.flushed(self.result, if self.takes_magnitude { value.abs() } else { value });
        if self.negates_addend { -value } else { value }
    }

    fn sum(&self, a: &[f64], b: &[f64], addend: f64) -> f64 {
        let pairs = a.iter().zip(b);
        let sum = match self.a.number {
            Number::F64 => pairs.fold(addend, |sum, (a, b)| a.mul_add(*b, sum)),
            Number::F32 => {
                pairs.fold(addend as f32, |sum, (a, b)| (*a as f32).mul_add(*b as f32, sum)).into()
            }
            // Products of narrower formats are exact in an f64.
            _ => pairs.fold(addend, |sum, (a, b)| sum + a * b),
        };
        if self.saturates {
            sum.clamp(i32::MIN.into(), i32::MAX.into())
        } else {
            self.flushed(self.result, sum)
        }
    }

    fn flushed(&self, number: Number, value: f64) -> f64 {
        if self.flushes { number.flush(value) } else { value }
    }
}

/// The register that holds an element's lowest bit, and that bit.
fn locate(first: i32, slot: usize, number: Number) -> (i32, usize) {
    (first + (slot * number.bits() / 32) as i32, slot * number.bits() % 32)
}

fn read(wave: &Wave, first: i32, lane: usize, slot: usize, number: Number) -> f64 {
    let (register, shift) = locate(first, slot, number);
    let high = if number == Number::F64 { wave.vector(register + 1, lane) } else { 0 };
    number.value(u64::from(high) << 32 | u64::from(wave.vector(register, lane) >> shift))
}

fn write(wave: &mut Wave, first: i32, &Cell { lane, slot, .. }: &Cell, number: Number, value: f64) {
    let ((register, shift), raw) = (locate(first, slot, number), number.encode(value));
    let kept = if number.bits() == 16 { wave.vector(register, lane) & !(0xffff << shift) } else { 0 };
    wave.set_vector(register, lane, kept | (raw as u32) << shift);
    if number == Number::F64 {
        wave.set_vector(register + 1, lane, (raw >> 32) as u32);
    }
}
