//! Lists the files that `init` writes by walking the tree, so that the two cannot differ.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut files = vec!["matrix.toml".to_owned()];
    collect("suites/include", &mut files)?;
    for suite in entries("suites")? {
        if in_project(&suite).join("suite.toml").exists() {
            collect(&suite, &mut files)?;
        }
    }
    println!("cargo::rerun-if-changed=.");

    let rows = files.iter().map(|file| {
        format!("({file:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../\", {file:?}))),\n")
    });
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("files.rs"), format!("&[\n{}]", rows.collect::<String>()))
}

fn in_project(path: &str) -> PathBuf {
    Path::new("..").join(path)
}

/// Sorted, and without the hidden and backup files that editors leave.
fn entries(folder: &str) -> io::Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(in_project(folder))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && !name.ends_with('~') {
            paths.push(format!("{folder}/{name}"));
        }
    }
    paths.sort();
    Ok(paths)
}

/// Host crates stay out, since they are compiled into the program.
fn collect(path: &str, files: &mut Vec<String>) -> io::Result<()> {
    if in_project(path).is_file() {
        files.push(path.to_owned());
    } else if !in_project(path).join("Cargo.toml").exists() {
        entries(path)?.iter().try_for_each(|entry| collect(entry, files))?;
    }
    Ok(())
}
