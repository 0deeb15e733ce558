//! Commands that write a JUnit file, and end otherwise than their failed tests explain.

use super::gtest::outcomes;
use crate::project::{Project, script};

const FAILED: &str = "<testcase classname='m' name='known'><failure message='no'/></testcase>";

/// Every failure that can be declared is.
fn run(suite: &str, tests: &str, ending: &str, code: i32) -> Vec<String> {
    let case =
        script("unit", &format!("cp file \"{{work}}/out.xml\"; {ending}")) + "junit = '{work}/out.xml'";
    let project = Project::host_commands("[[expect]]\ncase = 'unit*'\nreason = 'known'", &case);
    project.write("demo/file", &format!("<{suite}>{FAILED}{tests}</{}>", suite.split(' ').next().unwrap()));
    outcomes(&project.run("", code))
}

#[test]
fn failed_tests_account_only_for_their_tools_usual_exit_code() {
    for (suite, ending) in [
        ("testsuite name='pytest'", "exit 1"),
        ("testsuite hostname='tbd'", "exit 42"),
        ("testsuites uuid='0'", "exit 100"),
    ] {
        assert_eq!(run(suite, "", ending, 0), ["m.known fail"]);
    }
    for (ending, whole) in [
        ("exit 2", "unit fail outside-test"),
        ("exit 42", "unit fail outside-test"),
        ("exit 134", "unit fail outside-test"),
        ("kill -SEGV $$", "unit crash outside-test"),
        ("echo '!!!!!! stopping after 1 failures !!!!!!'; exit 1", "unit fail outside-test"),
        ("echo '! _pytest.outcomes.Exit: no device !'; exit 1", "unit fail outside-test"),
        (
            "echo '  File \"/lib/_pytest/config/__init__.py\", line 1, in main'; exit 1",
            "unit fail outside-test",
        ),
        ("false --stop-on-failure", "unit fail outside-test"),
    ] {
        assert_eq!(
            run("testsuite name='pytest'", "<testcase time='0'/>", ending, 1),
            ["m.known fail", whole],
            "{ending}"
        );
    }
}

#[test]
fn a_missing_script_cannot_be_declared() {
    let failing = [
        "sh fails.sh gone.sh",
        "sh -c false",
        r#"sh -c "sh fails.s* >/dev/null""#,
        r#"sh -c "env true 2>/dev/null; false""#,
        r#"python3 -c "import subprocess; subprocess.run(\"false\", check=True)""#,
    ];
    let missing = [
        "sh gone.sh",
        "env A=1 sh -eu gone.sh",
        "env -C gone true",
        "python3 -m gone",
        "python3 -m unittest gone",
        "timeout 99 python3 gone.py",
        "make -f gone",
        "make -f fails.mk",
        "cmake -P gone.cmake",
        r#"sh -c "sh gone.sh""#,
        "cmake -E env A=1 gone",
        r#"sh -c "python3 -m gone >/dev/null 2>&1""#,
        r#"sh -c "./gone 2>/dev/null || exit 1""#,
        r#"python3 -c "import os; exit(os.system(\"gone 2>&-\") > 0)""#,
        r#"python3 -c "import subprocess; subprocess.run(\"gone\")""#,
        r#"sh -c "python3 gone.py >/dev/null 2>&1""#,
        r#"sh -c "./gone || exit 1""#,
        r#"sh -c ". ./gone.sh""#,
        r#"sh -c "cd gone && true""#,
        r#"bash -c "source gone.sh""#,
    ];
    let case = |(at, line)| format!("[[case]]\nname = 'unit/{at}'\nrun = '{line}'\n");
    let cases: String = failing.iter().chain(&missing).enumerate().map(case).collect();
    let project = Project::host_commands("[[expect]]\ncase = 'unit/*'\nreason = 'known'", &cases);
    project.write("demo/fails.sh", "exit 2");
    project.write("demo/fails.mk", "all:\n\t./gone");
    let row = |at| format!("{at} fail{}", if at < failing.len() { "" } else { " not-started" });
    assert_eq!(
        outcomes(&project.run("", 1)),
        (0..failing.len() + missing.len()).map(row).collect::<Vec<_>>()
    );
}

#[test]
fn errors_around_a_test_cannot_be_declared() {
    for (child, cause) in [
        ("<error message='collection failure'/>", "not-started"),
        ("<error message='failed on setup with \"E\"'/>", "not-started"),
        ("<error message='failed on teardown with \"E\"'/>", "outside-test"),
        ("<skipped message='Fixture dependency failed'/>", "not-started"),
    ] {
        let rows = run("testsuite", &format!("<testcase name='t'>{child}</testcase>"), "exit 1", 1);
        assert_eq!(rows[1], format!("t fail {cause}"));
    }
}

#[test]
fn a_test_that_some_attempt_leaves_out_is_no_pass() {
    let tests = "<testcase name=\"a\"/>$([ {seed} = 0 ] && echo '<testcase name=\"b\"/>' || echo '<testcase name=\"c\"/>')";
    let suite = script("unit", "sh write.sh {seed} > \"{work}/out.xml\"")
        + "junit = '{work}/out.xml'\n"
        + &script("skips", "[ {seed} = 0 ] || exit 77");
    let project = Project::host_commands("", &suite);
    project.write(
        "demo/write.sh",
        &format!("cat <<END\n<testsuite>{}</testsuite>\nEND", tests.replace("{seed}", "$1")),
    );
    project.run("", 0);
    assert_eq!(project.run("--repeat 2", 1).column("verdict"), ["pass", "flaky", "flaky", "flaky"]);
}
