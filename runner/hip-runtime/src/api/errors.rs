//! Errors, versions, and finding a call by name.

use std::ffi::{CString, c_char};

use crate::c::{Out, Text, api, library};
use crate::runtime::{major_version, minor_version};
use crate::status::{LAST_ERROR, Result, Status, describe, require};

fn known_name(code: i32) -> Result<*const c_char> {
    describe(code).map(|(name, _)| name.as_ptr().cast()).ok_or(Status::InvalidValue)
}

fn known_text(code: i32) -> Result<*const c_char> {
    describe(code).map(|(_, text)| text.as_ptr()).ok_or(Status::InvalidValue)
}

api!(
    fn hipGetLastError() -> i32 {
        LAST_ERROR.take()
    }
    fn hipExtGetLastError() -> i32 {
        LAST_ERROR.take()
    }
    fn hipPeekAtLastError() -> i32 {
        LAST_ERROR.get()
    }
    fn hipGetErrorName(code: i32) -> *const c_char {
        known_name(code).unwrap_or(c"hipErrorUnknown".as_ptr())
    }
    fn hipGetErrorString(code: i32) -> *const c_char {
        known_text(code).unwrap_or(c"unknown error".as_ptr())
    }
    fn hipDrvGetErrorName(code: i32, name: Out<*const c_char>) -> Result {
        name.set(known_name(code)?)
    }
    fn hipDrvGetErrorString(code: i32, text: Out<*const c_char>) -> Result {
        text.set(known_text(code)?)
    }
    fn hipRuntimeGetVersion(version: Out<i32>) -> Result {
        version.set(major_version() * 10_000_000 + minor_version() * 100_000)
    }
    fn hipDriverGetVersion(version: Out<i32>) -> Result {
        hipRuntimeGetVersion(version)
    }
    fn hipGetProcAddress(
        name: Text,
        address: Out<u64>,
        version: i32,
        _flags: u64,
        missing: Out<i32>,
    ) -> Result {
        let mut name = name.text()?;
        if version >= 600 && ["hipGetDeviceProperties", "hipChooseDevice"].contains(&name.as_str()) {
            name += "R0600";
        }
        let [shim, name] = [format!("libamdhip64.so.{}", major_version()), name]
            .map(|text| CString::new(text).unwrap_or_default());
        let found = library::find_symbol(&shim, &name);
        missing.offer((found == 0).into());
        address.set(found).and(require(found != 0, Status::InvalidValue))
    }
);
