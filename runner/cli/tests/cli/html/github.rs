//! Annotations and the step summary.

use super::overrunning;
use crate::project::{Project, assert_has, finish, script};

/// The checkout is the folder above the project's.
fn on_github(project: &Project, line: &str, code: i32) -> String {
    let mut command = project.command(line);
    command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", project.path("step.md"));
    finish(command.env("GITHUB_WORKSPACE", project.path("..")).spawn().unwrap(), code)
}

/// The lines that GitHub's runner would obey.
fn commands(printed: &str) -> Vec<&str> {
    printed.lines().filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect()
}

#[test]
fn a_finding_annotates_its_line_and_the_summary_is_appended() {
    let project = overrunning();
    project.write("step.md", "earlier");
    let printed = on_github(&project, "run --out run", 1);
    let folder = project.path("").file_name().unwrap().display().to_string();
    let [annotation] = commands(&printed)[..] else { panic!("{printed}") };
    assert_has(
        annotation,
        &format!("::error file={folder}/demo/k.hip,line=2,title=demo%3A out-of-bounds at "),
    );
    assert_has(annotation, "%0Acases: a,b: 100%25%0A");
    assert!(project.read("step.md").starts_with("earlier\n**FAILED: 1 of 1 result"));

    assert!(commands(&project.call("report run", 1)).is_empty());
}

#[test]
fn names_and_output_are_no_commands() {
    let case = script("##[error]name", "echo '::error::one'; echo 'x ##[error]two'; exit 1");
    let printed = on_github(&Project::host_commands("", &case), "run --out run", 1);
    // What follows the start of a command is its data.
    let [annotation] = commands(&printed)[..] else { panic!("{printed}") };
    assert!(annotation.starts_with("::error title=demo%3A fail::"), "{annotation}");
    assert_has(&printed, r"\::error::one");
}

#[test]
fn a_summary_that_cannot_be_written_is_only_a_warning() {
    let project = Project::host_commands("", &script("passes", "true"));
    project.write("step.md/in-the-way", "");
    let printed = on_github(&project, "run --out run", 0);
    assert_has(&printed, "warning: cannot write the step summary");
    assert!(commands(&printed).is_empty());
}
