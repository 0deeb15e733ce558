//! AMD GPU targets, code objects and instruction decoders.

mod code_object;
mod kernel;
mod processor;
mod source_map;
mod target;

pub use code_object::{CodeObject, CodeObjectError};
pub use kernel::{Argument, Descriptor, Kernel, Resources};
pub use processor::{Family, Generation, Isa, Model, Processor};
pub use source_map::{SourceLocation, SourceMap};
pub use target::{Target, TargetError};
