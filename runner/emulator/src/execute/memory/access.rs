//! One access by some lanes to one space, and how its bytes map to registers.

use std::array::from_fn;

use super::offsets::Offsets;
use super::{Data, Readable, Space, with_constant_size};
use crate::lanes::{self, low_bits};
use crate::semantics::atomic::Update;
use crate::wave::{Wave, row_of};

#[derive(Clone, Copy)]
pub enum Kind {
    /// A load narrower than a word is extended, shifted up by `low` and cut to `bits`.
    /// The register's `kept` bits stay, and the others become zero.
    Load {
        signed: bool,
        low: u32,
        bits: u32,
        kept: u32,
    },
    Store {
        low: u32,
    },
    Atomic {
        update: Update,
        second: Option<i32>,
        dst: Option<i32>,
    },
}

impl Kind {
    /// What a load of that many bytes makes of a word.
    #[inline(always)]
    pub fn shape(self, bytes: usize, word: u32) -> u32 {
        let Self::Load { signed, low, bits, .. } = self else { return word };
        let unused = 32 - 8 * bytes.min(4) as u32;
        let extended =
            if signed { ((word << unused) as i32 >> unused) as u32 } else { word << unused >> unused };
        extended << low & bits
    }
}

/// What a wave waits on. Operations of one kind complete in order, unless they are scalar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    Loads,
    Stores,
    Lds,
    Scalar,
    Rays,
    Samples,
    /// gfx1250 counts these two together, but they may overtake each other.
    AsyncLoads,
    AsyncStores,
    Tensors,
}

/// How an access treats the caches, and when it happens.
#[derive(Clone, Copy, Default)]
pub struct Policy {
    pub is_scalar: bool,
    pub skips_near: bool,
    pub skips_far: bool,
    /// Its bits ask for coherence with other compute units, as those of a poll do.
    pub is_coherent: bool,
    /// It counts an arrival at a barrier in LDS.
    pub arrives: bool,
    /// It may use LDS at any time until the wave waits on this counter.
    pub background: Option<Counter>,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub kind: Kind,
    pub policy: Policy,
    /// In a scalar access, each word takes the place of a lane.
    pub lanes: u64,
    pub bytes: usize,
    /// The first register of a load's result, or of the data of a store or an atomic.
    pub register: i32,
}

impl Access {
    /// In place of a register: the data stays in the transfer.
    pub const STAGED: i32 = i32::MIN;

    pub fn is_staged(&self) -> bool {
        self.register == Self::STAGED
    }

    pub fn is_atomic(&self) -> bool {
        matches!(self.kind, Kind::Atomic { .. })
    }

    pub fn words(&self) -> usize {
        self.bytes.div_ceil(4).min(4)
    }

    /// Whether a load needs no shaping, and is no poll, whose data the scheduler looks at.
    #[inline(always)]
    pub fn is_plain(&self) -> bool {
        self.bytes >= 4 && !self.policy.is_scalar && !self.policy.is_coherent
    }

    /// For such a load: gathers and delivers in one pass. `from` starts at the offsets' origin.
    #[inline(always)]
    pub fn load_into_rows(&self, from: &(impl Readable + ?Sized), offsets: &Offsets, wave: &mut Wave) {
        let (halves, first) = (wave.halves, row_of(self.register, wave.halves));
        for (half, _) in lanes::rows(self.lanes) {
            let mut rows = wave.rows[first + half..].iter_mut().step_by(halves);
            with_constant_size!(self.bytes, BYTES => {
                let rows = from_fn(|_| rows.next().expect("the wave has every register that its code names"));
                offsets.read_row::<BYTES, { BYTES / 4 }>(from, self.lanes, half, rows)
            }, 4 8 16 12)
        }
    }

    /// Moves a load's bytes into its registers.
    #[inline(always)]
    pub fn deliver(&self, data: &Data, wave: &mut Wave) {
        let Kind::Load { kept, .. } = self.kind else { return };
        let shape = |word| self.kind.shape(self.bytes, word);
        if self.policy.is_scalar {
            for word in lanes::each(self.lanes) {
                wave.set_scalar(self.register as u8 + word as u8, shape(data.word(0, word)));
            }
            return;
        }
        for (half, lanes) in lanes::rows(self.lanes) {
            let row = |word: usize| row_of(self.register + word as i32, wave.halves) + half;
            if self.bytes < 4 {
                let mut values = data.0[0][half];
                values.update(shape);
                wave.rows[row(0)].merge(&values, lanes, !kept);
                continue;
            }
            for word in 0..self.words() {
                wave.rows[row(word)].merge(&data.0[word][half], lanes, u32::MAX);
            }
        }
    }

    /// Takes a store's bytes from its registers.
    #[inline(always)]
    pub fn collect(&self, wave: &Wave, data: &mut Data) {
        let Kind::Store { low } = self.kind else { return };
        if self.policy.is_scalar {
            lanes::each(self.lanes)
                .for_each(|word| data.set_word(0, word, wave.scalar(self.register as u8 + word as u8)));
            return;
        }
        for (half, _) in lanes::rows(self.lanes) {
            for word in 0..self.words() {
                data.0[word][half] = wave.rows[row_of(self.register + word as i32, wave.halves) + half];
                data.0[word][half].update(|value| value >> low);
            }
        }
    }

    /// An atomic's two operands in one lane.
    pub fn operands(&self, wave: &Wave, lane: usize) -> [u64; 2] {
        let Kind::Atomic { second, .. } = self.kind else { return [0; 2] };
        let read = |register: i32| match self.policy.is_scalar {
            true => wave.scalar(register as u8),
            false => wave.vector(register, lane),
        };
        let word = |register: i32, word: usize| u64::from(read(register + word as i32)) << (32 * word);
        [Some(self.register), second].map(|register| {
            register.map_or(0, |register| (0..self.words()).map(|index| word(register, index)).sum())
        })
    }

    /// Gives one lane an atomic's old value, if it asked for it.
    pub fn return_value(&self, wave: &mut Wave, lane: usize, value: u64) {
        let Kind::Atomic { dst: Some(dst), .. } = self.kind else { return };
        for (register, word) in (dst..).zip(0..self.words()) {
            match self.policy.is_scalar {
                true => wave.set_scalar(register as u8, (value >> (32 * word)) as u32),
                false => wave.set_vector(register, lane, (value >> (32 * word)) as u32),
            }
        }
    }

    /// The first eight of one lane's bytes, as a number.
    pub fn value(&self, data: &Data, lane: usize) -> u64 {
        (u64::from(data.word(0, lane)) | u64::from(data.word(1, lane)) << 32)
            & low_bits(8 * self.bytes as u32)
    }
}
