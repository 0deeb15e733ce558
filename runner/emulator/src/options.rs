//! What a caller chooses: the schedule, the checks and the shape of a launch.

use crate::{Error, FindingKind};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Fixes the wave schedule of every launch.
    pub seed: u64,
    pub checks: Checks,
    pub back_end: BackEnd,
    /// Ends a launch that executes more wave instructions than this.
    pub instruction_limit: Option<u64>,
}

/// How instructions are executed. All give the same findings, and the same bits but for the order of float atomics.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BackEnd {
    /// Hot code is compiled, and a large launch first tries to run as independent workgroups.
    #[default]
    Adaptive,
    /// The reference: neither happens.
    Interpreter,
    /// For tests: all code is compiled at once, and every launch is tried as independent workgroups.
    Eager,
}

impl BackEnd {
    pub const ALL: [Self; 3] = [Self::Adaptive, Self::Interpreter, Self::Eager];

    /// The environment may choose another in place of the default.
    pub(crate) fn or_chosen(self) -> Result<Self, Error> {
        let Some(name) =
            std::env::var_os("GFXMATRIX_BACK_END").filter(|name| self == Self::Adaptive && !name.is_empty())
        else {
            return Ok(self);
        };
        let is_named = |it: &Self| name.eq_ignore_ascii_case(format!("{it:?}"));
        Self::ALL.into_iter().find(is_named).ok_or_else(|| Error::NoSuchBackEnd(name.display().to_string()))
    }
}

/// The kinds of finding to look for. The default is all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checks(u32);

impl Checks {
    pub const ALL: Self = Self((1 << FindingKind::ALL.len()) - 1);
    pub const NONE: Self = Self(0);

    pub const fn with(self, kind: FindingKind) -> Self {
        Self(self.0 | 1 << kind as u32)
    }

    pub const fn without(self, kind: FindingKind) -> Self {
        Self(self.0 & !(1 << kind as u32))
    }

    pub const fn has(self, kind: FindingKind) -> bool {
        self.0 >> kind as u32 & 1 != 0
    }
}

impl Default for Checks {
    fn default() -> Self {
        Self::ALL
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Workgroups along each axis.
    pub grid: [u32; 3],
    /// Work-items in a workgroup along each axis.
    pub block: [u32; 3],
    pub dynamic_lds_bytes: u32,
}

/// The call through which a launch comes. HIP holds each to its own limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaunchCall {
    /// `<<<>>>` and `hipLaunchKernel`.
    Runtime,
    /// `hipModuleLaunchKernel`.
    Module,
    /// `hipLaunchCooperativeKernel`. All workgroups are resident at once, so the caller must know that they fit.
    Cooperative,
    /// `hipExtModuleLaunchKernel`, with the work-items along each axis. The last workgroups may be partial.
    Extended([u32; 3]),
}

impl Launch {
    /// A one-dimensional launch.
    pub fn new(workgroups: u32, workgroup_size: u32) -> Self {
        Self { grid: [workgroups, 1, 1], block: [workgroup_size, 1, 1], dynamic_lds_bytes: 0 }
    }

    /// The fewest workgroups that give each of `items` its own work-item, and at least one.
    pub fn covering(items: u32, workgroup_size: u32) -> Self {
        Self::new(items.div_ceil(workgroup_size.max(1)).max(1), workgroup_size)
    }
}
