//! The parts of the C library that we share with the program.

#![expect(unsafe_code)]

use std::ffi::{CStr, c_int};

/// Larger than any platform's `fenv_t`.
type FloatEnvironment = [u64; 16];
const DEFAULT_FLOAT_ENVIRONMENT: *const FloatEnvironment = usize::MAX as _;

#[link(name = "m")]
unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
    fn fegetenv(saved: *mut FloatEnvironment) -> c_int;
    fn fesetenv(saved: *const FloatEnvironment) -> c_int;
}

/// The emulator computes with the host's floats, so a program's `-ffast-math` or rounding mode must not
/// reach it.
pub fn with_default_floats<T>(work: impl FnOnce() -> T) -> T {
    let mut saved = [0; _];
    // SAFETY: `saved` has room, and the default environment is the one that Rust assumes.
    unsafe {
        fegetenv(&mut saved);
        fesetenv(DEFAULT_FLOAT_ENVIRONMENT);
    }
    let result = work();
    // SAFETY: this only puts back what the program had chosen.
    unsafe { fesetenv(&saved) };
    result
}

/// Goes through the program's own stream, so that device and host output keep their order.
pub fn print(to_stderr: bool, text: &[u8]) {
    // SAFETY: the C library keeps its standard streams valid, and locks them.
    unsafe {
        let stream = if to_stderr { stderr } else { stdout };
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
        libc::fflush(stream);
    }
}

/// Ends the process with SIGABRT, without losing what it has printed.
pub fn abort() -> ! {
    print(false, &[]);
    super::aborts::leave();
    crate::activity::rest();
    std::process::abort()
}

/// The address of a symbol in a library that is already loaded, or zero.
pub fn find_symbol(library: &CStr, name: &CStr) -> u64 {
    // SAFETY: both are C strings, and `RTLD_NOLOAD` runs no constructor.
    unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() { 0 } else { libc::dlsym(library, name.as_ptr()) as u64 }
    }
}
