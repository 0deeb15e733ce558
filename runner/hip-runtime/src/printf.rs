//! Formats what device `printf` and `assert` send: a stream, the format, then each argument, in 64-bit words.

use crate::c::snprintf::{Conversion, format_one};

/// Keeps a wild width or precision from taking all memory.
const WIDEST_FIELD: i32 = 1 << 20;

/// Whether it goes to standard error, and its text.
pub fn read(message: &[u8]) -> (bool, Vec<u8>) {
    let mut words = Words(message);
    let to_stderr = words.number().is_some_and(|stream| stream & 1 != 0);
    (to_stderr, format(words))
}

struct Words<'a>(&'a [u8]);

impl<'a> Words<'a> {
    fn number(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?))
    }

    /// Strings are sent whole, with their NUL, padded to a word.
    fn string(&mut self) -> Option<&'a [u8]> {
        let length = self.0.iter().position(|byte| *byte == 0)?;
        Some(&self.0.split_off(..(length + 1).next_multiple_of(8))?[..length])
    }
}

/// A conversion that is malformed or lacks its argument is printed as it stands.
fn format(mut words: Words) -> Vec<u8> {
    let (mut rest, mut text) = (words.string().unwrap_or_default(), Vec::new());
    while let Some(percent) = rest.iter().position(|byte| *byte == b'%') {
        text.extend(&rest[..percent]);
        let start = &rest[percent..];
        rest = &start[1..];
        let converted = convert(&mut rest, &mut words);
        text.extend(converted.as_deref().unwrap_or(&start[..start.len() - rest.len()]));
    }
    [&text, rest].concat()
}

fn take_while<'a>(rest: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    let count = rest.iter().take_while(|byte| allowed.contains(byte)).count();
    rest.split_off(..count).unwrap_or_default()
}

fn field(rest: &mut &[u8], words: &mut Words) -> Option<i32> {
    let number = if take_while(rest, b"*").is_empty() {
        let digits = take_while(rest, b"0123456789").iter();
        digits.fold(0i32, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into()))
    } else {
        words.number()? as i32
    };
    Some(number.clamp(-WIDEST_FIELD, WIDEST_FIELD))
}

fn convert(rest: &mut &[u8], words: &mut Words) -> Option<Vec<u8>> {
    let flags = take_while(rest, b"-+ #0");
    let width = field(rest, words)?;
    let precision = if take_while(rest, b".").is_empty() { -1 } else { field(rest, words)? };
    let unused_bits = match take_while(rest, b"hljztL") {
        b"hh" => 56,
        b"h" => 48,
        b"" => 32,
        _ => 0,
    };
    let padded = |text: &[u8]| {
        let gap = vec![b' '; (width.unsigned_abs() as usize).saturating_sub(text.len())];
        if width < 0 || flags.contains(&b'-') { [text, &gap].concat() } else { [&gap, text].concat() }
    };
    let letter = *rest.split_off_first()?;
    let value = match letter {
        b'%' => return Some(vec![b'%']),
        b'c' => return Some(padded(&[words.number()? as u8])),
        b's' => return words.string().map(|text| padded(text.get(..precision as usize).unwrap_or(text))),
        b'p' => {
            let address = words.number()?;
            return Some(padded(
                if address == 0 { "(nil)".into() } else { format!("{address:#x}") }.as_bytes(),
            ));
        }
        b'd' | b'i' => Conversion::Integer((words.number()? as i64) << unused_bits >> unused_bits),
        b'o' | b'u' | b'x' | b'X' => {
            Conversion::Integer((words.number()? << unused_bits >> unused_bits) as i64)
        }
        _ => Conversion::Float(f64::from_bits(words.number()?)),
    };
    format_one(flags, width, precision, letter, value)
}
