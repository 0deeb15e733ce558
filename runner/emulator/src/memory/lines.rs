//! Sets of bytes as the checks keep them: a word for each line of memory, with a bit for each byte.

use std::ops::Range;

use super::garbage::{PAGE_BYTES, by_page};

pub const LINE_BYTES: usize = 128;
pub const PAGE_LINES: usize = PAGE_BYTES / LINE_BYTES;

/// The number of each line that the range touches, and its bytes there.
#[inline(always)]
pub fn by_line(range: Range<usize>) -> impl Iterator<Item = (usize, u128)> {
    by_page(range, LINE_BYTES).map(|part| match part.len() {
        LINE_BYTES => (part.start / LINE_BYTES, u128::MAX),
        bytes => (part.start / LINE_BYTES, ((1 << bytes) - 1) << (part.start % LINE_BYTES)),
    })
}

/// The bytes of a page that are in the set, as ranges in their order. Two of them may meet.
pub fn runs(lines: &[u128; PAGE_LINES]) -> impl Iterator<Item = Range<usize>> {
    let whole = lines.iter().take_while(|bits| **bits == u128::MAX).count();
    let rest = lines.iter().enumerate().skip(whole).flat_map(|(line, bytes)| runs_in_line(line, *bytes));
    (whole != 0).then_some(0..whole * LINE_BYTES).into_iter().chain(rest)
}

pub fn runs_in_line(line: usize, mut bytes: u128) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = (bytes != 0).then(|| bytes.trailing_zeros())?;
        let end = start + (bytes >> start).trailing_ones();
        bytes &= u128::MAX.checked_shl(end).unwrap_or(0);
        Some(line * LINE_BYTES + start as usize..line * LINE_BYTES + end as usize)
    })
}
