//! The source lines that stacks name.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use gfxmatrix_isa as isa;
use gfxmatrix_results::{Frame, redact};

use crate::names::short_name;

const MOST_FILE_BYTES: u64 = 16 << 20;
const MOST_LINE_BYTES: usize = 240;
const INNER_FRAMES: usize = 3;

type Checksum = Option<[u8; 16]>;
/// The file, the line, the column, the function and the file's checksum.
type Place = (String, u32, Option<u32>, String, Checksum);

/// Works out each frame once, since a finding may come back in every launch.
#[derive(Default)]
pub struct Sources {
    frames: BTreeMap<Place, Frame>,
    /// By path and checksum. `None` for a file that cannot be read, or has changed since it was compiled.
    files: BTreeMap<(String, Checksum), Option<Vec<u8>>>,
    /// By name. `None` for a name that several texts have had.
    given: BTreeMap<String, Option<Vec<u8>>>,
}

impl Sources {
    pub const fn new() -> Self {
        Self { frames: BTreeMap::new(), files: BTreeMap::new(), given: BTreeMap::new() }
    }

    /// Notes a text that is compiled under this name, and that no file need hold.
    pub fn give(&mut self, name: &str, text: &[u8]) {
        let known = self.given.entry(plain(name).to_owned()).or_insert_with(|| Some(text.to_owned()));
        known.take_if(|known| known != text);
        self.frames.retain(|(file, ..), _| plain(file) != plain(name));
    }

    /// The innermost frames and the last get their text. Those between are mostly a library's layers.
    pub fn stack(&mut self, frames: &[isa::Frame]) -> Vec<Frame> {
        let convert = |(at, frame)| {
            let frame = self.frame(frame);
            Frame { text: frame.text.filter(|_| at < INNER_FRAMES || at + 1 == frames.len()), ..frame }
        };
        frames.iter().enumerate().map(convert).collect()
    }

    fn frame(&mut self, frame: &isa::Frame) -> Frame {
        let isa::Frame { function, source, column, md5 } = frame.clone();
        let place = (source.file, source.line, column, function, md5);
        if let Some(known) = self.frames.get(&place) {
            return known.clone();
        }
        let (file, is_missing) = resolve(&frame.source.file);
        let (function, text) = (short_name(&frame.function), self.line(frame, &file));
        let new = Frame { function, file, line: Some(source.line), column, address: None, text, is_missing };
        self.frames.entry(place).or_insert(new).clone()
    }

    fn line(&mut self, frame: &isa::Frame, path: &str) -> Option<String> {
        let text = match self.given.get(plain(&frame.source.file)) {
            Some(given) => given,
            None => self.files.entry((path.to_owned(), frame.md5)).or_insert_with(|| read(path, frame.md5)),
        };
        let mut lines = text.as_ref()?.split(|byte| *byte == b'\n');
        let line = String::from_utf8_lossy(lines.nth(frame.source.line.checked_sub(1)? as usize)?);
        let line = redact(line.trim_end());
        Some(line[..line.floor_char_boundary(MOST_LINE_BYTES)].to_owned())
    }
}

fn plain(name: &str) -> &str {
    name.trim_start_matches("./")
}

/// hiprtc's code names files relative to the working folder. Also says whether there is no such file: a program's
/// own name for its text is often none, and then must not be made to look like a path.
fn resolve(file: &str) -> (String, bool) {
    let Some(path) = std::path::absolute(file).ok().filter(|path| path.is_file()) else {
        return (plain(file).to_owned(), true);
    };
    let mut short = PathBuf::new();
    path.components()
        .for_each(|part| if part == Component::ParentDir { _ = short.pop() } else { short.push(part) });
    // Behind a link, `..` may lead elsewhere.
    let is_same = short == path || short.canonicalize().ok() == path.canonicalize().ok();
    (if is_same { short } else { path }.display().to_string(), false)
}

fn read(path: &str, md5: Checksum) -> Option<Vec<u8>> {
    Path::new(path).metadata().ok().filter(|file| file.is_file() && file.len() <= MOST_FILE_BYTES)?;
    fs::read(path).ok().filter(|text| md5.is_none_or(|wanted| md5::compute(text).0 == wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(sources: &mut Sources, file: &str, compiled: Option<&str>) -> (String, Option<String>, bool) {
        let source = isa::SourceLocation { file: file.to_owned(), line: 2 };
        let md5 = compiled.map(|text| md5::compute(text).0);
        let frame =
            sources.stack(&[isa::Frame { function: String::new(), source, column: None, md5 }]).remove(0);
        (frame.file, frame.text, frame.is_missing)
    }

    #[test]
    fn a_line_is_shown_only_as_it_was_compiled() {
        let (file, mut sources) = (tempfile::NamedTempFile::new().unwrap(), Sources::new());
        let (path, text) = (file.path().to_str().unwrap(), "one\r\nget(\"https://ci:abc@host\");\r\n");
        fs::write(path, text).unwrap();
        let shown = Some("get(\"https://***@host\");".to_owned());
        assert_eq!(frame(&mut sources, path, Some(text)), (path.to_owned(), shown, false));
        assert_eq!(frame(&mut sources, path, Some("an\nolder text")), (path.to_owned(), None, false));
    }

    #[test]
    fn a_path_loses_its_dots_only_if_it_still_leads_to_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name).display().to_string();
        fs::create_dir_all(path("a/b")).and_then(|()| fs::write(path("a/k.h"), "")).unwrap();
        std::os::unix::fs::symlink("a/b", path("link")).unwrap();
        assert_eq!(resolve(&path("a/b/../k.h")), (path("a/k.h"), false));
        assert_eq!(resolve(&path("link/../k.h")), (path("link/../k.h"), false));
    }

    #[test]
    fn a_text_without_a_file_is_known_while_its_name_is_its_own() {
        let mut sources = Sources::new();
        sources.give("kernel.cu", b"one\ntwo");
        assert_eq!(frame(&mut sources, "./kernel.cu", None), ("kernel.cu".into(), Some("two".into()), true));
        sources.give("kernel.cu", b"three\nfour");
        assert_eq!(frame(&mut sources, "./kernel.cu", None), ("kernel.cu".into(), None, true));
    }
}
