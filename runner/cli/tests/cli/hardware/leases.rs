//! Who has which device, within a run and between runs.

use super::host::{Host, MI300, address, attempts, program};
use crate::project::{assert_has, finish, wait_for};

#[test]
fn all_gpus_work_at_once_whatever_the_job_slots() {
    let host = Host::kernels(&[MI300; 3], &["gfx942"], "timeout = '5m'", &["a", "b", "c", "d", "e"]);
    (0..3).for_each(|gpu| host.afflict(gpu, "waits"));
    let runner = host.start("run --out out --jobs 1");
    let mut busy = wait_for(|| Some(host.log("launch")).filter(|launches| launches.len() >= 3));
    busy.sort();
    assert_eq!(busy.iter().map(|(gpu, _)| *gpu).collect::<Vec<_>>(), [0, 1, 2]);
    host.write("gpus/go", "");
    finish(runner, 0);
    assert_eq!((host.log("launch").len(), host.log("overlap")), (5, vec![]));
}

#[test]
fn two_runners_never_share_a_device() {
    let host = Host::commands(1, "", &(program("{n}", "linked") + "n = '1..12'"));
    host.afflict(0, "slow");
    let runners = ["one", "two"].map(|out| host.start(&format!("run --jobs 4 --out {out}")));
    runners.into_iter().for_each(|runner| _ = finish(runner, 0));
    assert_eq!((host.log("launch").len(), host.log("overlap")), (24, vec![]));
}

#[test]
fn a_lease_is_shown_waited_for_within_bounds_and_can_be_cleared() {
    let host =
        Host::commands(1, "timeout = '5m'\n[devices]\nlease_timeout = '200ms'", &program("one", "linked"));
    host.afflict(0, "waits");
    let holder = host.start("run --out held");
    wait_for(|| host.log("launch").pop());
    let leased = format!("leased to process {}", holder.id());
    assert_has(&host.call("devices", 0), &leased);
    assert_has(host.run("", 3).column("message")[0], &leased);
    assert_has(&host.call("devices --clear", 0), &leased);
    assert_eq!(host.devices(&["health"], 0), ["ok"]);
    host.write("gpus/go", "");
    finish(holder, 0);
}

#[test]
fn a_killed_runner_leaves_no_lease_and_no_kernel() {
    let host = Host::kernels(&[MI300], &["gfx942"], "timeout = '5m'", &["one"]);
    host.afflict(0, "hangs");
    let mut runner = host.start("run --out killed");
    let (_, worker) = wait_for(|| host.log("launch").pop());
    runner.kill().and_then(|()| runner.wait()).unwrap();
    wait_for(|| std::fs::read_link(format!("/proc/{worker}/exe")).err());
    host.afflict(0, "");
    host.run("", 0);
}

#[test]
fn a_case_may_ask_for_several() {
    let case = |name, gpus| format!("{}hardware.gpus = {gpus}\n", program(name, "linked"));
    let host = Host::commands(2, "", &(case("pair", 2) + &case("single", 1) + &case("many", 3)));
    let run = host.run("--device hardware", 3);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["pass hardware", "pass hardware", "built compiled"]);
    assert_eq!(attempts(&run.results()[0]), [format!("pass on {}+{}", address(0), address(1))]);
    assert_has(run.column("message")[2], "fewer than 3 gfx942 GPUs");
    assert_eq!((host.log("launch").len(), host.log("overlap")), (3, vec![]));
}
