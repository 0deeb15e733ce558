//! What gtest programs may do to their names, their output and their processes.

use super::{gtest, run_line};
use crate::project::{Project, Run, assert_has};

const PRINTERS: [&str; 3] = ["USUAL", "TERSE", "SILENT"];

fn known(case: &str) -> String {
    format!("[[expect]]\ncase = '{case}'\nverdict = 'fail'\nreason = 'known'\n")
}

/// Each result's case, verdict and cause.
pub(super) fn outcomes(run: &Run) -> Vec<String> {
    let causes = run.results().iter().map(|result| result["attempts"][0]["cause"].as_str().unwrap_or(""));
    let rows = run.rows(&["case", "verdict"]).into_iter().zip(causes);
    rows.map(|(row, cause)| format!("{} {cause}", row.trim_start_matches("unit/")).trim().to_owned())
        .collect()
}

#[test]
fn any_name_gets_its_own_verdict() {
    for printer in ["USUAL", "SILENT"] {
        let project =
            gtest("", &format!("tests = ['Named/*', 'Made up.*']\nenv = {{ ODD_NAMES = 1, {printer} = 1 }}"));
        assert_eq!(
            outcomes(&project.run("", 1)),
            [
                "Named/unsigned int.IsSigned fail",
                "Named/lib::half.IsSigned pass",
                "Named/a-b.IsSigned fail",
                "Named/a:b.IsSigned pass",
                "Named/a_b.IsSigned pass",
                "Named/a*b.IsSigned pass",
                "Named/a?b.IsSigned pass",
                "Named/x, y (z).IsSigned pass",
                "Named/é.IsSigned pass",
                "Made up.has  # signs pass",
                "Made up.twin pass",
                "Made up.twin #2 fail",
            ]
        );
    }
}

#[test]
fn a_wrapper_may_start_several_programs_or_one_twice() {
    let (case, program) = ("[[case]]\nname = 'unit'\ngtest = 'sh twice'", super::PROGRAM.display());
    let known = ["Known.Bug fail", "Known.Neighbour pass"];
    for (first, tests, wanted) in [
        ("", "Known.*", &known[..]),
        ("ODD_NAMES=1", "Known.*", &known),
        ("ODD_NAMES=1", "Made up.has*", &["Made up.has  # signs pass"]),
    ] {
        let project = Project::host_commands("", &format!("{case}\ntests = '{tests}'"));
        project.write("demo/twice", &format!("{first} '{program}' \"$@\"\n'{program}' \"$@\""));
        assert_eq!(outcomes(&project.run("", i32::from(wanted == known))), wanted);
    }
}

#[test]
fn a_wrappers_second_program_does_not_hide_how_the_first_ended() {
    let (case, program) = ("[[case]]\nname = 'unit'\ngtest = 'sh twice'", super::PROGRAM.display());
    let project = Project::host_commands("", &format!("{case}\ntests = 'Known.Neighbour'"));
    // The first lists its tests, but ends without running any.
    let early = format!("case $* in *list_tests*) '{program}' \"$@\";; *) '{program}' --help;; esac");
    project.write("demo/twice", &format!("{early}\n'{program}' \"$@\""));
    assert_has(&project.run("", 1).printed, "before gtest had finished");
}

#[test]
fn a_wrapper_that_goes_on_hides_no_program_that_failed() {
    let (case, program) = ("[[case]]\nname = 'unit'\ngtest = 'sh both'", super::PROGRAM.display());
    let project =
        Project::host_commands("", &format!("{case}\ntests = ['Known.Neighbour', 'DeathTest.StartsAgain']"));
    project.write("demo/leaks", &format!("'{program}' \"$@\"; case $* in *list_tests*) ;; *) exit 23; esac"));
    for (first, complaint) in [
        ("./absent \"$@\"", "exit code 127, but its wrapper went on"),
        ("absent \"$@\"", "something that it could not find"),
        ("cd absent && true", "something that it could not find"),
        ("sh -c 'exit 1' \"$@\"", "exit code 1, but its wrapper went on"),
        ("sh leaks \"$@\"", "exit code 23"),
        ("echo \"$@\" | grep -q -- --gtest_list_tests", ""),
    ] {
        project.write("demo/both", &format!("{first}\n'{program}' \"$@\""));
        assert_has(&project.run("", i32::from(!complaint.is_empty())).printed, complaint);
    }
}

