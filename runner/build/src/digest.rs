//! Names contents by their hash.

use std::fs::File;
use std::path::Path;

/// 128 bits of BLAKE3, in hexadecimal.
pub fn digest(contents: &[u8]) -> String {
    blake3::hash(contents).to_hex()[..32].to_owned()
}

/// Reads piece by piece, since a test program may be huge.
pub fn file_digest(path: &Path) -> Option<String> {
    let hash = blake3::Hasher::new().update_reader(File::open(path).ok()?).ok()?.finalize();
    Some(hash.to_hex()[..32].to_owned())
}

/// Names a folder after whatever decides its contents.
pub fn short_digest(value: impl std::fmt::Debug) -> String {
    digest(format!("{value:?}").as_bytes())[..16].to_owned()
}
