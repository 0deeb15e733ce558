//! Turns a plan's recipes into what its cases run: compilers, libraries, the cache and bundles.

mod builder;
pub mod bundle;
mod bundling;
mod cache;
pub mod compiler;
mod context;
mod digest;
mod inputs;
pub mod json;
mod load;
pub mod sources;
mod variables;
pub mod walk;

pub use builder::{Builder, Built, Installation, Product, Used, check_out, kernels_in};
pub use bundling::{Wanted, write_bundle};
pub use cache::{Cache, is_disk_full};
pub use compiler::find_compiler;
pub use context::Context;
pub use digest::{digest, file_digest, short_digest};
pub use load::{load_bundle, load_matrix};
pub use variables::inherited as compiler_variables;
