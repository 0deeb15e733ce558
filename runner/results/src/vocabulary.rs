//! The fixed words of the stored formats.

/// Defines an enum whose variants are stored, parsed and shown as the given words.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $($(#[$each])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)*
                })
            }
        }
    };
}
pub(crate) use words;

words! {
    /// Failures are in rising order of gravity.
    #[derive(Default)]
    Verdict {
        Pass = "pass",
        Flaky = "flaky",
        Fail = "fail",
        Timeout = "timeout",
        Crash = "crash",
        Hang = "hang",
        Built = "built",
        BuildError = "build-error",
        Unsupported = "unsupported",
        Skip = "skip",
        InfraError = "infra-error",
        #[default]
        NotRun = "not-run",
    }
}

impl Verdict {
    /// The case ran and went wrong.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Flaky | Self::Fail | Self::Timeout | Self::Crash | Self::Hang)
    }

    /// The case ran, so the verdict says something about its function.
    pub fn is_executed(self) -> bool {
        self == Self::Pass || self.is_failure()
    }
}

words! {
    /// Why no `[[expect]]` covers a failed attempt.
    Cause {
        /// Its program is missing, its fixture failed, or it was never reached.
        NotStarted = "not-started",
        /// Its process failed before or after it.
        OutsideTest = "outside-test",
        /// It failed without the findings that are declared, or had one beside a launch that could not run.
        Unexplained = "unexplained",
    }
}

words! {
    /// What a verdict rests on, weakest first.
    Evidence {
        None = "none",
        Compiled = "compiled",
        Emulated = "emulated",
        Hardware = "hardware",
    }
}

words! {
    DeviceKind {
        /// Nothing here can run the cell.
        None = "none",
        Emulator = "emulator",
        Hardware = "hardware",
    }
}

words! {
    FindingKind {
        Livelock = "livelock",
        OutOfBounds = "out-of-bounds",
        Uninitialized = "uninitialized",
        Race = "race",
        StaleRead = "stale-read",
        MissingWait = "missing-wait",
        Barrier = "barrier",
        Shift = "shift",
        Descriptor = "descriptor",
        GlobalRace = "global-race",
        StreamRace = "stream-race",
        Hazard = "hazard",
        InactiveLane = "inactive-lane",
        FineGrainedAtomic = "fine-grained-atomic",
        Api = "api",
        Leak = "leak",
        LaneMask = "lane-mask",
        Overflow = "overflow",
        Index = "index",
    }
}

impl FindingKind {
    /// It comes from the diagnosis build, and never changes a verdict.
    pub fn is_diagnosis(self) -> bool {
        matches!(self, Self::Shift | Self::Overflow | Self::Index | Self::LaneMask)
    }

    pub fn default_level(self) -> Level {
        match self {
            Self::InactiveLane | Self::FineGrainedAtomic | Self::Api | Self::Leak => Level::Warning,
            _ => Level::Error,
        }
    }
}

words! {
    /// What a check's findings count as.
    Level {
        Error = "error",
        Warning = "warning",
        Off = "off",
    }
}
