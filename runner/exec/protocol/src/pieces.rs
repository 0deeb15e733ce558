//! Events in a pipe that the program also prints to. Other text can land in the middle of a long write there, so a
//! long event goes in pieces.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::Event;

/// `PIPE_BUF`: a write of this much is never interleaved with another.
const MOST_WHOLE_BYTES: usize = 4096;
/// Escaping can double it.
const PIECE_BYTES: usize = 2000;

#[derive(Serialize, Deserialize)]
struct Piece {
    thread: u32,
    is_first: bool,
    is_last: bool,
    text: String,
}

/// The writes that send an event's line. No other thread may have this id.
pub fn pipe_writes(line: &str, thread: u32) -> Vec<String> {
    if line.len() <= MOST_WHOLE_BYTES {
        return vec![line.to_owned()];
    }
    let (mut rest, mut writes) = (line, Vec::new());
    while !rest.is_empty() {
        let (text, later) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        let piece =
            Piece { thread, is_first: writes.is_empty(), is_last: later.is_empty(), text: text.to_owned() };
        writes.push(format!("\n{}", serde_json::json!(piece)));
        rest = later;
    }
    writes
}

/// Holds each thread's unfinished event.
#[derive(Default)]
pub struct PipeReader(HashMap<u32, String>);

impl PipeReader {
    /// If `bytes` begin with an event or a piece: the event, once it is whole, and the text that follows.
    pub fn take<'a>(&mut self, bytes: &'a [u8]) -> Option<(Option<Event>, &'a [u8])> {
        if let Some((event, rest)) = leading(bytes) {
            return Some((Some(event), rest));
        }
        let (Piece { thread, is_first, is_last, text }, rest) = leading(bytes)?;
        let whole = self.0.remove(&thread).filter(|_| !is_first).unwrap_or_default() + &text;
        if is_last {
            return Some((serde_json::from_str(&whole).ok(), rest));
        }
        self.0.insert(thread, whole);
        Some((None, rest))
    }
}

fn leading<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
    Some((values.next()?.ok()?, &bytes[values.byte_offset()..]))
}
