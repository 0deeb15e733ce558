//! Loads, stores and atomics, for every address space and encoding.

mod access;
mod address;
mod lowering;
mod spaces;
mod transfer;

pub use access::{Access, Data, Kind, Policy};
pub use lowering::lower;
pub(crate) use spaces::with_constant_size;
pub use spaces::{Space, Spaces, by_buffer};
pub use transfer::{Observer, Transfer};

use address::Addressing;

pub struct MemoryOp {
    addressing: Addressing,
    /// Two for the LDS instructions that take two offsets.
    pieces: Vec<Piece>,
    pub kind: Kind,
    pub policy: Policy,
}

/// Bytes at one offset from each lane's address, and the first register that they go to or come from.
#[derive(Clone, Copy)]
struct Piece {
    offset: u64,
    bytes: usize,
    register: i32,
}