#[test]
fn a_known_failure_does_not_cover_an_assertion_in_a_fixture() {
    let source = "struct Unready : testing::Test { // {
        void SetUp() override { if (true) { step('}', \"}\" /* } */); }
            ASSERT_TRUE(false); } };
        void Untidy::TearDown() { FAIL(); }
        TEST_F(Sound, SetUp) {
            FAIL(); }";
    let failure = |(name, line)| {
        format!("[ RUN      ] {name}\n../../demo/t.cpp:{line}: Failure\nno {line}\n[  FAILED  ] {name}")
    };
    let tests = [("A.Unready", 3), ("A.Untidy", 4), ("A.Sound", 6)]
        .map(|test| format!("*={}) echo '{}'; exit 1;;", test.0, failure(test)));
    let run = |keys: &str, code| {
        let case = "[[case]]\nname = 'unit'\ngtest = 'sh program'\nbatch = 1";
        let project = Project::host_commands(&(known("unit/*") + keys), case);
        project.write("demo/t.cpp", source);
        let listing = "*list_tests) printf 'A.\\n  Unready\\n  Untidy\\n  Sound\\n  Exits\\n';;
            *=A.Exits) echo '[ RUN      ] A.Exits'; echo 'no 3 at t.cpp:3'; exit 1;;";
        project.write("demo/program", &format!("case $* in {listing} {} esac", tests.join("\n")));
        outcomes(&project.run("", code))
    };
    assert_eq!(
        run("", 1),
        [
            "A.Unready fail not-started",
            "A.Untidy fail outside-test",
            "A.Sound fail",
            "A.Exits fail not-started"
        ]
    );
    let quoted = ["A.Unready fail", "A.Untidy fail outside-test", "A.Sound fail unexplained", "A.Exits fail"];
    assert_eq!(run("output = 'no 3'", 1), quoted);
}

#[test]
fn what_a_program_says_before_its_listing_is_no_test() {
    assert_has(&gtest("", "tests = 'Device found*'\nenv.ODD_NAMES = 1").run("", 1).printed, "selects none");
}

#[test]
fn a_program_that_hides_its_lines_gets_the_same_results() {
    for printer in &PRINTERS[1..] {
        let tests = "tests = ['Device.Correct', 'Device.Overflows', 'Host.*', 'Known.*', 'DeathTest.*']";
        let run = gtest("", &format!("{tests}\nenv.{printer} = 1")).run("", 1);
        assert_eq!(
            outcomes(&run),
            [
                "DeathTest.Forks pass",
                "DeathTest.StartsAgain pass",
                "DeathTest.Survives fail",
                "Device.Correct pass",
                "Device.Overflows fail",
                "Host.Passes pass",
                "Host.Aborts crash",
                "Host.Exits fail",
                "Host.Skips skip",
                "Host.DISABLED_Off skip",
                "Known.Bug fail",
                "Known.Neighbour pass",
            ],
            "{printer}"
        );
        assert_eq!(run.findings()[3..6], ["", "out-of-bounds:3", ""]);
    }
}

#[test]
fn a_summary_alone_is_enough() {
    let project = Project::host_commands("", "[[case]]\nname = 'unit'\ngtest = 'sh quiet.sh'");
    let script =
        "case $* in *list_tests*) printf 'S.\\n  a\\n  b\\n' ;; *) echo '[  PASSED  ] 1 test.' ;; esac";
    project.write("demo/quiet.sh", script);
    assert_eq!(outcomes(&project.run("", 0)), ["S.a pass", "S.b pass"]);
    project.write("demo/quiet.sh", &script.replace("1 test", "0 tests"));
    assert_eq!(outcomes(&project.run("", 1)), ["S.a fail not-started", "S.b fail not-started"]);
}

#[test]
fn a_shard_that_gets_no_test_passes() {
    let project = gtest("", "tests = 'Device.Correct'");
    assert_eq!(
        ["1/2", "2/2"]
            .map(|it| project.run(&format!("--shard {it}"), 0).results().len())
            .iter()
            .sum::<usize>(),
        1
    );
}

#[test]
fn death_tests_of_both_styles_keep_their_verdicts() {
    assert_eq!(gtest("", "tests = 'DeathTest.*'").run("", 1).column("verdict"), ["pass", "pass", "fail"]);
}

