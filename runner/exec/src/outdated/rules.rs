//! What compilers have told a build system of the files that each object was made from.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::WalkDir;

use super::binary::{Binary, Unit};
use super::{best, nearness, stem, stem_of};

/// How far below a program hand-written rules may keep their dependency files.
const DEEPEST: usize = 3;
const NINJA_HEADER: &[u8] = b"# ninjadeps\n\x04\0\0\0";

/// The prerequisites of the one rule in a Make dependency file.
pub fn parse_dependencies(rule: &str) -> Vec<String> {
    // No path holds a NUL, so it can stand in for escaped spaces.
    let rule = rule.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    rule.split_ascii_whitespace().skip(1).map(|file| file.replace('\0', " ")).collect()
}

/// Ninja takes dependency files into one log, and removes them. Gives its paths, and by their numbers what each
/// object was last made from.
fn parse_ninja_log(log: &[u8]) -> (Vec<PathBuf>, HashMap<u32, Vec<u32>>) {
    let (mut paths, mut rules) = (Vec::new(), HashMap::new());
    let mut rest = log.strip_prefix(NINJA_HEADER).unwrap_or_default();
    while let Some((head, tail)) = rest.split_first_chunk() {
        let head = u32::from_ne_bytes(*head);
        let Some((record, later)) = tail.split_at_checked((head & !(1 << 31)) as usize) else { break };
        if head >> 31 == 0 {
            // Padding and a checksum follow the path.
            let path = record[..record.len().saturating_sub(4)].split(|byte| *byte == 0).next();
            paths.push(OsStr::from_bytes(path.unwrap_or_default()).into());
        } else if let [object, _, _, read @ ..] = record.as_chunks().0 {
            rules
                .insert(u32::from_ne_bytes(*object), read.iter().map(|it| u32::from_ne_bytes(*it)).collect());
        }
        rest = later;
    }
    (paths, rules)
}

/// The objects, and all that they were made from.
pub fn paths_in_ninja_log(log: &Path) -> Vec<PathBuf> {
    parse_ninja_log(&fs::read(log).unwrap_or_default()).0.iter().map(|it| log.with_file_name(it)).collect()
}

/// The files that make CMake configure `folder` again, except for those that it has written there.
pub(super) fn cmake_files(folder: &Path) -> Vec<PathBuf> {
    let [make, ninja] = ["CMakeFiles/Makefile.cmake", "build.ninja"]
        .map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default());
    let for_make = make.split("\n  )").next().unwrap_or_default().split('"').map(str::to_owned);
    let rule =
        ninja.split_once(": RERUN_CMAKE ").and_then(|(_, rest)| rest.lines().next()).unwrap_or_default();
    let for_ninja = parse_dependencies(&rule.replace("$ ", "\\ ").replace("$:", ":"));
    let files = for_make.chain(for_ninja).filter(|name| name.starts_with('/')).flat_map(fs::canonicalize);
    // A build in the source folder has its own files under relative names.
    files.filter(|file| !file.starts_with(folder) || folder.join("CMakeLists.txt").exists()).collect()
}

enum Listed {
    InFile(PathBuf),
    ByNinja(Vec<u32>),
}

pub(super) struct Rules {
    folder: PathBuf,
    ninja_paths: Vec<PathBuf>,
    objects: Vec<(PathBuf, Listed)>,
    /// For each program and archive that CMake links, by its file name: the words of its command.
    links: HashMap<OsString, Vec<PathBuf>>,
}

/// Takes a line of `link.txt`, or of `build.ninja`.
fn parse_link(line: &str) -> Option<(OsString, Vec<PathBuf>)> {
    let words = line.split([' ', '"']).filter(|it| !it.is_empty()).collect_vec();
    let at = match words[..] {
        ["build", _, rule, ..] => rule.contains("_LINKER_").then_some(0),
        _ => words.iter().position(|it| ["-o", "qc"].contains(it)),
    };
    let output = Path::new(words.get(at? + 1)?.trim_end_matches(':')).file_name()?.to_owned();
    Some((output, words.into_iter().map(PathBuf::from).collect()))
}

