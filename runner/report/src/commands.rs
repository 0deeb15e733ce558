//! Commands that a reader can paste into a shell.

use gfxmatrix_results::{CaseResult, Header, Level};

use crate::terminal::is_printable;

/// Quotes `text` for a POSIX shell, if it needs that.
pub fn shell_word(text: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "@:+,./_-=".contains(character);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Runs this one cell again, starting from the attempt that the result describes.
pub fn rerun_command(CaseResult { cell, outcome, .. }: &CaseResult, header: &Header) -> String {
    let seed = outcome.seed.unwrap_or(header.policy.seed).to_string();
    let unchecked =
        header.policy.checks.values().all(|level| *level == Level::Off) && !header.policy.checks.is_empty();
    let options = [
        (
            "matrix",
            &*header.sources.matrix_argument,
            !matches!(&*header.sources.matrix_argument, "" | "matrix.toml"),
        ),
        ("suite", &cell.suite, true),
        ("case", &cell.case, true),
        ("target", &cell.target, true),
        ("library", &cell.library, !cell.library.is_empty()),
        ("toolchain", &cell.toolchain, header.toolchains.len() > 1),
        ("seed", &seed, seed != "0"),
        ("checks", "none", unchecked),
    ];
    let program = Some(&*header.program).filter(|name| !name.is_empty()).unwrap_or("gfxmatrix");
    let mut command = format!("{} run", shell_word(program));
    for (flag, value, _) in options.into_iter().filter(|(.., needed)| *needed) {
        // These are globs, so `?` can stand for a character that must not be printed.
        let word = shell_word(&value.replace(|character| !is_printable(character), "?"));
        command += &format!(" --{flag}{}{word}", if value.starts_with('-') { "=" } else { " " });
    }
    command
}
