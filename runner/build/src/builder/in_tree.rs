//! Builds outside `{build}`. Nothing there may be removed, so old dates keep it from going stale, and what no date
//! can keep right is refused.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::state::Job;
use super::watch::Watcher;
use crate::digest::short_digest;
use crate::sources::{Named, Stamp, Stamps, ask_git, kinds, name_of};
use crate::walk::Walk;

const RULES: [&str; 4] = ["Makefile", "makefile", "GNUmakefile", "build.ninja"];
/// CMake changes one of these whenever it configures or builds a folder.
const CMAKE_TRACES: [&str; 3] = ["CMakeFiles", "CMakeFiles/cmake.check_cache", ".ninja_log"];

#[derive(Default)]
pub(super) struct InTree {
    /// Those that steps might take for up to date.
    files: Stamps,
    cmake_folders: Vec<PathBuf>,
    /// A program that a run built and a case runs, and that is still dated back.
    stale: Option<PathBuf>,
    is_shared: bool,
}

impl InTree {
    pub fn find(watcher: &Watcher, job: &Job, named: &Named) -> Self {
        let (survey, user) = (watcher.survey(), rustix::process::geteuid().as_raw());
        let has_rules = |top: &Path| RULES.iter().any(|name| top.join(name).exists());
        let is_built_in = |top: &&PathBuf| kinds::is_cmake_folder(top) || named.calls_make && has_rules(top);
        let cmake_folders = named.installed.iter().filter(|top| kinds::is_cmake_folder(top));
        let tops =
            named.near_folders().filter(is_built_in).chain(cmake_folders).flat_map(|it| it.canonicalize());
        let mut found = Self { is_shared: job.is_shared, ..Self::default() };
        for top in tops.filter(|top| !top.starts_with(&watcher.cache)).chain([job.folder.to_owned()]) {
            let (left_out, is_made, own) =
                (watcher.not_sources(), named.calls_make || has_rules(&top), top.clone());
            // A CMake folder that the steps do not name is seen, but not entered.
            let keeps = move |path: &Path| {
                let is_hidden = path.parent().is_some_and(|it| it != own && kinds::is_cmake_folder(it));
                !is_hidden
                    && !left_out.iter().any(|it| it == path)
                    && (!kinds::is_clutter(path) || kinds::is_cmake_folder(path))
            };
            for entry in Walk::All.through(&top, keeps).flatten() {
                let (file, Ok(status)) = (entry.path(), entry.metadata()) else { continue };
                found
                    .cmake_folders
                    .extend((status.is_dir() && kinds::is_cmake_folder(file)).then(|| file.into()));
                let stamp = Stamp::new(&status);
                let is_ours = watcher.is_output(file, stamp);
                // A shared library that no run has written is most likely prebuilt, and is linked anew in any case.
                let may_be_program = if is_ours {
                    !survey.reads.is_watched(&name_of(file, &watcher.matrix.root))
                } else {
                    status.mode() & 0o100 != 0 && !kinds::is_shared_library(file)
                };
                // Rules also go by stamp files and by generated code. All of a new checkout would look generated.
                let is_generated = is_ours && is_made && !top.starts_with(&watcher.cache);
                let is_built = || {
                    (is_generated && (stamp.size == 0 || kinds::is_compiled(file)))
                        || kinds::is_linked(file)
                        || (may_be_program && kinds::begins_with(file, b"\x7fELF"))
                };
                let is_own = status.uid() == user && !survey.tracked.files.contains_key(file);
                if status.is_file() && is_own && (is_ours || is_made) && is_built() {
                    found.files.insert(file.to_owned(), stamp);
                    if is_ours && stamp.modified == 0 && job.is_run(file) {
                        found.stale = Some(file.to_owned());
                    }
                }
            }
        }
        found
    }

    fn binaries(&self) -> impl Iterator<Item = (&PathBuf, &Stamp)> {
        self.files.iter().filter(|(file, stamp)| stamp.size > 0 && !kinds::is_compiled(file))
    }

    /// Changes when anyone builds here, as the same steps do for another target or with other variables.
    pub fn state(&self) -> String {
        short_digest(Vec::from_iter(
            self.binaries().map(|(file, it)| (file, it.size, it.modified, self.is_shared)),
        ))
    }

    /// An old date makes a build system replace them, whoever built them. Code stays newer than its objects.
    pub fn outdate(&self, folder: &Path, cache: &Path) -> io::Result<()> {
        // A checkout in the cache is ours, and git knows what does not belong in it.
        for file in self.files.keys().filter(|file| file.starts_with(cache)) {
            ask_git(folder, &["--literal-pathspecs", "clean", "-qfx", "--", &file.to_string_lossy()]);
        }
        self.files.iter().try_for_each(|(file, stamp)| {
            let date = Duration::from_secs(kinds::is_compiled(file).into());
            match File::open(file) {
                Ok(file) if stamp.modified > date.as_nanos() as i64 => file.set_modified(UNIX_EPOCH + date),
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
                _ => Ok(()),
            }
        })
    }

    /// Why steps that began at `time` may have left their cases the wrong programs.
    pub fn objection(&self, time: i64) -> Option<String> {
        let is_new = |path: PathBuf| path.metadata().is_ok_and(|it| Stamp::new(&it).modified >= time);
        let used = self.cmake_folders.iter().find(|it| CMAKE_TRACES.iter().any(|name| is_new(it.join(name))));
        let used = used.map(|it| (it, "a CMake folder, which would keep old options and programs"));
        let written = self.binaries().find(|(_, stamp)| self.is_shared && stamp.modified >= time);
        let written = written.map(|(file, _)| (file, "which another build of this run would replace"));
        let stale = self.stale.as_ref().map(|file| (file, "in an earlier run, and have not made it again"));
        let (path, what) = used.or(written).or(stale)?;
        Some(format!("error: the steps wrote {}, {what}; build in {{build}} instead", path.display()))
    }
}
