//! Signals and killed processes.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::project::{Project, assert_has, cases, finish, script, wait_for};

/// Its second case runs until something stops it.
fn stuck_project() -> Project {
    let suite = cases(&["correct", "counts"], 8) + "[[case]]\nname = \"last\"";
    Project::new(&["gfx942"], "timeout = \"10m\"", &suite)
}

/// The fields of `/proc/ID/stat` from the state on.
fn status(id: i32) -> Option<Vec<String>> {
    let status = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    Some(status.rsplit_once(')')?.1.split_whitespace().map(str::to_owned).collect())
}

fn wait_until_gone(id: i32) {
    wait_for(|| status(id).is_none_or(|fields| fields[0] == "Z").then_some(()));
}

fn signal(id: i32, signal: Signal) {
    kill_process(Pid::from_raw(id).unwrap(), signal).unwrap();
}

/// Returns the runner and its worker, once that is busy with the endless case.
fn start_stuck(project: &Project) -> (Child, i32) {
    let runner = project.command("run --out out --jobs 1").spawn().unwrap();
    let journal = || fs::read_to_string(project.path("out/journal.jsonl")).ok();
    wait_for(|| journal().filter(|journal| journal.contains(r#"{"result":"#)));
    let ids =
        fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let worker =
        { ids }.find(|id| status(*id).is_some_and(|fields| fields[1] == runner.id().to_string())).unwrap();
    let user_ticks = || status(worker).unwrap()[11].parse::<u64>().unwrap();
    let before = user_ticks();
    wait_for(|| (user_ticks() > before + 2).then_some(()));
    (runner, worker)
}

#[test]
fn a_killed_worker_costs_one_case() {
    let project = stuck_project();
    let (runner, worker) = start_stuck(&project);
    signal(worker, Signal::KILL);
    assert_has(&finish(runner, 1), "SIGKILL");
    assert_eq!(project.stored("out").column("verdict"), ["pass", "crash", "pass"]);
}

#[test]
fn a_worker_that_aborts_on_the_emulator_is_our_fault() {
    let project = stuck_project();
    let (runner, worker) = start_stuck(&project);
    signal(worker, Signal::ABORT);
    assert_has(&finish(runner, 3), "our fault");
    assert_eq!(project.stored("out").column("verdict"), ["pass", "infra-error", "pass"]);
}

#[test]
fn an_interrupt_leaves_a_partial_report() {
    for interrupt in [Signal::INT, Signal::TERM] {
        let project = stuck_project();
        let (runner, worker) = start_stuck(&project);
        signal(runner.id() as i32, interrupt);
        assert_has(&finish(runner, 3), "was interrupted: 2 cases did not run");
        assert_eq!(project.stored("out").column("verdict"), ["pass", "not-run", "not-run"]);
        wait_until_gone(worker);
    }
}

#[test]
fn a_run_that_is_interrupted_while_it_looks_for_compilers_can_be_resumed() {
    let mut project = Project::host_commands("", &script("c", "true"));
    let real = gfxmatrix_testing::llvm_tool("clang");
    let slow = "[ -e asked ] || { echo $$ > asked; exec sleep 600; }";
    project.write("slow.txt", &format!("#!/bin/sh\n{slow}\nexec {} \"$@\"\n", real.get_program().display()));
    crate::libraries::shell(&project, "mkdir bin; install slow.txt bin/amdclang");
    project.search_path.insert_str(0, &format!("{}:", project.path("bin").display()));
    let runner = project.command("run --out out").env("ROCM_PATH", "/absent").spawn().unwrap();
    let compiler = wait_for(|| fs::read_to_string(project.path("asked")).ok()?.trim().parse().ok());
    // Ctrl-C reaches both.
    [runner.id() as i32, compiler].into_iter().for_each(|process| signal(process, Signal::INT));
    finish(runner, 3);
    finish(project.command("run --out out --resume").env("ROCM_PATH", "/absent").spawn().unwrap(), 0);
}

#[test]
fn a_killed_run_leaves_nothing_running_and_can_be_reported() {
    let project = stuck_project();
    let (mut runner, worker) = start_stuck(&project);
    runner.kill().unwrap();
    runner.wait().unwrap();
    wait_until_gone(worker);
    assert_has(&project.call("report out", 3), "was killed");
    assert_eq!(project.stored("out").column("verdict"), ["pass", "not-run", "not-run"]);
}

#[test]
fn even_a_detached_descendant_dies_with_the_runner() {
    let project = Project::new(&["gfx942"], "[toolchain.own]\ncompiler = \"./cc\"", &cases(&["correct"], 8));
    project.wrap_compiler("(setsid sh -c 'echo $$ > detached; exec sleep 600' &); sleep 600");
    let mut runner = project.command("run").spawn().unwrap();
    let detached =
        wait_for(|| fs::read_to_string(project.path("detached")).ok()?.strip_suffix('\n')?.parse().ok());
    runner.kill().unwrap();
    runner.wait().unwrap();
    wait_until_gone(detached);
}
