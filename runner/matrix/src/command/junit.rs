//! Reads JUnit XML as tools really write it. Only `testcase` elements count, wherever they stand.

use std::collections::HashMap;

use gfxmatrix_results::Verdict;
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

/// CTest files these under `skipped`, though it fails them.
const NOT_STARTED: [&str; 3] =
    ["Unable to find executable", "Required Files Missing", "Fixture dependency failed"];
const MOST_TEXT_BYTES: usize = 4 << 10;

#[derive(Debug, PartialEq)]
pub(super) struct Test {
    pub name: String,
    pub verdict: Verdict,
    pub message: String,
    pub seconds: f64,
}

pub(super) fn read(bytes: &[u8]) -> Result<Vec<Test>, String> {
    // As XML prescribes.
    let text = decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let line = |at: u64| text.bytes().take(at as usize).filter(|byte| *byte == b'\n').count() + 1;
    let (mut tests, mut depth) = (Vec::<Test>::new(), 0_usize);
    // The depth of the open `testcase`, and whether an element that explains its verdict is open.
    let (mut case_depth, mut is_explaining) = (None, false);
    loop {
        let event = reader
            .read_event()
            .map_err(|cause| format!("line {}: {cause}", line(reader.error_position())))?;
        let text = match (event, tests.last_mut()) {
            (Event::Start(element), last) => {
                depth += 1;
                let name = String::from_utf8_lossy(element.local_name().as_ref()).to_lowercase();
                if name == "testcase" {
                    case_depth = Some(depth);
                    tests.push(begin(&element));
                } else if let Some(test) = last.filter(|_| case_depth == Some(depth - 1)) {
                    is_explaining = add_verdict(test, &name, &element);
                }
                continue;
            }
            (Event::End(_), _) => {
                (case_depth, is_explaining) = (case_depth.filter(|open| *open != depth), false);
                depth = depth.saturating_sub(1);
                continue;
            }
            (Event::Eof, _) if depth > 0 => return Err("it ends before its elements do".to_owned()),
            (Event::Eof, _) => break,
            (Event::Text(text), _) if is_explaining => String::from_utf8_lossy(&text).into_owned(),
            (Event::CData(text), _) if is_explaining => String::from_utf8_lossy(&text).into_owned(),
            (Event::GeneralRef(name), _) if is_explaining => {
                unescaped(format!("&{};", String::from_utf8_lossy(&name)).as_bytes())
            }
            _ => continue,
        };
        if let Some(test) = tests.last_mut() {
            let room = MOST_TEXT_BYTES.saturating_sub(test.message.len());
            test.message += &text[..text.floor_char_boundary(room)];
        }
    }
    let mut seen = HashMap::new();
    for test in &mut tests {
        let count = *seen.entry(test.name.clone()).and_modify(|count| *count += 1).or_insert(1);
        test.name.extend((count > 1).then(|| format!(" #{count}")));
    }
    Ok(tests)
}

/// UTF-16 by its byte-order mark or its first character, else UTF-8, else Latin-1.
fn decode(bytes: &[u8]) -> String {
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let says_latin = || String::from_utf8_lossy(&bytes[..bytes.len().min(80)]).to_lowercase();
    match bytes {
        [0xff, 0xfe, ..] | [b'<', 0, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, b'<', ..] => wide(u16::from_be_bytes),
        _ if str::from_utf8(bytes).is_err() && !says_latin().contains("utf-8") => {
            bytes.iter().copied().map(char::from).collect()
        }
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

fn unescaped(raw: &[u8]) -> String {
    let raw = String::from_utf8_lossy(raw);
    unescape(&raw).map_or_else(|_| raw.to_string(), |text| text.into_owned())
}

fn attribute(element: &BytesStart, name: &str) -> String {
    let mut attributes = element.attributes();
    let mut attributes = attributes.with_checks(false).map_while(Result::ok);
    let found = attributes.find(|it| it.key.local_name().as_ref().eq_ignore_ascii_case(name.as_bytes()));
    found.map(|found| unescaped(&found.value).trim().to_owned()).unwrap_or_default()
}

fn begin(element: &BytesStart) -> Test {
    let states = ["status", "result"].map(|name| attribute(element, name).to_lowercase());
    let says = |words: &[&str]| states.iter().any(|state| words.contains(&state.as_str()));
    let verdict = match () {
        () if says(&["fail", "failed", "failure", "error"]) => Verdict::Fail,
        () if says(&["notrun", "disabled", "skipped", "suppressed"]) => Verdict::Skip,
        () => Verdict::Pass,
    };
    let parts = ["classname", "name"].map(|name| attribute(element, name));
    let name = itertools::join(parts.iter().filter(|part| !part.is_empty()), ".");
    let time = attribute(element, "time");
    let seconds = time.replace(',', if time.contains('.') { "" } else { "." }).parse().ok();
    Test {
        name: if name.is_empty() { "unnamed".to_owned() } else { name },
        verdict,
        message: String::new(),
        seconds: seconds.filter(|seconds: &f64| seconds.is_finite() && *seconds > 0.0).unwrap_or(0.0),
    }
}

/// Returns whether this child of a `testcase` bears on its verdict. A failure outranks a skip.
fn add_verdict(test: &mut Test, child: &str, element: &BytesStart) -> bool {
    let message = attribute(element, "message");
    let verdict = match child {
        "failure" | "error" => Verdict::Fail,
        "skipped" if NOT_STARTED.iter().any(|cause| message.starts_with(cause)) => Verdict::Fail,
        "skipped" if test.verdict != Verdict::Fail => Verdict::Skip,
        _ => return false,
    };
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
        let encodings: [Vec<u8>; 7] = [
            FILE.into(),
            marked.clone().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            FILE.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            FILE.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            FILE.chars().map(|character| character as u8).collect(),
        ];
        for bytes in encodings {
            let tests = read(&bytes).unwrap();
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
            assert_eq!(read(file.as_bytes()).unwrap()[0].message.trim(), "a\nb\nc");
        }
    }

    #[test]
    fn nesting_has_no_limit() {
        let file = format!("{}<testcase name='deep'/>{}", "<a>".repeat(100_000), "</a>".repeat(100_000));
        assert_eq!(read(file.as_bytes()).unwrap()[0].name, "deep");
    }

    #[test]
    fn a_file_that_was_cut_short_never_passes_for_whole() {
        let cuts = (FILE.find("<a>").unwrap() + 1..FILE.len()).map(|end| read(&FILE.as_bytes()[..end]));
        assert_eq!(cuts.flatten().count(), 0);
    }
}
