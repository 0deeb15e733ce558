//! Where in a launch something happens.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use gfxmatrix_isa::{Frame, SourceLocation, SourceMap};
use rustc_hash::FxHashMap;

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
    /// A check may draft a finding for each wave that runs an instruction, and these then share one stack.
    stacks: RefCell<FxHashMap<u64, Arc<[Frame]>>>,
}

impl<'a> Sources<'a> {
    pub fn new(code: &'a Code) -> Self {
        Self { code, own: OnceCell::new(), stacks: RefCell::default() }
    }

    pub fn locate(&self, pc: u64) -> Option<SourceLocation> {
        self.stack(pc).first().map(|frame| frame.source.clone())
    }

    pub fn stack(&self, pc: u64) -> Arc<[Frame]> {
        let read = || match self.code.recall(pc) {
            Some((object, within)) if within == pc => self.own.get_or_init(|| object.source_map()).stack(pc),
            Some((object, within)) => object.source_map().stack(within),
            None => Vec::new(),
        };
        self.stacks.borrow_mut().entry(pc).or_insert_with(|| read().into()).clone()
    }

    pub fn site(&self, kernel: &str, position: Position) -> Site {
        Site {
            kernel: kernel.to_owned(),
            source: self.locate(position.pc),
            stack: self.stack(position.pc),
            address: self.code.recall(position.pc).map_or(position.pc, |(_, within)| within),
            workgroup: position.workgroup,
            wave: position.wave as u32,
            lane: position.lane as u32,
        }
    }
}
