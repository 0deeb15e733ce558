//! Runs clang and LLVM's tools.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use gfxmatrix_isa::Target;

const PRELUDE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../instruction-tests/kernels/prelude.h");
const DEVICE_ONLY: [&str; 6] =
    ["-x", "hip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"];

/// `name-22` if it is on the path, else `name`.
pub fn llvm_tool(name: &str) -> Command {
    let versioned = format!("{name}-22");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = std::env::split_paths(&path).any(|folder| folder.join(&versioned).exists());
    Command::new(if is_installed { &versioned } else { name })
}

/// Gives the standard output of a command that must succeed.
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// clang for C++20, with the instruction tests' `prelude.h` included.
pub fn host_compiler() -> Command {
    let mut clang = llvm_tool("clang");
    clang.args(["-std=c++20", "-include", PRELUDE]);
    clang
}

/// Gives a code object with line tables. It is built at `-O2` unless `flags` say otherwise.
pub fn compile_file(path: impl AsRef<Path>, target: &Target, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("kernel.co");
    let mut clang = host_compiler();
    clang.args(DEVICE_ONLY).args(["-O2", "-gline-tables-only"]).args(target.compiler_flags()).args(flags);
    run(clang.arg(path.as_ref()).arg("-o").arg(&object));
    std::fs::read(object).unwrap()
}

/// As `compile_file`, for a file named `kernel.hip` that holds `source`.
pub fn compile(source: &str, target: &Target, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel.hip");
    std::fs::write(&path, source).unwrap();
    compile_file(path, target, flags)
}

/// What `llvm-objdump` makes of a code object.
pub fn disassemble(code: &[u8], target: &Target) -> String {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(code).unwrap();
    let mut features = format!("--mattr=+wavefrontsize{}", target.wave_size());
    if target.model().is_some_and(|model| model.isa.generation() >= gfxmatrix_isa::Generation::Gfx11) {
        features += ",+real-true16";
    }
    String::from_utf8(run(llvm_tool("llvm-objdump").args(["-d", &features]).arg(file.path()))).unwrap()
}

/// The flags of the diagnosis build.
pub fn diagnosis_flags() -> Vec<&'static str> {
    let header = concat!("--include=", env!("CARGO_MANIFEST_DIR"), "/../exec/shims/diagnosis.h");
    include_str!("../../exec/shims/diagnosis.flags").lines().chain([header]).collect()
}
