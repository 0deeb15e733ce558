//! Keeps the head and the tail of output, however long it gets.

const KEPT_BYTES: usize = 32 << 10;
const LONGEST_WORD: usize = 4 << 10;

#[derive(Default)]
pub(crate) struct Capture {
    head: Vec<u8>,
    tail: Vec<u8>,
    dropped: usize,
    /// What has yet to be echoed, if anything is to be.
    pub unechoed: Option<Vec<u8>>,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        self.unechoed.iter_mut().for_each(|unechoed| unechoed.extend_from_slice(bytes));
        let (head, rest) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend_from_slice(head);
        self.tail.extend_from_slice(rest);
        // Trimming only now and then keeps short writes cheap.
        if self.tail.len() > 4 * KEPT_BYTES {
            self.trim();
        }
    }

    /// Unless `is_whole`, a line waits for its end, so that credentials in it can be recognised.
    pub fn take_unechoed(&mut self, is_whole: bool) -> Option<String> {
        let bytes = self.unechoed.as_mut().filter(|bytes| !bytes.is_empty())?;
        let last = |is_end: fn(&u8) -> bool| bytes.iter().rposition(is_end).map(|at| at + 1);
        let end = match bytes.len() {
            all if is_whole => all,
            all @ KEPT_BYTES.. => last(u8::is_ascii_whitespace).unwrap_or(all),
            _ => last(|byte| *byte == b'\n')?,
        };
        let text = String::from_utf8_lossy(bytes.drain(..end).as_slice()).into_owned();
        // A transcript puts the break before each line.
        Some(text.strip_suffix('\n').or(text.strip_prefix('\n')).unwrap_or(&text).to_owned())
            .filter(|_| text != "\n" || !is_whole)
    }

    fn trim(&mut self) {
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn into_text(mut self) -> String {
        self.trim();
        if self.dropped > 0 {
            // Half a URL could not be recognised, and would keep its credentials.
            let end = self.head.iter().rev().take(LONGEST_WORD).position(u8::is_ascii_whitespace);
            let start = self.tail.iter().take(LONGEST_WORD).position(u8::is_ascii_whitespace);
            let (end, start) = (end.unwrap_or(0), start.unwrap_or(0));
            self.head.truncate(self.head.len() - end);
            self.tail.drain(..start);
            self.dropped += end + start;
            self.head.extend(format!("\n[gfxmatrix left out {} bytes]\n", self.dropped).bytes());
        }
        String::from_utf8_lossy(&[self.head, self.tail].concat()).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_word_is_cut_in_two() {
        let mut capture = Capture::default();
        capture.push("https://ci:secret@host ".repeat(KEPT_BYTES).as_bytes());
        let text = capture.into_text();
        let mut words = text.lines().filter(|line| !line.starts_with('[')).flat_map(str::split_whitespace);
        assert!(words.all(|word| word == "https://ci:secret@host"));
    }

    #[test]
    fn what_is_left_out_is_counted() {
        let mut capture = Capture::default();
        [b'a', b'b', b'b', b'b', b'b', b'b', b'b', b'c']
            .iter()
            .for_each(|byte| capture.push(&[*byte; KEPT_BYTES]));
        let [head, tail] = ["a", "c"].map(|letter| letter.repeat(KEPT_BYTES));
        assert!(
            capture.into_text() == format!("{head}\n[gfxmatrix left out {} bytes]\n{tail}", 6 * KEPT_BYTES)
        );
    }
}
