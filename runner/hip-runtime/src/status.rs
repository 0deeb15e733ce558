//! `hipError_t`, and each thread's last error.

use std::cell::Cell;
use std::ffi::CStr;

use gfxmatrix_emulator::Error;

use crate::c::Answer;
use crate::runtime::major_version;

pub type Result<T = ()> = std::result::Result<T, Status>;

macro_rules! statuses {
    ($($name:ident = $code:literal $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Status {
            $($name = $code,)*
        }

        const STATUSES: &[(Status, &str, &CStr)] =
            &[$((Status::$name, concat!("hipError", stringify!($name), "\0"), $text),)*];
    };
}

statuses! {
    InvalidValue = 1 c"invalid argument",
    OutOfMemory = 2 c"out of memory",
    NotInitialized = 3 c"initialization error",
    InvalidConfiguration = 9 c"invalid configuration argument",
    InvalidPitchValue = 12 c"invalid pitch argument",
    InvalidSymbol = 13 c"invalid device symbol",
    InvalidDevicePointer = 17 c"invalid device pointer",
    InvalidMemcpyDirection = 21 c"invalid copy direction for memcpy",
    MissingConfiguration = 52 c"__global__ function call is not configured",
    InvalidDeviceFunction = 98 c"invalid device function",
    NoDevice = 100 c"no ROCm-capable device is detected",
    InvalidDevice = 101 c"invalid device ordinal",
    InvalidImage = 200 c"device kernel image is invalid",
    InvalidContext = 201 c"invalid device context",
    NoBinaryForGpu = 209 c"no kernel image is available for execution on the device",
    UnsupportedLimit = 215 c"limit is not supported on this architecture",
    FileNotFound = 301 c"file not found",
    InvalidHandle = 400 c"invalid resource handle",
    IllegalState = 401 c"the operation cannot be performed in the present state",
    NotFound = 500 c"named symbol not found",
    NotReady = 600 c"device not ready",
    IllegalAddress = 700 c"an illegal memory access was encountered",
    LaunchOutOfResources = 701 c"too many resources requested for launch",
    ContextIsDestroyed = 709 c"context is destroyed",
    Assert = 710 c"device-side assert triggered",
    HostMemoryAlreadyRegistered = 712 c"part or all of the requested memory range is already mapped",
    HostMemoryNotRegistered = 713 c"pointer does not correspond to a registered memory region",
    LaunchFailure = 719 c"unspecified launch failure",
    NotSupported = 801 c"operation not supported",
    StreamCaptureUnsupported = 900 c"operation not permitted when stream is capturing",
    StreamCaptureInvalidated = 901 c"operation failed due to a previous error during capture",
    StreamCaptureMerge = 902 c"operation would result in a merge of separate capture sequences",
    StreamCaptureUnmatched = 903 c"capture was not ended in the same stream as it began",
    StreamCaptureUnjoined = 904 c"capturing stream has unjoined work",
    StreamCaptureImplicit = 906 c"operation would make the legacy stream depend on a capturing blocking stream",
    CapturedEvent = 907 c"operation not permitted on an event last recorded in a capturing stream",
    GraphExecUpdateFailure = 910 c"the graph update was not performed because it included changes which violated constraints specific to instantiated graph update",
    Unknown = 999 c"unknown error",
}

/// A code's name and description, both ending in NUL.
pub fn describe(code: i32) -> Option<(&'static str, &'static CStr)> {
    let known = STATUSES.iter().find(|(status, ..)| *status as i32 == code);
    known.map(|(_, name, text)| (*name, *text)).or((code == 0).then_some(("hipSuccess\0", c"no error")))
}

/// Fails with `status` unless `condition` holds.
pub fn require(condition: bool, status: Status) -> Result {
    if condition { Ok(()) } else { Err(status) }
}

thread_local!(pub static LAST_ERROR: Cell<i32> = const { Cell::new(0) });

impl Answer for Result {
    type C = i32;

    /// Before HIP 7 a success clears the last error.
    fn into_c(self) -> i32 {
        let code = self.map_or_else(|status| status as i32, |()| 0);
        if code != 0 || major_version() < 7 {
            LAST_ERROR.set(code);
        }
        code
    }

    fn after_panic() -> i32 {
        Err(Status::Unknown).into_c()
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::OutOfMemory(_) => Self::OutOfMemory,
            Error::WrongTarget { .. } => Self::NoBinaryForGpu,
            Error::CodeObject(_) => Self::InvalidImage,
            Error::NoSuchKernel(_) => Self::InvalidDeviceFunction,
            _ => Self::InvalidValue,
        }
    }
}
