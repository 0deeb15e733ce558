//! From a program's options to clang's flags.

use std::path::Path;

use super::toolchain::Toolchain;
use crate::version::{major_version, minor_version};

const BASE_FLAGS: [&str; 9] = [
    "-x",
    "hip",
    "--offload-device-only",
    "--no-gpu-bundle-output",
    "-std=c++17",
    "-O3",
    "-gline-tables-only",
    // The code is then the same in every working folder.
    "-fdebug-compilation-dir=.",
    "-D__HIPCC_RTC__",
];
/// They mean nothing to clang, but code that also serves NVIDIA's compiler passes them.
const IGNORED: [&str; 4] =
    ["-hip-pch", "-default-device", "--device-as-default-execution-space", "-lineinfo"];
const ARCHITECTURE_OPTIONS: [&str; 3] = ["--gpu-architecture=", "--offload-arch=", "-arch="];

const WITH_HEADERS: &str = include_str!("with_headers.h");
const CORE: &str = include_str!("without_headers.h");
const TYPES: &str = include_str!("types.h");
const BEYOND_CORE: &str =
    concat!(include_str!("vectors.h"), include_str!("intrinsics.h"), include_str!("math.h"));

pub struct Options {
    pub flags: Vec<String>,
    /// What hiprtc supplies to every program.
    pub prelude: String,
    /// Those of a ROCm.
    pub has_headers: bool,
    pub makes_bitcode: bool,
}

impl Options {
    /// Ours come first, then the target's, the toolchain's and the program's, which may name another target.
    pub fn new(toolchain: &Toolchain, options: &[String]) -> Self {
        let mut target = toolchain.target.compiler_flags();
        if let Some(chosen) = options.iter().rev().find_map(|option| architecture(option)) {
            target[0] = format!("--offload-arch={chosen}");
        }
        let mut flags = [BASE_FLAGS.map(str::to_owned).to_vec(), target].concat();
        let rocm =
            std::env::var("ROCM_PATH").ok().filter(|path| Path::new(path).join("include/hip").exists());
        flags.extend(rocm.map(|path| format!("--rocm-path={path}")));
        flags.extend(toolchain.settings.compiler_flags.iter().cloned());
        let is_for_clang =
            |option: &&String| !IGNORED.contains(&option.as_str()) && architecture(option).is_none();
        flags.extend(options.iter().filter(is_for_clang).cloned());

        let has = |prefix: &str| flags.iter().any(|flag| flag.starts_with(prefix));
        let lanes = if has("-mwavefrontsize64") { 64 } else { toolchain.target.wave_size() };
        // Headers that merely happen to be installed are not used, since they may not suit the compiler.
        let (has_headers, makes_bitcode) = (has("--rocm-path") || has("--hip-path"), has("-fgpu-rdc"));
        // clang 22 has dropped these macros, and libraries then assume 64 lanes.
        flags.extend(["", "__"].map(|end| format!("-D__AMDGCN_WAVEFRONT_SIZE{end}={lanes}")));
        if !has_headers {
            flags.extend(["-nogpuinc", "-nogpulib"].map(str::to_owned));
        }
        let (first, last) = if has_headers { (WITH_HEADERS, "") } else { (CORE, BEYOND_CORE) };
        Self { flags, prelude: [first, &version_macros(), TYPES, last].concat(), has_headers, makes_bitcode }
    }
}

/// hiprtc states its own version, whichever release the headers are from.
fn version_macros() -> String {
    let (major, minor) = (major_version(), minor_version());
    let macros =
        [("_MAJOR", major), ("_MINOR", minor), ("_PATCH", 0), ("", major * 10_000_000 + minor * 100_000)];
    macros
        .map(|(part, value)| format!("#undef HIP_VERSION{part}\n#define HIP_VERSION{part} {value}\n"))
        .concat()
}

fn architecture(option: &str) -> Option<&str> {
    ARCHITECTURE_OPTIONS.iter().find_map(|prefix| option.strip_prefix(prefix))
}
