//! Holds the summary against snapshots, and every format against hostile text.

mod devices;

use std::process::Command;

use gfxmatrix_report::{summary, write_junit};
use gfxmatrix_results::Verdict::{self, *};
use gfxmatrix_results::*;
use pulldown_cmark::{Event as Markup, Options, Parser, Tag};

const TARGETS: [(&str, &str, u32); 4] =
    [("gfx906", "GCN", 64), ("gfx942", "CDNA", 64), ("gfx1100", "RDNA", 32), ("gfx1100:wave64", "RDNA", 64)];
const HOSTILE: &str = "a]]>b\u{1b}[2J\0\u{fffe}\u{202e}<img src=x> & \"q\" | *e* [l](u) ``` \r\n# h";

/// Runs each of `cases` on every target. `edit` turns passing cells into what the test needs.
fn run_of(cases: &[(&str, &str)], edit: impl Fn(&mut Cell, &mut Outcome)) -> Run {
    let target = |(name, family, wave_size): (&str, &str, u32)| TargetInfo {
        name: name.into(),
        family: family.into(),
        wave_size,
        required_evidence: Evidence::Emulated,
    };
    let toolchain = ToolchainInfo {
        name: "clang-22".into(),
        compiler: String::new(),
        version: String::new(),
        flags: Vec::new(),
        runtime: None,
        launcher: Vec::new(),
    };
    let header =
        Header { targets: TARGETS.map(target).into(), toolchains: vec![toolchain], ..Header::default() };
    let mut run = Run { seconds: Some(1.5), ..Run::new(header, Vec::new()) };
    for ((library, case), (target, ..)) in cases.iter().flat_map(|case| TARGETS.map(|target| (case, target)))
    {
        let mut cell = Cell {
            suite: library.split('@').next().unwrap().into(),
            case: (*case).into(),
            target: target.into(),
            library: (*library).into(),
            toolchain: "clang-22".into(),
            device: DeviceKind::Emulator,
            canary: false,
            parameters: Default::default(),
            sweep: None,
            expect: None,
            parent: None,
        };
        let mut outcome = Outcome { runs: 1, seconds: 1.118, ..Outcome::new(Pass, Evidence::Emulated, "") };
        edit(&mut cell, &mut outcome);
        run.results.push(CaseResult::new(cell, outcome, 100));
    }
    run
}

fn give(outcome: &mut Outcome, verdict: Verdict, message: &str) {
    (outcome.verdict, outcome.message, outcome.failures) =
        (verdict, message.into(), verdict.is_failure().into());
}

fn expect(verdict: &[Verdict], reason: &str) -> Option<Expectation> {
    let origin = "matrix.toml:9".to_owned();
    Some(Expectation { verdict: verdict.into(), reason: reason.into(), origin, ..Expectation::default() })
}

fn finding(kind: FindingKind, line: u32, message: &str) -> Finding {
    Finding {
        level: Level::Error,
        kernel: "collapse".into(),
        file: Some("collapse.hip".into()),
        line: Some(line),
        workgroup: [2, 0, 0],
        lane: 32,
        ..Finding::new(kind, Vec::new(), message.into())
    }
}

fn troubled_run() -> Run {
    let cases =
        [("bvh@2", "n-42"), ("bvh@2", "n-43"), ("bvh@2", "n-44"), ("gemm@1", "tree"), ("gemm@bad", "tree")];
    run_of(&cases, |cell, outcome| {
        let value = cell.case.strip_prefix("n-").map(|value| value.parse().unwrap());
        cell.sweep = value.map(|value| Sweep { name: "n-{count}".into(), value });
        cell.canary = cell.library == "gemm@bad";
        cell.expect = expect(&[], "the flags are not padded").filter(|_| cell.canary);
        match (&*cell.library, &*cell.target) {
            ("bvh@2", target) if target != "gfx1100" && value != Some(43) => {
                give(outcome, Hang, "kernel `collapse` can never end");
                let spin = finding(FindingKind::Livelock, 71, "it spins on 45");
                outcome.findings = vec![spin, finding(FindingKind::Shift, 30, "the count is too large")];
            }
            ("gemm@1", "gfx906") => {
                give(outcome, Fail, "C[0] is wrong");
                cell.expect = expect(&[Fail], "no float atomics");
            }
            ("gemm@1", "gfx942") => {
                give(outcome, Flaky, "C[3] is wrong");
                (outcome.runs, outcome.failures, outcome.seed) = (100, 10, Some(77));
            }
            ("gemm@1", "gfx1100") => *outcome = Outcome::new(Unsupported, Evidence::Compiled, "no `v_wmma`"),
            ("gemm@bad", target) if target != "gfx942" => give(outcome, Fail, "C[1] is wrong"),
            _ => {}
        }
    })
}

fn hostile_run() -> Run {
    run_of(&[(HOSTILE, HOSTILE)], |cell, outcome| {
        let at = TARGETS.iter().position(|(name, ..)| *name == cell.target).unwrap();
        give(outcome, [Fail, InfraError, Skip, Fail][at], HOSTILE);
        outcome.findings.push(finding(FindingKind::Race, 1, HOSTILE));
        cell.expect = expect(&[], HOSTILE).filter(|_| at == 3);
    })
}

fn uncoloured(run: &Run) -> String {
    anstream::adapter::strip_str(&summary(run).to_terminal()).to_string()
}

#[test]
fn a_passing_summary() {
    insta::assert_snapshot!(uncoloured(&run_of(
        &[("bvh@2", "a"), ("bvh@2", "b"), ("gemm@1", "c")],
        |_, _| {}
    )));
}

