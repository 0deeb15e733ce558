//! Each canary is caught where its fault can show, and passes where it cannot.

use gfxmatrix_device::{FindingKind, Site};
use gfxmatrix_suite::Parameters;

use crate::support::{BUILDERS, Build, Outcome, surfels};
use crate::{parameters, schedule, surfel_seed};

const WAVE64: [&str; 2] = ["gfx90a", "gfx942"];
const WAVE32: [&str; 2] = ["gfx1100", "gfx1201"];

fn run_surfels(build: &Build, builder: &str, count: u32) -> Outcome {
    build.run(&surfels(builder, count, surfel_seed()), schedule(0))
}

fn place_of(site: &Site) -> String {
    site.source.as_ref().unwrap().to_string()
}

/// Whether there is a finding of this kind, in this file, about this buffer if one is named.
fn found(outcome: &Outcome, kind: FindingKind, file: &str, buffer: Option<&str>) -> bool {
    outcome.findings.iter().any(|finding| {
        let named =
            buffer.is_none_or(|name| finding.place.as_ref().is_some_and(|place| place.buffer == name));
        finding.kind == kind && place_of(&finding.site).contains(file) && named
    })
}

#[test]
fn group_mask_hangs_on_42_and_46_surfels_and_ends_on_44() {
    for target in WAVE64 {
        let build = Build::new("bvh@group-mask", target, &[]);
        for builder in BUILDERS {
            let [first, second, third] = [42, 44, 46].map(|count| run_surfels(&build, builder, count));
            assert!(
                first.hung() && second.ended() && third.hung(),
                "{target} {builder}: {first:?} {second:?} {third:?}"
            );
            assert!(found(&first, FindingKind::Livelock, "collapse", None), "{first:?}");
        }
    }
}

#[test]
fn group_mask_passes_on_32_lanes_under_many_schedules() {
    for target in WAVE32 {
        let build = Build::new("bvh@group-mask", target, &[]);
        for (seed, builder) in (0..).zip(BUILDERS.repeat(5)) {
            for count in [42, 44, 46] {
                let outcome = build.run(&surfels(builder, count, surfel_seed()), schedule(seed));
                assert!(outcome.is_clean(), "{target} {builder} {count} schedule {seed}: {outcome:?}");
            }
        }
    }
}

#[test]
fn the_diagnosis_points_at_the_cause() {
    for (library, target, count, kind, file) in [
        ("bvh@group-mask", "gfx90a", 42, FindingKind::Shift, "group_mask.h"),
        ("bvh@pair-mask", "gfx942", 64, FindingKind::LaneMask, "pair_mask.h"),
        ("bvh@wave-allowlist", "gfx950", 64, FindingKind::LaneMask, "wave.h"),
    ] {
        let build = Build::new(library, target, &gfxmatrix_testing::diagnosis_flags());
        let outcome = run_surfels(&build, "lbvh", count);
        assert!(found(&outcome, kind, file, None), "{library}: {outcome:?}");
    }
}

#[test]
fn the_relaxed_exit_test_turns_the_hang_into_a_write_out_of_bounds() {
    let build = Build::new("bvh@group-mask-relaxed", "gfx942", &[]);
    for (builder, count) in BUILDERS.into_iter().flat_map(|builder| [(builder, 42), (builder, 46)]) {
        let outcome = run_surfels(&build, builder, count);
        let overflowed = found(&outcome, FindingKind::OutOfBounds, "collapse.h", Some("leaves"));
        assert!(outcome.ended() && overflowed, "{builder} {count}: {outcome:?}");
    }
}

#[test]
fn pair_mask_loses_half_of_a_64_lane_wave_and_nothing_of_a_32_lane_one() {
    let outcome = |target| run_surfels(&Build::new("bvh@pair-mask", target, &[]), "lbvh", 64);
    for target in ["gfx90a", "gfx1100:wave64"] {
        let message = outcome(target).result.unwrap_err().to_string();
        assert_eq!(message, "32 of 64 primitives are missing from the tree (32-63)", "{target}");
    }
    assert!(outcome("gfx1100").is_clean());
}

#[test]
fn packet_mask_hangs_once_lane_31_has_a_leaf() {
    let build = Build::new("bvh@packet-mask", "gfx1201", &[]);
    assert!(run_surfels(&build, "lbvh", 31).is_clean());
    for count in [32, 42, 64] {
        let outcome = run_surfels(&build, "lbvh", count);
        assert!(
            outcome.hung() && found(&outcome, FindingKind::Livelock, "pack", None),
            "{count}: {outcome:?}"
        );
    }
}

#[test]
fn wave_allowlist_fails_on_gfx950_alone() {
    for target in ["gfx90a", "gfx942", "gfx950", "gfx1100:wave64", "gfx1201"] {
        let outcome = run_surfels(&Build::new("bvh@wave-allowlist", target, &[]), "lbvh", 64);
        assert!(outcome.ended() && outcome.is_clean() == (target != "gfx950"), "{target}: {outcome:?}");
    }
}

/// The shapes of `linear/one-tile-3` and `linear/four-tiles-33`.
fn linear_cases() -> [Parameters; 2] {
    ["m = 16, n = 16, k = 32, workgroups = 3", "m = 32, n = 32, k = 96, workgroups = 33"]
        .map(|shape| parameters(shape).with("reduction", "linear"))
}

#[test]
fn unaligned_flags_give_a_stale_read_within_20_schedules_from_each_of_50_seeds() {
    for target in WAVE64 {
        let build = Build::new("stream-k@unaligned", target, &[]);
        for case in linear_cases() {
            let is_stale = |seed| {
                found(
                    &build.run(&case, schedule(seed)),
                    FindingKind::StaleRead,
                    "workspace.h",
                    Some("workspace"),
                )
            };
            for start in (0..50).map(|start| start * 20) {
                assert!((start..start + 20).any(is_stale), "{target} {case:?} from {start}");
            }
        }
    }
}

#[test]
fn padded_flags_are_clean_under_many_schedules() {
    for target in WAVE64 {
        let build = Build::new("stream-k@fixed", target, &[]);
        for (case, schedules) in linear_cases().into_iter().zip([500, 50]) {
            for seed in 0..schedules {
                let outcome = build.run(&case, schedule(seed));
                assert!(outcome.is_clean(), "{target} {case:?} schedule {seed}: {outcome:?}");
            }
        }
    }
}
