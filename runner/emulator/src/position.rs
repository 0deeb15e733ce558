//! Where in a launch something happens.

use std::cell::OnceCell;

use gfxmatrix_isa::{SourceLocation, SourceMap};

use crate::Site;
use crate::module::Code;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WaveId {
    /// Among the resident workgroups.
    pub slot: usize,
    /// Within the workgroup.
    pub index: usize,
}

/// One instruction as executed by one wave, before anything is looked up about it.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub pc: u64,
    pub workgroup: [u32; 3],
    pub wave: usize,
    pub lane: usize,
}

/// Finds source lines. It reads a code object's line tables when they are first needed.
pub struct Sources<'a> {
    code: &'a Code,
    own: OnceCell<SourceMap<'a>>,
}

impl<'a> Sources<'a> {
    pub fn new(code: &'a Code) -> Self {
        Self { code, own: OnceCell::new() }
    }

    pub fn locate(&self, pc: u64) -> Option<SourceLocation> {
        match self.code.recall(pc)? {
            (object, within) if within == pc => self.own.get_or_init(|| object.source_map()).locate(pc),
            (object, within) => object.source_map().locate(within),
        }
    }

    pub fn site(&self, kernel: &str, position: Position) -> Site {
        Site {
            kernel: kernel.to_owned(),
            source: self.locate(position.pc),
            address: self.code.recall(position.pc).map_or(position.pc, |(_, within)| within),
            workgroup: position.workgroup,
            wave: position.wave as u32,
            lane: position.lane as u32,
        }
    }
}
