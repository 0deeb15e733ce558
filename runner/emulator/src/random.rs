//! The numbers that a seed stands for.

/// SplitMix64, which is written out here so that no upgrade of a crate changes what a seed means.
#[derive(Clone, Copy, Default)]
pub struct SplitMix(pub u64);

impl SplitMix {
    /// `launch` counts the device's launches, so that each has numbers of its own.
    pub(crate) fn for_launch(seed: u64, launch: u64) -> Self {
        Self(Self(seed).next_word() ^ launch.rotate_left(32))
    }

    #[inline]
    pub fn next_word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}
