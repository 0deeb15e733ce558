//! `--failed`, `--fail-fast`, `--no-capture` and profiles, and what other commands make of such runs.

use std::io::{BufRead, BufReader};

use super::{counting, ran, with_gtest};
use crate::project::{Project, assert_has, finish, script};

#[test]
fn only_what_failed_runs_again_and_such_a_run_proves_no_more() {
    let project = with_gtest("", &counting(3, "[ ! -e ../break-$0 ]"));
    ["break-1", "break-T.t4"].iter().for_each(|name| project.write(name, ""));
    project.call("run --out first", 1);
    let again = project.run("--failed first", 1);
    assert_eq!(again.rows(&["case", "verdict"]), ["unit/T.t4 fail", "1 fail"]);
    assert_eq!(project.run("--failed first --case 1", 1).column("case"), ["1"]);

    ["break-1", "break-T.t4", "demo/ran"]
        .iter()
        .for_each(|it| std::fs::remove_file(project.path(it)).unwrap());
    assert_has(&project.call("run --failed first --out fixed", 0), "only what failed in first");
    assert_eq!(ran(&project), ["1", "T.t4"]);
    assert_has(&project.call("gate fixed --partial", 1), "holds only what failed in first");
    assert_has(&project.call("merge --out merged fixed", 2), "made with --failed");
    assert_has(&project.call("run --resume --out fixed", 2), "--failed differs");
    project.call("run --resume --out fixed --failed first", 0);
    assert_has(&project.call("run --failed fixed", 2), "nothing to run again");

    project.write("demo/unit.sh", &project.read("demo/unit.sh").replace(" 4 ", " "));
    assert_eq!(project.run("--failed first", 3).rows(&["case", "verdict"]), ["unit/T.t4 not-run", "1 pass"]);
    project.write(
        "demo/suite.toml",
        &project.read("demo/suite.toml").replace("gtest = ", "run = ").replace("batch = 2", ""),
    );
    let whole = project.run("--failed first", 3);
    assert_eq!(whole.rows(&["case", "verdict"]), ["unit/T.t4 not-run", "unit pass", "1 pass"]);
    project.write("demo/suite.toml", &project.read("demo/suite.toml").replace("0..2", "2..3"));
    assert_has(&project.call("run --failed first", 2), "is not in today's plan");
}

#[test]
fn a_rare_failure_meets_its_schedule_and_its_kind_of_device_again() {
    let body = "echo {seed} >> ../seeds; [ ! -e ../rare-{seed} ]";
    let project = Project::host_commands("", &script("c", body));
    project.run("--seed 5 --repeat 4 -j1", 0);
    project.write(&format!("rare-{}", project.read("seeds").lines().last().unwrap()), "");
    for flags in ["--repeat 4", "--until-failure"] {
        let first = project.run(&format!("--seed 5 -j1 {flags}"), 1).folder;
        assert_eq!(project.run(&format!("--failed {first}"), 1).column("verdict"), ["flaky"]);
    }
    let journal =
        project.read("run-1/journal.jsonl").replace(r#""device":"emulator""#, r#""device":"hardware""#);
    project.write("on-gpu/journal.jsonl", &journal);
    assert_eq!(project.run("--failed on-gpu", 3).column("verdict"), ["infra-error"]);
    assert_eq!(project.run("--failed on-gpu --device emulator", 1).column("verdict"), ["flaky"]);
}

#[test]
fn failing_fast_leaves_a_run_that_cannot_ship_until_it_is_resumed() {
    let matrix = "[[expect]]\ncase = '0'\nverdict = 'fail'\nreason = 'known'\n[[gate.waiver]]\nrule = 'failure'\nreason = 'any'";
    let body = "[ $0 = 2 ] && until [ -e ../go ]; do sleep 0.05; done";
    let project = Project::host_commands(matrix, &counting(3, body));
    project.call("run --fail-fast -j1 --out cut", 1);
    assert_eq!(project.stored("cut").column("verdict"), ["fail", "fail", "not-run"]);
    assert_has(&project.call("gate cut", 1), "incomplete");
    project.write("go", "");
    assert_eq!(project.run("--failed cut", 1).column("case"), ["1", "2"]);
    project.call("run --resume --out cut", 1);
    project.call("gate cut", 0);
}

#[test]
fn output_is_shown_while_the_case_runs_and_without_credentials() {
    let body = "printf 'https://ci:se'; sleep 0.2; echo cret@host; until [ -e ../go ]; do sleep 0.05; done; printf end";
    let project = with_gtest("", &script("c", body));
    let mut child = project.command("run --no-capture --out out").spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let before = Vec::from_iter(lines.by_ref().take_while(|line| line != "https://***@host"));
    project.write("go", "");
    let all = Vec::from_iter(before.into_iter().chain(lines));
    assert!(
        ["end", "[       OK ] T.t9 (0 ms)"].iter().all(|it| all.iter().any(|line| line == it)),
        "{all:?}"
    );
    finish(child, 0);
}

#[test]
fn a_profile_stands_for_its_flags() {
    let matrix = "[profile.quick]\ncase = ['0', '1']\nrepeat = 2\nchecks = 'none'\ndevice = 'emulator'";
    let project = Project::host_commands(matrix, &counting(3, ""));
    let quick = project.run("--profile quick", 0);
    assert_eq!(ran(&project), ["0", "0", "1", "1"]);
    assert_has(&quick.printed, "checks that were off");
    assert_has(&project.call(&format!("gate {}", quick.folder), 1), "filtered to case 0, 1");
    let other = project.run("--profile quick --case 2 --repeat 1 --checks all", 0);
    assert_eq!((other.column("case"), ran(&project).len()), (vec!["2"], 5));
    assert!(!other.printed.contains("checks that were off"));
    assert_has(&project.call("list --profile quik", 2), "did you mean `quick`?");
    project.write("matrix.toml", &project.read("matrix.toml").replace("repeat", "repeats"));
    assert_has(&project.call("list", 2), "unknown key `repeats`");
}
