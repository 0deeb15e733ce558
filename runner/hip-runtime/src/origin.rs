//! Where in the program a HIP call was made.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use gfxmatrix_isa::SourceMap;

use crate::c::objects;
use crate::lock::lock;
use crate::settings::settings;

/// Return addresses, innermost first. HIP's headers may put a function or two between the program and us.
pub type Frames = [u64; 4];

thread_local! {
    static CALL: Cell<&'static str> = const { Cell::new("") };
    static CONFIGURED: Cell<Option<Frames>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Origin {
    pub call: &'static str,
    frames: Frames,
}

/// Without line tables, `file` is the program or library.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostSite {
    pub file: String,
    pub line: Option<u32>,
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
}

fn locate(frames: Frames) -> Option<HostSite> {
    let object = objects::all().into_iter().find(|object| object.holds(frames[0]))?;
    let file = objects::map_file(&object.path);
    let sources = SourceMap::new(file.as_deref().unwrap_or_default());
    // A return address belongs to the instruction after the call.
    let mut calls =
        frames.iter().take_while(|at| object.holds(**at)).map(|at| at - 1 - object.bias).peekable();
    let (address, is_in_library) = (*calls.peek()?, !object.is_program);
    Some(match calls.map_while(|call| sources.locate(call)).find(|source| !source.is_in_toolchain()) {
        Some(source) => HostSite { file: source.file, line: Some(source.line), address, is_in_library },
        None => HostSite { file: object.path.display().to_string(), line: None, address, is_in_library },
    })
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let HostSite { file, line, address, .. } = self.site();
        let name = file.rsplit('/').next().unwrap_or_default();
        match line {
            Some(line) => write!(f, "{} at {name}:{line}", self.call),
            None => write!(f, "{} at {name}+{address:#x}", self.call),
        }
    }
}
