//! Repeatable damage to stored JSON.

use std::hash::{DefaultHasher, Hash, Hasher};

const NUMBERS: [&str; 7] = ["0", "1", "-1", "4294967295", "18446744073709551615", "1e308", "null"];

/// One of the ways in which a disk, a copy or an editor may spoil a file.
fn mutate(text: &mut Vec<u8>, seed: (u64, u64)) {
    let mut hasher = DefaultHasher::new();
    let mut below = |limit: usize| {
        seed.hash(&mut hasher);
        hasher.finish() as usize % limit.max(1)
    };
    let mut lines: Vec<_> = text.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
    let (at, one, other) = (below(text.len()), below(lines.len()), below(lines.len()));
    match below(7) {
        _ if text.is_empty() => {}
        0 => text[at] = below(256) as u8,
        1 => text.truncate(at),
        2 => drop(text.splice(at..at, b"[".repeat(below(1000)))),
        3 => *text = [&lines[..one], &lines[other..]].concat().concat(),
        4 => {
            lines.swap(one, other);
            *text = lines.concat();
        }
        _ => {
            let numbers: Vec<_> =
                (1..text.len()).filter(|at| text[at - 1] == b':' && text[*at].is_ascii_digit()).collect();
            let Some(&start) = numbers.get(below(numbers.len())) else { return };
            let length = text[start..].iter().take_while(|byte| b"0123456789.e-".contains(byte)).count();
            text.splice(start..start + length, NUMBERS[below(NUMBERS.len())].bytes());
        }
    }
}

/// `whole`, spoiled in one to three ways.
pub fn damaged(whole: &str, seed: u64) -> Vec<u8> {
    let mut text = whole.as_bytes().to_vec();
    (0..=seed % 3).for_each(|step| mutate(&mut text, (seed, step)));
    text
}
