//! Globs that match nothing, down to single tests.

use crate::project::{Project, assert_has, script};

/// The case `unit` has the tests `a` and `b`. Only a second suite has the case `elsewhere`.
fn with_tests(matrix: &str) -> Project {
    let write =
        "echo '<testsuite><testcase name=\"a\"/><testcase name=\"b\"/></testsuite>' >\"{work}/out.xml\"";
    let project = Project::host_commands(matrix, &(script("unit", write) + "junit = '{work}/out.xml'"));
    project.write("matrix.toml", &project.read("matrix.toml").replace("'demo'", "['demo', 'other']"));
    project.write(
        "other/suite.toml",
        &format!("name = 'other'\nkind = 'command'\n{}", script("elsewhere", "true")),
    );
    project
}

#[test]
fn every_glob_on_the_command_line_must_match() {
    let project = with_tests("");
    assert_eq!(project.run("--case unit/a --case 'else*'", 0).column("case"), ["unit/a", "elsewhere"]);
    let run = project.run("--case unit/a --case unit/typo", 2);
    assert_has(&run.printed, "No case or test matches `unit/typo`");
    assert_eq!(run.json["status"], "incomplete");
    project.call(&format!("report {}", run.folder), 2);
    assert_has(&project.call(&format!("gate {} --partial", run.folder), 1), "`unit/typo`, which matches no");
    project.run("--case unit/typo", 2);
    for command in ["run", "list"] {
        let printed = project.call(&format!("{command} --suite demo --case unit --case elsewhere"), 2);
        assert_has(&printed, "no case matches `elsewhere`");
    }
}

#[test]
fn a_glob_in_the_matrix_that_matches_no_test_gets_a_warning() {
    let project =
        with_tests("[[exclude]]\ncase = ['unit/b', 'unit/c']\n[[expect]]\ncase = '*/d'\nreason = 'r'");
    let warnings =
        ["matrix.toml:5: no case or test matches `*/d`", "matrix.toml:3: no case or test matches `unit/c`"];
    assert_eq!(project.run("", 0).json["warnings"], serde_json::json!(warnings));
    assert_eq!(project.run("--suite other", 0).json["warnings"], serde_json::json!([]));
}

#[test]
fn every_glob_must_match_in_a_stored_run_too() {
    let project = with_tests("");
    project.call("run --out reports/one", 0);
    for command in ["history", "replay reports/one"] {
        assert_has(
            &project.call(&format!("{command} --case unit/a --case typo"), 2),
            "no case matches `typo`",
        );
    }
    project.call("history --case unit --case elsewhere", 0);
}
