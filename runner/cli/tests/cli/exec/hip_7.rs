//! The runtime against the library and the headers of HIP 7.2.4. `make test-hip` runs these.

use std::collections::BTreeSet;
use std::path::Path;

use gfxmatrix_testing::{llvm_tool, run};

use super::{assert_says, build, errors, exec, findings};
use crate::project::Project;

const ROCM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../vendor/debian-experimental");

fn build_for(source: &str, targets: &str) -> Project {
    let flags = format!("-x hip -O1 -gline-tables-only --rocm-path='{ROCM}/hip' --offload-arch={targets}");
    build(source, &format!("{flags} -no-hip-rt"), "-l:libamdhip64.so.7")
}

/// Each with its version.
fn exports(library: &Path) -> BTreeSet<String> {
    let listing = run(llvm_tool("llvm-nm").args(["-D", "--defined-only", "-j"]).arg(library));
    String::from_utf8(listing)
        .unwrap()
        .lines()
        .filter(|name| name.contains("@@"))
        .map(str::to_owned)
        .collect()
}

#[test]
#[ignore = "needs HIP 7.2.4 from `make vendor`"]
fn every_symbol_is_exported_under_its_version() {
    let project = Project::empty();
    exec(&project, "--target gfx942 -- sh -c 'cp \"$GFXMATRIX_HIP_FOLDER/libamdhip64.so.7\" ours'", 0);
    let theirs = exports(format!("{ROCM}/hip-runtime/lib/libamdhip64.so.7").as_ref());
    let ours = exports(&project.path("ours"));
    assert!(theirs.contains("hipLibraryLoadData@@hip_7.2"));
    assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), [""; 0]);
}

#[test]
#[ignore = "needs HIP 7.2.4 from `make vendor`"]
fn memory_and_graphs_work() {
    let project = build_for("memory_and_graphs.hip", "gfx942");
    let part = |name: &str, code| exec(&project, &format!("--target gfx942 -- ./program {name}"), code);
    for name in ["pools", "mappings", "copies", "nodes", "children", "captures", "allocations", "objects"] {
        let printed = part(name, 0);
        assert!(!printed.contains("unsupported") && errors(&project).is_empty(), "{name}: {printed}");
    }
    for name in ["beyond-mapping", "without-access", "after-graph-free"] {
        assert_says(&part(name, 1), "memory fault");
    }
    for (name, kind) in [("after-async-free", "out-of-bounds"), ("reused-addresses", "uninitialized")] {
        part(name, 1);
        assert_eq!(findings(&project)[0]["kind"], kind, "{name}");
    }
    assert_says(&part("reused-addresses", 1), "offset 0 of `hipMemAddressReserve");
    let printed = part("not-modelled", 0);
    for what in ["at two addresses", "read-only mappings", "hipIpcGetMemHandle", "hipApiName"] {
        assert_says(&printed, what);
    }
}

/// The device library syncs through global wave sync on gfx90a, and through a counter on the others.
#[test]
#[ignore = "needs HIP 7.2.4 from `make vendor`"]
fn cooperative_grids_sync_or_are_refused() {
    let project = build_for("cooperative.hip", "gfx90a,gfx942,gfx1201");
    for (target, limits) in [("gfx90a", "110 2 2"), ("gfx942", "304 2 2"), ("gfx1201", "32 2 2")] {
        let printed = exec(&project, &format!("--target {target} -- ./program"), 0);
        assert_says(&printed, &format!("limits {limits}\n"));
        assert_says(&printed, "fit on the device");
        assert!(errors(&project).is_empty(), "{printed}");
    }
}

/// One target for each layout of a descriptor, and for each encoding.
#[test]
#[ignore = "needs HIP 7.2.4 from `make vendor`"]
fn textures_and_surfaces_agree_with_the_host() {
    let targets = ["gfx906", "gfx90a", "gfx1010", "gfx1030", "gfx1100", "gfx1201"];
    let project = build_for("textures.hip", &targets.join(","));
    for target in targets {
        let printed = exec(&project, &format!("--target {target} -- ./program all"), 0);
        assert!(errors(&project).is_empty(), "{printed}");
    }
    for (part, kind) in [("unwritten", "uninitialized"), ("freed", "out-of-bounds")] {
        exec(&project, &format!("--target gfx1201 -- ./program {part}"), 1);
        assert_eq!(findings(&project)[0]["kind"], kind, "{part}");
    }
    assert!(!exec(&project, "--target gfx942 -- ./program absent", 0).contains("unsupported"));
}
