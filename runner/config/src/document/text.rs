//! The text of a configuration file, as editors really save it.

use std::path::Path;

const MOST_BYTES: u64 = 64 << 20;
const SAVE_AS_UTF8: &str = "help: save the file as UTF-8, which TOML requires";

pub(super) fn read(path: &Path) -> Result<String, String> {
    let bytes = crate::paths::read_file(path, MOST_BYTES)?;
    if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, 1..=255, 0, ..] | [1..=255, 0, _, 0, ..])
    {
        return Err(format!("it is UTF-16 text\n{SAVE_AS_UTF8}"));
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
        format!("line {line} is not UTF-8\n{SAVE_AS_UTF8}")
    })?;
    // TOML has no other use for a carriage return.
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// What the parser's message for the line around `at` does not show.
pub(super) fn syntax_advice(text: &str, at: usize) -> Option<String> {
    let (before, after) = text.split_at_checked(at)?;
    let line = format!("{}{}", before.rsplit('\n').next()?, after.split('\n').next()?);
    line.chars().take_while(|it| *it != '#').find_map(|character| match character {
        '“' | '”' | '„' | '‘' | '’' => {
            Some(format!("`{character}` is a typographic quotation mark; write `\"`"))
        }
        '\u{a0}' | '\u{2000}'..='\u{200d}' | '\u{202f}' | '\u{3000}' | '\u{feff}' => {
            Some(format!("this line holds the invisible U+{:04X}; write a plain space", u32::from(character)))
        }
        '\\' => Some("separate folders with `/`, and write a backslash as `\\\\`".to_owned()),
        _ => None,
    })
}
