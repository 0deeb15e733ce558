//! Reads JUnit XML as tools really write it. `testcase` elements count wherever they stand.

use std::borrow::Cow;

use gfxmatrix_results::{Cause, Verdict};
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

/// CTest files these under `skipped`, though it fails them.
const NOT_STARTED: [&str; 8] = [
    "Unable to find executable",
    "Required Files Missing",
    "Fixture dependency failed",
    "Missing Configuration",
    "Failed to change working directory",
    "Failed to start",
    "Insufficient resources",
    "Invalid Test Properties",
];
/// How the messages of pytest's errors begin.
const PYTEST_ERRORS: [(&str, Cause); 6] = [
    ("collection failure", Cause::NotStarted),
    ("failed on setup", Cause::NotStarted),
    ("test setup failure", Cause::NotStarted),
    ("failed on teardown", Cause::OutsideTest),
    ("test teardown failure", Cause::OutsideTest),
    ("internal error", Cause::OutsideTest),
];
const MOST_TEXT_BYTES: usize = 4 << 10;

#[derive(Debug, PartialEq)]
pub(super) struct Test {
    pub name: String,
    /// The name as the file has it: empty for none, and perhaps that of another test too.
    pub own_name: String,
    pub verdict: Verdict,
    pub cause: Option<Cause>,
    /// gtest also writes down the tests that it never began.
    pub was_reached: bool,
    pub message: String,
    pub seconds: f64,
}

/// The tools that say with another code than 1 that tests failed.
#[derive(Clone, Copy)]
enum Tool {
    Catch2,
    Ctest,
    Nextest,
}

#[derive(Default)]
pub(super) struct Results {
    pub tests: Vec<Test>,
    tool: Option<Tool>,
    /// One test may hold several.
    failures: i32,
}

impl Results {
    /// Whether the file's failures are reason enough for this exit code.
    pub fn account_for(&self, code: i32) -> bool {
        let is_usual = self.tool.is_some_and(|tool| match tool {
            // Older versions count the assertions that failed.
            Tool::Catch2 => code == 42 || code == self.failures.min(255),
            Tool::Ctest => code == 8,
            Tool::Nextest => code == 100,
        });
        (code == 1 || is_usual) && self.tests.iter().any(|test| test.verdict == Verdict::Fail)
    }
}

fn tool(name: &str, element: &BytesStart) -> Option<Tool> {
    let has = |key| !attribute(element, key).is_empty();
    match name {
        "testsuites" if has("uuid") => Some(Tool::Nextest),
        "testsuite" if attribute(element, "hostname") == "tbd" => Some(Tool::Catch2),
        "testcase" if attribute(element, "classname") == attribute(element, "name") && has("status") => {
            Some(Tool::Ctest).filter(|_| !has("result"))
        }
        _ => None,
    }
}

pub(super) fn read(bytes: &[u8]) -> Result<Results, String> {
    // As XML prescribes.
    let text = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let line = |at: u64| text.bytes().take(at as usize).filter(|byte| *byte == b'\n').count() + 1;
    let (mut tests, mut depth) = (Vec::<Test>::new(), 0_usize);
    let (mut writer, mut failures, mut is_failure_counted) = (None, 0_i32, false);
    let mut outside = begin(&BytesStart::new("testcase"));
    // The depth of the open `testcase`, and whether an element that explains its verdict is open.
    let (mut case_depth, mut is_explaining) = (None, false);
    loop {
        let event =
            reader.read_event().map_err(|it| format!("line {}: {it}", line(reader.error_position())))?;
        let text = match event {
            Event::Start(element) => {
                depth += 1;
                let name = String::from_utf8_lossy(element.local_name().as_ref()).to_lowercase();
                writer = writer.or_else(|| tool(&name, &element));
                failures = failures.saturating_add(matches!(&*name, "failure" | "error").into());
                if name == "testcase" {
                    case_depth = Some(depth);
                    tests.push(begin(&element));
                } else if let Some(test) = tests.last_mut().filter(|_| case_depth == Some(depth - 1)) {
                    is_explaining = add_verdict(test, &name, &element);
                } else if case_depth.is_none() {
                    add_verdict(&mut outside, &name, &element);
                    let is_counted =
                        |key: &&str| attribute(&element, key).parse().is_ok_and(|it: u64| it > 0);
                    is_failure_counted |= ["failures", "errors"].iter().any(is_counted);
                }
                continue;
            }
            Event::End(_) => {
                (case_depth, is_explaining) = (case_depth.filter(|open| *open != depth), false);
                depth = depth.saturating_sub(1);
                continue;
            }
            Event::Eof if depth > 0 => return Err("it ends before its elements do".to_owned()),
            Event::Eof => break,
            Event::Text(text) if is_explaining => String::from_utf8_lossy(&text).into_owned(),
            Event::CData(text) if is_explaining => String::from_utf8_lossy(&text).into_owned(),
            Event::GeneralRef(name) if is_explaining => unescaped(&[b"&", &*name, b";"].concat()),
            _ => continue,
        };
        if let Some(test) = tests.last_mut() {
            let room = MOST_TEXT_BYTES.saturating_sub(test.message.len());
            test.message += &text[..text.floor_char_boundary(room)];
        }
    }
    if is_failure_counted && tests.iter().chain([&outside]).all(|it| it.verdict != Verdict::Fail) {
        outside.verdict = Verdict::Fail;
        outside.message = "the file counts failures that none of its tests has".to_owned();
    }
    tests.extend(Some(outside).filter(|it| it.verdict == Verdict::Fail));
    super::number_repeats(tests.iter_mut().map(|test| &mut test.name));
    Ok(Results { tests, tool: writer, failures })
}

