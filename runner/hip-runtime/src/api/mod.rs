//! The calls, with C's names and argument order. A name that is not here answers `hipErrorNotSupported`.

mod capture;
mod context;
mod copy;
mod device;
mod errors;
mod fill;
mod graph;
mod launch;
mod memory;
mod module;
mod occupancy;
mod pointer;
mod rtc;
mod stream;

pub use device::ChannelFormat;
