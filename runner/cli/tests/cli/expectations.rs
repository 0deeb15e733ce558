//! Known failures and canaries.

use crate::project::{Project, assert_has, cases, script};

/// A library with a good version and a canary that multiplies by `factor`.
fn with_canary(factor: u32, expect: &str) -> Project {
    let versions =
        format!("[versions.fixed]\n[versions.bad]\ndefines = [\"FACTOR={factor}\"]\ncanary = true");
    let suite = format!("library = \"lib\"\n{versions}\n[[case]]\nname = \"n{{count}}\"\ncount = [1, 8]");
    Project::new(&["gfx942", "gfx1100"], &format!("[[expect]]\nreason = \"on purpose\"\n{expect}"), &suite)
}

const CATCH: &str = "library = \"lib@bad\"\ntarget = \"gfx942\"\ncase = \"n8\"";

#[test]
fn a_canary_runs_only_where_declared_and_is_not_a_failure() {
    let project = with_canary(4, CATCH);
    let run = project.run("", 0);
    assert_eq!(run.column("verdict"), ["pass", "pass", "pass", "pass", "fail"]);
    assert_eq!([&run.results()[4]["expected"], &run.results()[4]["canary"]], [true, true]);
    assert_has(&run.printed, "lib@bad  caught  gfx942");
    assert!(!project.read("run-0/junit.xml").contains("<failure"));

    assert_eq!(project.run("--library 'lib@b*'", 0).results().len(), 1);
    assert_eq!(project.run("--library lib@bad", 1).results().len(), 4);
}

#[test]
fn an_uncaught_canary_fails_the_run() {
    let project = with_canary(3, CATCH);
    let run = project.run("", 1);
    assert_has(&run.printed, "canary not caught: matrix.toml:3 expects a failure, but the verdict is pass");
    assert_has(&project.read("run-0/junit.xml"), "<failure");
}

#[test]
fn a_canary_must_fail_in_the_declared_way() {
    for demand in ["verdict = \"hang\"", "finding = \"race\""] {
        let run = with_canary(4, &format!("{CATCH}\n{demand}")).run("--library 'lib@b*'", 1);
        assert_has(&run.printed, "canary caught in the wrong way");
    }
}

#[test]
fn a_canary_whose_check_is_off_is_skipped_unless_it_is_asked_for() {
    let project = with_canary(3, &format!("{CATCH}\nfinding = \"race\""));
    let run = project.run("--checks none", 0);
    assert_eq!(run.column("message")[4], "this canary needs the race check, which is off");
    assert_has(&run.printed, "lib@bad  1 case not run");
    assert_has(&project.run("--checks none --library lib@bad", 1).printed, "the race check is off");
}

#[test]
fn a_known_failure_is_accepted_and_an_unexpected_pass_is_not() {
    let matrix = "[[expect]]\ncase = \"overshifts\"\nreason = \"the mask is too narrow\"";
    let project = Project::new(&["gfx942", "gfx1100"], matrix, &cases(&["overshifts"], 64));
    let run = project.run("--target gfx942", 0);
    assert_has(&run.printed, "1 known fail");
    assert_has(&run.printed, "the mask is too narrow");
    assert_has(&project.run("", 1).printed, "unexpected pass: matrix.toml:3");
}

#[test]
fn an_entry_that_matches_nothing_in_the_whole_matrix_is_reported() {
    let matrix = "[[expect]]\ncase = \"wrong\"\nreason = \"r\"\n[[expect]]\ncase = \"wrnog\"\nreason = \"r\"";
    let run = Project::new(&["gfx942"], matrix, &cases(&["correct", "wrong"], 32)).run("--case correct", 0);
    let warning =
        "matrix.toml:6: this [[expect]] matches nothing: no case matches `wrnog`; did you mean `wrong`?";
    assert_eq!(run.json["warnings"], serde_json::json!([warning]));
    assert_has(&run.printed, warning);
}

#[test]
fn repeat_hunts_until_the_fault_shows_and_holds_a_pass_to_every_schedule() {
    let matrix = r#"
        [[expect]]
        case = "races"
        repeat = 500
        reason = "r"
        [[expect]]
        verdict = "pass"
        repeat = 30
        reason = "r""#;
    let run = Project::new(&["gfx942"], matrix, &cases(&["races", "correct"], 65)).run("", 0);
    assert_eq!([&run.results()[0]["failures"], &run.results()[1]["runs"]], [1, 30]);
    assert!(run.results()[0]["rate"].is_null());
}

#[test]
fn an_entry_covers_no_other_failure_than_the_one_that_it_declares() {
    let cases = script("crashes", "[ $GFXMATRIX_SEED = 0 ] && exit 1; kill -SEGV $$")
        + &script("fails-too", "[ $GFXMATRIX_SEED = 0 ] && kill -SEGV $$; exit 1")
        + "[[case]]\nname = 'missing'\nrun = './gone'";
    let entries = "[[expect]]\ncase = 'fails-too'\nverdict = 'crash'\nreason = 'r'\n\
                   [[expect]]\nverdict = 'fail'\nreason = 'r'";
    let project = Project::host_commands(entries, &cases);
    project.run("--case crashes --case fails-too", 0);
    let run = project.run("--repeat 3", 1);
    assert!(run.results().iter().all(|result| result["expected"] == false), "{}", run.printed);
    assert_has(&run.printed, "but the verdict is crash, and an attempt gave fail");
    assert_has(&run.printed, "since the test never started");
}

#[test]
fn an_entry_with_findings_covers_no_error_finding_of_another_kind() {
    let run = |keys: &str, code| {
        let matrix = format!("[[expect]]\nreason = 'r'\n{keys}");
        Project::new(&["gfx942"], &matrix, &cases(&["overshifts_and_spins"], 64)).run("", code).printed
    };
    assert_has(&run("finding = 'livelock'", 1), "with a finding of kind shift");
    run("finding = ['race', 'livelock', 'shift']", 0);
    run("finding = 'livelock'\n[checks]\nshift = 'warning'", 0);
}

#[test]
fn an_entry_with_output_covers_only_attempts_that_print_it() {
    let case = script("c", "echo wrong sum $GFXMATRIX_SEED.; false");
    let project = Project::host_commands("[[expect]]\noutput = 'wrong sum 0.'\nreason = 'r'", &case);
    project.run("", 0);
    let printed = project.run("--repeat 2", 1).printed;
    assert_has(&printed, r#"that prints "wrong sum 0.", but the verdict is fail, for another reason"#);
}
