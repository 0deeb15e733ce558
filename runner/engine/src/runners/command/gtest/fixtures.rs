//! Tells a failure in a fixture's `SetUp` or `TearDown` from one in a test. gtest prints only a file and a line.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use gfxmatrix_process::TestRun;
use gfxmatrix_results::{Cause, Verdict};
use itertools::Itertools;
use regex_lite::Regex;

use crate::runners::command::{MOST_FILE_BYTES, Session, read_file};

const FUNCTIONS: [(&str, Cause); 2] = [("SetUp", Cause::NotStarted), ("TearDown", Cause::OutsideTest)];

static PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([^\s:]+\.\w+):(\d+)").unwrap());
static COMMENT_OR_LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"//.*|(?s:/\*.*?\*/|R"\w*\(.*?\)\w*")|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])'"#).unwrap()
});

/// By the blocks that are open on that line.
fn cause_at(source: &str, line: usize) -> Option<Cause> {
    let before = source.lines().take(line).join("\n");
    let (before, mut open) = (COMMENT_OR_LITERAL.replace_all(&before, " "), Vec::new());
    // A whole function may stand on the assertion's line.
    let before = before.trim_end_matches([' ', '}', ';']);
    for part in before.split_inclusive(['{', '}', ';']) {
        open.extend(part.strip_suffix('{'));
        open.truncate(open.len().saturating_sub(part.ends_with('}').into()));
    }
    let words =
        open.iter().flat_map(|head| head.split(|it: char| !it.is_alphanumeric() && it != '_')).collect_vec();
    let is_test = words.iter().any(|word| word.starts_with("TEST") || word.starts_with("TYPED_TEST"));
    FUNCTIONS.into_iter().find(|(name, _)| !is_test && words.contains(name)).map(|it| it.1)
}

/// The compiler may have run in any folder, so these are the project's files whose paths end most like `name`.
fn files_named(name: &Path, session: &Session) -> Vec<PathBuf> {
    let (direct, builder) = (session.folder().join(name), session.setting.builder);
    if direct.is_file() {
        return vec![direct];
    }
    let survey = builder.watcher.survey();
    let all = survey.sources.0.keys().map(Path::new).chain(survey.tracked.files.keys().map(PathBuf::as_path));
    let likeness =
        |file: &&Path| file.iter().rev().zip(name.iter().rev()).take_while(|(a, b)| a == b).count();
    let best = all.filter(|file| likeness(file) > 0).max_set_by_key(likeness);
    best.into_iter().map(|file| builder.matrix.root.join(file)).collect()
}

pub(super) fn cause_of(TestRun { verdict, output, .. }: &TestRun, session: &Session) -> Option<Cause> {
    let places = match verdict {
        Some(Verdict::Fail) => {
            output.lines().filter_map(|it| it.strip_suffix(": Failure")?.rsplit_once(':')).collect()
        }
        // `assert` and the usual macros for HIP's errors name their place before they end the process.
        None => {
            let last = PLACE.captures_iter(output.trim_end().lines().next_back()?);
            last.map(|found| found.extract().1.into()).collect()
        }
        Some(_) => Vec::new(),
    };
    places.into_iter().unique().find_map(|(name, line): (&str, &str)| {
        let mut sources =
            files_named(name.as_ref(), session).into_iter().flat_map(|it| read_file(&it, MOST_FILE_BYTES));
        sources.find_map(|source| cause_at(&String::from_utf8_lossy(&source), line.parse().ok()?))
    })
}
