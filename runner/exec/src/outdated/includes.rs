//! Finds a program's sources among the project's files, where no build system has listed them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::binary::{Binary, Names, Unit, is_unit};
use super::{UNITS_FOR_EACH_OWN, best, nearness, stem_of};

/// The project's sources and headers, by name.
pub(super) struct Code(HashMap<OsString, Vec<PathBuf>>);

fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

/// The name that a line includes, and whether that is in quotation marks.
fn included(line: &str) -> Option<(&Path, bool)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start();
    let (name, _) = rest.strip_prefix(['"', '<'])?.split_once(['"', '>'])?;
    Some((name.as_ref(), rest.starts_with('"')))
}

/// Each is the last word before a parenthesis, after `__global__` and its attributes.
fn kernels_in(text: &str) -> Vec<String> {
    let is_name =
        |word: &&str| !word.starts_with("__") && word.chars().all(|it| it.is_alphanumeric() || it == '_');
    let name = |rest: &str| {
        rest.split('(').filter_map(|it| it.split_whitespace().next_back()).find(is_name).map(str::to_owned)
    };
    text.split("__global__").skip(1).filter_map(name).collect()
}

impl Code {
    pub fn new(files: impl Iterator<Item = PathBuf>) -> Self {
        let files = files.flat_map(|file| file.canonicalize()).unique();
        Self(files.filter_map(|file| Some((file.file_name()?.to_owned(), file))).into_group_map())
    }

    pub fn has(&self, file: &Path) -> bool {
        self.ending_in(file).next().is_some()
    }

    fn ending_in(&self, end: &Path) -> impl Iterator<Item = &PathBuf> {
        let named = end.file_name().and_then(|name| self.0.get(name));
        named.into_iter().flatten().filter(move |file| file.ends_with(end))
    }

    /// The file that `unit` most likely is, with its headers.
    pub fn of_unit(&self, unit: &Unit, binary: &Binary) -> Vec<PathBuf> {
        let rank = |file: &&PathBuf| (nearness(file, &binary.path), binary.has_checksum(file));
        let files = self.with_headers(best(self.ending_in(unit.name.as_ref()), unit.count, rank));
        // A macro may have added to a name, and a single one may have been changed by the edit.
        let mentions = |text: String| {
            unit.functions.iter().any(|name| text.contains(name.split(['_', '.']).next().unwrap_or_default()))
        };
        let is_same = unit.functions.len() < 2 || files.iter().any(|file| mentions(text_of(file)));
        if is_same { files } else { Vec::new() }
    }

    /// For a stripped program: the source beside it from which `make` would build it, with its headers.
    pub fn of_namesake(&self, program: &Path) -> Vec<PathBuf> {
        let beside = self.0.values().flatten().filter(|file| file.parent() == program.parent());
        self.with_headers(beside.filter(|file| is_unit(file) && stem_of(file) == stem_of(program)).collect())
    }

    /// For a stripped program: the files that define its kernels, or that its assertions name, with their headers.
    pub fn named_in(&self, binary: &Binary) -> Vec<PathBuf> {
        let Names { units, kernels } = binary.names();
        let nearest = |files| best(files, 1, |file: &&PathBuf| nearness(file, &binary.path));
        let mut found =
            units.iter().map(|name| nearest(self.ending_in(name.as_ref()).collect_vec())).collect_vec();
        let files = self.0.values().flatten().filter(|_| !kernels.is_empty());
        let defined = files.map(|file| (file, kernels_in(&text_of(file)))).collect_vec();
        for symbol in &kernels {
            // C++ writes a name after its length.
            let is_it = |name: &String| symbol == name || symbol.contains(&format!("{}{name}", name.len()));
            found.push(nearest(defined.iter().filter(|it| it.1.iter().any(is_it)).map(|it| it.0).collect()));
        }
        let is_ours = found.iter().filter(|it| !it.is_empty()).count() * UNITS_FOR_EACH_OWN >= found.len();
        self.with_headers(found.into_iter().flatten().filter(|_| is_ours).unique().collect())
    }

    /// The compiler's flags are unknown, so each `#include` counts, whatever `#if` surrounds it.
    fn with_headers(&self, units: Vec<&PathBuf>) -> Vec<PathBuf> {
        let (mut files, mut next) = (units.into_iter().cloned().collect_vec(), 0);
        while let Some(file) = files.get(next).cloned() {
            for (name, is_quoted) in text_of(&file).lines().filter_map(included) {
                let found = match file.with_file_name(name).canonicalize() {
                    Ok(beside) if is_quoted => vec![beside],
                    _ if !is_quoted && Path::new("/usr/include").join(name).exists() => Vec::new(),
                    _ => best(self.ending_in(name).cloned(), 1, |header| nearness(header, &file)),
                };
                let new = found.into_iter().filter(|it| it.is_file() && !files.contains(it)).collect_vec();
                files.extend(new);
            }
            next += 1;
        }
        files
    }
}
