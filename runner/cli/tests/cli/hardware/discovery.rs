//! What `devices` finds, and which devices a run may take.

use std::fs;

use gfxmatrix_testing::sample;

use super::host::{BUILT, Host, MI300, address, attempts, program};
use crate::project::{Project, assert_has};

#[test]
fn devices_lists_arch_features_driver_and_health() {
    let host = Host::new(Project::empty(), &[MI300, "gfx1100", "gfx90a:sramecc+:xnack-"]);
    host.afflict(1, "dead");
    fs::remove_file(host.path("host/dev/dri/renderD130")).unwrap();
    assert_eq!(
        host.devices(&["device", "arch", "driver", "runtime", "health"], 3),
        [
            "0000:a0:00.0 gfx942:sramecc+:xnack- amdgpu 6.12.12 HIP 6.4 ok",
            "0000:a1:00.0 gfx1100 amdgpu 6.12.12 HIP 6.4 sick",
            "0000:a2:00.0 gfx90a amdgpu 6.12.12  unavailable",
        ]
    );
    let printed = host.call("devices", 3);
    assert_has(&printed, "memory that it filled reads back wrong");
    assert_has(&printed, "unavailable: cannot use /dev/dri/renderD130");
}

#[test]
fn a_runtime_without_devices_says_so() {
    let printed = Host::new(Project::empty(), &[]).call("devices", 0);
    assert_has(
        &printed,
        "No GPU was found.\nlibamdhip64 (HIP 6.4) finds no device\nlibcuda (CUDA 12.8) finds no device",
    );
}

#[test]
#[ignore = "needs GFXMATRIX_SAMPLES"]
fn real_topologies_give_their_gpus_and_partitions() {
    let folder = sample("topology");
    let host = Host::new(Project::empty(), &[]);
    let nodes = ["mi210-node0-cpu", "mi300-cpx-node2", "mi300-cpx-node3"];
    let add = |number, node| {
        host.add_node(number, &fs::read_to_string(folder.join(format!("{node}.properties"))).unwrap())
    };
    nodes.into_iter().enumerate().for_each(|(number, node)| add(number, node));
    assert_eq!(host.devices(&["device", "arch"], 0), ["0000:05:00.0 gfx942", "0000:05:00.1 gfx942"]);
    add(1, "mi210-node2");
    assert_eq!(host.devices(&["device", "arch"], 0)[0], "0000:63:00.0 gfx90a");
}

#[test]
fn a_device_of_another_arch_is_refused() {
    let host = Host::kernels(&[MI300], &["gfx950"], "", &["one"]);
    let run = host.run("--device hardware", 3);
    assert_eq!(run.rows(&["verdict", "evidence", "device"]), ["built compiled none"]);
    assert_has(run.column("message")[0], "has no gfx950 GPU: it has 1 gfx942");
    assert_eq!(host.log("launch"), []);
}

#[test]
fn one_run_tests_both_xnack_modes_where_a_process_may_choose() {
    let targets = ["gfx90a", "gfx90a:xnack-", "gfx90a:xnack+", "gfx90a:sramecc-", "gfx906:xnack+"];
    let run = Host::kernels(&["gfx90a:sramecc+:xnack-", "gfx906:xnack-"], &targets, "", &["one"]).run("", 0);
    assert_eq!(run.column("evidence"), ["hardware", "hardware", "hardware", "emulated", "emulated"]);
    let modes = [0, 1, 2].map(|at| run.results()[at]["devices"][0]["arch"].as_str().unwrap());
    assert_eq!(modes.map(|arch| arch.ends_with("xnack+")), [false, false, true]);
    assert_has(&run.printed, "gfx906:xnack+ did not run on its GPU");
}

#[test]
fn a_command_may_choose_its_xnack_mode_unless_its_target_states_one() {
    let own = format!("HSA_XNACK=1 '{}' linked", BUILT.join("program").display());
    let cases = program("plain", "linked") + &crate::project::script("own", &own);
    let targets = ["gfx942", "gfx942:xnack+", "gfx942:xnack-"];
    let run = Host::new(Project::commands(&targets, "", &cases), &[MI300]).run("--device hardware", 3);
    assert_eq!(run.column("verdict"), ["pass", "pass", "pass", "pass", "pass", "infra-error"]);
    let is_on = |at: usize| run.results()[at]["devices"][0]["arch"] == "gfx942:sramecc+:xnack+";
    assert_eq!([0, 1, 2, 3, 4].map(is_on), [false, true, true, true, false]);
}

