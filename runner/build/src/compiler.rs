//! Finds a clang that can build and link for AMD GPUs.

use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxmatrix_config::{Compiler, Error, GOOD_MAJOR, IN_ROCM, NoCompiler, Result};
use itertools::Itertools;

const VERSIONED_NAMES: std::ops::RangeInclusive<u32> = 15..=40;

const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// The first candidate that is new enough, or else the newest.
pub fn discover() -> Result<Compiler, NoCompiler> {
    let (mut older, mut refusals) = (Vec::new(), Vec::new());
    for path in candidates() {
        match probe(&path) {
            Ok(compiler) if compiler.major >= GOOD_MAJOR => return Ok(compiler),
            Ok(compiler) => older.push(compiler),
            Err(cause) => refusals.push(format!("{} {cause}", path.display())),
        }
    }
    older.into_iter().rev().max_by_key(|compiler| compiler.major).ok_or(NoCompiler(refusals))
}

/// The error completes a sentence that starts with the compiler's name.
pub fn probe(path: &Path) -> Result<Compiler, String> {
    let listing = ask(path, &["--target=amdgcn-amd-amdhsa", "-nogpulib", "--print-supported-cpus"])?;
    let version = listing.lines().find(|line| line.contains("clang version ")).ok_or("is not a clang")?;
    let number = version.split("clang version ").last().and_then(|rest| rest.split('.').next());
    let major = number.and_then(|number| number.parse().ok()).ok_or("states no version")?;
    let processors = listing.split_whitespace().filter(|it| it.starts_with("gfx")).map_into().collect_vec();
    if processors.is_empty() {
        return Err("was built without the AMDGPU back end".to_owned());
    }
    let linker = which::which(ask(path, &["-print-prog-name=lld"])?.trim())
        .map_err(|_| format!("lacks its linker; install lld {major}"))?;
    Ok(Compiler { path: path.to_owned(), version: version.trim().to_owned(), linker, major, processors })
}

/// The path of the `chosen` compiler, or else of the one that a run would find, if any.
pub fn find_compiler(chosen: Option<&Path>) -> Result<Option<PathBuf>> {
    let Some(name) = chosen else { return Ok(discover().ok().map(|compiler| compiler.path)) };
    let path = which::which(name).ok().and_then(|path| std::path::absolute(path).ok());
    let compiler = path.ok_or("was not found".to_owned()).and_then(|path| probe(&path));
    let unusable = |cause| Error::Usage(format!("the compiler {} {cause}", name.display()));
    Ok(Some(compiler.map_err(unusable)?.path))
}

/// ROCm's compiler first, then those on PATH.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let rocm = env::var_os("ROCM_PATH").map_or_else(|| PathBuf::from("/opt/rocm"), PathBuf::from);
    let in_rocm = IN_ROCM.map(|inner| rocm.join(inner));
    let versioned = VERSIONED_NAMES.rev().map(|major| format!("clang-{major}").into());
    let names = in_rocm.into_iter().chain(["amdclang".into(), "clang".into()]).chain(versioned);
    let found = names.filter_map(|name| std::path::absolute(which::which(name).ok()?).ok());
    found.unique_by(|path| path.canonicalize().ok())
}

fn ask(compiler: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = gfxmatrix_process::query(duct::cmd(compiler, arguments).stderr_to_stdout(), PROBE_TIMEOUT);
    let output = output.map_err(|error| format!("cannot be run: {error}"))?.ok_or("does not answer")?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
