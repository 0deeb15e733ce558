//! Errors, versions, and finding a call by name.

use std::ffi::{CString, c_char};

use super::export::api;
use crate::c::{Out, Text, library};
use crate::calls;
use crate::status::{Result, Status, describe, require};
use crate::version::{major_version, minor_version};

fn known_name(code: i32) -> Result<*const c_char> {
    calls::excuse_graphs(|lost| lost == code);
    describe(code).map(|(name, _)| name.as_ptr().cast()).ok_or(Status::InvalidValue)
}

fn known_text(code: i32) -> Result<*const c_char> {
    calls::excuse_graphs(|lost| lost == code);
    describe(code).map(|(_, text)| text.as_ptr()).ok_or(Status::InvalidValue)
}

api!(
    fn hipGetLastError() -> i32 {
        calls::take_last_error()
    }
    fn hipExtGetLastError() -> i32 {
        calls::take_last_status()
    }
    fn hipPeekAtLastError() -> i32 {
        calls::peek_at_last_error()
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
        let text = |text: String| CString::new(text).unwrap_or_default();
        let name = text(name);
        let mut shims = ["5", "6", "7", "any"]
            .into_iter()
            .map(|major| library::find_symbol(&text(format!("libamdhip64.so.{major}")), &name));
        let found = shims.find(|found| *found != 0).unwrap_or(0);
        missing.offer((found == 0).into());
        address.set(found).and(require(found != 0, Status::InvalidValue))
    }
    fn hipGetDriverEntryPoint(name: Text, address: Out<u64>, flags: u64, missing: Out<i32>) -> Result {
        hipGetProcAddress(name, address, 100 * major_version() + minor_version(), flags, missing)
    }
);
