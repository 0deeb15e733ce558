//! `junit.xml`: one test suite for each suite, library version, target and toolchain, and for GPUs apart.

use std::collections::HashMap;
use std::io;

use gfxmatrix_results::{CaseResult, DeviceKind, Gap, Header, Run, Status, Verdict};
use itertools::Itertools;
use junit_report::{Duration, OffsetDateTime, Report, TestCase, TestCaseBuilder, TestSuite};

use crate::details::details;
use crate::wording::{broken_expectation, group_by};
use crate::{printable, rerun_command};

/// GitLab shows no test report for a larger file.
const MOST_BYTES: usize = 29_000_000;

/// How much the file says. What it does not list, it counts.
#[derive(Clone, Copy)]
enum Detail {
    Full,
    /// Results that are as expected have no text.
    Brief,
    /// Each suite lists only results that are not as expected, and at most this many.
    Problems(usize),
}

pub fn write_junit(run: &Run, sink: impl io::Write) -> io::Result<()> {
    write_junit_within(run, MOST_BYTES, sink)
}

/// Writes the most detail that fits in `most_bytes`, or else the least that there is.
pub fn write_junit_within(run: &Run, most_bytes: usize, mut sink: impl io::Write) -> io::Result<()> {
    // Writing to a slice fails at its end.
    let mut room = vec![0; most_bytes];
    let shorter = [usize::MAX, 1000, 100, 10].map(Detail::Problems);
    for detail in [Detail::Full, Detail::Brief].into_iter().chain(shorter) {
        let mut rest = &mut room[..];
        if report(run, detail).write_xml(&mut rest).is_ok() {
            let length = most_bytes - rest.len();
            return sink.write_all(&room[..length]);
        }
    }
    report(run, Detail::Problems(0)).write_xml(sink).map_err(io::Error::other)
}

fn report(run: &Run, detail: Detail) -> Report {
    let mut report = Report::new();
    let groups = group_by(&run.results, |CaseResult { cell, .. }| {
        (&cell.suite, &cell.library, &cell.target, &cell.toolchain, cell.device == DeviceKind::Hardware)
    });
    for results in groups {
        let cell = &results[0].cell;
        let device = if cell.device == DeviceKind::Hardware { "hardware" } else { "" };
        let parts = [&*cell.suite, &cell.library, &cell.target, &cell.toolchain, device];
        let name = parts.into_iter().filter(|part| !part.is_empty()).join(".");
        report.add_testsuite(suite(&name, cases(results, &run.header, detail).into_iter(), &run.header));
    }
    // Without these, a run that proved too little would look green.
    let gaps = run.gaps();
    if !gaps.is_empty() {
        report.add_testsuite(suite("required evidence", gaps.iter().map(gap), &run.header));
    }
    report
}

fn cases(results: Vec<&CaseResult>, header: &Header, detail: Detail) -> Vec<TestCase> {
    let mut problems = 0;
    let (listed, counted): (Vec<_>, Vec<_>) = results.into_iter().partition(|result| {
        problems += usize::from(!result.expected);
        !matches!(detail, Detail::Problems(most) if result.expected || problems > most)
    });
    let has_text = |result: &CaseResult| !result.expected || matches!(detail, Detail::Full);
    let listed = listed.into_iter().map(|result| case(result, header, has_text(result)));
    let kinds = group_by(counted, |result| (result.expected, result.outcome.verdict, result.cell.canary));
    let counted = kinds.into_iter().map(|results| {
        let name = format!("{} more with verdict {}", results.len(), results[0].outcome.verdict);
        TestCase { name, ..case(results[0], header, false) }
    });
    listed.chain(counted).collect()
}

fn suite(name: &str, cases: impl Iterator<Item = TestCase>, header: &Header) -> TestSuite {
    let mut suite = TestSuite::new(&printable(name));
    suite.hostname = printable(&header.host);
    suite.set_timestamp(
        humantime::parse_rfc3339(&header.started).map_or(OffsetDateTime::UNIX_EPOCH, Into::into),
    );
    let mut seen = HashMap::<_, u32>::new();
    for mut case in cases {
        // With `--device both` and no GPU a case is here twice, and readers of JUnit keep one of each name.
        let times = seen.entry(case.name.clone()).and_modify(|times| *times += 1).or_insert(1);
        if *times > 1 {
            case.name = format!("{} ({times})", case.name);
        }
        case.set_classname(&suite.name);
        suite.add_testcase(case);
    }
    // Jenkins' schema allows three decimals, but the writer's arithmetic turns 1.118 s into 1.1179999999999999.
    while suite
        .time()
        .as_seconds_f64()
        .to_string()
        .split('.')
        .nth(1)
        .is_some_and(|decimals| decimals.len() > 3)
    {
        suite.testcases[0].time += Duration::MILLISECOND;
    }
    suite
}

fn case(result: &CaseResult, header: &Header, has_text: bool) -> TestCase {
    let CaseResult { cell, outcome, .. } = result;
    let (name, verdict) = (printable(&cell.case), outcome.verdict.to_string());
    let time = Duration::milliseconds(((outcome.seconds * 1000.0) as u32).into());
    let first_line = || outcome.message.lines().next().unwrap_or(&verdict).to_owned();
    let message = printable(&broken_expectation(result, header).unwrap_or_else(first_line));
    let (mut case, is_success) = match (result.status(), outcome.verdict) {
        (Status::Incomplete, _) | (Status::Failed, Verdict::BuildError) => {
            (TestCaseBuilder::error(&name, time, &verdict, &message), false)
        }
        (Status::Failed, _) => (TestCaseBuilder::failure(&name, time, &verdict, &message), false),
        // A caught canary is a test that passed. A known failure is not.
        _ if outcome.verdict == Verdict::Pass || (cell.canary && result.is_declared()) => {
            (TestCaseBuilder::success(&name, time), true)
        }
        _ => (TestCaseBuilder::skipped_with_cause(&name, &verdict, &message), false),
    };
    match (has_text, is_success) {
        (false, _) => case.build(),
        (true, true) => case.set_system_out(&text(result, header)).build(),
        (true, false) => case.set_trace(&text(result, header)).build(),
    }
}

fn text(result: &CaseResult, header: &Header) -> String {
    let CaseResult { cell, outcome, .. } = result;
    let mut lines = vec![format!("verdict: {}, evidence: {}", outcome.verdict, outcome.evidence)];
    lines.extend(cell.expect.iter().map(|expect| {
        format!(
            "{} expects {expect}: {}",
            if cell.canary { "this canary" } else { "the matrix" },
            expect.reason
        )
    }));
    lines.extend(details(result));
    lines.extend((!result.expected).then(|| format!("rerun: {}", rerun_command(result, header))));
    // The writer puts text in a CDATA section, and would let it end that section.
    lines.iter().map(|line| printable(line)).join("\n").replace("]]>", "]]]]><![CDATA[>")
}

fn gap(Gap { target, required, cause, .. }: &Gap) -> TestCase {
    let message = printable(&format!("requires evidence {required}: {cause}"));
    TestCase::error(&printable(target), Duration::ZERO, "incomplete", &message)
}
