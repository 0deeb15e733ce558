//! Compiles and launches kernels for this workspace's tests. Whatever goes wrong panics with its cause.

mod gpu;
mod llvm;

use std::path::{Path, PathBuf};

use gfxmatrix_isa::Target;

pub use gfxmatrix_instruction_tests::Random;
pub use gpu::Gpu;
pub use llvm::{compile, compile_file, diagnosis_flags, disassemble, host_compiler, llvm_tool, run};

/// One target for each instruction set and wave width.
pub const FAMILIES: [&str; 17] = [
    "gfx900",
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1010",
    "gfx1010:wave64",
    "gfx1030",
    "gfx1030:wave64",
    "gfx1100",
    "gfx1100:wave64",
    "gfx1151",
    "gfx1151:wave64",
    "gfx1201",
    "gfx1201:wave64",
    "gfx1250",
];

pub fn target(name: &str) -> Target {
    name.parse().unwrap()
}

pub fn families() -> impl Iterator<Item = Target> {
    FAMILIES.into_iter().map(target)
}

/// A path relative to `GFXMATRIX_SAMPLES`. A test that calls this is marked `ignore`.
pub fn sample(relative: &str) -> PathBuf {
    let path =
        Path::new(&std::env::var_os("GFXMATRIX_SAMPLES").expect("GFXMATRIX_SAMPLES is set")).join(relative);
    assert!(path.exists(), "GFXMATRIX_SAMPLES does not lead to {relative}");
    path
}

/// The rows of a sample that has one JSON value a line.
pub fn sample_rows(relative: &str) -> Vec<serde_json::Value> {
    std::fs::read_to_string(sample(relative)).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

/// The seeds to test: `GFXMATRIX_SEEDS=FIRST..END` if it is set, else the first `count`.
pub fn campaign(count: u64) -> std::ops::Range<u64> {
    let Ok(text) = std::env::var("GFXMATRIX_SEEDS") else { return 0..count };
    let range = text.split_once("..").and_then(|(first, end)| Some(first.parse().ok()?..end.parse().ok()?));
    range.expect("GFXMATRIX_SEEDS should look like 100..200")
}
