//! Gate, compare, bisect and history.

mod bisect;
mod compare;
mod formats;
mod gate;
mod history;

use std::process::Command;

use serde_json::Value;

use crate::project::Project;

/// Runs `line` in a shell in the project, and returns what it printed.
#[track_caller]
fn shell(project: &Project, line: &str) -> String {
    let setup = "git() { command git -c user.name=test -c user.email=test@localhost \"$@\"; }";
    let output = Command::new("sh")
        .args(["-ec", &format!("{setup}; {line}")])
        .current_dir(project.path(""))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// What a command writes with `--json`.
#[track_caller]
fn json(project: &Project, line: &str, code: i32) -> Value {
    project.call(&format!("{line} --json answer.json"), code);
    serde_json::from_str(&project.read("answer.json")).unwrap()
}

/// A project whose cases each exit with the code in the file of their name.
fn with_exit_codes(matrix: &str, cases: &[&str]) -> Project {
    let script = |name: &&str| crate::project::script(name, &format!("exit $(cat {name} || echo 0)"));
    Project::host_commands(matrix, &String::from_iter(cases.iter().map(script)))
}

/// Makes a stored run seem to have started on this day.
fn backdate(project: &Project, run: &str, day: &str) {
    let name = format!("{run}/journal.jsonl");
    let mut journal = project.read(&name);
    let at = journal.find(r#""started":"2"#).unwrap() + r#""started":""#.len();
    journal.replace_range(at..at + day.len(), day);
    project.write(&name, &journal);
}
