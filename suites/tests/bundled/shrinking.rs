//! Following `Case::smaller` greedily ends at a minimal case.

use gfxmatrix_suite::Parameters;

use crate::support::{Build, case, surfels};
use crate::{parameters, schedule};

fn shrunk_size(suite: &str, mut smallest: Parameters, fails: impl Fn(&Parameters) -> bool) -> String {
    while let Some(smaller) = case(suite, &smallest).smaller().into_iter().find(&fails) {
        smallest = smaller;
    }
    case(suite, &smallest).size()
}

#[test]
fn pair_mask_shrinks_to_one_triangle_more_than_half_a_wave() {
    let build = Build::new("bvh@pair-mask", "gfx90a", &[]);
    let fails = |case: &Parameters| build.run(case, schedule(0)).result.is_err();
    assert_eq!(shrunk_size("bvh", surfels("lbvh", 64, 0), fails), "33 triangles");
}

#[test]
fn a_gemm_shrinks_in_every_number() {
    let start = parameters("reduction = 'tree', m = 100, n = 37, k = 83, workgroups = 33");
    let at_least = |case: &Parameters, key, least| case.integer(key, least..=u32::MAX).is_ok();
    let fails = |case: &Parameters| at_least(case, "k", 17) && at_least(case, "workgroups", 3);
    assert_eq!(shrunk_size("stream-k", start, fails), "1x1x17 on 3 workgroups");
}

#[test]
fn a_case_of_rays_shrinks_to_none_if_everything_fails() {
    assert_eq!(shrunk_size("intersection", parameters("test = 'box', aim = 'lattice'"), |_| true), "0 rays");
}
