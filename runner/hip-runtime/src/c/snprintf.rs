//! Numbers as the C library prints them.

#![expect(unsafe_code)]

/// One value for `format_one`.
pub enum Conversion {
    Integer(i64),
    Float(f64),
}

/// Formats as C's `printf` does. Gives `None` if the flags or the letter do not suit the value.
pub fn format_one(
    flags: &[u8],
    width: i32,
    precision: i32,
    letter: u8,
    value: Conversion,
) -> Option<Vec<u8>> {
    let (letters, length): (&[u8], &[u8]) = match value {
        Conversion::Integer(_) => (b"diouxX", b"ll"),
        Conversion::Float(_) => (b"aAeEfFgG", b""),
    };
    if !letters.contains(&letter) || !flags.iter().all(|flag| b"-+ #0".contains(flag)) {
        return None;
    }
    let format = [b"%", flags, b"*.*", length, &[letter, 0]].concat();
    let print = |text: &mut [u8]| {
        let (start, room, format) = (text.as_mut_ptr().cast(), text.len(), format.as_ptr().cast());
        // SAFETY: the format was put together above, and takes exactly two ints and this value.
        usize::try_from(unsafe {
            match value {
                Conversion::Integer(number) => libc::snprintf(start, room, format, width, precision, number),
                Conversion::Float(number) => libc::snprintf(start, room, format, width, precision, number),
            }
        })
    };
    let mut text = vec![0; print(&mut []).ok()? + 1];
    let length = print(&mut text).ok()?;
    text.truncate(length);
    Some(text)
}
