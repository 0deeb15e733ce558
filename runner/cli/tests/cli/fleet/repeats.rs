//! Repeats and hunts that are cut short.

use std::collections::HashSet;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::project::{Project, assert_has, finish, script, wait_for};

/// Each attempt notes its seed, and then does as `body` says for its number, from 1.
fn counting(body: &str) -> Project {
    let body = format!("echo $GFXMATRIX_SEED >>seeds; n=$(wc -l <seeds); {body}");
    Project::host_commands("", &script("c", &body))
}

/// Sends the signal once the attempt with this number has begun.
fn stop_at(project: &Project, flags: &str, number: usize, signal: Signal) -> std::process::Child {
    let runner = project.command(&format!("run --out out -j1 {flags}")).spawn().unwrap();
    let begun = || std::fs::read_to_string(project.path("demo/seeds")).unwrap_or_default().lines().count();
    wait_for(|| (begun() >= number).then_some(()));
    if signal == Signal::KILL {
        wait_for(|| project.read("out/journal.jsonl").contains("RARE").then_some(()));
    }
    kill_process(Pid::from_child(&runner), signal).unwrap();
    runner
}

#[test]
fn a_kill_loses_no_failure_and_resuming_counts_each_attempt_once() {
    let project = counting("case $n in 2) echo RARE; exit 1;; 3) sleep 600;; esac");
    stop_at(&project, "--repeat 6", 3, Signal::KILL).wait().unwrap();
    assert_has(&project.call("report out", 1), "RARE");
    project.call("run --out out -j1 --repeat 6 --resume", 1);
    let run = project.stored("out");
    let result = &run.results()[0];
    assert_eq!(
        (&result["verdict"], &result["runs"], &result["failures"]),
        (&"flaky".into(), &6.into(), &1.into())
    );
    assert_eq!(project.read(&format!("out/{}", result["log"].as_str().unwrap())), "RARE\n");
    // Only the attempt that was killed ran twice.
    let seeds = project.read("demo/seeds");
    assert_eq!((seeds.lines().count(), HashSet::<&str>::from_iter(seeds.lines()).len()), (7, 6));
}

#[test]
fn a_killed_hunt_keeps_its_failure() {
    let project = counting("[ $n != 2 ] || { echo RARE; exit 1; }");
    stop_at(&project, "--for 2h", 3, Signal::KILL).wait().unwrap();
    assert_has(&project.call("report out", 1), "cut short");
}

#[test]
fn a_hunt_that_is_cut_short_is_incomplete_until_it_is_resumed_to_its_end() {
    let project = counting("[ $n != 4 ] || sleep 600");
    let flags = "--for 2h --repeat 9";
    assert_has(&finish(stop_at(&project, flags, 4, Signal::TERM), 3), "Cut short: 1 case, after 3 attempts");
    assert_has(&project.call("gate out", 1), "--resume");
    assert_has(&project.call("run --out out -j1 --repeat 9 --resume", 2), "--for");
    project.call(&format!("run --out out -j1 {flags} --resume"), 0);
    assert_eq!(project.stored("out").results()[0]["runs"], 9);
    project.call("gate out", 0);
}

#[test]
fn a_resumed_hunt_takes_only_the_time_that_is_left() {
    let project = counting("[ $n != 2 ] || sleep 600");
    finish(stop_at(&project, "--for 2h", 2, Signal::TERM), 3);
    let journal = project.read("out/journal.jsonl");
    let (before, after) = journal.rsplit_once(r#""hunted":"#).unwrap();
    project.write(
        "out/journal.jsonl",
        &format!(r#"{before}"hunted":7200{}"#, &after[after.find('}').unwrap()..]),
    );
    project.call("run --out out -j1 --for 2h --resume", 0);
}

#[test]
fn a_result_files_tests_end_alike_whether_or_not_their_repeats_were_cut_short() {
    let (passes, skips) = ("y='<testcase name=\"y\"/>'", "y='<testcase name=\"y\"><skipped/></testcase>'");
    // The third attempt is cut short, and then runs again as the fourth.
    for (body, code, rows) in [
        (skips.to_owned(), 0, &["c/x pass 4", "c/y skip 0"][..]),
        (passes.to_owned(), 0, &["c/x pass 4", "c/y pass 4"]),
        (format!("[ $n -gt 2 ] || {passes}"), 1, &["c/x pass 4", "c/y flaky 3"]),
        (format!("[ $n = 2 ] || {passes}"), 1, &["c/x pass 4", "c/y flaky 4"]),
        (format!("{passes}; [ $n != 5 ] || code=9"), 1, &["c flaky 4", "c/x pass 4", "c/y pass 4"]),
    ] {
        let write = "echo \"<testsuite><testcase name='x'/>$y</testsuite>\" >$GFXMATRIX_WORK/r.xml";
        let project = counting(&format!("[ $n != 3 ] || sleep 600; {body}; {write}; exit ${{code:-0}}"));
        project.write("demo/suite.toml", &(project.read("demo/suite.toml") + "junit = '{work}/r.xml'\n"));
        finish(stop_at(&project, "--repeat 4", 3, Signal::TERM), 3);
        project.call("run --out out -j1 --repeat 4 --resume", code);
        let row = |it: &Value| format!("{} {} {}", it["case"], it["verdict"], it["runs"]).replace('"', "");
        let mut found = Vec::from_iter(project.stored("out").results().iter().map(row));
        found.sort();
        assert_eq!(found, rows, "{body}");
    }
}
