//! Tells what a file is for from its name.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::walk::is_generated;

const HEADERS: &[&str] = &["h", "hh", "hpp", "hxx", "cuh", "inc", "inl", "ipp", "tpp"];
const UNITS: &[&str] = &["c", "cc", "cpp", "cxx", "hip", "cu", "cl", "s", "f", "f90", "rs"];
const SCRIPTS: &[&str] = &["sh", "bash", "py", "pl", "toml", "in"];
const BUILD_FILES: &[&str] =
    &["CMakeLists.txt", "CMakePresets.json", "Makefile", "makefile", "GNUmakefile", "meson.build"];
/// What version control, editors and interpreters keep for themselves.
const CLUTTER: &[&str] =
    &[".git", ".hg", ".svn", ".cache", ".idea", ".vscode", ".DS_Store", "__pycache__", ".pytest_cache"];

fn has_extension(path: &Path, among: &[&str]) -> bool {
    path.extension().is_some_and(|found| among.iter().any(|it| found.eq_ignore_ascii_case(it)))
}

fn has_name(path: &Path, among: &[&str]) -> bool {
    among.iter().any(|name| path.ends_with(name))
}

pub fn is_compiled(path: &Path) -> bool {
    has_extension(path, HEADERS) || has_extension(path, UNITS)
}

/// It tells a build system what to make, and how.
pub fn is_build_file(path: &Path) -> bool {
    has_name(path, BUILD_FILES) || has_extension(path, &["cmake", "mk"])
}

pub fn is_script(path: &Path) -> bool {
    has_extension(path, SCRIPTS)
}

/// A script often has no extension, and a part of a makefile has any of several.
pub(super) fn may_hold_rules(path: &Path) -> bool {
    let is_makefile =
        has_extension(path, &["make", "mak", "inc"]) || has_name(&path.with_extension(""), BUILD_FILES);
    is_build_file(path) || is_script(path) || is_makefile || (path.extension().is_none() && !is_built(path))
}

pub fn is_code(path: &Path) -> bool {
    is_compiled(path) || is_build_file(path) || is_script(path)
}

/// An object or an archive.
pub fn is_linked(path: &Path) -> bool {
    is_object(path) || is_archive(path)
}

/// What compilers and build systems make, and read again in their next build.
pub fn is_built(path: &Path) -> bool {
    is_linked(path)
        || has_extension(path, &["d", "ninja", "gcda", "gcno"])
        || has_name(path, &[".ninja_deps", ".ninja_log"])
        || is_shared_library(path)
        // Another run may be watching who opens the rest.
        || (is_executable(path) && begins_with(path, b"\x7fELF"))
}

pub fn is_cmake_folder(path: &Path) -> bool {
    path.join("CMakeCache.txt").exists()
}

/// A linker copies it into programs.
pub fn is_archive(path: &Path) -> bool {
    has_extension(path, &["a"])
}

/// A compiler's output for one unit.
pub fn is_object(path: &Path) -> bool {
    has_extension(path, &["o", "hsaco", "co"])
}

pub fn is_shared_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".so") || name.contains(".so.")
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|status| status.mode() & 0o100 != 0)
}

pub fn begins_with(path: &Path, magic: &[u8]) -> bool {
    let mut first = vec![0; magic.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut first)).is_ok() && first == magic
}

pub(super) fn is_project(folder: &Path) -> bool {
    BUILD_FILES.iter().any(|name| folder.join(name).exists())
}

/// No source, and if it is a folder it holds none.
pub fn is_clutter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    has_name(path, CLUTTER)
        || has_extension(path, &["swp", "swo"])
        || name.ends_with('~')
        || name.starts_with(".nfs")
        || (path.is_dir() && (is_generated(path) || is_cmake_folder(path)))
}

/// A document, a log, a history, a command's answer in JSON, or a packed copy of the run or bundle beside it.
pub fn is_report(path: &Path, size: u64) -> bool {
    let is_answer = || crate::json::read(path).is_ok_and(|json| is_answer(&json));
    let is_job_log = || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"slurm-"));
    let is_packed =
        |end: &&str| path.to_string_lossy().strip_suffix(end).is_some_and(|it| is_generated(it.as_ref()));
    has_extension(path, &["md", "html", "log", "sqlite"])
        || has_name(path, &["nohup.out", "junit.xml"])
        || [".tar", ".tgz", ".tar.gz", ".tar.xz", ".tar.zst", ".zip"].iter().any(is_packed)
        || (has_extension(path, &["out"]) && is_job_log())
        || (has_extension(path, &["json"]) && size < 1 << 20 && is_answer())
}

fn is_answer(json: &serde_json::Value) -> bool {
    let answers =
        [["passed", "refusals"], ["format", "status"], ["conclusion", "suspects"], ["runs", "cells"]];
    let is_plan = ["runner", "shard", "targets"].iter().all(|key| json["include"][0].get(key).is_some());
    is_plan || answers.iter().any(|keys| keys.iter().all(|key| json.get(key).is_some()))
}
