//! The ladder and the f16 GEMM, where the default matrix does not take them.

use gfxmatrix_suite::Failure;

use crate::support::Build;
use crate::{parameters, schedule};

const RUNGS: [&str; 4] = [
    "test = 'unit-box'",
    "test = 'unit-triangle'",
    "test = 'unit-random', rays = 200",
    "test = 'unit-traversal', builder = 'lbvh', scene = 'mesh', count = 60",
];
const GEMM: &str = "type = 'f16', reduction = 'tree', m = 19, n = 17, k = 145, workgroups = 5";

fn assert_clean(build: &Build, case: &str) {
    let outcome = build.run(&parameters(case), schedule(0));
    assert!(outcome.is_clean(), "{case}: {outcome:?}");
}

#[test]
fn the_ladder_holds_in_other_widths_and_optimisation_levels() {
    for (target, flags) in [
        ("gfx1030:wave64", &["-O1"][..]),
        ("gfx1201:wave64", &gfxmatrix_testing::diagnosis_flags()),
        ("gfx1201", &["-O0"]),
    ] {
        let build = Build::new("intersection@fixed", target, flags);
        RUNGS.iter().for_each(|case| assert_clean(&build, case));
    }
}

#[test]
fn the_unit_traverses_tiny_flat_and_degenerate_scenes() {
    let build = Build::new("intersection@fixed", "gfx1201", &[]);
    for (scene, count) in [("surfels", 0), ("surfels", 1), ("surfels", 150), ("flat", 75), ("degenerate", 75)]
    {
        assert_clean(
            &build,
            &format!("test = 'unit-traversal', builder = 'ploc', scene = '{scene}', count = {count}"),
        );
    }
}

#[test]
fn the_f16_gemm_holds_in_other_widths_and_optimisation_levels() {
    for (target, level) in [
        ("gfx908", "-O0"),
        ("gfx950", "-O1"),
        ("gfx1151:wave64", "-O3"),
        ("gfx1201:wave64", "-O2"),
        ("gfx1250", "-O1"),
    ] {
        assert_clean(&Build::new("stream-k@fixed", target, &[level]), GEMM);
    }
}

#[test]
fn a_target_without_the_unit_skips_and_says_why() {
    for (library, target, case, reason) in [
        ("intersection@fixed", "gfx1010", RUNGS[3], "no AMD ray-tracing unit"),
        ("intersection@fixed", "gfx1100", "test = 'unit-box', form = 'bvh8'", "gfx12"),
        ("stream-k@fixed", "gfx1030", GEMM, "no MFMA or WMMA unit"),
    ] {
        let outcome = Build::new(library, target, &[]).run(&parameters(case), schedule(0));
        assert!(matches!(&outcome.result, Err(Failure::Skip(why)) if why.contains(reason)), "{outcome:?}");
    }
}
