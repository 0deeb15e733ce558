//! Stands in for the programs of ROCm that builds call, on a machine that has only clang and HIP's headers.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gfxmatrix_exec_protocol::publish;
use gfxmatrix_results::shell_word;

use crate::{Error, Runtime};

const FILES: [(&str, &str); 3] = [
    ("hipcc", include_str!("../shims/hipcc")),
    ("hipcc.h", include_str!("../shims/hipcc.h")),
    ("rocm_agent_enumerator", include_str!("../shims/rocm_agent_enumerator")),
];
/// What `hipcc --version` says without headers.
const NEWEST_VERSION: [u32; 3] = [7, 2, 0];

/// The tools take their default target from `GFXMATRIX_TARGET`.
pub struct Tools<'a> {
    pub compiler: &'a Path,
    pub flags: &'a [String],
    /// The folder whose `include` has HIP's headers.
    pub rocm: &'a Path,
    /// Where the linker finds the runtime.
    pub libraries: &'a Path,
}

impl Tools<'_> {
    /// Gives the folder to put on `PATH`, which lies beside the runtime and is named after its contents.
    pub fn install(&self, runtime: &Runtime) -> Result<PathBuf, Error> {
        let version = headers_version(self.rocm);
        let rocm = version.map(|_| format!("--rocm-path={}", self.rocm.display()));
        let flags: Vec<_> = rocm.iter().chain(self.flags).map(|flag| shell_word(flag)).collect();
        let settings = [
            ("compiler", self.compiler.display().to_string()),
            ("version", version.unwrap_or(NEWEST_VERSION).map(|part| part.to_string()).join(".")),
            ("flags", flags.join(" ")),
            ("link_flags", shell_word(&format!("-L{}", self.libraries.display()))),
        ];
        let settings = settings.map(|(name, value)| format!("{name}={}\n", shell_word(&value))).concat();
        let files = FILES.into_iter().chain([("settings", &*settings)]);
        let digest = blake3::hash(files.clone().map(|(_, text)| text).collect::<String>().as_bytes());
        let folder = runtime.folder().join(format!("tools-{}/bin", &digest.to_hex()[..16]));
        for (name, text) in files {
            let (path, mode) = (folder.join(name), if text.starts_with("#!") { 0o755 } else { 0o644 });
            if !fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
                publish(&path, text.as_bytes()).map_err(Error::io(&path))?;
            }
            if path.metadata().is_ok_and(|found| found.permissions().mode() & mode != mode) {
                fs::set_permissions(&path, PermissionsExt::from_mode(mode)).map_err(Error::io(&path))?;
            }
        }
        Ok(folder)
    }
}

/// The major, minor and patch number of the HIP whose headers are in a ROCm folder.
pub fn headers_version(rocm: &Path) -> Option<[u32; 3]> {
    let text = fs::read_to_string(rocm.join("include/hip/hip_version.h")).ok()?;
    let words: Vec<_> = text.split_whitespace().collect();
    let number = |part| {
        let name = format!("HIP_VERSION_{part}");
        words.windows(3).find(|words| words[..2] == ["#define", &name])?[2].parse().ok()
    };
    Some([number("MAJOR")?, number("MINOR")?, number("PATCH")?])
}
