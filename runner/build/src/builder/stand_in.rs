//! CMake packages that join HIP's headers to our runtime, for a machine that has only the headers.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{Error, Result};
use gfxmatrix_exec::{InstalledTools, headers_version};
use itertools::Itertools;

use super::Builder;
use crate::digest::digest;

const PACKAGE: &str = include_str!("hip-config.cmake");
const VERSION_CHECK: &str = include_str!("hip-config-version.cmake");

/// Returns the folder to put on `CMAKE_PREFIX_PATH`.
pub(super) fn for_rocm(builder: &Builder, rocm: &Path, tools: &InstalledTools) -> Result<PathBuf> {
    let headers = rocm.join("include");
    let package = (PACKAGE.replace("@HEADERS@", &headers.to_string_lossy()))
        .replace("@RUNTIME@", &tools.libraries.to_string_lossy());
    // Without a version file, CMake refuses every request for a version.
    let check =
        headers_version(rocm).map(|parts| VERSION_CHECK.replace("@VERSION@", &parts.iter().join(".")));
    let name = digest(format!("{package}{check:?}{:?}", tools.programs).as_bytes());
    let root = builder.cache.folder.join(format!("rocm-{}", &name[..16]));
    for name in ["hip", "hip-lang", "hiprtc"] {
        let path = |end| root.join(format!("lib/cmake/{name}/{name}-config{end}.cmake"));
        builder.cache.put_text(&path(""), &package)?;
        check.iter().try_for_each(|check| builder.cache.put_text(&path("-version"), check))?;
    }
    match tools.programs.iter().try_for_each(|programs| symlink(programs, root.join("bin"))) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(Error::io(&root)(error)),
        _ => Ok(root),
    }
}
