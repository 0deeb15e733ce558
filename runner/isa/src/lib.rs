//! AMD GPU targets, code objects and instruction decoders.

mod bundle;
mod code_object;
mod decode;
mod instruction;
mod kernel;
mod processor;
mod source_map;
mod target;

pub use bundle::{Bundle, BundleError};
pub use code_object::{CodeObject, CodeObjectError};
pub use decode::{DecodeError, Function, decode, functions, mnemonics};
pub use instruction::{
    Broadcast, CacheBits, Dpp, DppControl, FIRST_AGPR, Format, Instruction, MemoryFlags, Modifiers, Operand,
    RayOperands, Sdwa, Value, sgpr,
};
pub use kernel::{Argument, Descriptor, Kernel, Resources};
pub use processor::{Family, Generation, Isa, Model, Processor};
pub use source_map::{SourceLocation, SourceMap};
pub use target::{Target, TargetError};
