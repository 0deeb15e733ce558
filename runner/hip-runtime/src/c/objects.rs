//! The program and the libraries that are loaded, and the calls that lead from them to us.

#![expect(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use memmap2::Mmap;

/// Of each segment. A larger one holds arrays of data.
const MOST_SCANNED_BYTES: u64 = 16 << 20;

static OWN: LazyLock<Option<Object>> =
    LazyLock::new(|| all().into_iter().find(|object| object.holds(all as *const () as u64)));

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void)
    -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
}

pub struct Object {
    pub path: PathBuf,
    pub is_program: bool,
    /// What was added to the addresses in its file.
    pub bias: u64,
    /// Each with whether it can be written.
    segments: Vec<(Range<u64>, bool)>,
}

impl Object {
    pub fn holds(&self, address: u64) -> bool {
        self.segments.iter().any(|(segment, _)| segment.contains(&address))
    }
}

fn is_ours(address: u64) -> bool {
    OWN.as_ref().is_some_and(|own| own.holds(address))
}

/// In the order of loading.
pub fn all() -> Vec<Object> {
    unsafe extern "C" fn note(object: *mut libc::dl_phdr_info, _: usize, list: *mut c_void) -> c_int {
        // SAFETY: the loader gives a valid entry with a name and headers, and `list` is the one below.
        let (object, name, headers, list) = unsafe {
            let object = &*object;
            let headers = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            (object, CStr::from_ptr(object.dlpi_name), headers, &mut *list.cast::<Vec<Object>>())
        };
        let (bias, is_program) = (object.dlpi_addr, list.is_empty());
        let segments = headers.iter().filter(|header| header.p_type == libc::PT_LOAD).map(|header| {
            (bias + header.p_vaddr..bias + header.p_vaddr + header.p_memsz, header.p_flags & libc::PF_W != 0)
        });
        let program = is_program.then(std::env::current_exe).and_then(Result::ok);
        let path = program.unwrap_or_else(|| OsStr::from_bytes(name.to_bytes()).into());
        list.push(Object { path, is_program, bias, segments: segments.collect() });
        0
    }
    let mut list = Vec::<Object>::new();
    // SAFETY: `note` only runs during this call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut list).cast()) };
    list
}

/// The innermost return addresses outside this library, and zeros where the stack ends.
pub fn callers<const COUNT: usize>() -> [u64; COUNT] {
    extern "C" fn note<const COUNT: usize>(frame: *mut c_void, found: *mut c_void) -> c_int {
        // SAFETY: the unwinder gives a valid frame, and `found` is the array below.
        let (address, found) = unsafe { (_Unwind_GetIP(frame) as u64, &mut *found.cast::<[u64; COUNT]>()) };
        if let Some(free) = found.iter_mut().find(|slot| **slot == 0).filter(|_| !is_ours(address)) {
            *free = address;
        }
        (found[COUNT - 1] != 0).into()
    }
    let mut found = [0; COUNT];
    // SAFETY: `note` only runs during this call.
    unsafe { _Unwind_Backtrace(note::<COUNT>, (&raw mut found).cast()) };
    found
}

/// Shows each aligned word in the static variables of the other objects.
pub fn visit_static_words(mut visit: impl FnMut(u64)) {
    let segments = all().into_iter().flat_map(|object| object.segments);
    for (Range { start, end }, _) in segments.filter(|(at, is_data)| *is_data && !is_ours(at.start)) {
        let first = start.next_multiple_of(8);
        for word in 0..end.saturating_sub(first).min(MOST_SCANNED_BYTES) as usize / 8 {
            // SAFETY: the word is in a loaded segment, and any value that another thread leaves there will do.
            visit(unsafe { (first as *const u64).add(word).read_volatile() });
        }
    }
}

/// A library may have gigabytes, of which its line tables are a small part.
pub fn map_file(path: &Path) -> Option<Mmap> {
    // SAFETY: the loader has the file mapped too, so the process already relies on it not to change.
    unsafe { Mmap::map(&File::open(path).ok()?) }.ok()
}
