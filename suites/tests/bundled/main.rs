//! The bundled suites, compiled by clang and run on the emulator.

mod canaries;
mod files;
mod fixed;
mod mutations;
mod shrinking;
mod support;
mod units;

use gfxmatrix_device::Options;
use gfxmatrix_suite::Parameters;

/// All checks, and a limit so that a kernel that never ends fails its test.
fn schedule(seed: u64) -> Options {
    Options { seed, instruction_limit: Some(100_000_000), ..Options::default() }
}

/// From the inside of a TOML inline table.
fn parameters(text: &str) -> Parameters {
    format!("{{ {text} }}").parse::<toml::Value>().unwrap().try_into().unwrap()
}

/// The seed that `suite.toml` gives the surfel scenes.
fn surfel_seed() -> u32 {
    support::manifest_of("bvh")["case"][0]["seed"].clone().try_into().unwrap()
}
