//! Puts matrices into registers. The emulator finds an element's register; this goes the other way, by
//! AMD's published formulas.

use std::collections::HashMap;

use gfxmatrix_isa::{Generation, Isa, Target};
use half::{bf16, f16};

/// (block, row, column) of C, or (block, row or column, k) of a factor.
pub type Coordinates = (usize, usize, usize);
pub type Matrix = HashMap<Coordinates, f64>;

pub struct Form<'a> {
    pub name: &'a str,
    isa: Isa,
    pub lanes: usize,
    side: usize,
    pub depth: usize,
    /// Of A, B, and of C and D.
    types: [&'a str; 3],
}

fn bits_of(kind: &str) -> usize {
    kind.trim_start_matches(char::is_alphabetic).parse().unwrap()
}

impl<'a> Form<'a> {
    pub fn new(name: &'a str, target: &Target) -> Self {
        let parts: Vec<_> = name.trim_end_matches("_1k").split(['_', 'x']).collect();
        let (depth, joined) = parts[5].split_at(parts[5].find(char::is_alphabetic).unwrap_or(parts[5].len()));
        let b = if joined.is_empty() { parts[parts.len() - 1] } else { joined };
        let a = if ["fp8", "bf8"].contains(&b) { parts[6] } else { b };
        let (isa, lanes) = (target.model().unwrap().isa, target.wave_size() as usize);
        Self {
            name,
            isa,
            lanes,
            side: parts[3].parse().unwrap(),
            depth: depth.parse().unwrap(),
            types: [a, b, parts[2]],
        }
    }

    pub fn blocks(&self) -> usize {
        let most_per_lane = match self.types[0] {
            "f32" | "f64" => 1,
            "bf16" if self.isa <= Isa::Gfx90a && !self.name.ends_with("_1k") => 2,
            _ => 4,
        };
        if self.isa.generation() == Generation::Gfx9 {
            (64 * most_per_lane / (self.side * self.depth)).max(1)
        } else {
            1
        }
    }

    /// Registers for a factor, and for C.
    pub fn words(&self) -> [usize; 2] {
        let [factor, _, sum] = self.types.map(|kind| self.blocks() * self.side * bits_of(kind));
        match self.isa.generation() {
            Generation::Gfx11 => [self.depth * factor / 512, 256 / self.lanes],
            _ => [self.depth * factor, self.side * sum].map(|bits| bits.div_ceil(32 * self.lanes)),
        }
    }

    fn factor_at(&self, lane: usize, slot: usize) -> Coordinates {
        let (side, blocks, group) = (self.side, self.blocks(), lane / 16);
        let k = match (self.isa.generation(), bits_of(self.types[0]), self.lanes, self.depth) {
            (Generation::Gfx9, ..) => lane / (side * blocks) * (side * blocks * self.depth / 64) + slot,
            (Generation::Gfx11, ..) => slot,
            (_, 16, 32, _) => slot / 4 * 8 + group * 4 + slot % 4,
            (_, 16, ..) => group * 4 + slot,
            (_, 8, 64, _) => group % 2 * 8 + group / 2 * 4 + slot,
            (_, 4, 64, 32) => group % 2 * 16 + group / 2 * 8 + slot,
            (_, 4, 32, 32) => group * 16 + slot,
            _ => group * 8 + slot,
        };
        (lane / side % blocks, lane % side, k)
    }

    /// On gfx11, the high halves of 16-bit results are not part of the matrix.
    fn sum_at(&self, lane: usize, slot: usize) -> Coordinates {
        let (bits, group) = (bits_of(self.types[2]), lane / 16);
        let (block, row) = match (self.isa.generation(), bits, self.side) {
            (Generation::Gfx9, 64, 4) => (lane / 4 % 4, group),
            (Generation::Gfx9, 64, _) => (0, 4 * slot + group),
            (Generation::Gfx9, _, 4) => (lane / 4, slot),
            (Generation::Gfx9, _, 16) => (slot / 4, 4 * group + slot % 4),
            (Generation::Gfx9, ..) => (slot / 16, 8 * (slot / 4) % 32 + 4 * (lane / 32) + slot % 4),
            (Generation::Gfx11, 16, _) => (slot % 2, slot / 2 * (self.lanes / 16) + group),
            (Generation::Gfx11, ..) => (0, slot * (self.lanes / 16) + group),
            _ => (0, group % 2 * 8 + group / 2 * 4 + slot),
        };
        (block, row, lane % self.side)
    }

    /// For small whole numbers.
    fn encode(&self, kind: &str, value: f64) -> u64 {
        let float8 = |fraction_bits: u32, bias: u32| {
            let bits = (value as f32).to_bits() >> (23 - fraction_bits);
            let magnitude =
                (bits & ((256 << fraction_bits) - 1)).saturating_sub((127 - bias) << fraction_bits);
            u64::from(magnitude | u32::from(value < 0.0) << 7)
        };
        let extra = u32::from(self.isa == Isa::Gfx942);
        match kind {
            "f64" => value.to_bits(),
            "f32" => (value as f32).to_bits().into(),
            "f16" => f16::from_f64(value).to_bits().into(),
            "bf16" => bf16::from_f64(value).to_bits().into(),
            "fp8" => float8(3, 7 + extra),
            "bf8" => float8(2, 15 + extra),
            _ => value as i64 as u64 & ((1 << bits_of(kind)) - 1),
        }
    }

    /// Each lane's registers in turn, for operand 0, 1 or 2.
    pub fn registers(&self, operand: usize, mut value: impl FnMut(Coordinates) -> f64) -> Vec<u32> {
        let (kind, words) = (self.types[operand], self.words()[operand / 2]);
        let (bits, mut all) = (bits_of(kind), vec![0; self.lanes * words]);
        for (lane, slot) in
            (0..self.lanes).flat_map(|lane| (0..32 * words / bits).map(move |slot| (lane, slot)))
        {
            let at = if operand == 2 { self.sum_at(lane, slot) } else { self.factor_at(lane, slot) };
            let (raw, word) = (self.encode(kind, value(at)), lane * words + slot * bits / 32);
            all[word] |= (raw as u32) << (slot * bits % 32);
            if bits == 64 {
                all[word + 1] = (raw >> 32) as u32;
            }
        }
        all
    }
}
