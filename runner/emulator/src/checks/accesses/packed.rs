//! The record of a page in a tenth of the room. Its lines and entries mostly differ only in their waves.

use super::{Entry, Line};
use crate::checks::order::{Moment, NodeId};

/// A page with more kinds of line or of entry would gain little.
const MOST_KINDS: usize = 16;

#[derive(Default)]
pub struct Packed {
    /// They hold the lengths of their lists, in place of the heads.
    line_kinds: Vec<Line>,
    entry_kinds: Vec<Entry>,
    lines: Vec<u8>,
    /// In the order of the lines and of their lists.
    entries: Vec<(u8, u32, NodeId)>,
}

fn place_in<T: PartialEq>(kinds: &mut Vec<T>, kind: T) -> Option<u8> {
    let place = kinds.iter().position(|known| *known == kind).unwrap_or(kinds.len());
    if place == kinds.len() {
        kinds.reserve_exact(1);
        kinds.push(kind);
    }
    (place < MOST_KINDS).then_some(place as u8)
}

impl Packed {
    /// `list` gives the entries from a head on. `None` if the page must stay as it is.
    pub fn of<I: Iterator<Item = Entry>>(lines: &[Line], list: impl Fn(u32) -> I) -> Option<Self> {
        let mut packed = Self::default();
        for line in lines {
            let mut lengths = [0; 3];
            for (head, length) in line.lists().into_iter().zip(&mut lengths) {
                for entry @ Entry { moment, node, .. } in list(head) {
                    let kind = Entry { moment: Moment { wave: 0, ..moment }, node: 0, next: 0, ..entry };
                    packed.entries.push((place_in(&mut packed.entry_kinds, kind)?, moment.wave, node));
                    *length += 1;
                }
            }
            // `Exposure` knows a shared line by its index.
            let kind = place_in(&mut packed.line_kinds, line.with_lists(lengths)).filter(|_| !line.is_shared);
            packed.lines.push(kind?);
        }
        packed.entries.shrink_to_fit();
        Some(packed)
    }

    /// `store` gives each entry its index.
    pub fn unpack(self, lines: &mut [Line], mut store: impl FnMut(Entry) -> u32) {
        let mut rest = &self.entries[..];
        for (line, kind) in lines.iter_mut().zip(self.lines) {
            let kind = self.line_kinds[usize::from(kind)];
            *line = kind.with_lists(kind.lists().map(|length| {
                let list;
                (list, rest) = rest.split_at(length as usize);
                list.iter().rfold(super::END, |next, &(kind, wave, node)| {
                    let kind = self.entry_kinds[usize::from(kind)];
                    store(Entry { moment: Moment { wave, ..kind.moment }, node, next, ..kind })
                })
            }));
        }
    }
}
