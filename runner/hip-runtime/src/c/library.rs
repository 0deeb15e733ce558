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

/// One value for `format_one`.
pub enum Conversion {
    Integer(i64),
    Float(f64),
}

/// Formats as C's `printf` does. Gives `None` if the flags or the letter do not suit the value.
pub fn format_one(
    flags: &[u8],
    width: i32,
    precision: i32,
    letter: u8,
    value: Conversion,
) -> Option<Vec<u8>> {
    let (letters, length): (&[u8], &[u8]) = match value {
        Conversion::Integer(_) => (b"diouxX", b"ll"),
        Conversion::Float(_) => (b"aAeEfFgG", b""),
    };
    if !letters.contains(&letter) || !flags.iter().all(|flag| b"-+ #0".contains(flag)) {
        return None;
    }
    let format = [b"%", flags, b"*.*", length, &[letter, 0]].concat();
    let print = |text: &mut [u8]| {
        let (start, room, format) = (text.as_mut_ptr().cast(), text.len(), format.as_ptr().cast());
        // SAFETY: the format was put together above, and takes exactly two ints and this value.
        usize::try_from(unsafe {
            match value {
                Conversion::Integer(number) => libc::snprintf(start, room, format, width, precision, number),
                Conversion::Float(number) => libc::snprintf(start, room, format, width, precision, number),
            }
        })
    };
    let mut text = vec![0; print(&mut []).ok()? + 1];
    let length = print(&mut text).ok()?;
    text.truncate(length);
    Some(text)
}

/// The address of a symbol in a library that is already loaded, or zero.
pub fn find_symbol(library: &CStr, name: &CStr) -> u64 {
    // SAFETY: both are C strings, and `RTLD_NOLOAD` runs no constructor.
    unsafe {
        let library = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() { 0 } else { libc::dlsym(library, name.as_ptr()) as u64 }
    }
}
