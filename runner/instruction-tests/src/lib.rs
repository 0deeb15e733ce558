//! Programs in which every operation has one right result. The emulator's tests hold them against the host,
//! and `doctor --hardware` against a GPU.
//!
//! Each has a kernel `test(in, out, salt)`, which reads `inputs::table` and fills rows of `OUTPUT_WORDS`.

mod generator;
pub mod inputs;
#[rustfmt::skip]
mod operations;
mod random;

pub use random::Random;

pub const OUTPUT_WORDS: usize = 320 * inputs::ROW;

/// These leave each operation one result.
pub const EXACT_FLAGS: [&str; 6] = [
    "-w",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-Xclang=-ffloat16-excess-precision=none",
    "-Xclang=-fbfloat16-excess-precision=none",
];

/// The programs are C++20, and the first of these must precede each.
pub const HEADERS: [(&str, &str); 3] = [
    ("prelude.h", include_str!("../kernels/prelude.h")),
    ("twin.h", include_str!("../kernels/twin.h")),
    ("operations.h", include_str!("../kernels/operations.h")),
];

pub struct Program {
    pub name: String,
    pub source: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_lds_bytes: u32,
}

impl Program {
    fn new(name: &str, source: &str) -> Self {
        Self {
            name: name.into(),
            source: source.into(),
            grid: [2, 1, 1],
            block: [100, 1, 1],
            dynamic_lds_bytes: 0,
        }
    }

    pub fn random(number: u64) -> Self {
        Self::new(&format!("program-{number}"), &generator::program(number))
    }

    pub fn memory() -> Self {
        Self {
            grid: [1, 2, 3],
            block: [7, 5, 2],
            ..Self::new("memory", include_str!("../kernels/memory.hip"))
        }
    }

    pub fn atomics() -> Self {
        Self::new("atomics", include_str!("../kernels/atomics.hip"))
    }

    pub fn registers() -> Self {
        Self { dynamic_lds_bytes: 800, ..Self::new("registers", include_str!("../kernels/registers.hip")) }
    }

    pub fn rounding() -> Self {
        Self::new("rounding", include_str!("../kernels/rounding.hip"))
    }

    /// All that are written by hand.
    pub fn written() -> [Self; 4] {
        [Self::memory(), Self::atomics(), Self::registers(), Self::rounding()]
    }
}
