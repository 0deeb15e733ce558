//! A code object that has been loaded onto the device.

use gfxmatrix_isa::{CodeObject, Isa, SourceMap};

use crate::Site;
use crate::execute::Setting;
use crate::launch::Position;
use crate::program::Program;

pub struct Module {
    pub object: CodeObject,
    /// The address of its image.
    pub base: u64,
    /// For 32 and for 64 lanes, since kernels of one code object may differ.
    pub programs: [Program; 2],
}

impl Module {
    pub fn new(object: CodeObject, isa: Isa, image_base: u64) -> Self {
        let sramecc = object.allows_sramecc();
        let programs =
            [32, 64].map(|wave_size| Program::new(&object, Setting { isa, wave_size, sramecc, image_base }));
        Self { object, base: image_base, programs }
    }
}

pub fn site(sources: &SourceMap, kernel: &str, position: Position) -> Site {
    Site {
        kernel: kernel.to_owned(),
        source: sources.locate(position.pc),
        address: position.pc,
        workgroup: position.workgroup,
        wave: position.wave as u32,
        lane: position.lane as u32,
    }
}
