//! Finds a seed for the surfel scenes on which `bvh@group-mask` behaves as reported: it hangs on 42 and 46
//! surfels and ends on 44, with all three builders. Both hangs must be overshoots, so that
//! `bvh@group-mask-relaxed` ends on them.
//!
//!     cargo run --release -p gfxmatrix-suites --example surfel_seed [FIRST_SEED]

#[path = "../tests/bundled/support.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod support;

use std::process::ExitCode;

use gfxmatrix_device::{Checks, FindingKind, Options};
use support::{BUILDERS, Build, Outcome, surfels};

const TARGETS: [&str; 2] = ["gfx90a", "gfx942"];

fn run(build: &Build, builder: &str, count: u32, seed: u32) -> Outcome {
    let checks = Checks::NONE.with(FindingKind::Livelock);
    let options = Options { checks, instruction_limit: Some(10_000_000), ..Options::default() };
    let outcome = build.run(&surfels(builder, count, seed).with("rays", 1), options);
    assert!(outcome.hung() || outcome.ended(), "seed {seed}: {outcome:?}");
    outcome
}

/// Stops at the first run that disagrees, so most seeds cost one or two.
fn shows_pattern([faulty, relaxed]: &[Build; 2], seed: u32) -> bool {
    let with_all_builders = |build, count, wanted: fn(&Outcome) -> bool| {
        BUILDERS.iter().all(|builder| wanted(&run(build, builder, count, seed)))
    };
    with_all_builders(faulty, 42, Outcome::hung)
        && with_all_builders(faulty, 44, Outcome::ended)
        && with_all_builders(faulty, 46, Outcome::hung)
        && [42, 46].into_iter().all(|count| with_all_builders(relaxed, count, Outcome::ended))
}

fn main() -> ExitCode {
    let Ok(first) = std::env::args().nth(1).map_or(Ok(0), |text| text.parse()) else {
        eprintln!("the first seed must be a whole number");
        return ExitCode::from(2);
    };
    let libraries = ["bvh@group-mask", "bvh@group-mask-relaxed"];
    let builds = TARGETS.map(|target| libraries.map(|library| Build::new(library, target, &[])));
    let found = (first..=u32::MAX).find(|seed| builds.iter().all(|pair| shows_pattern(pair, *seed)));
    found.map_or(ExitCode::FAILURE, |seed| {
        println!("seed = {seed}");
        ExitCode::SUCCESS
    })
}
