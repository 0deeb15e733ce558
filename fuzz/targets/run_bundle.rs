//! Replaces the manifest of a real bundle, then unpacks and plans it.

#![no_main]

use std::path::PathBuf;
use std::{env, fs};

use gfxmatrix_matrix::{DeviceChoice, Matrix, Plan, Selection};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = PathBuf::from(env::var_os("FUZZ_FOLDER").expect("fuzz/run sets FUZZ_FOLDER"));
    fs::write(folder.join("bundle/bundle.json"), bytes).unwrap();
    if let Ok(matrix) = Matrix::load(&folder.join("bundle"), &[]) {
        drop(Plan::new(&matrix, &matrix.narrowed(Selection::default()), DeviceChoice::Emulator));
    }
    // Each manifest unpacks to a tree of its own.
    drop(fs::remove_dir_all(folder.join("cache")));
});
