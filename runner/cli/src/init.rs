//! Starts a project.

use std::fs;
use std::path::Path;

use gfxmatrix_config::{Error, Result, bail};
use itertools::Itertools;

/// Writes `files`, pairs of a path and its contents, under `folder`. If any would replace other contents,
/// it writes none.
pub fn init(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    let missing: Vec<_> = (files.iter().map(|(name, contents)| (folder.join(name), contents.as_bytes())))
        .filter(|(path, contents)| !fs::read(path).is_ok_and(|present| present == *contents))
        .collect();
    let taken = missing.iter().filter(|(path, _)| path.symlink_metadata().is_ok());
    let taken = taken.map(|(path, _)| format!("\n  {}", path.display())).join("");
    if !taken.is_empty() {
        bail!(Usage, "nothing was written, since these exist with other contents:{taken}");
    }
    missing.iter().try_for_each(|(path, contents)| {
        let parent = path.parent().unwrap_or(folder);
        fs::create_dir_all(parent).map_err(Error::io(parent))?;
        fs::write(path, contents).map_err(Error::io(path))
    })
}

const CMAKE_SUITE: &str = include_str!("cmake_suite.toml");
const CMAKE_MATRIX: &str = r#"targets = ["gfx90a", "gfx942", "gfx1100", "gfx1201"]
suites  = ["."]
"#;
/// For projects that enable CMake's HIP language.
const HIP_SETTINGS: &str = r#"        "-DCMAKE_HIP_COMPILER={compiler}", "-DCMAKE_HIP_COMPILER_ROCM_ROOT={rocm}",
        "-DCMAKE_HIP_ARCHITECTURES={arch}", "-DCMAKE_HIP_FLAGS={flags}","#;
/// For projects that compile HIP as C++.
const CPP_SETTINGS: &str = r#"        "-DCMAKE_CXX_COMPILER={compiler}", "-DCMAKE_CXX_FLAGS=-Qunused-arguments {flags}",
        "-DGPU_TARGETS={arch}", "-DAMDGPU_TARGETS={arch}","#;

/// Writes a matrix and a suite beside the `CMakeLists.txt` in `folder`.
pub fn init_from_cmake(folder: &Path) -> Result<()> {
    let path = folder.join("CMakeLists.txt");
    let lists =
        fs::read(&path).map_err(|cause| Error::Usage(format!("cannot read {}: {cause}", path.display())))?;
    let lists = String::from_utf8_lossy(&lists).lines().filter_map(|line| line.split('#').next()).join("\n");
    let find = |pattern| Some(regex_lite::Regex::new(pattern).ok()?.captures(&lists)?[1].to_owned());
    let name = find(r#"(?i)\bproject\s*\(\s*"?([\w.+-]+)"#).unwrap_or_else(|| "tests".to_owned());
    let has_hip = find(r"\b(?i:project|enable_language)\s*\([^)]*\b(HIP)[\s)]").is_some();
    let suite = CMAKE_SUITE
        .replace("NAME", &name)
        .replace("        # SETTINGS", if has_hip { HIP_SETTINGS } else { CPP_SETTINGS });
    init(folder, &[("matrix.toml", CMAKE_MATRIX), ("suite.toml", &suite)])
}
