//! The boundary with C.

pub mod aborts;
pub mod library;
mod pointers;

pub use pointers::{Array, Out, Pointer, Text};
