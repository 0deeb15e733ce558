//! Where in the program a HIP call was made.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use gfxmatrix_findings::Sources;
use gfxmatrix_isa::SourceMap;
use gfxmatrix_results::{Frame, Related};

use crate::c::objects;
use crate::lock::lock;
use crate::settings::settings;

/// Return addresses, innermost first. HIP's headers may put a function or two between the program and us.
pub type Frames = [u64; 4];

pub static SOURCES: Mutex<Sources> = Mutex::new(Sources::new());

thread_local! {
    static CALL: Cell<&'static str> = const { Cell::new("") };
    static CONFIGURED: Cell<Option<Frames>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub call: &'static str,
    frames: Frames,
}

#[derive(Clone, Default)]
pub struct HostSite {
    /// Empty if the caller is not known. Without line tables, its one frame names the program or library.
    pub stack: Vec<Frame>,
    pub address: u64,
    pub is_in_library: bool,
}

/// Notes the call that this thread begins.
pub fn enter(call: &'static str) {
    if CALL.replace(call) != "__hipPopCallConfiguration" {
        CONFIGURED.set(None);
    }
}

/// Only findings need them.
pub fn frames() -> Frames {
    if settings().is_some_and(|settings| !settings.checks.is_empty()) { objects::callers() } else { [0; _] }
}

/// The launch that follows comes from a kernel's stub, and these are the frames of its `<<<>>>`.
pub fn configure(frames: Frames) {
    CONFIGURED.set(Some(frames));
}

impl Origin {
    pub fn here() -> Self {
        Self { call: CALL.get(), frames: CONFIGURED.get().unwrap_or_else(frames) }
    }

    pub fn site(self) -> HostSite {
        static KNOWN: Mutex<BTreeMap<Frames, HostSite>> = Mutex::new(BTreeMap::new());
        lock(&KNOWN).entry(self.frames).or_insert_with(|| locate(self.frames).unwrap_or_default()).clone()
    }

    pub fn related(self, what: &str) -> Option<Related> {
        let stack = Some(self.site().stack).filter(|stack| !stack.is_empty())?;
        Some(Related { what: format!("{what}, by {}", self.call), stack })
    }
}

fn locate(frames: Frames) -> Option<HostSite> {
    let object = objects::all().into_iter().find(|object| object.holds(frames[0]))?;
    let file = objects::map_file(&object.path);
    let sources = SourceMap::new(file.as_deref().unwrap_or_default());
    // A return address belongs to the instruction after the call.
    let mut calls =
        frames.iter().take_while(|at| object.holds(**at)).map(|at| at - 1 - object.bias).peekable();
    let (address, is_in_library) = (*calls.peek()?, !object.is_program);
    let stacks = calls.map(|call| sources.stack(call)).take_while(|stack| !stack.is_empty());
    let own: Vec<_> = stacks.flatten().filter(|frame| !frame.source.is_in_toolchain()).collect();
    let mut stack = lock(&SOURCES).stack(&own);
    if stack.is_empty() {
        stack.push(Frame {
            file: object.path.display().to_string(),
            address: Some(address),
            ..Frame::default()
        });
    }
    Some(HostSite { stack, address, is_in_library })
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let HostSite { stack, address, .. } = self.site();
        let Some(Frame { file, line, .. }) = stack.first() else { return f.write_str(self.call) };
        let name = file.rsplit('/').next().unwrap_or_default();
        match line {
            Some(line) => write!(f, "{} at {name}:{line}", self.call),
            None => write!(f, "{} at {name}+{address:#x}", self.call),
        }
    }
}
