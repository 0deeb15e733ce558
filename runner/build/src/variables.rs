//! The part of the environment that decides what compilers and build systems make.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use crate::context::Context;
use crate::digest::{digest, file_digest};
use crate::sources::{Stamp, is_under, variables_after};

/// Each names a program.
const TOOLS: &[&str] =
    &["CC", "CXX", "CPP", "FC", "AS", "AR", "LD", "HIPCC", "HIPCXX", "CUDACXX", "CUDAHOSTCXX"];
/// What build systems take from `PATH` when nothing names a program.
const USUAL_TOOLS: &[&str] =
    &["cc", "c++", "gcc", "g++", "clang", "clang++", "hipcc", "amdclang++", "nvcc", "ld"];
/// Each lists folders of headers or libraries.
pub(crate) const FOLDERS: &[&str] = &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];
const LINKING: &[&str] = &["LIBS", "LDLIBS", "LD_RUN_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"];
const ROCM: &[&str] = &["ROCM_PATH", "HIP_PATH", "HIP_CLANG_PATH", "HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH"];
const PLATFORM: &[&str] = &["HIP_PLATFORM", "HIP_COMPILER", "HIP_RUNTIME", "CUDA_PATH", "CUDA_HOME"];
const TARGETS: &[&str] = &["CUDAARCHS", "GPU_TARGETS", "AMDGPU_TARGETS", "HCC_AMDGPU_TARGET"];
const PREFIXES: &[&str] = &["CMAKE_", "HIPCC_", "NVCC_", "CCC_", "CLANG_", "PKG_CONFIG"];
/// These only say how many jobs to run.
const HARMLESS: &[&str] =
    &["MAKEFLAGS", "MFLAGS", "GNUMAKEFLAGS", "CARGO_MAKEFLAGS", "CMAKE_BUILD_PARALLEL_LEVEL"];

/// Ours, which every step inherits.
pub fn inherited() -> BTreeMap<String, String> {
    let matters = |name: &str| {
        [TOOLS, FOLDERS, LINKING, ROCM, PLATFORM, TARGETS].iter().any(|names| names.contains(&name))
            || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || name.ends_with("FLAGS")
            || name.ends_with("_ROOT")
    };
    let all = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    let all = all.filter(|(name, _)| matters(name) && !HARMLESS.contains(&name.as_str()));
    all.map(|(name, value)| (name, value.display().to_string())).collect()
}

/// Changes with any variable that the steps spell out as `$NAME`, and with the programs that they may call.
pub(crate) fn of_steps(lines: &[Vec<String>], context: &Context, folder: &Path) -> String {
    let names = lines.iter().flatten().flat_map(|word| variables_after("$", word));
    let values: Vec<_> = names.map(|name| context.get(&name)).collect();
    let chosen = TOOLS.iter().filter_map(|name| shlex::split(&context.get(name)?)).flatten();
    let programs = lines.iter().filter_map(|line| line.first().cloned()).chain(chosen);
    let path = [context.get("PATH"), env::var("PATH").ok()].map(Option::unwrap_or_default).join(":");
    let find = |name: String| which::which_in(name, Some(&path), folder).ok()?.canonicalize().ok();
    // What the steps themselves have made does not count.
    let build = Vec::from_iter(context.values.all().filter(|it| it.0 == "build").map(|it| it.1));
    let programs = programs.chain(USUAL_TOOLS.iter().map(|name| (*name).to_owned())).filter_map(find);
    let programs = programs.filter(|program| !is_under(program, &build));
    digest(format!("{values:?} {:?}", Vec::from_iter(programs.map(|it| identity(&it)))).as_bytes())
}

/// The shortest name that leads to this tool, so that another one on `PATH` is noticed too.
pub(crate) fn name_of_tool(tool: PathBuf) -> PathBuf {
    let name = tool.file_name().filter(|name| which::which(name).is_ok_and(|it| it == tool));
    name.map(PathBuf::from).unwrap_or(tool)
}

/// Changes when a tool is replaced, but not in another container of the same image.
pub(crate) fn identity(tool: &Path) -> String {
    let tool = which::which(tool).unwrap_or_else(|_| tool.into()).canonicalize().unwrap_or_default();
    match Stamp::of(&tool) {
        // A script gets a new date with each checkout.
        Some(stamp) if stamp.size < 1 << 20 => format!("{tool:?} {:?}", file_digest(&tool)),
        stamp => format!("{tool:?} {:?}", stamp.map(|it| (it.size, it.modified))),
    }
}
