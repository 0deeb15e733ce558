//! The emulator behind the HIP and hiprtc APIs.
//!
//! `api` holds the calls and `c` all that is unsafe. `runtime` puts the parts of the emulated devices together.
//! `enqueue` orders work as HIP does, `scheduler` chooses what runs next, and `perform` runs it.

mod activity;
mod api;
mod buffers;
mod c;
mod calls;
mod checks;
mod clock;
mod devices;
mod enqueue;
mod events;
mod graph;
mod handles;
mod images;
mod kernels;
mod lock;
mod mappings;
mod memory;
mod modules;
mod occupancy;
mod origin;
mod perform;
mod printf;
mod properties;
mod queue;
mod report;
mod rtc;
mod runtime;
mod scheduler;
mod settings;
mod status;
mod stream_name;
mod streams;
mod threads;
mod trace;
mod transfers;
mod version;
mod work;