/// In the encoding that it declares. gtest declares UTF-8 and then copies any bytes into its messages.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let mut reader = Reader::from_reader(bytes);
    let declared = if let Ok(Event::Decl(first)) = reader.read_event() { first.encoder() } else { None };
    // A declaration that we could read is not in UTF-16, whatever it says.
    let (text, used, is_bad) =
        declared.map_or(reader.decoder().encoding(), |it| it.output_encoding()).decode(bytes);
    let rest = "does not begin by declaring a standard encoding such as ISO-8859-1";
    if is_bad && declared.is_none() {
        Err(format!("it is not {}, and {rest}", used.name()))
    } else {
        Ok(text)
    }
}

fn unescaped(raw: &[u8]) -> String {
    let raw = String::from_utf8_lossy(raw);
    unescape(&raw).map_or_else(|_| raw.to_string(), |text| text.into_owned())
}

fn attribute(element: &BytesStart, name: &str) -> String {
    untrimmed(element, name).trim().to_owned()
}

fn untrimmed(element: &BytesStart, name: &str) -> String {
    let mut attributes = element.attributes();
    let mut attributes = attributes.with_checks(false).map_while(Result::ok);
    let found = attributes.find(|it| it.key.local_name().as_ref().eq_ignore_ascii_case(name.as_bytes()));
    found.map(|found| unescaped(&found.value)).unwrap_or_default()
}

fn begin(element: &BytesStart) -> Test {
    let states = ["status", "result"].map(|name| attribute(element, name).to_lowercase());
    let says = |words: &[&str]| states.iter().any(|state| words.contains(&state.as_str()));
    let verdict = match () {
        () if says(&["fail", "failed", "failure", "error"]) => Verdict::Fail,
        () if says(&["notrun", "disabled", "skipped", "suppressed"]) => Verdict::Skip,
        () => Verdict::Pass,
    };
    let parts = ["classname", "name"].map(|name| untrimmed(element, name));
    let parts = parts.iter().filter(|part| !part.trim().is_empty());
    let name = itertools::join(parts.clone().map(|part| part.trim()), ".");
    // Such a test began at time 0, in the local zone.
    let is_unreached = states[0] == "run"
        && !states[1].is_empty()
        && ["1970-01-01", "1969-12-31"].iter().any(|day| attribute(element, "timestamp").starts_with(day));
    let time = attribute(element, "time");
    let seconds = time.replace(',', if time.contains('.') { "" } else { "." }).parse().ok();
    Test {
        // That is how gtest writes a failure of a suite or of an environment.
        cause: (name.is_empty() || (!states[1].is_empty() && attribute(element, "name").is_empty()))
            .then_some(Cause::OutsideTest),
        name: if name.is_empty() { "unnamed".to_owned() } else { name },
        own_name: itertools::join(parts, "."),
        verdict: if is_unreached && verdict == Verdict::Pass { Verdict::Skip } else { verdict },
        was_reached: !is_unreached,
        message: String::new(),
        seconds: seconds.filter(|seconds: &f64| seconds.is_finite() && *seconds > 0.0).unwrap_or(0.0),
    }
}

