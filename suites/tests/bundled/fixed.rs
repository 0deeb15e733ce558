//! The fixed kernels at every optimisation level, under many schedules, and as CUDA.

use gfxmatrix_testing::diagnosis_flags;

use crate::support::{BUILDERS, Build, compile};
use crate::{parameters, schedule};

/// Few cases, which between them run every kernel with more than one workgroup.
fn samples() -> [(&'static str, Vec<String>); 3] {
    let gemm = |reduction| format!("reduction = '{reduction}', m = 19, n = 17, k = 45, workgroups = 11");
    let rays = ["test = 'box'", "test = 'triangle'", "test = 'traversal', scene = 'mesh', count = 20"];
    [
        (
            "bvh@fixed",
            BUILDERS.map(|name| format!("builder = '{name}', scene = 'mesh', count = 150, rays = 8")).into(),
        ),
        ("intersection@fixed", rays.map(|test| format!("{test}, aim = 'axial', rays = 70")).into()),
        ("stream-k@fixed", ["atomic", "linear", "tree"].map(gemm).into()),
    ]
}

fn assert_clean(target: &str, flags: &[&str]) {
    for (library, cases) in samples() {
        let build = Build::new(library, target, flags);
        for case in cases {
            let outcome = build.run(&parameters(&case), schedule(0));
            assert!(outcome.is_clean(), "{target} {flags:?} {case}: {outcome:?}");
        }
    }
}

#[test]
fn unoptimised_code_is_right_in_both_widths() {
    assert_clean("gfx942", &["-O0"]);
    assert_clean("gfx1100", &["-O0"]);
}

#[test]
fn other_optimisation_levels_are_right_in_both_widths() {
    for (target, level) in
        [("gfx1030:wave64", "-O1"), ("gfx1201", "-O1"), ("gfx90a", "-O3"), ("gfx1030", "-O3")]
    {
        assert_clean(target, &[level]);
    }
}

#[test]
fn the_diagnosis_finds_nothing() {
    assert_clean("gfx90a", &diagnosis_flags());
}

#[test]
fn builds_that_span_workgroups_are_right_under_many_schedules() {
    for target in ["gfx942", "gfx1100"] {
        let build = Build::new("bvh@fixed", target, &[]);
        for (seed, builder) in (0..).zip(BUILDERS.repeat(3)) {
            let case = parameters("scene = 'surfels', count = 600, rays = 4").with("builder", builder);
            let outcome = build.run(&case, schedule(seed));
            assert!(outcome.is_clean(), "{target} {builder} schedule {seed}: {outcome:?}");
        }
    }
}

#[test]
fn the_same_sources_compile_as_cuda() {
    let flags =
        "-xcuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_90 --cuda-feature=+ptx80 -S";
    for (library, _) in samples() {
        let ptx = String::from_utf8(compile(library, &flags.split(' ').collect::<Vec<_>>())).unwrap();
        assert!(ptx.contains(".entry") && !ptx.contains(".extern"), "{library} needs outside code");
    }
}
