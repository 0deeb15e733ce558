//! What the diagnosis build shows.

use gfxmatrix_emulator::{FindingKind, Launch};
use gfxmatrix_testing::diagnosis_flags;

use crate::{Kernels, line};

/// The lines and kinds that the comments of the source declare, and those that its kernels give.
fn declared_and_found(target: &str, flags: &[&str], kinds: &[FindingKind]) -> [Vec<(u32, String)>; 2] {
    let kernels = Kernels::build("diagnosed.hip", target, &[flags, &diagnosis_flags()].concat());
    let declared = (1..).zip(kernels.source.lines()).filter_map(|(line, text)| {
        let kind = kinds.iter().find(|kind| text.ends_with(&format!("// {kind}")))?;
        Some((line, kind.to_string()))
    });
    let numbers: Vec<_> = (0..64).collect();
    let names = kernels.source.lines().filter_map(|line| line.strip_prefix("KERNEL(")?.strip_suffix(')'));
    let findings = names.flat_map(|name| {
        let outcome = kernels.run(name, Launch::new(1, 64), &[("in", Some(&numbers)), ("out", None)]);
        outcome.result.unwrap();
        outcome.findings
    });
    let findings = findings
        .filter(|finding| finding.kind != FindingKind::OutOfBounds && finding.kind != FindingKind::Race);
    let mut found: Vec<_> = findings.map(|finding| (line(&finding), finding.kind.to_string())).collect();
    found.sort();
    [declared.collect(), found]
}

#[test]
fn one_build_lists_every_fault_that_executes_and_nothing_else() {
    use FindingKind::{Index, LaneMask, Overflow, Shift};
    for (target, level) in
        [("gfx90a", "-O0"), ("gfx942", "-O3"), ("gfx950", "-O2"), ("gfx1201:wave64", "-O2")]
    {
        let [declared, found] = declared_and_found(target, &[level], &[Shift, Overflow, Index, LaneMask]);
        assert_eq!(found, declared, "{target}");
    }
    let [declared, found] = declared_and_found("gfx1100", &[], &[Shift, Overflow, Index]);
    assert_eq!(found, declared);
}