#[test]
fn a_troubled_summary() {
    insta::assert_snapshot!(uncoloured(&troubled_run()));
}

#[test]
fn a_troubled_summary_in_markdown() {
    insta::assert_snapshot!(summary(&troubled_run()).to_markdown());
}

#[test]
fn the_grid_fits_80_columns_and_has_one_row_for_a_target() {
    let libraries =
        ["bvh@2", "intersection@1", "stream-k@1", "rocprim@4", "hipcub@4", "rocthrust@4", "fft@1"];
    for suites in 1..=libraries.len() {
        let cases =
            libraries[..suites].iter().flat_map(|library| ["a", "b", "c"].map(|case| (*library, case)));
        let run = run_of(&cases.collect::<Vec<_>>(), |cell, outcome| match &*cell.case {
            "a" => give(outcome, Hang, ""),
            "b" => {
                (cell.device, *outcome) = (DeviceKind::Hardware, Outcome::new(Built, Evidence::Compiled, ""))
            }
            _ => {}
        });
        let text = uncoloured(&run);
        let grid = text.split("Not as expected").next().unwrap();
        assert!(grid.lines().all(|line| line.len() <= 80), "{grid}");
        assert_eq!(grid.lines().filter(|line| line.starts_with("gfx942")).count(), 1, "{grid}");
        assert!(libraries[..suites].iter().all(|it| grid.contains(it.split('@').next().unwrap())), "{grid}");
        let wide = summary(&run).to_terminal_of(400);
        assert!(wide.contains("Family") && !wide.contains("Look at"), "{wide}");
    }
}

#[test]
fn one_finding_is_one_cause_whatever_the_verdict_and_whichever_finding_came_first() {
    let run = run_of(&[("gemm@1", "a")], |cell, outcome| {
        give(outcome, if cell.target == "gfx942" { Flaky } else { Fail }, &cell.target);
        outcome.findings.extend((cell.target == "gfx906").then(|| finding(FindingKind::Race, 5, "")));
        outcome.findings.push(finding(FindingKind::StaleRead, 12, ""));
    });
    let text = uncoloured(&run);
    let titles: Vec<_> = text.lines().filter(|line| line.starts_with("gemm@1: ")).collect();
    assert_eq!(titles, ["gemm@1: stale-read at collapse.hip:12 (fail, flaky)"]);
}

#[test]
fn a_split_is_claimed_only_if_it_is_exact() {
    let failing_on = |targets: &[&str]| {
        let fails = |cell: &Cell| cell.library == "bvh@2" && targets.contains(&&*cell.target);
        let run = run_of(&[("bvh@1", "a"), ("bvh@2", "a")], |cell, outcome| {
            give(outcome, if fails(cell) { Fail } else { Pass }, "")
        });
        uncoloured(&run).lines().find_map(|line| Some(line.split_once("split exactly by ")?.1.to_owned()))
    };
    let by_pair =
        "library version and family: these cases fail on bvh@2 with RDNA, and pass on everything else.";
    assert_eq!(failing_on(&["gfx1100", "gfx1100:wave64"]).as_deref(), Some(by_pair));
    assert_eq!(failing_on(&["gfx942", "gfx1100"]), None);
}

#[test]
fn cases_that_did_not_run_give_their_cause() {
    let run = run_of(&[("bvh@1", "a")], |_, outcome| give(outcome, NotRun, "shard 2/3 is missing"));
    assert!(uncoloured(&run).contains("\n4 cases did not run: shard 2/3 is missing\n"));
    let killed = Run::new(run.header, run.results.into_iter().map(|result| result.cell).collect());
    assert!(uncoloured(&killed).contains("was killed, or is still going: 4 cases did not run."));
}

#[test]
fn hostile_text_cannot_act_on_a_terminal() {
    let text = summary(&hostile_run()).to_terminal();
    assert!(text.contains(r"a]]>b\u{1b}[2J\u{0}\u{fffe}\u{202e}<img"));
    assert!(
        !text.contains(['\0', '\r', '\u{202e}']) && !text.contains("\u{1b}[2J") && !text.contains("\n# h")
    );
}

#[test]
fn hostile_text_stays_text_in_markdown() {
    let markdown = summary(&hostile_run()).to_markdown();
    let mut text = String::new();
    for markup in Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
        match markup {
            Markup::Text(part) => text += &part,
            Markup::Start(Tag::Heading { level, .. }) => assert_eq!(level as u8, 2),
            Markup::Start(Tag::Paragraph | Tag::Strong | Tag::CodeBlock(_)) | Markup::End(_) => {}
            Markup::Start(Tag::Table(_) | Tag::TableHead | Tag::TableRow | Tag::TableCell) => {}
            other => panic!("{other:?} in:\n{markdown}"),
        }
    }
    assert!(text.contains(&format!("Wave{}Evidence", gfxmatrix_report::printable(HOSTILE))), "{text}");
}

#[test]
#[ignore = "needs GFXMATRIX_SAMPLES"]
fn junit_is_valid_whatever_the_text() {
    let schema = gfxmatrix_testing::sample("schemas/jenkins-junit-10.xsd");
    for (run, counts) in [(troubled_run(), "8 1 2"), (hostile_run(), "1 1 2")] {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_junit(&run, file.as_file()).unwrap();
        let mut xmllint = Command::new("xmllint");
        xmllint.arg("--schema").arg(&schema);
        let query = "concat(count(//failure), ' ', count(//error), ' ', count(//skipped))";
        let output = xmllint.args(["--xpath", query]).arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), counts);
    }
}
