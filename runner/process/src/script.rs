//! An interpreter that lacks its script exits as a failing test would, so we look for the script ourselves.

use std::path::Path;

/// Each with its one-letter flags that take no value and leave the next word to be the script.
const INTERPRETERS: [(&str, &str); 9] = [
    ("sh", "euvx"),
    ("bash", "euvx"),
    ("dash", "euvx"),
    ("zsh", "euvx"),
    ("python", "bBEIOPqsSu"),
    ("pytest", "qsvx"),
    ("perl", "Tw"),
    ("ruby", "w"),
    ("lua", "EW"),
];

/// The last words of those that a wrapper has started, and of shells and build tools. Both parts must be in a line.
const COMPLAINTS: [(&str, &str); 17] = [
    ("", ": can't open file '"),
    ("", ": No module named "),
    ("", ": Error while finding module specification for "),
    ("", "Can't open perl script "),
    ("", "ruby: No such file or directory -- "),
    ("", "ERROR: file or directory not found: "),
    ("sh: ", ": cannot open "),
    ("sh: ", ": not found"),
    ("sh: ", ": command not found"),
    ("sh: ", ": can't cd to "),
    ("sh: line ", ": No such file or directory"),
    ("env: ", "cannot change directory to "),
    ("make", "] Error 127"),
    ("make", "*** No rule to make target "),
    ("make", "*** No targets specified and no makefile found"),
    ("CMake Error: ", "Not a file: "),
    ("CMake Error: ", "Error processing file: "),
];
/// The test that Python's `unittest` makes up for a module that it cannot import.
const FAILED_IMPORT: &str = "(unittest.loader._FailedTest";

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// The script that the words name, if that is certain.
fn script(words: Vec<String>) -> Option<String> {
    let mut words = words.into_iter().skip_while(|word| file_name(word) == "env" || word.contains('='));
    let program = words.next()?;
    let name = file_name(&program).trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let (_, flags) = INTERPRETERS.iter().find(|(known, _)| *known == name)?;
    let is_plain_flag = |word: &str| {
        word.strip_prefix('-').is_some_and(|it| !it.is_empty() && it.chars().all(|it| flags.contains(it)))
    };
    let word = words.find(|word| !is_plain_flag(word))?;
    if word == "-c" && name.ends_with("sh") {
        // Its complaint may go to a file. Only the shell knows what it makes of its special characters.
        return script(shlex::split(&words.next()?)?)
            .filter(|it| !it.contains(|it| "$`*?[{~<>|&;()".contains(it)));
    }
    // pytest names a test after its file.
    word.split("::").next().filter(|word| !word.starts_with(['-', '+'])).map(str::to_owned)
}

pub(crate) fn is_missing(program: &Path, arguments: &[String], folder: &Path, output: &str) -> bool {
    // pytest adds its summary.
    let mut last_lines = output.lines().rev().filter(|line| !line.is_empty()).take(2);
    let words = [&[program.display().to_string()], arguments].concat();
    script(words).is_some_and(|script| !folder.join(script).exists())
        || last_lines
            .any(|line| COMPLAINTS.iter().any(|(who, what)| line.contains(who) && line.contains(what)))
        || output.contains(FAILED_IMPORT)
}
