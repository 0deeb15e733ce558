//! CMake projects and their CTest tests.

use std::process::Command;

use gfxmatrix_testing::run;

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
fn a_server_that_crashes_during_a_later_test_fails_the_setup() {
    let project = Project::host_commands("", "[[case]]\nname = 'c'\nctest = '.'");
    project.write(
        "demo/up.sh",
        "sh -c 'until test -e go; do sleep 0.05; done; kill -SEGV $$' >/dev/null 2>&1 &\necho $! >id",
    );
    project.write("demo/use.sh", ": >go; until grep -q ') Z' /proc/$(cat id)/stat; do sleep 0.05; done");
    project.write(
        "demo/CTestTestfile.cmake",
        "add_test(up sh up.sh)\nadd_test(use sh use.sh)\nset_tests_properties(up PROPERTIES FIXTURES_SETUP f)\n\
         set_tests_properties(use PROPERTIES FIXTURES_REQUIRED f)\n",
    );
    assert_eq!(project.run("", 1).column("verdict"), ["crash", "pass"]);
}

#[test]
fn commands_around_the_tests_count_as_under_ctest() {
    let checks = [
        ("test ! -e made", 1),
        ("test -e made", 0),
        ("! grep -q ^20000$ Testing/Temporary/LastTest.log*", 1),
        ("! grep -q '^Test Passed' Testing/Temporary/LastTest.log*", 1),
    ];
    for (check, code) in checks {
        let project = Project::host_commands("", "[[case]]\nname = 'c'\nctest = '.'");
        project.write("demo/check.sh", check);
        project.write(
            "demo/CTestTestfile.cmake",
            "add_test(t sh -c \"seq 40000 | tee made\")\nadd_test(u false)",
        );
        project.write(
            "demo/CTestCustom.cmake",
            "set(CTEST_CUSTOM_PRE_TEST \"rm -f made\")\nset(CTEST_CUSTOM_POST_TEST true \"sh check.sh\")\n\
             set(CTEST_CUSTOM_TESTS_IGNORE u)",
        );
        let last = if code == 0 { "pass" } else { "fail" };
        assert_eq!(project.run("", code).column("verdict"), ["pass", "pass", "skip", "pass", last]);
        let theirs = Command::new("ctest").current_dir(project.path("demo")).output().unwrap();
        assert_eq!(theirs.status.success(), code == 0);
    }
}

#[test]
fn a_test_that_the_project_ignores_is_skipped() {
    let project = Project::host_commands("", "[[case]]\nname = 'c'\nctest = '.'");
    project.write("demo/CTestTestfile.cmake", "add_test(t true)\nsubdirs(inner)");
    project.write("demo/inner/CTestTestfile.cmake", "add_test(\"u v\" false)");
    project.write("demo/CTestCustom.cmake", "set(CTEST_CUSTOM_TESTS_IGNORE \"u v\" absent)");
    assert_eq!(project.run("", 0).rows(&["case", "verdict"]), ["c/t pass", "c/u v skip"]);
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

/// `flags` configure it. Ninja itself is never needed, so a script answers for it.
fn fine_points(flags: &[&str], suite: &str) -> Project {
    let project = Project::host_commands("timeout = '5m'", suite);
    project.write("demo/CMakeLists.txt", include_str!("fixture/verdicts.cmake"));
    project.write("ninja.txt", "#!/bin/sh\necho 1.11.1\n");
    run(Command::new("install").args([project.path("ninja.txt"), project.path("ninja")]));
    let ninja = format!("-DCMAKE_MAKE_PROGRAM={}", project.path("ninja").display());
    run(Command::new("cmake")
        .args(["-S", "demo", "-B", "build", &ninja])
        .args(flags)
        .current_dir(project.path("")));
    project
}

/// What CTest itself says, in our words.
fn ctests_verdicts(project: &Project) -> Vec<String> {
    let output =
        Command::new("ctest").args(["-C", "Release", "-j8"]).current_dir(project.path("build")).output();
    let output = String::from_utf8(output.unwrap().stdout).unwrap();
    let words = [
        ("Passed", "pass"),
        ("Skipped", "skip"),
        ("Disabled", "skip"),
        ("Timeout", "timeout"),
        ("Exception", "crash"),
        ("***Failed", "fail"),
        ("***Not Run", "fail"),
    ];
    let row = |line: &str| {
        let (name, rest) = line.split_once(" Test ")?.1.split_once(": ")?.1.split_once(' ')?;
        Some(format!("ctest/{name} {}", words.iter().find(|(theirs, _)| rest.contains(theirs))?.1))
    };
    sorted(output.lines().filter_map(row))
}

fn sorted(rows: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut rows = Vec::from_iter(rows);
    rows.sort();
    rows
}

const CASE: &str = "[[case]]\nname = 'ctest'\nctest = '../build'\n";

#[test]
fn every_verdict_is_ctests() {
    let project = fine_points(&["-G", "Ninja Multi-Config"], CASE);
    let (theirs, ours) = (ctests_verdicts(&project), project.run("--jobs 8", 1).rows(&["case", "verdict"]));
    assert_eq!(ours[ours.len() - 2..], ["ctest/twin pass", "ctest/twin #2 fail"]);
    assert_eq!(sorted(ours.iter().map(|row| row.replace(" #2", ""))), theirs);
}

#[test]
fn the_configuration_is_the_one_that_was_built_or_named() {
    let only = |project: &Project| project.run("--case 'ctest/only-*'", 1).column("case").concat();
    assert_eq!(
        only(&fine_points(&["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release"], CASE)),
        "ctest/only-release"
    );
    let project = fine_points(&["-G", "Ninja Multi-Config"], CASE);
    let write = |suite: String| {
        project.write("demo/suite.toml", &format!("name = 'demo'\nkind = 'command'\n{suite}"))
    };
    for suite in [format!("build = 'true --config Debug'\n{CASE}"), format!("{CASE}build_config = 'Debug'")] {
        write(suite);
        assert_eq!(only(&project), "ctest/only-debug");
    }
    write(format!("{CASE}build_config = 'Fast'"));
    assert_has(&project.run("", 1).printed, "the build has no configuration Fast");
}

#[test]
fn a_case_may_name_the_resources() {
    let project = fine_points(&["-G", "Ninja"], &format!("{CASE}resource_spec_file = 'ours.json'"));
    project.write("demo/ours.json", r#"{"local": [{"fpgas": [{"id": "0"}]}]}"#);
    project.run("--case ctest/unknown-resource", 0);
}
