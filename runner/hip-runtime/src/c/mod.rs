//! The boundary with C.

pub mod aborts;
pub mod library;
pub mod objects;
pub mod pages;
mod pointers;
pub mod process;
pub mod snprintf;

pub use pointers::{Array, Out, Pointer, Text};
