//! `uninitialized`.

use gfxmatrix_emulator::FindingKind::Uninitialized;
use gfxmatrix_emulator::Launch;

use crate::{Kernels, Outcome, TARGETS, line, place};

fn builds() -> impl Iterator<Item = Kernels> {
    TARGETS
        .into_iter()
        .flat_map(|name| ["-O0", "-O2"].map(|level| Kernels::build("undefined.hip", name, &[level])))
}

fn run(kernels: &Kernels, kernel: &str) -> Outcome {
    kernels.run(kernel, Launch::new(1, 64), &[("fresh", None), ("out", Some(&[0; 64]))])
}

#[test]
fn a_value_is_reported_only_where_it_matters() {
    for kernels in builds() {
        for (kernel, start, text) in [
            ("reaches_output", "the output `out` gets", "* 3 + 1"),
            ("reaches_address", "an address depends on", "& 63"),
            ("reaches_equality", "a branch depends on", "== 123457"),
            ("reaches_uniform_branch", "a branch depends on", "step < fresh[0]"),
        ] {
            let outcome = run(&kernels, kernel);
            let finding = outcome.only(Uninitialized);
            assert_eq!(line(finding), kernels.line(text));
            assert!(finding.message.starts_with(start), "{}", finding.message);
            assert!(finding.message.contains("of `fresh` at undefined.hip:"), "{}", finding.message);
        }
        let moved = run(&kernels, "through_scratch_and_lanes");
        assert_eq!((place(moved.only(Uninitialized)), moved.findings[0].count), (("out", 16), 1));
        for kernel in ["never_selected", "one_field_of_a_word", "overwritten_before_output"] {
            assert_eq!(run(&kernels, kernel).clean(), [5; 64]);
        }
    }
}
