//! AMD GPU targets, code objects and instruction decoders.

mod bundle;
mod capabilities;
mod code_object;
mod decode;
mod instruction;
mod kernel;
mod kpack;
mod opcode;
mod processor;
mod source_map;
mod target;

pub use bundle::{Bundle, BundleError};
pub use capabilities::{
    Arithmetic, BufferLayout, CacheControl, Capabilities, Generation, ImageLayout, Isa, RayTracing,
};
pub use code_object::{CodeObject, CodeObjectError};
pub use decode::{DecodeError, Function, Mnemonics, decode, functions, mnemonics};
pub use instruction::{
    Broadcast, CacheBits, DEVICE_SCOPE, Dpp, DppControl, FIRST_AGPR, Format, Instruction, MemoryFlags,
    Modifiers, Operand, RayOperands, Scales, Sdwa, TexelOperands, Value, sgpr,
};
pub use kernel::{Argument, Descriptor, Kernel, Resources};
pub use kpack::{KpackError, PackedCode, SplitCode};
pub use opcode::{Class, Form, Opcode};
pub use processor::{Family, Model, Processor};
pub use source_map::{Frame, SourceLocation, SourceMap};
pub use target::{Target, TargetError};
