//! Code objects that have been loaded onto the device.

use std::sync::Arc;

use gfxmatrix_isa::CodeObject;

pub struct Module {
    pub object: CodeObject,
    /// The address of its image.
    pub base: u64,
}

/// The code that a launch can reach. Its addresses count from the image of the kernel's own module, and lead
/// beyond that to the others.
#[derive(Clone)]
pub struct Code {
    pub own: Arc<Module>,
    pub all: Modules,
}

/// `None` once unloaded.
pub type Modules = Arc<Vec<Option<Arc<Module>>>>;

impl Code {
    /// The code object that holds `pc`, and the address within that.
    pub fn locate(&self, pc: u64) -> Option<(&CodeObject, u64)> {
        self.search(pc, u64::MAX)
    }

    /// The same for an instruction that has run. Some checks keep only the low half of its address.
    pub fn recall(&self, pc: u64) -> Option<(&CodeObject, u64)> {
        self.locate(pc).or_else(|| self.search(pc, u32::MAX.into()))
    }

    /// The machine code from such an instruction to the end of its segment.
    pub fn code_from(&self, pc: u64) -> Option<&[u8]> {
        self.recall(pc).and_then(|(object, within)| object.code_from(within))
    }

    fn search(&self, pc: u64, bits: u64) -> Option<(&CodeObject, u64)> {
        std::iter::once(&self.own).chain(self.all.iter().flatten()).find_map(|module| {
            let Module { object, base } = &**module;
            let within = self.own.base.wrapping_add(pc).wrapping_sub(*base) & bits;
            (within < object.image_bytes()).then_some((object, within))
        })
    }
}
