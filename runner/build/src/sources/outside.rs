//! Finds what build rules take from outside the project: variables, headers and libraries.
//!
//! Build systems go by dates, and hand-written rules seldom list such things at all.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Stamps, kinds};
use crate::context::Context;
use crate::inputs::FOLDER_FLAGS;
use crate::walk::read_text;

/// Where CMake notes the flags of its compilers and linkers, and the files that it has read.
const RECORDS: [&str; 4] = ["flags.make", "link.txt", "Makefile.cmake", "build.ninja"];
/// What precedes the name of a variable in makefiles, and in scripts for a shell, Perl or Python.
const MARKS: [&str; 7] = ["$", "ifdef", "ifndef", "ENV", "environ", "environ.get", "getenv"];
/// Shells and `make` set these themselves, whatever we inherit.
const SET_BY_TOOLS: [&str; 7] = ["_", "PWD", "OLDPWD", "SHLVL", "MAKEFLAGS", "MFLAGS", "MAKELEVEL"];

#[derive(Default, Serialize, Deserialize)]
pub struct Outside {
    pub variables: BTreeSet<String>,
    /// As the rules spell them. A compiler may list its headers without the links that led to them.
    pub header_folders: BTreeSet<PathBuf>,
    /// What the steps have run, and the files that are known by size and date as programs are.
    pub tools: BTreeSet<PathBuf>,
    pub globs: BTreeSet<PathBuf>,
    #[serde(skip)]
    pub files: BTreeSet<PathBuf>,
}

/// The names that follow `mark`, as in `$A`, `$(A)`, `$ENV{A}`, `getenv("A")` and `ifdef A`.
pub fn variables_after<'a>(mark: &'a str, text: &'a str) -> impl Iterator<Item = String> {
    let is_end = |it: char| !it.is_ascii_alphanumeric() && it != '_';
    let rests = text.split(mark).skip(1).map(|rest| rest.trim_start_matches(['{', '(', '[', ' ', '"', '\'']));
    let names = rests.filter_map(move |rest| rest.split(is_end).next());
    names.filter(|name| !name.is_empty() && !SET_BY_TOOLS.contains(name)).map(str::to_owned)
}

fn text_of(file: &Path) -> String {
    String::from_utf8_lossy(&read_text(file).unwrap_or_default()).into_owned()
}

fn words_for_building(text: &str) -> BTreeSet<&str> {
    let lines =
        text.lines().filter(|line| !["#", "add_test"].iter().any(|it| line.trim_start().starts_with(it)));
    lines.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && !"._-".contains(it))).collect()
}

impl Outside {
    /// The rules are the build files among `sources`, the scripts among those that the steps have `named`, and the
    /// scripts that any of these mention. `written` is all that the steps have made of them.
    pub fn of(
        sources: &Stamps,
        named: &BTreeSet<PathBuf>,
        written: impl Iterator<Item = PathBuf>,
        context: &Context,
    ) -> Self {
        let mut outside = Self::default();
        let (mut rules, mut others): (Vec<_>, Vec<_>) =
            (sources.keys().filter(|it| kinds::may_hold_rules(it)))
                .partition(|it| kinds::is_build_file(it) || named.contains(*it));
        while let Some(file) = rules.pop() {
            let text = text_of(file);
            let words = words_for_building(&text);
            let is_word =
                |name: Option<&OsStr>| name.and_then(OsStr::to_str).is_some_and(|it| words.contains(it));
            let is_imported = |it: &Path| [it, file].iter().all(|it| it.extension() == Some("py".as_ref()));
            rules.extend(others.extract_if(.., |it| {
                is_word(it.file_name()) || (is_imported(it) && is_word(it.file_stem()))
            }));
            if file.ends_with("CMakeLists.txt") || file.extension() == Some("cmake".as_ref()) {
                outside.variables.extend(variables_after("ENV", &text));
            } else {
                outside.variables.extend(MARKS.iter().flat_map(|mark| variables_after(mark, &text)));
                outside.add_paths(&text);
            }
        }
        for value in Vec::from_iter(outside.variables.iter().filter_map(|name| context.get(name))) {
            outside.add_paths(&value);
            outside.add_path(value.as_ref(), false);
        }
        for file in written {
            if RECORDS.iter().any(|name| file.ends_with(name)) {
                outside.add_paths(&text_of(&file));
            } else if file.ends_with("CMakeCache.txt") {
                // `find_package` looks for these in the environment too.
                let text = text_of(&file);
                let packages = text.lines().filter_map(|line| Some(line.split_once("_DIR:PATH=")?.0));
                outside.variables.extend(packages.map(|package| format!("{package}_DIR")));
            }
        }
        outside
    }

    fn add_paths(&mut self, text: &str) {
        let (mut seen, mut is_after_flag) = (BTreeSet::new(), false);
        let words = |line| shlex::split(line).unwrap_or_else(|| line.split(' ').map(str::to_owned).collect());
        for word in text.lines().filter(|line| line.contains('/')).flat_map(words) {
            for part in word.split(['=', ',', ':', ';']) {
                let headers = FOLDER_FLAGS.iter().find_map(|flag| part.strip_prefix(flag));
                let path = headers.or(part.strip_prefix("-L")).unwrap_or(part);
                let has_headers = is_after_flag || headers.is_some();
                if path.starts_with('/') && seen.insert((path.to_owned(), has_headers)) {
                    self.add_path(path.as_ref(), has_headers);
                }
                is_after_flag = headers == Some("");
            }
        }
    }

    /// A folder without a flag may be a variable's value, to which the rules add the rest.
    fn add_path(&mut self, path: &Path, has_headers: bool) {
        if !path.is_absolute() {
            return;
        }
        let headers = if has_headers || path.ends_with("include") { path } else { &path.join("include") };
        self.header_folders.extend(headers.is_dir().then(|| headers.into()));
        let libraries = ["", "lib", "lib64"].into_iter().flat_map(|inner| path.join(inner).read_dir());
        let entries = libraries.flatten().flatten().map(|entry| entry.path());
        self.files.extend(entries.filter(|file| !has_headers && kinds::is_archive(file)));
        let is_input = kinds::is_code(path) || kinds::is_linked(path) || kinds::is_shared_library(path);
        self.files.extend((is_input && path.is_file()).then(|| path.into()));
    }
}
