//! Replaces the manifest of a real bundle, then unpacks and plans it.

#![no_main]

use std::path::PathBuf;
use std::{env, fs};

use gfxmatrix_build::load_matrix;
use gfxmatrix_config::{DeviceChoice, Plan, Selection};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = PathBuf::from(env::var_os("FUZZ_FOLDER").expect("fuzz/run sets FUZZ_FOLDER"));
    fs::write(folder.join("bundle/bundle.json"), bytes).unwrap();
    if let Ok(matrix) = load_matrix(&folder.join("bundle"), &[]) {
        drop(Plan::new(&matrix, &Selection::default(), DeviceChoice::Emulator));
    }
    // Each manifest unpacks to a tree of its own.
    drop(fs::remove_dir_all(folder.join("cache")));
});
