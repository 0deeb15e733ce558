//! CMake projects and their CTest tests.

use crate::project::{Project, assert_has};

fn project() -> Project {
    let project = Project::empty();
    project.write("CMakeLists.txt", include_str!("fixture/CMakeLists.txt"));
    project.call("init --cmake", 0);
    project.write("suite.toml", &(project.read("suite.toml") + "exclude_labels = 'slow'\n"));
    project
}

#[test]
fn the_properties_of_tests_are_honoured() {
    assert_eq!(
        project().run("--target gfx942 --jobs 3", 1).rows(&["case", "verdict"]),
        [
            "environment pass",
            "fails-as-it-should pass",
            "passes-but-should-not fail",
            "skips skip",
            "disabled skip",
            "matches pass",
            "matches-badly fail",
            "sleeps timeout",
            "missing fail",
            "start pass",
            "client pass",
            "stop pass",
            "broken-setup fail",
            "stranded fail",
            "locked-1 pass",
            "locked-2 pass",
            "serial pass",
        ]
        .map(|row| format!("ctest/{row}"))
    );
}

#[test]
fn a_selected_test_brings_its_fixtures() {
    let run = project().run("--target gfx942 --case ctest/client --repeat 2", 3);
    assert_eq!(run.rows(&["case", "verdict"]), ["ctest/start pass", "ctest/client pass", "ctest/stop pass"]);
}

#[test]
fn init_needs_a_cmake_project() {
    assert_has(&Project::empty().call("init --cmake", 2), "CMakeLists.txt");
}