/// Returns whether this child of a `testcase` bears on its verdict. A failure outranks a skip.
fn add_verdict(test: &mut Test, child: &str, element: &BytesStart) -> bool {
    let message = attribute(element, "message");
    let (verdict, cause) = match child {
        "failure" => (Verdict::Fail, None),
        "error" => (Verdict::Fail, PYTEST_ERRORS.iter().find(|it| message.starts_with(it.0)).map(|it| it.1)),
        "skipped" if NOT_STARTED.iter().any(|cause| message.starts_with(cause)) => {
            (Verdict::Fail, Some(Cause::NotStarted))
        }
        "skipped" if test.verdict != Verdict::Fail => (Verdict::Skip, None),
        _ => return false,
    };
    test.cause = test.cause.or(cause);
    if verdict != test.verdict {
        (test.verdict, test.message) = (verdict, String::new());
    }
    if test.message.len() < MOST_TEXT_BYTES {
        test.message += &format!("\n{}\n", &message[..message.floor_char_boundary(MOST_TEXT_BYTES)]);
    }
    // The text mostly repeats the message.
    message.is_empty() || !message.contains('\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "<?xml version='1.0'?>\r\n<a><TestSuite><testcase name='é &amp; b' time='1,5'>\
                        <failure>1 &lt; 0 & \u{1b}</failure><system-out>no</system-out></testcase>\
                        <testcase name='é &amp; b'><x><failure/></x></testcase></TestSuite></a>";

    #[test]
    fn every_encoding_gives_the_same_tests() {
        let marked = format!("\u{feff}{FILE}");
        let latin = |text: &str| text.chars().map(|character| character as u8).collect::<Vec<_>>();
        assert!(
            read(&latin(FILE)).err().unwrap().starts_with("it is not UTF-8, and does not begin by declaring")
        );
        let encodings: [Vec<u8>; 8] = [
            FILE.into(),
            marked.clone().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            FILE.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            FILE.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            latin(&FILE.replace("?>", " encoding='ISO-8859-1'?>")),
            FILE.replace("?>", " encoding='UTF-16'?>").into(),
        ];
        for bytes in encodings {
            let tests = read(&bytes).unwrap().tests;
            let tests: Vec<_> =
                tests.iter().map(|it| (&*it.name, it.verdict, it.message.trim(), it.seconds)).collect();
            assert_eq!(
                tests,
                [("é & b", Verdict::Fail, "1 < 0 & \u{1b}", 1.5), ("é & b #2", Verdict::Pass, "", 0.0)]
            );
        }
    }

    #[test]
    fn every_line_end_gives_the_same_message() {
        for end in ["\n", "\r\n", "\r"] {
            let file = format!("<testcase><failure>a{end}b<![CDATA[{end}c]]></failure></testcase>");
            assert_eq!(read(file.as_bytes()).unwrap().tests[0].message.trim(), "a\nb\nc");
        }
    }

    #[test]
    fn a_failure_that_no_test_has_still_counts() {
        for file in [
            "<testsuite><error/><testcase name='a'/></testsuite>",
            "<testsuite failures='2'><testcase name='a'/></testsuite>",
        ] {
            let tests: Vec<_> =
                read(file.as_bytes()).unwrap().tests.iter().map(|it| (it.verdict, it.cause)).collect();
            assert_eq!(tests, [(Verdict::Pass, None), (Verdict::Fail, Some(Cause::OutsideTest))]);
        }
    }

    #[test]
    fn nesting_has_no_limit() {
        let file = format!("{}<testcase name='deep'/>{}", "<a>".repeat(100_000), "</a>".repeat(100_000));
        assert_eq!(read(file.as_bytes()).unwrap().tests[0].name, "deep");
    }

    #[test]
    fn a_file_that_was_cut_short_never_passes_for_whole() {
        let cuts = (FILE.find("<a>").unwrap() + 1..FILE.len()).map(|end| read(&FILE.as_bytes()[..end]));
        assert_eq!(cuts.flatten().count(), 0);
    }
}
