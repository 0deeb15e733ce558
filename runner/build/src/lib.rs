//! Turns a plan's recipes into what its cases run: compilers, libraries, the cache and bundles.

mod builder;
pub mod bundle;
mod bundling;
mod cache;
pub mod compiler;
pub mod context;
mod digest;
mod inputs;
pub mod json;
mod load;
pub mod memo;
mod parallel;
mod ptx;
pub mod sources;
mod space;
mod variables;
pub mod walk;

pub use builder::{Builder, Built, Installation, Product, check_out};
pub use bundling::write_bundle;
pub use cache::Cache;
pub use compiler::find_compiler;
pub use digest::{digest, file_digest};
pub use load::{load_bundle, load_matrix};
pub use parallel::build_all;
pub use ptx::ptx_kernels;
pub use space::is_disk_full;
pub use variables::inherited as compiler_variables;
