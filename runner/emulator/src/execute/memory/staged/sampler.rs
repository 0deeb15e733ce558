//! Samplers: which texels a coordinate leads to, and with what weights.

use crate::execute::{Lowered, Unsupported};

/// The hardware rounds a position to this many steps of a texel.
const STEPS: i64 = 256;

const UNNORMALIZED: u128 = 1 << 15;
/// The bits that choose a linear filter for magnifying and for minifying.
const LINEAR: u128 = 1 << 84 | 1 << 86;
const EDGES: u128 = 0x1ff;
/// Limits and biases of the level, which change nothing in an image that has one.
const LEVELS: u128 = (u32::MAX as u128) << 32 | 0xf_ffff << 64;
/// ROCr's value of `MAX_LOD`, as before gfx12.
const MOST_LEVEL: u128 = 4095 << 44;

/// What lies beyond an image. These are the values of the `CLAMP` fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Wrap = 0,
    Mirror = 1,
    Clamp = 2,
    /// Zeros.
    Border = 6,
}

#[derive(Clone, Copy)]
pub struct Sampler {
    pub edges: [Edge; 3],
    pub is_normalized: bool,
    pub is_linear: bool,
}

/// Two neighbours along one axis, and the weight of the second.
#[derive(Clone, Copy, Default)]
pub struct Neighbours {
    pub texels: [i64; 2],
    pub weight: f64,
}

impl Sampler {
    pub fn descriptor(&self) -> [u8; 16] {
        let edges = self.edges.iter().rfold(0, |bits, edge| bits << 3 | *edge as u128);
        let flags =
            if self.is_normalized { 0 } else { UNNORMALIZED } | if self.is_linear { LINEAR } else { 0 };
        (edges | flags | MOST_LEVEL).to_le_bytes()
    }

    pub(super) fn read(bits: u128, is_unnormalized: bool) -> Lowered<Self> {
        let edge = |low: u32| {
            [Edge::Wrap, Edge::Mirror, Edge::Clamp, Edge::Border]
                .into_iter()
                .find(|edge| *edge as u128 == bits >> low & 7)
        };
        let is_plain =
            bits & !(EDGES | UNNORMALIZED | LINEAR | LEVELS) == 0 && matches!(bits & LINEAR, 0 | LINEAR);
        match [0, 3, 6].map(edge) {
            [Some(x), Some(y), Some(z)] if is_plain => Ok(Self {
                edges: [x, y, z],
                is_normalized: !is_unnormalized && bits & UNNORMALIZED == 0,
                is_linear: bits & LINEAR != 0,
            }),
            _ => Err(Unsupported(format!("the sampler {bits:#x}, whose options HIP never sets"))),
        }
    }

    /// A texel of the border lies outside `0..extent`.
    pub(super) fn neighbours(&self, axis: usize, coordinate: f32, extent: u32) -> Neighbours {
        let position = f64::from(coordinate) * if self.is_normalized { extent.into() } else { 1.0 };
        // The cast makes NaN zero, and saturates.
        let steps = (position * STEPS as f64).round_ties_even() as i64;
        let steps = steps.saturating_sub(if self.is_linear { STEPS / 2 } else { 0 });
        let (first, extent) = (steps.div_euclid(STEPS), i64::from(extent));
        let texels = [first, first + 1].map(|texel| match self.edges[axis] {
            Edge::Wrap => texel.rem_euclid(extent),
            Edge::Mirror => texel.rem_euclid(2 * extent).min((-1 - texel).rem_euclid(2 * extent)),
            Edge::Clamp => texel.clamp(0, extent - 1),
            Edge::Border => texel,
        });
        Neighbours {
            texels,
            weight: if self.is_linear { steps.rem_euclid(STEPS) as f64 / STEPS as f64 } else { 0.0 },
        }
    }
}