impl Rules {
    pub fn find(folder: &Path, is_cmakes: bool) -> Self {
        let (ninja_paths, rules) = parse_ninja_log(&fs::read(folder.join(".ninja_deps")).unwrap_or_default());
        let by_ninja = rules.into_iter().filter_map(|(object, read)| {
            Some((folder.join(ninja_paths.get(object as usize)?), Listed::ByNinja(read)))
        });
        let walk = WalkDir::new(folder).max_depth(if is_cmakes { usize::MAX } else { DEEPEST }).into_iter();
        // Another build, such as one in the cache, says nothing of this folder's programs.
        let is_apart = |it: &Path| stem_of(it).is_empty() || it.join("CMakeCache.txt").exists();
        let files =
            walk.filter_entry(|it| it.depth() == 0 || !it.file_type().is_dir() || !is_apart(it.path()));
        let files = files.flatten().map(|it| it.into_path()).collect_vec();
        let records = files.iter().filter(|it| it.ends_with("link.txt") || it.ends_with("build.ninja"));
        let links = records
            .flat_map(fs::read_to_string)
            .flat_map(|it| it.lines().filter_map(parse_link).collect_vec())
            .collect();
        let files = files.into_iter().filter(|it| it.extension() == Some("d".as_ref()));
        let in_files = files.map(|file| (file.with_extension(""), Listed::InFile(file)));
        let objects = by_ninja.chain(in_files).collect();
        Self { folder: folder.to_owned(), ninja_paths, objects, links }
    }

    fn read(&self, listed: &Listed) -> Vec<PathBuf> {
        let names = match listed {
            Listed::ByNinja(read) => {
                read.iter().flat_map(|at| self.ninja_paths.get(*at as usize)).cloned().collect()
            }
            Listed::InFile(file) => {
                let names = parse_dependencies(&fs::read_to_string(file).unwrap_or_default());
                // CMake keeps the flags of a target there, and rewrites the file only if they change.
                let flags = file.ancestors().find(|it| it.extension() == Some("dir".as_ref()));
                names
                    .into_iter()
                    .map(PathBuf::from)
                    .chain(flags.map(|it| it.join("flags.make")))
                    .collect_vec()
            }
        };
        names.iter().flat_map(|name| self.folder.join(name).canonicalize()).collect()
    }

    /// All that went into the CMake target that links the program or has its name, and into its static libraries.
    pub fn of_target(&self, program: &Path) -> Vec<PathBuf> {
        let is_its = |name: &OsStr| name.as_bytes().ends_with(b".dir") && stem(name) == stem_of(program);
        let words_of =
            |file: &Path| file.file_name().and_then(|name| self.links.get(name)).into_iter().flatten();
        let has = |file: &&PathBuf, extension: &str| file.extension() == Some(extension.as_ref());
        let archived = words_of(program).filter(|it| has(it, "a")).flat_map(|it| words_of(it));
        let linked = words_of(program).chain(archived).filter(|it| has(it, "o")).collect_vec();
        let objects = (self.objects.iter())
            .filter(|(object, _)| object.iter().any(is_its) || linked.iter().any(|it| object.ends_with(it)));
        objects.flat_map(|(_, listed)| self.read(listed)).collect()
    }

    /// What went into the object that `unit` most likely is.
    pub fn of_unit(&self, unit: &Unit, binary: &Binary) -> Vec<PathBuf> {
        let named = self.objects.iter().filter(|(object, _)| stem_of(object) == stem(&unit.name));
        let is_linked = |object: &Path| {
            let symbols = Binary::read(object).map(|it| it.globals).unwrap_or_default();
            symbols.is_empty() || !symbols.is_disjoint(&binary.globals)
        };
        let likeliest =
            best(named, unit.count, |(object, _)| (is_linked(object), nearness(object, &binary.path)));
        let lists = likeliest.into_iter().map(|(_, listed)| self.read(listed));
        let lists = lists.filter(|files| files.iter().any(|it| it.ends_with(&unit.name))).collect_vec();
        // In doubt, only what all of them read counts. Building again would not renew a program for the rest.
        let is_certain =
            |file: &&PathBuf| lists.len() <= unit.count || lists.iter().all(|it| it.contains(file));
        lists.iter().flatten().filter(is_certain).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_in_dependency_files_are_undone() {
        let files = parse_dependencies("code: a\\ b/k.hip \\\n  c\\#$$.h é.h\n");
        assert_eq!(files, ["a b/k.hip", "c#$.h", "é.h"]);
    }

    #[test]
    fn the_last_whole_record_of_ninjas_log_counts() {
        let words = |words: &[u32]| words.iter().flat_map(|it| it.to_ne_bytes()).collect_vec();
        let path = |name: &[u8], number: u32| [words(&[8]), name.to_vec(), words(&[!number])].concat();
        let (old, new) = (words(&[1 << 31 | 16, 0, 7, 7, 1]), words(&[1 << 31 | 20, 0, 8, 8, 1, 2]));
        let records = [path(b"t.o\0", 0), path(b"t.cc", 1), old.clone(), path(b"t.h\0", 2), new];
        let (paths, rules) = parse_ninja_log(&[NINJA_HEADER, &records.concat(), &old[..12]].concat());
        assert_eq!(paths, ["t.o", "t.cc", "t.h"].map(PathBuf::from));
        assert_eq!(rules, HashMap::from([(0, vec![1, 2])]));
    }
}
