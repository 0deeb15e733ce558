//! One run's view of the files that steps read.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gfxmatrix_config::{Kind, Matrix, Recipe, Steps, Suite};
use gfxmatrix_exec::Programs;
use once_map::OnceMap;
use parking_lot::Mutex;

use super::used::Used;
use crate::context::Context;
use crate::digest::{digest, short_digest};
use crate::sources::{self, Heartbeat, Reads, Stamp, Stamps, Survey, is_under, kinds, name_of, stamps_under};

pub struct Watcher<'m> {
    pub(super) matrix: &'m Matrix,
    pub(super) cache: PathBuf,
    installed: OnceMap<PathBuf, String>,
    /// Of folders, for `used`.
    pub(super) dates: OnceMap<PathBuf, String>,
    /// What has not been stored with the run yet.
    pub(super) used: Mutex<Used>,
    repositories: OnceMap<PathBuf, Arc<Stamps>>,
    survey: OnceLock<(Survey, Option<Heartbeat>)>,
    programs: OnceLock<Mutex<Programs>>,
    /// A bundle's files that have lost credentials.
    pub(super) masked: Reads,
    started: i64,
}

impl<'m> Watcher<'m> {
    pub(super) fn new(matrix: &'m Matrix, cache: PathBuf) -> Self {
        let (installed, dates, used, repositories, survey, programs, masked) = Default::default();
        Self {
            matrix,
            cache,
            installed,
            dates,
            used,
            repositories,
            survey,
            programs,
            masked,
            started: sources::now(),
        }
    }

    /// It is taken before the first step or case runs.
    pub fn survey(&self) -> &Survey {
        let take = || {
            let survey = Survey::take(self.matrix);
            let heartbeat = survey.publish(self.matrix).ok();
            (survey, heartbeat)
        };
        &self.survey.get_or_init(take).0
    }

    /// Whether no case of `suite` may use this program or library. A bundle has `listed` those.
    pub fn is_outdated(&self, program: &Path, suite: &Suite, listed: &[PathBuf]) -> bool {
        let is_among = |it: &PathBuf| it.canonicalize().is_ok_and(|it| it == program);
        let is_old = || Stamp::of(program).is_some_and(|it| it.modified < self.started);
        if self.matrix.bundle.is_some() || program.starts_with(&self.cache) {
            return listed.iter().any(is_among) && is_old();
        }
        let (survey, root) = (self.survey(), &self.matrix.root);
        let programs = self.programs.get_or_init(|| {
            let tops = self.matrix.suites.iter().map(|it| &it.folder).chain(&survey.tracked.folders);
            let files =
                survey.sources.0.keys().map(|it| root.join(it)).chain(survey.tracked.files.keys().cloned());
            let code = files.filter(|file| kinds::is_compiled(file));
            Programs::new(tops.chain([root]).cloned().collect(), code, self.cache.join("programs")).into()
        });
        let inputs = if let Kind::Command(suite) = &suite.kind { &suite.inputs[..] } else { &[] };
        let mut prebuilt = inputs.iter().filter(|it| it.is_file() || kinds::is_cmake_folder(it));
        // Git gives its files the date of the checkout.
        !survey.tracked.files.contains_key(program)
            && programs.lock().is_outdated(program)
            && is_old()
            && !prebuilt.any(|it| it.canonicalize().is_ok_and(|it| program.starts_with(it)))
    }

    /// The first of a bundle's masked `files` that anything has read so far.
    pub fn first_read<'a>(&self, files: &'a [PathBuf]) -> Option<&'a PathBuf> {
        files.iter().find(|file| self.masked.so_far().contains(&*file.to_string_lossy()))
    }

    /// Changes whenever a file of an installed folder does. It may be all of ROCm, so it is looked at once, and not read.
    pub fn installed_state(&self, folder: &Path) -> String {
        self.installed.insert_cloned(folder.to_owned(), |_| {
            let stamps = stamps_under([&folder.to_owned()], std::slice::from_ref(&self.cache));
            digest(format!("{:?}", self.without_outputs(stamps)).as_bytes())
        })
    }

    /// Changes when a source that matches a glob such as `/data/*.txt` is added or removed.
    pub(super) fn glob_state(&self, glob: &Path) -> String {
        let entries = glob.with_file_name("").read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let mut stamps = sources::stamps_of(entries.filter(|it| it.extension() == glob.extension()));
        stamps.retain(|file, it| !self.is_output(file, *it) && !kinds::is_report(file, it.size));
        short_digest(Vec::from_iter(stamps.into_keys()))
    }

    /// As `installed_state`, for all that is installed for these steps.
    pub(super) fn installed_states(&self, recipe: Recipe, steps: &Steps, context: &Context) -> String {
        let mut folders = sources::installed_for(recipe.version, recipe.toolchain, &self.matrix.root);
        if recipe.toolchain.stack.runtime.is_none() && !steps.commands.is_empty() {
            // The compiler looks there by itself.
            folders.extend(["include", "amdgcn"].map(|inner| context.rocm().join(inner)));
        }
        folders.iter().map(|folder| self.installed_state(folder)).collect()
    }

    /// Folders that a walk through sources does not enter.
    pub(super) fn not_sources(&self) -> Vec<PathBuf> {
        [sources::installed_folders(self.matrix), vec![self.cache.clone()]].concat()
    }

    pub(super) fn sources_under<'a>(&self, tops: impl IntoIterator<Item = &'a PathBuf>) -> Stamps {
        self.without_outputs(stamps_under(tops, &self.not_sources()))
    }

    /// Steps that run in `folder` may read any code of its repository without naming it.
    pub(super) fn code_around(&self, folder: &Path) -> Arc<Stamps> {
        self.repositories.insert_cloned(folder.to_owned(), |_| {
            let (is_checkout, left_out) = (folder.starts_with(&self.cache), self.not_sources());
            let code = if is_checkout { Stamps::new() } else { sources::repository_code(folder) }.into_iter();
            Arc::new(
                code.filter(|(file, it)| !is_under(file, &left_out) && !self.is_output(file, *it)).collect(),
            )
        })
    }

    pub(crate) fn is_output(&self, file: &Path, stamp: Stamp) -> bool {
        self.survey().is_output(&name_of(file, &self.matrix.root), stamp)
    }

    /// Code and archives stay, whoever wrote them, and so does what a library's steps have put into the cache.
    pub(super) fn without_outputs(&self, mut stamps: Stamps) -> Stamps {
        let stays = |it: &Path| kinds::is_code(it) || kinds::is_archive(it) || it.starts_with(&self.cache);
        stamps.retain(|file, stamp| stays(file) || !self.is_output(file, *stamp));
        stamps
    }
}
