//! The journal reader on damaged input.

use std::fs::{self, File};
use std::process::Command;

use gfxmatrix_results::{Journal, JournalError};

use super::{counting, with_gtest};
use crate::damage::damaged;
use crate::project::{Project, assert_has};

const MUTANTS: u64 = 1500;

#[test]
fn any_damage_gives_a_run_or_an_error_and_never_a_panic() {
    let project = with_gtest("", &counting(2, "[ $0 = 0 ]"));
    project.call("run --out out --repeat 2", 1);
    let (original, folder) = (project.read("out/journal.jsonl"), project.path("out"));
    let (mut read, mut refused) = (0, 0);
    for mutant in 0..MUTANTS {
        let journal = damaged(&original, mutant);
        fs::write(folder.join("journal.jsonl"), &journal).unwrap();
        match Journal::read(&folder) {
            Ok(run) => {
                // No number in a journal can make more rows than it names.
                assert!(
                    run.results.len() <= journal.windows(7).filter(|it| it == br#""case":"#).count(),
                    "{mutant}"
                );
                run.write_json(std::io::sink()).unwrap();
                read += 1;
            }
            Err(JournalError::Io { source, .. }) => panic!("{mutant}: {source}"),
            Err(_) => refused += 1,
        }
    }
    assert!(read > MUTANTS / 10 && refused > MUTANTS / 10, "{read} were read, and {refused} refused");
}

#[test]
fn a_gigabyte_of_zeros_is_not_held_in_memory() {
    let project = Project::host_commands("", &counting(2, ""));
    project.call("run --out out", 0);
    let journal = File::options().append(true).open(project.path("out/journal.jsonl")).unwrap();
    journal.set_len(1 << 30).unwrap();
    let report = |code| {
        let mut limited = Command::new("sh");
        limited.args(["-c", "ulimit -d 262144; exec \"$0\" report out", env!("CARGO_BIN_EXE_gfxmatrix")]);
        let output = limited.current_dir(project.path("")).output().unwrap();
        assert_eq!(output.status.code(), Some(code));
        String::from_utf8(output.stderr).unwrap()
    };
    report(0);
    std::io::Write::write_all(&mut &journal, b"\n").unwrap();
    assert_has(&report(3), "this line holds no event");
}
