//! What the checks report.

use std::fmt;
use std::sync::Arc;

use gfxmatrix_isa::{Frame, SourceLocation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FindingKind {
    Livelock,
    OutOfBounds,
    Uninitialized,
    Race,
    StaleRead,
    MissingWait,
    Barrier,
    Descriptor,
    GlobalRace,
    StreamRace,
    Hazard,
    InactiveLane,
    FineGrainedAtomic,
    // Only the code of a diagnosis build gives these.
    Shift,
    Overflow,
    Index,
    LaneMask,
}

impl FindingKind {
    pub const ALL: [Self; 17] = [
        Self::Livelock,
        Self::OutOfBounds,
        Self::Uninitialized,
        Self::Race,
        Self::StaleRead,
        Self::MissingWait,
        Self::Barrier,
        Self::Descriptor,
        Self::GlobalRace,
        Self::StreamRace,
        Self::Hazard,
        Self::InactiveLane,
        Self::FineGrainedAtomic,
        Self::Shift,
        Self::Overflow,
        Self::Index,
        Self::LaneMask,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Livelock => "livelock",
            Self::OutOfBounds => "out-of-bounds",
            Self::Uninitialized => "uninitialized",
            Self::Race => "race",
            Self::StaleRead => "stale-read",
            Self::MissingWait => "missing-wait",
            Self::Barrier => "barrier",
            Self::Descriptor => "descriptor",
            Self::GlobalRace => "global-race",
            Self::StreamRace => "stream-race",
            Self::Hazard => "hazard",
            Self::InactiveLane => "inactive-lane",
            Self::FineGrainedAtomic => "fine-grained-atomic",
            Self::Shift => "shift",
            Self::Overflow => "overflow",
            Self::Index => "index",
            Self::LaneMask => "lane-mask",
        }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One instruction, as executed by one wave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub kernel: String,
    /// `None` if the code object has no line tables.
    pub source: Option<SourceLocation>,
    /// The inlined calls that lead to it, from `source` outwards.
    pub stack: Arc<[Frame]>,
    /// The instruction's address in the code object, as `llvm-objdump` shows it.
    pub address: u64,
    pub workgroup: [u32; 3],
    /// Counted within the workgroup.
    pub wave: u32,
    /// The first lane concerned; for a scalar instruction, the first active one.
    pub lane: u32,
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(f, "{source}")?,
            None => write!(f, "address {:#x}", self.address)?,
        }
        write!(f, " in kernel `{}`", self.kernel)?;
        match self.stack.last().filter(|outermost| Some(&outermost.source) != self.source.as_ref()) {
            Some(outermost) => write!(f, ", inlined at {}", outermost.source),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryPlace {
    /// The name given at allocation, or `LDS` or `scratch`.
    pub buffer: String,
    /// Negative before the buffer's start.
    pub offset: i64,
}

impl fmt::Display for MemoryPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {} of `{}`", self.offset, self.buffer)
    }
}

/// Another instruction that has a part in a fault, such as the other side of a race.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Related {
    /// Such as "the write by wave 1".
    pub what: String,
    pub stack: Arc<[Frame]>,
}

/// The first occurrence of a fault at one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: FindingKind,
    pub site: Site,
    /// The instructions that the message names, if they have source lines.
    pub related: Vec<Related>,
    pub place: Option<MemoryPlace>,
    /// What happened, without the site. It is the same whenever the seed is.
    pub message: String,
    /// How often it happened.
    pub count: u64,
    /// It may be harmless, so it is at most a warning.
    pub is_suspicion: bool,
}
