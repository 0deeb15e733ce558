//! `--resume`.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use super::{counting, ran, results_in_journal, wait_for_file, with_gtest};
use crate::project::{Project, assert_has, cases, finish, script, wait_for};

/// Returns once two cases are done, and the third waits for `demo/hold` to go.
fn start_held(project: &Project) -> Child {
    project.write("demo/hold", "");
    let runner = project.command("run --out out --jobs 1").spawn().unwrap();
    wait_for_file(project, "demo/held");
    wait_for(|| (results_in_journal(project, "out") == 2).then_some(()));
    runner
}

fn held_project() -> Project {
    Project::host_commands("", &counting(4, "while [ $0 = 2 -a -e hold ]; do touch held; sleep 0.05; done"))
}

#[test]
fn an_interrupted_run_goes_on_where_it_stopped() {
    let project = held_project();
    let runner = start_held(&project);
    assert_has(&project.call("run --out out --resume", 2), "still going");
    kill_process(Pid::from_child(&runner), Signal::INT).unwrap();
    finish(runner, 3);
    fs::remove_file(project.path("demo/hold")).unwrap();
    assert_has(&project.call("run --out out", 2), "--resume");
    for _ in 0..2 {
        assert!(!project.call("run --out out --resume", 0).contains("interrupted"));
        assert_eq!(ran(&project), ["0", "1", "2", "2", "3"]);
    }
    let run = project.stored("out");
    let logs: Vec<_> = run.column("log").iter().map(|log| project.read(&format!("out/{log}"))).collect();
    assert_eq!(logs.concat(), "case 0\ncase 1\ncase 2\ncase 3\n");
}

#[test]
fn only_the_rest_of_a_programs_tests_are_run() {
    let project = with_gtest("", "");
    project.write("demo/hold-T.t4", "");
    let mut runner = project.command("run --out out --jobs 1").spawn().unwrap();
    wait_for(|| (results_in_journal(&project, "out") == 4).then_some(()));
    runner.kill().unwrap();
    runner.wait().unwrap();
    super::kills::wait_until_nothing_runs_in(&project);
    fs::remove_file(project.path("demo/hold-T.t4")).unwrap();
    project.call("run --out out --resume", 0);
    let tests: Vec<_> = (0..10).map(|n| format!("T.t{n}")).collect();
    assert_eq!(ran(&project), tests);
    assert_eq!(
        project.stored("out").column("case"),
        tests.iter().map(|it| format!("unit/{it}")).collect::<Vec<_>>()
    );
}

#[test]
fn a_torn_line_costs_one_case_wherever_it_is_torn() {
    let project = Project::host_commands("", &counting(3, ""));
    project.call("run --out out --jobs 1", 0);
    let journal = project.read("out/journal.jsonl");
    let last = journal.rfind(r#"{"result":"#).unwrap();
    for (kept, tail, rerun) in
        [(last + 30, "", "2"), (last, "\0\0\0\0", "2"), (20, "", "0 1 2"), (0, "", "0 1 2")]
    {
        project.write("out/journal.jsonl", &format!("{}{tail}", &journal[..kept]));
        project.write("demo/ran", "");
        project.call("run --out out --resume", 0);
        assert_eq!(ran(&project).join(" "), rerun);
        assert_eq!(project.stored("out").column("verdict"), ["pass"; 3]);
    }
    let damaged = journal.replacen(r#"{"result":"#, r#"{"resul"#, 1);
    project.write("out/journal.jsonl", &damaged);
    assert_has(&project.call("run --out out --resume", 3), "journal.jsonl:3: the journal is damaged");
    assert_eq!(project.read("out/journal.jsonl"), damaged);
}

#[test]
fn a_changed_plan_is_refused() {
    let project = Project::new(&["gfx942", "gfx1100"], "", &cases(&["correct"], 8));
    project.call("run --out out --resume", 0);
    let journal = project.read("out/journal.jsonl");
    let refuse = |flags: &str, cause: &str| {
        assert_has(&project.call(&format!("run --out out --resume {flags}"), 2), cause);
        assert_eq!(project.read("out/journal.jsonl"), journal);
    };
    refuse("--seed 1", "--seed is 0 and 1");
    refuse("--repeat 2", "--repeat is 1 and 2");
    refuse("--checks none", "the checks differ");
    refuse("--target gfx942", "the selection differs");
    refuse("--shard 1/2", "the shard differs");
    refuse("--device both", "the cells or their devices differ");
    for (file, comment) in [("demo/late/factor.h", "// edited"), ("demo/suite.toml", "# edited")] {
        let before = project.read(file);
        project.write(file, &format!("{before}{comment}"));
        refuse("", &format!("{file} differs"));
        project.write(file, &before);
    }
    project.call("run --out out --resume", 0);
    assert_has(&project.call("run --resume", 2), "--out");
}

#[test]
fn a_case_that_dies_of_the_runs_own_term_has_not_crashed() {
    // As a batch system may: first the case, and then the runner.
    let project = Project::host_commands("", &script("waits", "echo $$ > new; mv new id; exec sleep 600"));
    let runner = project.command("run --out out").spawn().unwrap();
    wait_for_file(&project, "demo/id");
    let case = Pid::from_raw(project.read("demo/id").trim().parse().unwrap()).unwrap();
    kill_process(case, Signal::TERM).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(30));
    kill_process(Pid::from_child(&runner), Signal::TERM).unwrap();
    finish(runner, 3);
    assert_eq!(project.stored("out").column("verdict"), ["not-run"]);
}
