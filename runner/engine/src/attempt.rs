//! One try at a case, or at one of its tests.

use std::sync::Arc;

use gfxmatrix_config::TestId;
use gfxmatrix_device::KernelUses;
use gfxmatrix_results::{Cause, DeviceUse, Finding, Level, Loaded, Picture, Verdict};
use serde::{Deserialize, Serialize};

/// One attempt at each of some tests.
pub type Attempts = Vec<(TestId, Attempt)>;

/// What happened, before levels and suppressions have their say.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Attempt {
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    pub message: String,
    pub notes: Vec<String>,
    pub findings: Vec<Finding>,
    /// Those of `findings` that were made before or after the test.
    pub outside_findings: Vec<Finding>,
    pub instructions: Option<u64>,
    /// It reached the device.
    pub launched: bool,
    /// A launch was refused unseen or never ended, which no finding explains.
    pub has_lost_launch: bool,
    /// Another could cost a whole timeout again, or another worker.
    pub is_last: bool,
    pub seconds: f64,
    pub loaded: Option<Box<Loaded>>,
    /// The test that a command was in when it ended.
    pub during: Option<TestId>,
    pub pictures: Vec<Picture>,
    pub kernels: KernelUses,
    #[serde(skip)]
    pub output: Arc<str>,
    #[serde(skip)]
    pub work: Option<Arc<tempfile::TempDir>>,
    #[serde(skip)]
    pub gpu: Option<Arc<OnGpu>>,
    /// Its device proved sick, and a retry takes its place.
    #[serde(skip)]
    pub is_set_aside: bool,
}

/// The GPU behind an attempt.
pub struct OnGpu {
    pub record: DeviceUse,
    /// It is our own drop-in runtime.
    pub is_emulated: bool,
    pub is_retry: bool,
}

impl Attempt {
    pub fn new(verdict: Verdict, message: impl ToString) -> Self {
        Self { verdict, message: message.to_string(), ..Self::default() }
    }

    pub fn went_wrong(&self) -> bool {
        self.verdict.is_failure() || self.findings.iter().any(|found| found.level == Level::Error)
    }
}

/// What one step of a series is asked for.
#[derive(Clone, Copy)]
pub struct Round {
    pub number: u32,
    pub seed: u64,
    /// The most attempts that it may hold at each test. Only a gtest program on a GPU gives more than one.
    pub count: u32,
}
