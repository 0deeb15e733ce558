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

/// The last words of those that a wrapper has started, and of Python without the module that `-m` names.
const COMPLAINTS: [&str; 7] = [
    ": can't open file '",
    ": No module named ",
    ": Error while finding module specification for ",
    "Can't open perl script ",
    "sh: 0: cannot open ",
    "ruby: No such file or directory -- ",
    "ERROR: file or directory not found: ",
];

fn file_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// The script that the command names, if that is certain.
fn script<'a>(program: &'a Path, arguments: &'a [String]) -> Option<&'a str> {
    let words = [program.to_str()?].into_iter().chain(arguments.iter().map(String::as_str));
    let mut words = words.skip_while(|word| file_name(word) == "env" || word.contains('='));
    let name = file_name(words.next()?).trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
    let (_, flags) = INTERPRETERS.iter().find(|(known, _)| *known == name)?;
    let is_plain_flag = |word: &str| {
        word.strip_prefix('-').is_some_and(|it| !it.is_empty() && it.chars().all(|it| flags.contains(it)))
    };
    // pytest names a test after its file.
    words.find(|word| !is_plain_flag(word)).filter(|word| !word.starts_with(['-', '+']))?.split("::").next()
}

pub(crate) fn is_missing(program: &Path, arguments: &[String], folder: &Path, output: &str) -> bool {
    // pytest adds its summary.
    let mut last_lines = output.lines().rev().filter(|line| !line.is_empty()).take(2);
    script(program, arguments).is_some_and(|script| !folder.join(script).exists())
        || last_lines.any(|line| COMPLAINTS.iter().any(|complaint| line.contains(complaint)))
}
