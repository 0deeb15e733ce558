//! Whatever journal opens must also be judged and written as `results.json`.

#![no_main]

use std::path::PathBuf;
use std::{env, fs, io};

use gfxmatrix_results::Journal;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = PathBuf::from(env::var_os("FUZZ_FOLDER").expect("fuzz/run sets FUZZ_FOLDER"));
    fs::write(folder.join("journal.jsonl"), bytes).unwrap();
    if let Ok(run) = Journal::read(&folder) {
        run.write_json(io::sink()).unwrap();
        for result in &run.results {
            std::hint::black_box((result.cell.case_and_test(), result.outcome.shown_verdict()));
        }
    }
});
