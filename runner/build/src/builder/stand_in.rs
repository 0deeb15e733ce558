//! CMake packages that join HIP's headers to our runtime, for a machine that has only the headers.

use std::fs;
use std::path::{Path, PathBuf};

use gfxmatrix_config::Error;
use itertools::Itertools;

use super::Builder;
use crate::digest::digest;

const PACKAGE: &str = include_str!("hip-config.cmake");
const VERSION_CHECK: &str = include_str!("hip-config-version.cmake");

/// Returns the folder to put on `CMAKE_PREFIX_PATH`.
pub(super) fn for_rocm(builder: &Builder, rocm: &Path) -> Result<PathBuf, Error> {
    let headers = rocm.join("include");
    let package = (PACKAGE.replace("@HEADERS@", &headers.to_string_lossy()))
        .replace("@RUNTIME@", &builder.runtime()?.folder().to_string_lossy());
    // Without a version file, CMake refuses every request for a version.
    let check = hip_version(&headers).map(|version| VERSION_CHECK.replace("@VERSION@", &version));
    let name = digest(format!("{package}{check:?}").as_bytes());
    let root = builder.cache.folder().join(format!("rocm-{}", &name[..16]));
    for name in ["hip", "hip-lang", "hiprtc"] {
        let path = |end| root.join(format!("lib/cmake/{name}/{name}-config{end}.cmake"));
        builder.cache.put_text(&path(""), &package)?;
        check.iter().try_for_each(|check| builder.cache.put_text(&path("-version"), check))?;
    }
    Ok(root)
}

fn hip_version(headers: &Path) -> Option<String> {
    let text = fs::read_to_string(headers.join("hip/hip_version.h")).ok()?;
    let number = |part| {
        let name = format!("HIP_VERSION_{part}");
        let (_, _, value) = text
            .split_whitespace()
            .tuple_windows()
            .find(|(word, next, _)| *word == "#define" && *next == name)?;
        value.parse::<u32>().ok()
    };
    Some(format!("{}.{}.{}", number("MAJOR")?, number("MINOR")?, number("PATCH")?))
}
