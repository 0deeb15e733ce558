//! Tells whether a program that a command has used was built from other sources than today's.
//!
//! Its symbols name the files that were compiled. A build system's records, or else their `#include` lines, name
//! the headers. Dates decide at first sight, and from then on the contents that the files had then.

mod binary;
mod includes;
mod rules;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use gfxmatrix_results::publish;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use binary::Binary;
use includes::Code;
use rules::Rules;
pub use rules::{parse_dependencies, paths_in_ninja_log};

/// A program is the project's own if one in so many of its units is. A downloaded tool may have a `main.c` too.
const UNITS_FOR_EACH_OWN: usize = 4;

/// CMake writes this whenever it configures a folder.
const CMAKE_STAMP: &str = "CMakeFiles/cmake.check_cache";

/// The programs and shared libraries of one project.
pub struct Programs {
    tops: Vec<PathBuf>,
    code: Code,
    records: PathBuf,
    rules: HashMap<PathBuf, Rules>,
    digests: HashMap<PathBuf, Option<String>>,
    answers: HashMap<PathBuf, bool>,
}

/// The digests of a program's sources, from when it was found to be up to date.
#[derive(Serialize, Deserialize)]
struct Record {
    built: SystemTime,
    sources: BTreeMap<PathBuf, Option<String>>,
}

fn date(file: &Path) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}

/// `scan` for `scan.cpp.o`, `scan.dir` and `libscan.so`.
fn stem(name: &OsStr) -> &[u8] {
    let stem = name.as_bytes().split(|byte| *byte == b'.').next().unwrap_or_default();
    stem.strip_prefix(b"lib").unwrap_or(stem)
}

fn stem_of(file: &Path) -> &[u8] {
    stem(file.file_name().unwrap_or_default())
}

/// `bin/scan` is nearer to `examples/scan/main.cpp` than to `examples/sort/main.cpp`.
fn nearness(one: &Path, other: &Path) -> (usize, bool) {
    let [ours, theirs] = [one, other].map(|path| path.iter().map(stem).collect::<HashSet<_>>());
    (ours.intersection(&theirs).count(), one.parent() == other.parent())
}

/// The `count` best, and those that are as good.
fn best<T, K: Ord>(all: impl IntoIterator<Item = T>, count: usize, rank: impl Fn(&T) -> K) -> Vec<T> {
    let all = all.into_iter().collect_vec();
    let least = (all.len() > count).then(|| all.iter().map(&rank).k_largest(count).last()).flatten();
    all.into_iter().filter(|it| least.as_ref().is_none_or(|least| rank(it) >= *least)).collect()
}

impl Programs {
    /// The project lies under `tops`, and has these sources and headers. `records` is a folder that lasts.
    pub fn new(tops: Vec<PathBuf>, code: impl Iterator<Item = PathBuf>, records: PathBuf) -> Self {
        let tops = tops.iter().flat_map(|top| top.canonicalize()).collect();
        let (rules, digests, answers) = Default::default();
        Self { tops, code: Code::new(code), records, rules, digests, answers }
    }

    /// The first answer for a file stands. Its path must hold no link.
    pub fn is_outdated(&mut self, program: &Path) -> bool {
        let answer = self.answers.get(program).copied().or_else(|| self.judge(program)).unwrap_or_default();
        *self.answers.entry(program.to_owned()).or_insert(answer)
    }

    fn judge(&mut self, program: &Path) -> Option<bool> {
        let cmake_folder = program.ancestors().find(|it| it.join("CMakeCache.txt").exists());
        let folder = cmake_folder.or(program.parent().filter(|_| self.is_own(program)))?;
        let is_stamp = program.ends_with(CMAKE_STAMP);
        if !is_stamp && cmake_folder.is_some_and(|it| self.is_outdated(&it.join(CMAKE_STAMP))) {
            return Some(true);
        }
        let name = blake3::hash(program.as_os_str().as_bytes()).to_hex();
        let (built, path) = (date(program)?, self.records.join(&name[..32]));
        let record = fs::read(&path).ok().and_then(|text| serde_json::from_slice::<Record>(&text).ok());
        if let Some(record) = record.filter(|record| record.built == built) {
            return Some(record.sources.iter().any(|(file, then)| self.digest(file) != *then));
        }
        let binary = Binary::read(program);
        let sources = match is_stamp {
            true => rules::cmake_files(folder).into_iter().filter(|file| self.is_own(file)).collect(),
            false => self.sources(binary.as_ref()?, folder, cmake_folder.is_some())?,
        };
        // A program is dated back to 1970 when more than its sources has changed.
        let is_vouched_for =
            |file| built != UNIX_EPOCH && binary.as_ref().is_some_and(|it| it.has_checksum(file));
        let is_edited = |file| date(file) > Some(built) && !is_vouched_for(file);
        if sources.iter().any(|file| is_edited(file)) {
            return Some(true);
        }
        let sources = sources.into_iter().map(|file| (file.clone(), self.digest(&file))).collect();
        // Without the record, dates decide again.
        let _ = publish(&path, &serde_json::to_vec(&Record { built, sources }).ok()?);
        Some(false)
    }

    fn is_own(&self, file: &Path) -> bool {
        self.tops.iter().any(|top| file.starts_with(top))
    }

    fn digest(&mut self, file: &Path) -> Option<String> {
        let read = || Some(blake3::hash(&fs::read(file).ok()?).to_hex()[..32].to_owned());
        self.digests.entry(file.to_owned()).or_insert_with(read).clone()
    }

    /// `None` for a program that is not the project's. It was built in `folder`.
    fn sources(&mut self, binary: &Binary, folder: &Path, is_cmakes: bool) -> Option<BTreeSet<PathBuf>> {
        self.rules.entry(folder.to_owned()).or_insert_with(|| Rules::find(folder, is_cmakes));
        let (rules, units) = (&self.rules[folder], &binary.units);
        let is_own = |file: &PathBuf| self.is_own(file) || self.code.has(file);
        let own = |files: Vec<PathBuf>| Some(files.into_iter().filter(is_own).collect_vec());
        if units.is_empty() {
            let listed = own(rules.of_target(&binary.path)).filter(|files| !files.is_empty());
            let guessed = || [self.code.of_namesake(&binary.path), self.code.named_in(binary)].concat();
            let files = listed.unwrap_or_else(guessed);
            return (!files.is_empty()).then(|| files.into_iter().collect());
        }
        let listed = |unit| own(rules.of_unit(unit, binary)).filter(|files| !files.is_empty());
        let (listed, others): (Vec<_>, Vec<_>) =
            units.iter().map(|it| listed(it).ok_or(it)).partition_result();
        let found = others.iter().map(|it| self.code.of_unit(it, binary)).filter(|it| !it.is_empty());
        let found = found.collect_vec();
        let is_ours = !listed.is_empty() || found.len() * UNITS_FOR_EACH_OWN >= units.len();
        is_ours.then(|| listed.into_iter().chain(found).flatten().collect())
    }
}