#[test]
fn a_mask_is_read_as_rocr_and_hip_read_it() {
    let mut host = Host::new(Project::empty(), &[MI300; 2]);
    let node = "host/sys/class/kfd/kfd/topology/nodes/10/properties";
    host.write(node, &host.read(node).replace("unique_id 129", &format!("unique_id {}", 0x0abc_u64 << 48)));
    for (name, mask, health) in [
        ("ROCR_VISIBLE_DEVICES", "GPU-0AB", ["unavailable", "ok"]),
        ("ROCR_VISIBLE_DEVICES", "gpu-00,GPU-0a", ["ok", "ok"]),
        ("ROCR_VISIBLE_DEVICES", "GPU-0,1", ["unavailable", "unavailable"]),
        ("GPU_DEVICE_ORDINAL", "1", ["ok", "ok"]),
    ] {
        host.environment.push((name, mask.into()));
        assert_eq!(host.devices(&["health"], 0), health, "{name}={mask}");
        host.environment.pop();
    }
}

#[test]
fn an_overridden_device_is_never_the_hardware_of_the_target_that_it_poses_as() {
    let mut host = Host::kernels(&["gfx1031"], &["gfx1030", "gfx1031"], "", &["one"]);
    host.environment.push(("HSA_OVERRIDE_GFX_VERSION", "10.3.0".into()));
    assert_eq!(host.run("", 0).column("evidence"), ["emulated", "hardware"]);

    host.afflict(0, "relabelled");
    let run = host.run("", 3);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["pass emulated", "infra-error compiled"]);
    assert_has(run.column("message")[1], "the runtime calls it gfx1030");
}

#[test]
fn a_run_stays_inside_an_inherited_allocation_and_sets_one_mask() {
    let script =
        "echo $ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES$CUDA_VISIBLE_DEVICES$GPU_DEVICE_ORDINAL >>masks";
    let cases = crate::project::script("masks", script) + &program("{n}", "linked") + "n = '1..6'";
    let masks: [&[(&str, &str)]; 3] = [
        &[("ROCR_VISIBLE_DEVICES", "2"), ("CUDA_VISIBLE_DEVICES", "2"), ("GPU_DEVICE_ORDINAL", "2")],
        &[("ROCR_VISIBLE_DEVICES", "1,2"), ("HIP_VISIBLE_DEVICES", "1")],
        &[("ROCR_VISIBLE_DEVICES", "GPU-0000000000000082")],
    ];
    for inherited in masks {
        let mut host = Host::commands(4, "[target.gfx942]\nevidence = 'compiled'", &cases);
        host.environment.extend(inherited.iter().map(|(name, value)| (*name, value.to_string())));
        let run = host.run("", 0);
        assert!(run.results().iter().all(|result| attempts(result) == [format!("pass on {}", address(2))]));
        assert_eq!(host.log("launch").iter().map(|(gpu, _)| *gpu).collect::<Vec<_>>(), [2; 6]);
        assert_eq!(host.read("demo/masks"), "2/\n");
    }
}

#[test]
fn a_missing_card_makes_the_run_incomplete() {
    let inventory = "[[devices.expect]]\ntarget = 'gfx942'\ncount = 4\n[[devices.expect]]\nhost = 'another-*'\ntarget = 'gfx942'\ncount = 8";
    let host = Host::kernels(&[MI300; 4], &["gfx942"], inventory, &["one"]);
    host.run("", 0);
    host.afflict(3, "lost");
    let run = host.run("", 3);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["pass hardware"]);
    for printed in [run.printed, host.call("devices", 3), host.call("doctor", 3)] {
        assert_has(&printed, "has 3 of the 4 gfx942 GPUs");
    }
    host.run("--device emulator", 0);
}

#[test]
fn mistakes_in_the_settings_are_named() {
    for (settings, cause) in [
        ("retry = 1", "`retries`"),
        ("retries = -1", "between 0 and 16"),
        ("expect = [{ count = 1 }]", "`target`"),
    ] {
        assert_has(
            &Project::commands(&["gfx942"], &format!("[devices]\n{settings}"), &program("one", "linked"))
                .call("list", 2),
            cause,
        );
    }
}
