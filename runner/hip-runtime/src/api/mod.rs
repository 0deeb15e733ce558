//! The calls, with C's names and argument order. A name that is not here answers `hipErrorNotSupported`.

mod array;
mod boxes;
mod capture;
mod context;
mod copy;
mod device;
mod errors;
pub mod export;
mod fill;
mod graph;
mod hsa;
mod launch;
mod library;
mod memory;
mod module;
mod occupancy;
mod pointer;
mod pool;
mod rtc;
mod smi;
mod stream;
mod texture;
mod texture_reference;
mod values;
mod virtual_memory;
