//! Pointers that the program passes in.
//!
//! Rust code can make only null ones: any other comes from C, or is an offset from one that did. So every
//! access here rests on the promise that a real runtime relies on: what the program passes is null, or is
//! valid for what HIP's documentation says of that argument, for as long as HIP may use it. Null is refused.

#![expect(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char};
use std::fmt;
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::status::{Result, Status};

/// A `void *`: host memory, device memory or just a key.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pointer(usize);

impl Pointer {
    pub fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn offset(self, bytes: usize) -> Self {
        Self(if self.is_null() { 0 } else { self.0.wrapping_add(bytes) })
    }

    /// For an argument whose type depends on another.
    pub fn as_out<T>(self) -> Out<T> {
        Out(self, PhantomData)
    }

    fn checked(self, bytes: usize) -> Result<*mut u8> {
        let fits = isize::try_from(bytes).is_ok() && self.0.checked_add(bytes).is_some();
        if self.is_null() || !fits { Err(Status::InvalidValue) } else { Ok(self.0 as *mut u8) }
    }

    pub fn bytes(&self, count: usize) -> Result<&[u8]> {
        // SAFETY: the module's promise.
        Ok(unsafe { std::slice::from_raw_parts(self.checked(count)?, count) })
    }

    pub fn bytes_mut(&mut self, count: usize) -> Result<&mut [u8]> {
        // SAFETY: the module's promise.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.checked(count)?, count) })
    }

    /// A program may have freed memory that work is still using, and the allocator may then give us that very block.
    pub fn to_vec(self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        // SAFETY: the module's promise, and `bytes` is as long.
        unsafe { bytes.as_mut_ptr().copy_from(self.checked(count)?, count) };
        Ok(bytes)
    }

    /// The two may overlap.
    pub fn copy_from(self, source: Self, count: usize) -> Result {
        // SAFETY: the module's promise.
        unsafe { self.checked(count)?.copy_from(source.checked(count)?, count) };
        Ok(())
    }

    pub fn write(mut self, bytes: &[u8]) -> Result {
        self.bytes_mut(bytes.len()).map(|place| place.copy_from_slice(bytes))
    }

    /// `T` must be valid for all bit patterns, as C's numbers and these pointers are.
    pub fn read<T: Copy>(self) -> Result<T> {
        // SAFETY: the module's promise.
        Ok(unsafe { self.checked(size_of::<T>())?.cast::<T>().read_unaligned() })
    }
}

/// Where a call stores a result.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Out<T>(Pointer, PhantomData<T>);

impl<T: Copy> Out<T> {
    pub const NULL: Self = Self(Pointer(0), PhantomData);

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn set(self, value: T) -> Result {
        // SAFETY: the module's promise.
        unsafe { self.0.checked(size_of::<T>())?.cast::<T>().write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline.
    pub fn offer(self, value: T) {
        let _ = self.set(value);
    }

    /// Makes the value only if it can be stored, so that nothing is created and then lost.
    pub fn create(self, make: impl FnOnce() -> Result<T>) -> Result {
        self.0.checked(0)?;
        self.set(make()?)
    }

    /// For an argument that is both read and written.
    pub fn get(self) -> Result<T> {
        self.0.read()
    }

    pub fn at(self, index: usize) -> Self {
        Self(self.0.offset(index * size_of::<T>()), PhantomData)
    }
}

/// Points at values to read, or at one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Array<T>(Pointer, PhantomData<T>);

impl<T: Copy> Array<T> {
    pub const NULL: Self = Self(Pointer(0), PhantomData);

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self, index: usize) -> Result<T> {
        self.0.offset(index * size_of::<T>()).read()
    }

    pub fn first(self, count: usize) -> Result<Vec<T>> {
        (0..count).map(|index| self.get(index)).collect()
    }
}

/// A C string.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(Pointer);

impl Text {
    pub fn bytes(&self) -> Result<&[u8]> {
        // SAFETY: the module's promise.
        Ok(unsafe { CStr::from_ptr(self.0.checked(1)?.cast::<c_char>()) }.to_bytes())
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes()?).into_owned())
    }

    pub fn path(self) -> Result<PathBuf> {
        Ok(OsStr::from_bytes(self.bytes()?).into())
    }
}

/// A trace shows where an argument points, and never what is there: the call may not be meant to read it.
macro_rules! shown_as_addresses {
    ($($name:ident$(<$item:ident>)? $(.$field:tt)+),*) => {$(
        impl$(<$item>)? fmt::Debug for $name$(<$item>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:#x}", self$(.$field)+)
            }
        }
    )*};
}
shown_as_addresses!(Pointer .0, Out<T> .0 .0, Array<T> .0 .0, Text .0 .0);
