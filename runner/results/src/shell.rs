//! Words for a POSIX shell.

/// Quotes `text` if it needs that. No word can hold a NUL, so a `?` shows in its place.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(&text.replace('\0', "?")).unwrap_or_default().into_owned()
}
