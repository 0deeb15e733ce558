//! Loads, stores and atomics, for every address space and encoding.

mod access;
mod address;
mod data;
mod descriptor;
mod lowering;
mod offsets;
mod routes;
mod scaled;
mod spaces;
mod staged;
mod transfer;

pub use crate::memory::{Readable, Writable};
pub use access::{Access, Counter, Kind, Policy};
pub use address::Linear;
pub use data::Data;
pub(crate) use data::with_constant_size;
pub use lowering::lower;
pub use offsets::{OCTET, OCTET_BYTES, Pattern};
pub use scaled::scratch_base;
pub use spaces::{Global, Space, Spaces};
pub use staged::{Edge, Format, Geometry, Image, Number, Sampler, StagedOp, lower as lower_staged};
pub use transfer::{Observer, Transfer};

use address::Addressing;

pub struct MemoryOp {
    addressing: Addressing,
    /// The same, if it is that simple.
    pub linear: Option<Linear>,
    /// Two for the LDS instructions that take two offsets.
    pub pieces: Vec<Piece>,
    pub kind: Kind,
    pub policy: Policy,
}

/// Bytes at one offset from each lane's address, and the first register that they go to or come from.
#[derive(Clone, Copy)]
pub struct Piece {
    pub offset: u64,
    pub bytes: usize,
    pub register: i32,
}
