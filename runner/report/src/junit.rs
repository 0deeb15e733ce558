//! `junit.xml`: one test suite for each suite, library version, target and toolchain, and for GPUs apart.

use std::collections::HashMap;
use std::io;
use std::time::UNIX_EPOCH;

use gfxmatrix_results::{CaseResult, DeviceKind, Gap, Header, Run, Status, Verdict};
use itertools::Itertools;
use quick_xml::Writer;
use quick_xml::events::{BytesCData, BytesDecl, Event};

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

type Xml<'a> = Writer<&'a mut dyn io::Write>;

struct TestCase {
    name: String,
    milliseconds: u32,
    /// `None` for a pass.
    problem: Option<Problem>,
    text: Option<String>,
}

struct Problem {
    /// `error`, `failure` or `skipped`.
    element: &'static str,
    kind: String,
    message: String,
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
        if write(run, detail, &mut rest).is_ok() {
            let length = most_bytes - rest.len();
            return sink.write_all(&room[..length]);
        }
    }
    write(run, Detail::Problems(0), &mut sink)
}

fn write(run: &Run, detail: Detail, sink: &mut dyn io::Write) -> io::Result<()> {
    let (mut xml, suites) = (Writer::new(sink), suites(run, detail));
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("utf-8"), None)))?;
    let is_empty = suites.is_empty();
    element(&mut xml, "testsuites", &[], is_empty, |xml| {
        suites
            .into_iter()
            .enumerate()
            .try_for_each(|(id, (name, cases))| write_suite(xml, id, &name, cases, &run.header))
    })
}

/// `content` is not called if it `is_empty`.
fn element(
    xml: &mut Xml,
    name: &str,
    attributes: &[(&str, &str)],
    is_empty: bool,
    content: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    let element = xml.create_element(name).with_attributes(attributes.iter().copied());
    if is_empty { element.write_empty() } else { element.write_inner_content(content) }.map(drop)
}

fn suites(run: &Run, detail: Detail) -> Vec<(String, Vec<TestCase>)> {
    let mut suites = Vec::new();
    let groups = group_by(&run.results, |CaseResult { cell, .. }| {
        (&cell.suite, &cell.library, &cell.target, &cell.toolchain, cell.device == DeviceKind::Hardware)
    });
    for results in groups {
        let cell = &results[0].cell;
        let device = if cell.device == DeviceKind::Hardware { "hardware" } else { "" };
        let parts = [&*cell.suite, &cell.library, &cell.target, &cell.toolchain, device];
        let name = parts.into_iter().filter(|part| !part.is_empty()).join(".");
        suites.push((printable(&name), cases(results, &run.header, detail)));
    }
    // Without these, a run that proved too little would look green.
    let gaps = run.gaps();
    if !gaps.is_empty() {
        suites.push(("required evidence".to_owned(), gaps.iter().map(gap).collect()));
    }
    suites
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

fn write_suite(
    xml: &mut Xml,
    id: usize,
    name: &str,
    cases: Vec<TestCase>,
    header: &Header,
) -> io::Result<()> {
    let count = |element| cases.iter().flat_map(|it| &it.problem).filter(|it| it.element == element).count();
    let started = humantime::parse_rfc3339(&header.started).unwrap_or(UNIX_EPOCH);
    let attributes = [
        ("id", &*id.to_string()),
        ("name", name),
        ("package", &format!("testsuite/{name}")),
        ("tests", &cases.len().to_string()),
        ("errors", &count("error").to_string()),
        ("failures", &count("failure").to_string()),
        ("hostname", &printable(&header.host)),
        ("timestamp", &humantime::format_rfc3339_seconds(started).to_string()),
        ("time", &seconds(cases.iter().map(|case| u64::from(case.milliseconds)).sum())),
    ];
    let mut seen = HashMap::<_, u32>::new();
    element(xml, "testsuite", &attributes, cases.is_empty(), |xml| {
        cases.into_iter().try_for_each(|mut case| {
            // With `--device both` and no GPU a case is here twice, and readers of JUnit keep one of each name.
            let times = seen.entry(case.name.clone()).and_modify(|times| *times += 1).or_insert(1);
            if *times > 1 {
                case.name = format!("{} ({times})", case.name);
            }
            write_case(xml, name, &case)
        })
    })
}

fn write_case(xml: &mut Xml, suite: &str, case: &TestCase) -> io::Result<()> {
    let TestCase { name, milliseconds, problem, text } = case;
    let attributes = [("name", &**name), ("time", &seconds((*milliseconds).into())), ("classname", suite)];
    let write_text = |xml: &mut Xml| {
        text.iter()
            .flat_map(|text| BytesCData::escaped(text))
            .try_for_each(|it| xml.write_event(Event::CData(it)))
    };
    element(xml, "testcase", &attributes, problem.is_none() && text.is_none(), |xml| match problem {
        Some(Problem { element: name, kind, message }) => {
            element(xml, name, &[("type", kind), ("message", message)], text.is_none(), write_text)
        }
        None => element(xml, "system-out", &[], false, write_text),
    })
}

/// Jenkins' schema allows three decimals.
fn seconds(milliseconds: u64) -> String {
    (milliseconds as f64 / 1000.0).to_string()
}

fn case(result: &CaseResult, header: &Header, has_text: bool) -> TestCase {
    let CaseResult { cell, outcome, .. } = result;
    let element = match (result.status(), outcome.verdict) {
        (Status::Incomplete, _) | (Status::Failed, Verdict::BuildError) => Some("error"),
        (Status::Failed, _) => Some("failure"),
        // A caught canary is a test that passed. A known failure is not.
        _ if outcome.verdict == Verdict::Pass || (cell.canary && result.is_declared()) => None,
        _ => Some("skipped"),
    };
    let problem = element.map(|element| {
        let kind = outcome.verdict.to_string();
        let first_line = || outcome.message.lines().next().unwrap_or(&kind).to_owned();
        let message = printable(&broken_expectation(result, header).unwrap_or_else(first_line));
        Problem { element, kind, message }
    });
    let (name, milliseconds) = (printable(&cell.case), (outcome.seconds * 1000.0) as u32);
    let has_text = has_text && element != Some("skipped");
    TestCase { name, milliseconds, problem, text: has_text.then(|| text(result, header)) }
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
    lines.iter().map(|line| printable(line)).join("\n")
}

fn gap(Gap { target, required, cause, .. }: &Gap) -> TestCase {
    let message = printable(&format!("requires evidence {required}: {cause}"));
    let problem = Some(Problem { element: "error", kind: "incomplete".to_owned(), message });
    TestCase { name: printable(target), milliseconds: 0, problem, text: None }
}
