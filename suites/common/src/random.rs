//! Seeded numbers that are the same on every platform and in every release, since cases are stored as seeds.

use glam::Vec3;
use rand_pcg::Pcg32;
use rand_pcg::rand_core::Rng;

pub struct Random(Pcg32);

impl Random {
    /// Each `purpose` gives another sequence for the same seed.
    pub fn new(seed: u32, purpose: &str) -> Self {
        let stream = purpose.bytes().fold(0_u64, |stream, byte| stream.rotate_left(8) ^ u64::from(byte));
        Self(Pcg32::new(seed.into(), stream))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u32()) * bound as u128) >> u32::BITS) as usize
    }

    /// From 0 up to 1.
    pub fn unit(&mut self) -> f32 {
        const STEPS: usize = 1 << f32::MANTISSA_DIGITS;
        self.below(STEPS) as f32 / STEPS as f32
    }

    /// From -1 up to 1.
    pub fn signed(&mut self) -> f32 {
        self.unit() * 2.0 - 1.0
    }

    /// In the cube from -1 to 1.
    pub fn point(&mut self) -> Vec3 {
        Vec3::new(self.signed(), self.signed(), self.signed())
    }

    /// Of length 1.
    pub fn direction(&mut self) -> Vec3 {
        self.point().normalize_or(Vec3::Z)
    }
}
