//! One run's view of the files that steps read.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gfxmatrix_config::{Matrix, Recipe, Steps};

use crate::context::Context;
use crate::digest::digest;
use crate::memo::Memo;
use crate::sources::{self, Heartbeat, Stamps, Survey, kinds, name_of, stamps_under};

pub struct Watcher<'m> {
    pub(super) matrix: &'m Matrix,
    pub(super) cache: PathBuf,
    installed: Memo<String>,
    repositories: Memo<Arc<Stamps>>,
    survey: OnceLock<(Survey, Option<Heartbeat>)>,
}

impl<'m> Watcher<'m> {
    pub(super) fn new(matrix: &'m Matrix, cache: &Path) -> Self {
        let (installed, repositories, survey) = Default::default();
        Self { matrix, cache: cache.to_owned(), installed, repositories, survey }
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

    /// Changes whenever a file of an installed folder does. It may be all of ROCm, so it is looked at once, and not read.
    pub fn installed_state(&self, folder: &Path) -> String {
        let look = || {
            let stamps = stamps_under([&folder.to_owned()], std::slice::from_ref(&self.cache));
            Ok::<_, Infallible>(digest(format!("{:?}", self.without_outputs(stamps)).as_bytes()))
        };
        let Ok(state) = self.installed.get(folder.display().to_string(), look);
        state
    }

    /// The same for all that is installed for these steps.
    pub(super) fn installed_states(&self, recipe: Recipe, steps: &Steps, context: &Context) -> String {
        let mut folders = sources::installed_for(recipe.version, recipe.toolchain, &self.matrix.root);
        if recipe.toolchain.stack.runtime.is_none() && !steps.commands.is_empty() {
            // The compiler looks there by itself.
            let rocm = PathBuf::from(context.get("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".to_owned()));
            folders.extend(["include", "amdgcn"].map(|inner| rocm.join(inner)));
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
        let look = || {
            let is_checkout = folder.starts_with(&self.cache);
            let mut code = if is_checkout { Stamps::new() } else { sources::repository_code(folder) };
            let left_out = self.not_sources();
            code.retain(|file, stamp| {
                !left_out.iter().any(|it| file.starts_with(it))
                    && !self.survey().is_output(&name_of(file, &self.matrix.root), *stamp)
            });
            Ok::<_, Infallible>(Arc::new(code))
        };
        let Ok(code) = self.repositories.get(folder.display().to_string(), look);
        code
    }

    /// The settings in it reach the steps through their words and variables.
    pub(super) fn is_configuration(&self, file: &Path) -> bool {
        let mut files = self.matrix.suites.iter().flat_map(|suite| &suite.files).chain([&self.matrix.path]);
        file.extension().is_some_and(|it| it == "toml") && files.any(|it| it == file)
    }

    /// Code and archives stay, whoever wrote them, and so does what a library's steps have put into the cache.
    pub(super) fn without_outputs(&self, mut stamps: Stamps) -> Stamps {
        let is_output =
            |file: &Path, stamp| self.survey().is_output(&name_of(file, &self.matrix.root), stamp);
        stamps.retain(|file, stamp| {
            kinds::is_code(file)
                || kinds::is_archive(file)
                || file.starts_with(&self.cache)
                || !is_output(file, *stamp)
        });
        stamps
    }
}
