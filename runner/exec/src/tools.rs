//! Stands in for the programs of ROCm that builds call, on a machine that has only clang and HIP's headers.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use gfxmatrix_exec_protocol::VERSION_VARIABLE;
use gfxmatrix_results::{publish_with, shell_word};

use crate::runtime::leading;
use crate::{Error, Runtime};

const FILES: [(&str, &str); 3] = [
    ("hipcc", include_str!("../shims/hipcc")),
    ("hipcc.h", include_str!("../shims/hipcc.h")),
    ("rocm_agent_enumerator", include_str!("../shims/rocm_agent_enumerator")),
];
/// What `hipcc --version` says without headers.
const NEWEST_VERSION: [u32; 3] = [7, 2, 0];

/// What builds have to work with.
pub struct Tools<'a> {
    pub compiler: Option<&'a Path>,
    pub flags: &'a [String],
    /// `ROCM_PATH`, unless the flags name another.
    pub rocm: Option<&'a Path>,
    /// The user's choice.
    pub hip_version: Option<u8>,
}

pub struct InstalledTools {
    /// Here `-lamdhip64` means the chosen version of HIP, or else that of the headers.
    pub libraries: PathBuf,
    /// Our `hipcc`, unless there is another. It takes its default target from `GFXMATRIX_TARGET`.
    pub programs: Option<PathBuf>,
    hip_version: Option<u8>,
}

impl Tools<'_> {
    pub fn install(&self, runtime: &Runtime) -> Result<InstalledTools, Error> {
        let named = self.flags.iter().rev().find_map(|flag| flag.strip_prefix("--rocm-path="));
        let rocm = named.map(Path::new).or(self.rocm).unwrap_or(Path::new("/opt/rocm"));
        let own_major = headers_version(rocm).and_then(|[major, ..]| major.try_into().ok());
        let libraries = runtime.folder_for(self.hip_version.or(own_major));
        let is_absent = !rocm.join("bin/hipcc").exists() && which::which("hipcc").is_err();
        let compiler = self.compiler.filter(|_| is_absent);
        let programs =
            compiler.map(|compiler| self.write(runtime, compiler, rocm, &libraries)).transpose()?;
        Ok(InstalledTools { libraries, programs, hip_version: self.hip_version })
    }

    /// Gives their folder, which lies beside the runtime and is named after its contents.
    fn write(
        &self,
        runtime: &Runtime,
        compiler: &Path,
        rocm: &Path,
        libraries: &Path,
    ) -> Result<PathBuf, Error> {
        let version = headers_version(rocm);
        let rocm = version.map(|_| format!("--rocm-path={}", rocm.display()));
        let flags: Vec<_> = rocm.iter().chain(self.flags).map(|flag| shell_word(flag)).collect();
        let settings = [
            ("compiler", compiler.display().to_string()),
            ("version", version.unwrap_or(NEWEST_VERSION).map(|part| part.to_string()).join(".")),
            ("flags", flags.join(" ")),
            ("link_flags", shell_word(&format!("-L{}", libraries.display()))),
        ];
        let settings = settings.map(|(name, value)| format!("{name}={}\n", shell_word(&value))).concat();
        let files = FILES.into_iter().chain([("settings", &*settings)]);
        let digest = blake3::hash(files.clone().map(|(_, text)| text).collect::<String>().as_bytes());
        let folder = runtime.folder().join(format!("tools-{}/bin", &digest.to_hex()[..16]));
        for (name, text) in files {
            let path = folder.join(name);
            if !fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
                publish_with(&path, text.starts_with("#!"), |file| file.write_all(text.as_bytes()))
                    .map_err(Error::io(&path))?;
            }
        }
        Ok(folder)
    }
}

impl InstalledTools {
    /// The variables to set for a command. Search paths start with ours and go on as in this process.
    pub fn environment(&self, target: &str) -> Vec<(&'static str, OsString)> {
        let mut variables =
            vec![leading("LIBRARY_PATH", &self.libraries), ("GFXMATRIX_TARGET", target.into())];
        variables.extend(self.programs.iter().map(|folder| leading("PATH", folder)));
        variables.extend(self.hip_version.map(|major| (VERSION_VARIABLE, major.to_string().into())));
        variables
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
