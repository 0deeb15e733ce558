//! This process's address space, as the kernel lists it.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub struct Mapping {
    pub addresses: Range<u64>,
    pub is_executable: bool,
    pub file: Option<PathBuf>,
}

/// The readable ones, by address.
pub fn all() -> Vec<Mapping> {
    let listing = std::fs::read("/proc/self/maps").unwrap_or_default();
    listing.split(|byte| *byte == b'\n').filter_map(parse).collect()
}

fn parse(line: &[u8]) -> Option<Mapping> {
    let fields: Vec<_> = line.splitn(6, |byte| *byte == b' ').collect();
    let (start, end) = str::from_utf8(fields.first()?).ok()?.split_once('-')?;
    let permissions = fields.get(1).filter(|permissions| permissions.contains(&b'r'))?;
    let name = fields.get(5).map(|name| name.trim_ascii_start()).filter(|name| name.starts_with(b"/"));
    Some(Mapping {
        addresses: u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?,
        is_executable: permissions.contains(&b'x'),
        file: name.map(|name| OsStr::from_bytes(name).into()),
    })
}

/// How many bytes can be read from `address` on, and the file that is mapped there.
pub fn readable_from(address: u64) -> (usize, Option<PathBuf>) {
    let (mut end, mut file) = (address, None);
    for mapping in all() {
        if mapping.addresses.contains(&end) {
            file = if end == address { mapping.file } else { file };
            end = mapping.addresses.end;
        }
    }
    ((end - address) as usize, file)
}
