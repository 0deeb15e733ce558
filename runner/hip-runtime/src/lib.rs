//! The emulator behind the HIP and hiprtc APIs.
//!
//! `api` holds the calls and `c` all that is unsafe. `runtime` puts the parts of one emulated device together,
//! and no part knows of it. Work runs on the calling thread as soon as it is queued, which is one of the orders
//! that streams allow.

mod api;
mod c;
mod calls;
mod events;
mod graph;
mod handles;
mod images;
mod kernels;
mod mappings;
mod memory;
mod modules;
mod occupancy;
mod printf;
mod properties;
mod queue;
mod report;
mod rtc;
mod runtime;
mod settings;
mod status;
mod streams;
mod transfers;
mod version;
mod work;
