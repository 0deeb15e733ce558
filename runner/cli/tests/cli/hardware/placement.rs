//! `--device`, and what a result from a GPU records.

use serde_json::json;

use super::host::{Host, MI300, address};
use crate::project::{Project, assert_has};

#[test]
fn auto_takes_matching_hardware_and_else_the_emulator() {
    let host = Host::kernels(&[MI300], &["gfx942", "gfx1100"], "", &["one"]);
    let run = host.run("", 0);
    assert_eq!(
        run.rows(&["verdict", "device", "evidence"]),
        ["pass hardware hardware", "pass emulator emulated"]
    );
    let used = &run.results()[0]["devices"][0];
    let facts = ["device", "model", "arch", "driver", "runtime"].map(|key| used[key].as_str().unwrap());
    assert_eq!(facts, [&*address(0), "Mock Card", MI300, "amdgpu 6.12.12", "HIP 6.4"]);
    assert_eq!(run.results()[0]["kernels"], json!([{ "name": "seven", "launches": 1 }]));
    assert_eq!(run.results()[1]["kernels"][0]["instructions"], run.results()[1]["instructions"]);
    assert_eq!(host.run("--device emulator", 0).column("evidence"), ["emulated"; 2]);
    assert_eq!(host.log("launch").len(), 1);
}

#[test]
fn both_keeps_the_checks_on_and_says_where_the_two_disagree() {
    let floor = "[target.gfx942]\nevidence = 'hardware'";
    let host = Host::kernels(&[MI300], &["gfx942", "gfx1100"], floor, &["one", "overflow"]);
    assert_eq!(
        host.run("--device both --case one", 0).rows(&["target", "verdict", "device"]),
        ["gfx942 pass emulator", "gfx942 pass hardware", "gfx1100 pass emulator", "gfx1100 skip none"]
    );
    assert_has(&host.call("replay out --target gfx942", 0), "Reproduced exactly");
    let run = host.run("--device both --case overflow --target gfx942", 1);
    assert_eq!(
        (run.column("verdict"), run.findings()),
        (vec!["fail", "pass"], vec!["out-of-bounds:2".into(), String::new()])
    );
    assert_eq!(run.json["disagreements"][0]["hardware"], "pass");
    assert_has(&run.printed, "disagree");
    assert_has(&host.call("replay out", 1), "Reproduced exactly");
}

#[test]
fn a_failure_on_hardware_is_rerun_on_the_emulator_with_checks_on() {
    let host = Host::kernels(&[MI300], &["gfx942"], "", &["one", "overflow"]);
    host.afflict(0, "wrong");
    let run = host.run("--checks none", 1);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["fail hardware"; 2]);
    assert_eq!(
        run.results().iter().map(|result| &result["rerun"]["verdict"]).collect::<Vec<_>>(),
        ["pass", "fail"]
    );
    assert_eq!(run.findings(), ["", "out-of-bounds:2"]);
    assert_eq!(run.json["disagreements"].as_array().unwrap().len(), 1);
    assert_has(&run.printed, "disagree");

    assert_has(&host.call("replay out --case one", 1), "Reproduced exactly");
    host.write("gpus/devices", "");
    assert_has(&host.call("replay out --case one", 0), "was a GPU and is now the emulator");
}

#[test]
fn canaries_stay_off_hardware_unless_asked_for() {
    let expect = "[[expect]]\nlibrary = 'lib@faulty'\nfinding = 'out-of-bounds'\nreason = 'on purpose'";
    let host = Host::kernels(&[MI300], &["gfx942"], expect, &["overflow"]);
    let suite = host.read("demo/suite.toml");
    let versions = "[versions.sound]\ninclude = ['.']\n[versions.faulty]\ninclude = ['.']\ncanary = true";
    host.write("demo/suite.toml", &format!("library = 'lib'\n{suite}{versions}"));
    let devices = |flags, code| {
        let mut rows = host.run(flags, code).rows(&["library", "device"]);
        rows.retain(|row| row.starts_with("lib@faulty"));
        rows
    };
    assert_eq!(devices("", 0), ["lib@faulty emulator"]);
    assert_eq!(devices("--device both", 1), ["lib@faulty emulator"]);
    assert_eq!(devices("--device hardware", 0), [""; 0]);
    assert_eq!(devices("--library lib@faulty", 0), ["lib@faulty emulator"]);
    assert_eq!(devices("--library lib@faulty --device hardware", 0), ["lib@faulty hardware"]);
}

#[test]
fn repeats_share_one_context_and_give_gpu_times() {
    let host = Host::kernels(&[MI300], &["gfx942"], "", &["one"]);
    let run = host.run("--repeat 400", 0);
    let launches = host.log("launch");
    assert_eq!((launches, host.log("load").len()), (vec![host.log("load")[0]; 400], 1));
    // The runtime says 1 ms and 3 ms in turn.
    let time = &run.results()[0]["devices"][0]["kernel_times"]["seven"];
    let is_near = |key: &str, wanted: f64| (time[key].as_f64().unwrap() / wanted - 1.0).abs() < 1e-9;
    assert!(
        time["count"] == 400 && is_near("mean", 2e-3) && is_near("variance", 1e-6 * 400.0 / 399.0),
        "{time}"
    );
}

#[test]
fn nvidia_targets_build_as_ptx_and_run_through_the_driver_api() {
    let host = Host::kernels(&["sm_80", "sm_90"], &["sm_90", "sm_100"], "", &["one"]);
    let run = host.run("", 3);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["pass hardware", "built compiled"]);
    assert_eq!(run.results()[0]["devices"][0]["device"], "GPU-01000000-0000-0000-0000-000000000000");
    assert_eq!(host.log("launch")[0].0, 1);
    assert_eq!(run.json["builds"][1]["kernels"][0]["name"], "seven");
}

#[test]
fn the_cuda_example_builds() {
    let project = Project::empty();
    let mut build = project.command("build --target sm_90 --matrix");
    build
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/cuda"))
        .env("GFXMATRIX_CACHE", project.path("cache"));
    let printed = crate::project::finish(build.spawn().unwrap(), 0);
    ["bvh@fixed", "intersection", "stream-k@fixed", "gemm_linear"]
        .iter()
        .for_each(|part| assert_has(&printed, part));
}
