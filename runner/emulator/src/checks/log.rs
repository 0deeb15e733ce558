//! Collects findings, and folds repeats.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::execute::memory::Space;
use crate::memory::Memory;
use crate::module::Code;
use crate::position::{Position, Sources};
use crate::{Checks, Finding, FindingKind, MemoryPlace, Related};

/// The kind, the kernel, a hash of the stack's lines or else the address, and whether it is only a suspicion.
type Fault = (FindingKind, String, Result<u64, u64>, bool);

#[derive(Default)]
pub struct Findings {
    list: Vec<Finding>,
    places: FxHashMap<Fault, usize>,
}

impl Findings {
    /// A finding of the same kind, with the same lines in its stack and the same kernel, only raises that one's count.
    pub fn add(&mut self, new: Finding) -> usize {
        // A set, so that the depths of a recursive template fold too.
        let lines: BTreeSet<_> = new.site.stack.iter().map(|it| (it.source.line, &it.source.file)).collect();
        let lines = new.site.source.as_ref().map(|first| FxBuildHasher.hash_one((first, lines)));
        let fault = (new.kind, new.site.kernel.clone(), lines.ok_or(new.site.address), new.is_suspicion);
        let index = *self.places.entry(fault).or_insert(self.list.len());
        match self.list.get_mut(index) {
            Some(known) => known.count += new.count,
            None => self.list.push(new),
        }
        index
    }

    /// Adds what a launch has found since the last call.
    pub fn collect(&mut self, launch: &mut Record) {
        for found in launch.findings.list.iter_mut().filter(|found| found.count > 0) {
            self.add(Finding { count: std::mem::take(&mut found.count), ..found.clone() });
        }
    }

    pub fn take(&mut self) -> Vec<Finding> {
        std::mem::take(self).list
    }
}

/// What to say about a fault. It is worked out only the first time that an instruction commits it.
pub struct Description {
    pub place: Option<MemoryPlace>,
    pub message: String,
}

/// The findings of one launch.
#[derive(Default)]
pub struct Record {
    findings: Findings,
    seen: FxHashMap<(FindingKind, u64), usize>,
}

/// Adds to a launch's record while it runs.
pub struct Log<'l> {
    record: &'l mut Record,
    enabled: Checks,
    kernel: &'l str,
    sources: Sources<'l>,
    /// What the message that is being written has cited. The next draft takes these.
    cited: RefCell<Vec<Related>>,
}

impl<'l> Log<'l> {
    pub fn new(record: &'l mut Record, enabled: Checks, kernel: &'l str, code: &'l Code) -> Self {
        Self { record, enabled, kernel, sources: Sources::new(code), cited: RefCell::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.record.findings.list.is_empty()
    }

    pub fn add(&mut self, finding: Finding) {
        self.record.findings.add(finding);
    }

    #[cold]
    pub fn report(
        &mut self,
        kind: FindingKind,
        position: Position,
        account: impl FnOnce(&Self) -> Description,
    ) {
        if let Some(index) = self.record.seen.get(&(kind, position.pc)) {
            self.record.findings.list[*index].count += 1;
        } else if self.enabled.has(kind) {
            let finding = self.draft(kind, position, account(self));
            let index = self.record.findings.add(finding);
            self.record.seen.insert((kind, position.pc), index);
        }
    }

    /// A finding that may be reported later, or never.
    pub fn draft(
        &self,
        kind: FindingKind,
        position: Position,
        Description { place, message }: Description,
    ) -> Finding {
        Finding {
            kind,
            site: self.sources.site(self.kernel, position),
            related: self.cited.take(),
            place,
            message,
            count: 1,
            is_suspicion: false,
        }
    }

    /// Names another instruction within a message, and gives the finding that instruction's stack.
    pub fn cite(&self, what: impl ToString, pc: u64) -> String {
        let related = Related { what: what.to_string(), stack: self.sources.stack(pc) };
        self.cited.borrow_mut().extend((!related.stack.is_empty()).then_some(related));
        self.line(pc)
    }

    /// The message alone, for one that no finding will carry.
    pub fn message(&self, description: Description) -> String {
        self.cited.take();
        description.message
    }

    /// The file's name and the line, or else the address.
    pub fn line(&self, pc: u64) -> String {
        match self.sources.locate(pc) {
            Some(source) => format!("{}:{}", source.file.rsplit('/').next().unwrap_or_default(), source.line),
            None => format!("address {pc:#x}"),
        }
    }
}

pub fn memory_place(memory: &Memory, space: Space, buffer: usize, offset: i64) -> MemoryPlace {
    let buffer = match space {
        Space::Global => &memory.buffer(buffer).name,
        Space::Lds => "LDS",
        Space::Scratch => "scratch",
    };
    MemoryPlace { buffer: buffer.to_owned(), offset }
}

/// Follows "which" in a message.
pub fn global_extent(memory: &Memory, buffer: usize) -> String {
    let buffer = memory.buffer(buffer);
    if buffer.live { format!("has {} bytes", buffer.bytes) } else { "was freed".to_owned() }
}

/// `3` in a one-dimensional grid, otherwise `(3, 1, 0)`.
pub fn workgroup_name(id: [u32; 3]) -> String {
    match id {
        [x, 0, 0] => x.to_string(),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}
