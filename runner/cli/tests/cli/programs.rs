//! gtest programs, alone and through their JUnit files, on the drop-in runtime.

mod gtest;
mod junit;
mod pytest;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::project::{Project, assert_has, finish};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("device_tests");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixture/device_tests.cpp");
    let flags = ["-lgtest", "-ldl", "-pthread", "-o"];
    gfxmatrix_testing::run(Command::new("g++").arg(source).args(flags).arg(&program));
    program
});

/// A case's line that runs the fixture's tests that match `filter`, without listing them.
pub fn run_line(filter: &str) -> String {
    format!("run = [{:?}, '--gtest_filter={filter}', '--gtest_output=xml:{{work}}/out.xml']\n", *PROGRAM)
}

fn gtest(matrix: &str, case: &str) -> Project {
    let case = format!("[[case]]\nname = 'unit'\ngtest = [{:?}]\n{case}", *PROGRAM);
    Project::commands(&["gfx942"], &format!("timeout = '5m'\n{matrix}"), &case)
}

#[test]
fn each_test_gets_its_own_verdict_evidence_and_findings() {
    let project = gtest("", "tests = ['Device.*', 'Host.*']");
    let mut command = project.command("run --out out");
    finish(command.envs([("GTEST_TOTAL_SHARDS", "9"), ("GTEST_SHARD_INDEX", "1")]).spawn().unwrap(), 1);
    let run = project.stored("out");
    assert_eq!(
        run.rows(&["case", "verdict", "evidence"]),
        [
            "unit/Device.Correct pass emulated",
            "unit/Device.Overflows fail emulated",
            "unit/Device.Overshifts fail emulated",
            "unit/Device.Spins hang emulated",
            "unit/Device.StillCorrect pass emulated",
            "unit/Host.Passes pass compiled",
            "unit/Host.Aborts crash compiled",
            "unit/Host.Exits fail compiled",
            "unit/Host.Skips skip compiled",
            "unit/Host.DISABLED_Off skip compiled",
        ]
    );
    assert_eq!(run.findings()[..6], ["", "out-of-bounds:3", "shift:4", "livelock:5", "", ""]);
    assert_eq!(run.results()[0]["loaded"]["code_objects"][0]["target"], "gfx942");
    assert_has(&project.call("replay out --case '*Overflows'", 1), "Reproduced exactly");
}

#[test]
fn a_test_that_outlasts_its_timeout_is_the_only_one_lost() {
    let run =
        gtest("", "tests = 'Slow.*'\n[case.emulator]\ntimeout = 5\n[case.hardware]\ntests = '*'").run("", 1);
    assert_eq!(run.rows(&["case", "verdict"]), ["unit/Slow.Sleeps timeout", "unit/Slow.Follows pass"]);
}

#[test]
fn a_bad_exit_after_passing_tests_is_traced_to_its_test() {
    let run = gtest("", "tests = 'Late.*'").run("", 1);
    assert_eq!(run.column("verdict"), ["pass", "fail", "pass"]);
    assert_has(run.column("message")[1], "exit code 5");
}

#[test]
fn missing_code_is_unsupported_in_every_test_that_needs_it() {
    assert_eq!(gtest("", "tests = 'Foreign.*'").run("", 3).column("verdict"), ["unsupported"; 2]);
}

#[test]
fn missing_code_is_unsupported_in_every_test_of_a_result_file() {
    let case = format!("[[case]]\nname = 'unit'\n{}junit = '{{work}}/out.xml'", run_line("Foreign.*"));
    assert_eq!(Project::commands(&["gfx942"], "", &case).run("", 3).column("verdict"), ["unsupported"; 2]);
}

#[test]
fn a_failure_that_needs_the_tests_before_it_stays_a_failure() {
    assert_has(&gtest("", "tests = 'Order.*'").run("", 1).printed, "it did not fail alone");
    assert_eq!(gtest("", "tests = 'Order.*'\nbatch = 1").run("", 3).column("verdict"), ["pass"; 2]);
}

#[test]
fn rules_and_selections_reach_single_tests() {
    let matrix = "[[suppress]]\nkernel = 'overflows'\nreason = 'known'\n\
                  [[expect]]\ncase = 'unit/*Spins'\nverdict = 'hang'\nreason = 'known'\n\
                  [[exclude]]\ncase = 'unit/*Overshifts'";
    let run = gtest(matrix, "").run("--case 'unit/Device.*' --case unit/Host.Passes", 0);
    assert_eq!(run.column("verdict"), ["pass", "pass", "hang", "pass", "pass"]);
    assert_eq!(run.json["warnings"], serde_json::json!([]));
}

#[test]
fn host_tests_alone_prove_nothing_about_a_target() {
    assert_has(&gtest("", "tests = 'Host.Passes'").run("", 3).printed, "no kernel launch was observed");
}

#[test]
fn a_selection_of_no_tests_fails() {
    assert_has(&gtest("", "tests = 'Nothing.*'").run("", 1).printed, "the case selects none");
    assert_has(&gtest("", "").run("--case 'unit/Nothing.*'", 2).printed, "no case or test matches");
}

#[test]
fn repeats_find_a_flaky_test_and_its_seed_replays_it() {
    let project = gtest("", "tests = ['Seed.*', 'Late.Innocent']");
    let run = project.run("--repeat 3", 1);
    assert_eq!(run.column("verdict"), ["pass", "flaky"]);
    assert_eq!((&run.results()[1]["runs"], &run.results()[1]["failures"]), (&3.into(), &2.into()));
    assert_has(&project.call(&format!("replay {}", run.folder), 1), "Reproduced exactly");
}

#[test]
fn tests_from_a_result_file_get_their_own_findings() {
    let case =
        format!("[[case]]\nname = 'unit'\njunit = '{{work}}/out.xml'\n{}", run_line("Device.O*:Host.Passes"));
    let run = Project::commands(&["gfx942"], "timeout = '5m'", &case).run("", 1);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["fail emulated", "fail emulated", "pass compiled"]);
    assert_eq!(run.findings(), ["out-of-bounds:3", "shift:4", ""]);
}

#[test]
fn levels_apply_to_a_plain_command() {
    let case = format!("[[case]]\nname = 'plain'\n{}", run_line("Device.Overflows"));
    let project =
        Project::commands(&["gfx942"], "timeout = '5m'\n[checks]\nout-of-bounds = 'warning'", &case);
    assert_eq!(project.run("", 0).findings(), ["out-of-bounds:3"]);
    assert_eq!(project.run("--checks none", 0).findings(), [""]);
}
