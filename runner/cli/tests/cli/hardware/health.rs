//! Hangs, crashes and sick devices.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::host::{BUILT, GTESTS, Host, MI300, address, attempts, program};
use crate::project::{assert_has, finish, wait_for};

/// The first device is the one that a lone case takes.
fn two_gpus(matrix: &str, ailments: &str) -> Host {
    let host = Host::kernels(&[MI300; 2], &["gfx942"], matrix, &["one"]);
    host.afflict(0, ailments);
    host
}

fn on_both(first: &str, second: &str) -> [String; 2] {
    [format!("{first} on {}", address(0)), format!("{second} on {}", address(1))]
}

#[test]
fn a_hang_on_a_healthy_device_is_retried_elsewhere_and_is_flaky() {
    let host = two_gpus("timeout = 4", "hangs");
    let run = host.run("", 1);
    assert_eq!(run.rows(&["verdict", "message"]), ["flaky still running after 4s"]);
    assert_eq!(attempts(&run.results()[0]), on_both("timeout", "pass"));
    assert_eq!(host.devices(&["health"], 0), ["ok"; 2]);
}

#[test]
fn a_crash_with_nowhere_else_to_go_costs_only_its_case() {
    let host = Host::commands(
        1,
        "",
        &(crate::project::script("first", "kill -SEGV $$") + &program("next", "linked")),
    );
    assert_eq!(host.run("", 1).rows(&["verdict", "evidence"]), ["crash compiled", "pass hardware"]);
}

#[test]
fn a_sick_device_is_quarantined_across_runs_until_it_is_cleared() {
    let host = two_gpus("", "dies aborts");
    let run = host.run("", 0);
    assert_eq!((run.column("verdict"), &run.results()[0]["runs"]), (vec!["pass"], &1.into()));
    assert_eq!(attempts(&run.results()[0]), on_both("infra-error", "pass"));
    assert_has(&run.printed, "quarantined since");

    host.afflict(0, "");
    assert_eq!(attempts(&host.run("", 0).results()[0]), [format!("pass on {}", address(1))]);
    assert_eq!(host.devices(&["health"], 3), ["sick", "ok"]);
    assert_has(&host.call("devices --clear 0000:ff:00.0", 2), "these have: 0000:a0:00.0");
    assert_has(&host.call("devices --clear 0000:a0:00.0", 0), "reads back wrong");
    assert_eq!(attempts(&host.run("", 0).results()[0]), [format!("pass on {}", address(0))]);
}

#[test]
fn a_driver_crash_gives_infra_errors_and_keeps_the_first_log() {
    // In the first, the integrated GPU takes over. In the second, programs merely fail.
    for (ailments, cause) in [
        ("vanishes aborts", "another device answers in its place: Mock Card, gfx1036"),
        ("dies", "reads back wrong"),
    ] {
        let host = Host::commands(1, "", &(program("{n}", "linked") + "n = '1..4'"));
        host.afflict(0, ailments);
        let run = host.run("", 3);
        assert_eq!(run.column("verdict"), ["infra-error"; 4]);
        run.column("message").iter().for_each(|message| assert_has(message, cause));
        assert_eq!(host.log("launch").len(), 1);
        assert_eq!(host.read(&format!("out/{}", run.results()[0]["log"].as_str().unwrap())), "1 visible\n");
    }
}

#[test]
fn the_tests_that_a_sick_device_spoilt_run_again_elsewhere() {
    let host = Host::commands(2, "", &format!("[[case]]\nname = 'unit'\ngtest = [{:?}]", *GTESTS));
    host.afflict(0, "dies aborts");
    let run = host.run("", 0);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["pass compiled", "pass hardware", "pass compiled"]);
    assert_eq!(attempts(&run.results()[0]), [format!("pass on {}", address(0))]);
    assert_eq!(attempts(&run.results()[1]), on_both("infra-error", "pass"));
    assert_has(&host.read(&format!("out/{}", run.results()[1]["log"].as_str().unwrap())), "gave crash there");
}

#[test]
fn a_probe_that_never_answers_costs_only_its_device() {
    let host = two_gpus("[devices]\nprobe_timeout = 5", "mute");
    assert_eq!(attempts(&host.run("", 0).results()[0]), [format!("pass on {}", address(1))]);
    assert_has(&host.call("devices", 3), "libamdhip64 did not list it: still running after 5s");
}

#[test]
#[ignore = "needs ptrace"]
fn a_process_that_cannot_be_reaped_is_abandoned_and_its_device_quarantined() {
    let host = two_gpus("[devices]\nprobe_timeout = 5", "waits aborts");
    let runner = host.start("run --out out");
    let (_, worker) = wait_for(|| host.log("launch").pop());
    let mut tracer = Command::new(BUILT.join("program"));
    tracer.args(["trace", &worker.to_string()]).env("LD_LIBRARY_PATH", &*BUILT);
    let mut tracer = tracer.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let answer = BufReader::new(tracer.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    host.write("gpus/go", "");
    assert_eq!(answer, "seized");
    assert_has(&finish(runner, 0), "cannot be killed, and was abandoned");
    assert_eq!(attempts(&host.stored("out").results()[0]), on_both("infra-error", "pass"));
    tracer.wait().unwrap();
}

#[test]
fn a_device_whose_memory_another_program_holds_is_avoided_but_not_quarantined() {
    let host = two_gpus("", "full");
    assert_eq!(attempts(&host.run("", 0).results()[0]), [format!("pass on {}", address(1))]);
    assert_has(&host.call("devices --clear", 0), "No device is quarantined or leased");
}