#[test]
fn a_trap_costs_only_the_test_that_does_not_expect_it() {
    for version in ["HIP_6", "HIP_7"] {
        let run = gtest("", &format!("tests = 'Trap.*'\nenv.{version} = 1")).run("", 1);
        assert_eq!(
            outcomes(&run),
            ["Trap.IsExpected pass", "Trap.IsNot crash", "Trap.IsOver pass"],
            "{version}"
        );
        assert_eq!(run.column("message")[2], "");
    }
}

#[test]
fn a_program_is_asked_for_its_lines_as_rocblas_wants() {
    let run = gtest("", "tests = ['Device.Correct', 'Host.Passes']\nenv.UNLESS_ASKED = 1").run("", 0);
    assert_eq!(run.column("evidence"), ["emulated", "compiled"]);
}

#[test]
fn a_known_failure_explains_nothing_else() {
    for printer in PRINTERS {
        let case = format!(
            "tests = ['Known.*', 'Leaks.*', 'BadSetUp.*', '*Down.Passes', 'Quits.*']\nenv.{printer} = 1"
        );
        let rows = outcomes(&gtest(&known("unit/Known.Bug"), &case).run("", 1));
        assert_eq!(
            rows[..5],
            [
                "Known.Bug fail",
                "Known.Neighbour pass",
                "Leaks.AtExit fail outside-test",
                "BadSetUp.Test fail not-started",
                "BadTearDown.Passes fail outside-test",
            ],
            "{printer}"
        );
        assert_has(&rows[5], "Quits.Test fail");
    }
}

#[test]
fn no_expectation_covers_a_failure_around_a_test() {
    for (case, wanted) in [
        ("tests = 'BadSetUp.*'", "BadSetUp.Test fail not-started"),
        ("tests = 'CrashingHelper.*'", "CrashingHelper.Fails crash outside-test"),
        ("tests = 'OverflowingTearDown.*'", "OverflowingTearDown.Fails fail outside-test"),
        ("tests = 'BadTearDown.Fails'", "BadTearDown.Fails fail outside-test"),
        ("tests = 'BadTearDown.Fails'\nenv.TERSE = 1", "BadTearDown.Fails fail outside-test"),
        ("tests = 'Known.Bug'\nenv.FAILS_AT_END = 1", "Known.Bug fail outside-test"),
        ("tests = 'Known.Bug'\nenv = { FAILS_AT_END = 1, SILENT = 1 }", "Known.Bug fail outside-test"),
    ] {
        assert_eq!(outcomes(&gtest(&known("unit/*"), case).run("", 1)), [wanted], "{case}");
    }
}

#[test]
fn tests_that_gtest_never_began_do_not_pass() {
    for printer in PRINTERS {
        let run = |variable, code| {
            gtest("", &format!("tests = 'Known.*'\nenv = {{ {variable} = 1, {printer} = 1 }}")).run("", code)
        };
        assert_eq!(run("SKIPS_ALL", 3).column("verdict"), ["skip"; 2], "{printer}");
        assert_eq!(run("FAILS_FAST", 1).column("verdict"), ["fail", "pass"], "{printer}");
    }
}

#[test]
fn a_program_starts_once_for_its_listing_and_once_for_each_job_slot() {
    // Half of these names are more than one argument can hold.
    for (variables, count, code, starts) in
        [("A = 1", 2400, 3, 3), ("SILENT = 1", 100, 3, 3), ("FAILS_AT_END = 1", 100, 1, 9)]
    {
        let project = gtest(
            "",
            &format!("tests = 'Many.*'\nenv = {{ MANY = {count}, STARTS = 'starts', {variables} }}"),
        );
        assert_eq!(
            project.run("--jobs 2", code).column("verdict"),
            vec![if code == 1 { "fail" } else { "pass" }; count]
        );
        assert_eq!(project.read("demo/starts").lines().count(), starts, "{variables}");
    }
}

#[test]
fn a_known_failure_in_a_result_file_explains_nothing_else() {
    let outcomes = |filter, variable| {
        let case = format!(
            "[[case]]\nname = 'unit'\n{}junit = '{{work}}/out.xml'\nenv.{variable} = 1",
            run_line(filter)
        );
        outcomes(&Project::host_commands(&known("unit/*"), &case).run("", 1))
    };
    assert_eq!(outcomes("BadTearDown.Fails", "A"), ["BadTearDown.Fails fail", "unit fail outside-test"]);
    assert_eq!(outcomes("Known.*", "FAILS_FAST"), ["Known.Bug fail", "Known.Neighbour fail not-started"]);
}
