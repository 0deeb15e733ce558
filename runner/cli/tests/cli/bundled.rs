//! The real program, with the suites that it carries.

use crate::project::{Project, assert_has};

#[test]
fn init_gives_a_project_that_runs() {
    let project = Project::empty();
    project.call("init new", 0);
    let run =
        project.run("--matrix new/matrix.toml --target gfx942 --library '*@fixed' --case '*/surfels-42'", 0);
    assert!(run.column("verdict").iter().all(|verdict| *verdict == "pass"));
    assert_eq!(run.json["warnings"], serde_json::json!([]));
}

#[test]
fn init_overwrites_nothing() {
    let project = Project::empty();
    project.write("matrix.toml", "mine");
    assert_has(&project.call("init", 2), "matrix.toml");
    assert_eq!(project.read("matrix.toml"), "mine");
    assert!(!project.path("suites").exists());
}
