//! A command that behaves badly costs its own case, and nothing more.

use std::process::Command;

use crate::project::{Project, Run, assert_has, finish, script, wait_for};

const DETACH: &str =
    "setsid sh -c 'echo $$ > child; exec sleep 600' & until test -s child; do sleep 0.01; done";

/// Runs `body` and then a good case in the same job slot.
fn run(body: &str, timeout: u32, verdict: &str) -> (Project, Run) {
    let cases = format!("{}timeout = {timeout}\n{}", script("bad", body), script("good", "true"));
    let project = Project::host_commands("", &cases);
    let run = project.run("--jobs 1", (verdict != "pass").into());
    assert_eq!(run.column("verdict"), [verdict, "pass"]);
    gfxmatrix_testing::run(Command::new("xmllint").arg("--noout").arg(project.path("run-0/junit.xml")));
    (project, run)
}

fn assert_child_is_gone(project: &Project) {
    assert!(!std::fs::exists(format!("/proc/{}", project.read("demo/child").trim())).unwrap());
}

#[test]
fn one_that_ignores_term() {
    assert_child_is_gone(&run(&format!("trap '' TERM INT HUP; {DETACH}; sleep 600"), 5, "timeout").0);
}

#[test]
fn one_that_leaves_a_detached_child_holding_its_pipe() {
    assert_child_is_gone(&run(DETACH, 300, "pass").0);
}

#[test]
fn one_that_signals_its_process_group() {
    run("kill -KILL 0", 300, "crash");
}

#[test]
fn one_that_never_stops_printing() {
    run("yes", 1, "timeout");
}

#[test]
fn one_that_prints_what_xml_forbids() {
    let (_, run) = run(r"printf 'a\000\033[31m]]>\377\357\277\276z'; false", 300, "fail");
    assert!(!run.printed.contains('\u{1b}'));
}

#[test]
fn one_that_prints_a_gigabyte() {
    let flood = "echo first; yes | head -c 1000000000; echo last; echo '<testcase/>' > \"{work}/out.xml\"";
    // The last case's parent is the worker, and the runner is the worker's.
    let peaks = "grep -h VmHWM /proc/$PPID/status /proc/$(awk '/^PPid/ { print $2 }' /proc/$PPID/status)/status > peaks";
    let cases = script("plain", flood)
        + &script("watched", flood)
        + "junit = '{work}/out.xml'\n"
        + &script("peaks", peaks);
    let project = Project::host_commands("timeout = '10m'", &cases);
    for result in &project.run("--jobs 1", 0).results()[..2] {
        let log = project.read(&format!("run-0/{}", result["log"].as_str().unwrap()));
        assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.len() < 100_000);
    }
    let peaks = project.read("demo/peaks");
    let kibibytes: Vec<u32> = peaks.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    assert!(kibibytes.len() == 2 && kibibytes.iter().sum::<u32>() < 100 << 10, "{peaks}");
}

#[test]
fn an_interrupt_ends_the_command_and_its_children() {
    let project =
        Project::host_commands("timeout = '10m'", &script("c", &format!("{DETACH}; touch ready; sleep 600")));
    let runner = project.command("run").spawn().unwrap();
    wait_for(|| project.path("demo/ready").exists().then_some(()));
    rustix::process::kill_process(rustix::process::Pid::from_child(&runner), rustix::process::Signal::INT)
        .unwrap();
    assert_has(&finish(runner, 3), "was interrupted");
    assert_child_is_gone(&project);
}
