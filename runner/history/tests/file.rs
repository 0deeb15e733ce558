//! The file itself: writers that meet, and files that are not ours.

use std::path::Path;

use gfxmatrix_history::{Cause, History};
use gfxmatrix_results::{Event, FORMAT, Header, Journal};

fn add(file: &Path, started: &str, case: &str) -> bool {
    let cell = serde_json::json!({
        "suite": "s", "case": case, "target": "t", "library": "", "toolchain": "k", "device": "emulator",
    });
    let header = Header { started: started.into(), ..Header::default() };
    let (folder, cells) = (file.with_file_name(started), vec![serde_json::from_value(cell).unwrap()]);
    _ = std::fs::remove_dir_all(&folder);
    Journal::create(&folder)
        .unwrap()
        .append(&Event::Started { format: FORMAT, header: header.into(), cells })
        .unwrap();
    History::create(file).unwrap().add_runs(&[folder], false).unwrap().new == 1
}

#[test]
fn writers_that_meet_at_a_new_file_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (file, start) = (&folder.path().join("history"), &std::sync::Barrier::new(8));
    std::thread::scope(|scope| {
        for writer in 0..8 {
            scope.spawn(move || {
                start.wait();
                (0..4).for_each(|run| assert!(add(file, &format!("{run} {writer}"), "c")));
            });
        }
    });
    assert_eq!(History::open(file).unwrap().read(usize::MAX, &|_| true).unwrap().trends[0].points.len(), 32);
}

#[test]
fn a_later_state_of_a_run_replaces_the_earlier_and_names_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    let (file, name) = (folder.path().join("history"), "'); DROP TABLE runs; --\0é");
    assert_eq!([add(&file, "1", "c"), add(&file, "1", name)], [true, false]);
    let trends = History::open(&file).unwrap().read(9, &|_| true).unwrap().trends;
    assert_eq!(Vec::from_iter(trends.iter().map(|trend| &trend.cell.case)), [name]);
}

#[test]
fn a_newer_history_and_a_foreign_database_are_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [newer, foreign] = ["newer", "foreign"].map(|name| folder.path().join(name));
    add(&newer, "1", "c");
    let refusal = |file: &Path, change: &str| {
        rusqlite::Connection::open(file).unwrap().execute_batch(change).unwrap();
        History::create(file).err().unwrap().cause
    };
    assert!(matches!(refusal(&newer, "PRAGMA user_version = 2"), Cause::Newer(2)));
    assert!(matches!(refusal(&foreign, "CREATE TABLE mine (a)"), Cause::Foreign));
}
