//! The source lines around findings, as they were when the run compiled them.
//!
//! They are kept in the run's folder, so that its report can be written again without the sources.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fs, io};

use gfxmatrix_results::{Build, Cell, Finding, Run};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

const FILE_NAME: &str = "sources.json";
const CONTEXT_LINES: u32 = 4;
const MOST_LINE_CHARACTERS: usize = 240;
const MOST_FILE_BYTES: u64 = 16 << 20;
/// Stands for the digest of a file that the run has none for.
const NO_DIGEST: &str = "-";

/// Finds a cell's build without a search.
pub(crate) struct Builds<'run>(HashMap<[&'run str; 4], &'run Build>);

impl<'run> Builds<'run> {
    pub fn of(run: &'run Run) -> Self {
        let entry = |it: &'run Build| ([&*it.suite, &it.target, &it.library, &it.toolchain], it);
        Self(run.builds.iter().map(entry).collect())
    }

    pub fn serving(&self, cell: &Cell) -> Option<&'run Build> {
        self.0.get(&[&*cell.suite, &cell.target, &cell.library, &cell.toolchain]).copied()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Excerpt {
    /// The number of the first line.
    first: u32,
    lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place<'run> {
    file: &'run str,
    digest: &'run str,
    line: u32,
}

impl<'run> Place<'run> {
    fn of(build: Option<&'run Build>, finding: &'run Finding) -> Option<Self> {
        let file = finding.file.as_deref()?;
        let digest = build.and_then(|build| build.sources.get(file)).map_or(NO_DIGEST, |digest| digest);
        Some(Self { file, digest, line: finding.line? })
    }

    fn key(&self) -> String {
        format!("{}:{}:{}", self.file, self.line, self.digest)
    }
}

pub(crate) struct Excerpts {
    pub found: BTreeMap<String, Excerpt>,
}

/// Stores the lines of the run's findings in its folder, for later reports.
pub fn keep_source_lines(run: &Run, folder: &Path) -> io::Result<()> {
    let Excerpts { found } = Excerpts::gather(run, folder);
    if found.is_empty() {
        return Ok(());
    }
    crate::replace(&folder.join(FILE_NAME), |sink| Ok(serde_json::to_writer(sink, &found)?))
}

impl Excerpts {
    /// Those that the folder holds, and those whose files have not changed.
    pub fn gather(run: &Run, folder: &Path) -> Self {
        let kept = fs::read(folder.join(FILE_NAME)).ok().and_then(|text| serde_json::from_slice(&text).ok());
        let (mut found, builds): (BTreeMap<_, _>, _) = (kept.unwrap_or_default(), Builds::of(run));
        let places = run.results.iter().flat_map(|result| {
            result
                .outcome
                .findings
                .iter()
                .filter_map(|finding| Place::of(builds.serving(&result.cell), finding))
        });
        let wanted = places.unique().filter(|place| !found.contains_key(&place.key()));
        for ((file, digest), places) in wanted.into_group_map_by(|place| (place.file, place.digest)) {
            let text =
                if digest == NO_DIGEST { untouched(run, file) } else { with_digest(run, file, digest) };
            let Some(text) = text else { continue };
            let text = String::from_utf8_lossy(&text);
            found.extend(places.iter().filter_map(|place| Some((place.key(), cut(&text, place.line)?))));
        }
        Self { found }
    }

    pub fn key(&self, build: Option<&Build>, finding: &Finding) -> Option<String> {
        Some(Place::of(build, finding)?.key()).filter(|key| self.found.contains_key(key))
    }
}

fn cut(text: &str, line: u32) -> Option<Excerpt> {
    let first = line.saturating_sub(CONTEXT_LINES).max(1);
    let shown =
        text.lines().skip(first as usize - 1).take((line.checked_sub(first)? + CONTEXT_LINES + 1) as usize);
    let lines = shown.map(|line| line.chars().take(MOST_LINE_CHARACTERS).collect()).collect_vec();
    (lines.len() > (line - first) as usize).then_some(Excerpt { first, lines })
}

fn beside(matrix: &str, file: &str) -> PathBuf {
    Path::new(matrix).parent().unwrap_or(Path::new("")).join(file)
}

fn read(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MOST_FILE_BYTES)?;
    fs::read(path).ok()
}

/// Looks where the run had its matrix, and where its command line would find that from here.
fn with_digest(run: &Run, file: &str, digest: &str) -> Option<Vec<u8>> {
    let sources = &run.header.sources;
    let texts =
        [&sources.matrix, &sources.matrix_argument].into_iter().filter_map(|it| read(&beside(it, file)));
    texts.into_iter().find(|text| blake3::hash(text).to_hex()[..32] == *digest)
}

/// A command suite has no digests of its library's files. The time of a file's last change, which no program
/// can set back, then stands in; but only in the very tree that the run used.
fn untouched(run: &Run, file: &str) -> Option<Vec<u8>> {
    let header = &run.header;
    let started = humantime::parse_rfc3339(&header.started).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs();
    let is_older = |path: &Path| path.metadata().is_ok_and(|it| i128::from(it.ctime()) < started.into());
    let (matrix, path) = (Path::new(&header.sources.matrix), beside(&header.sources.matrix, file));
    let name = matrix.file_name()?.to_str()?;
    with_digest(run, name, header.sources.files.get(name)?)?;
    let is_source = path.extension()?.to_str().is_some_and(|it| SOURCE_EXTENSIONS.contains(&it));
    read(&path).filter(|_| is_source && is_older(matrix) && is_older(&path))
}

/// Without a digest, a journal from elsewhere could name any file at all.
const SOURCE_EXTENSIONS: [&str; 12] =
    ["hip", "h", "hh", "hpp", "hxx", "cuh", "cu", "c", "cc", "cpp", "cxx", "inl"];
