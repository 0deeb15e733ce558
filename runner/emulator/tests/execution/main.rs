//! Execution on the emulator, against the same C++ compiled for the host.

mod builtins;
mod cross_lane;
mod floats;
mod generator;
mod inputs;
mod model;
#[rustfmt::skip]
mod operations;
mod twin;

use gfxmatrix_emulator::Launch;
use gfxmatrix_testing::{FAMILIES, campaign};
use twin::{Twin, assert_none};

const LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3", "-Os"];

/// Siblings, generic targets, and options that change the code or how it is launched.
const VARIANTS: [(&str, &str); 12] = [
    ("gfx90c:xnack+", "-mcode-object-version=5"),
    ("gfx9-generic", ""),
    ("gfx906:sramecc-", "-Xclang -target-feature -Xclang +enable-flat-scratch"),
    ("gfx90a:sramecc-", "-mllvm -amdgpu-kernarg-preload-count=6"),
    ("gfx942:xnack-", "-mllvm -amdgpu-kernarg-preload-count=6"),
    ("gfx9-4-generic", "-mllvm -amdgpu-atomic-optimizer-strategy=DPP"),
    ("gfx1012", "-mcumode"),
    ("gfx1036", "-Xclang -target-feature -Xclang +enable-flat-scratch"),
    ("gfx10-3-generic:wave64", "-mllvm -amdgpu-atomic-optimizer-strategy=DPP"),
    ("gfx1103", "-Xclang -target-feature -Xclang -real-true16 -mcode-object-version=5"),
    ("gfx11-generic:wave64", "-mllvm -amdgpu-atomic-optimizer-strategy=DPP"),
    ("gfx1200", "-Xclang -target-feature -Xclang +real-true16"),
];

/// Targets and their flags.
fn builds() -> impl Iterator<Item = (&'static str, &'static str)> {
    FAMILIES.into_iter().map(|name| (name, "")).chain(VARIANTS)
}

/// Each seed gives five programs. Every family runs them all, each at another level.
#[test]
fn random_programs() {
    let mut failures = Vec::new();
    for number in campaign(1).flat_map(|seed| 5 * seed..5 * seed + 5) {
        let twin =
            Twin::new(&format!("program-{number}"), &generator::program(number), Launch::new(2, 100), number);
        for (index, (target, flags)) in builds().enumerate() {
            if flags.is_empty() || (index + number as usize).is_multiple_of(2) {
                let level = LEVELS[(index + number as usize) % LEVELS.len()];
                failures.extend(twin.run_on(target, &format!("{level} {flags}")).err());
            }
        }
    }
    assert_none(&failures);
}

/// Gives every build one level, and another with each seed.
fn on_every_build(name: &str, source: &str, launch: Launch) {
    let mut failures = Vec::new();
    for seed in campaign(1) {
        let twin = Twin::new(name, source, launch, seed);
        for (index, (target, flags)) in builds().enumerate() {
            let level = LEVELS[(index + seed as usize + 1) % LEVELS.len()];
            failures.extend(twin.run_on(target, &format!("{level} {flags}")).err());
        }
    }
    assert_none(&failures);
}

#[test]
fn memory_and_calls() {
    let launch = Launch { grid: [1, 2, 3], block: [7, 5, 2], dynamic_lds_bytes: 0 };
    on_every_build("memory", include_str!("../kernels/memory.hip"), launch);
}

#[test]
fn atomics() {
    on_every_build("atomics", include_str!("../kernels/atomics.hip"), Launch::new(2, 100));
}
