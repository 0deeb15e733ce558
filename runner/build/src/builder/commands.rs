//! Prepares a command suite for one target: its surroundings, its folders and its build steps.

use std::fs;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{CommandSuite, Error, Result, Source, Steps};
use gfxmatrix_exec::{Tools, VERSION_VARIABLE};
use gfxmatrix_process::Worker;
use gfxmatrix_results::Build;
use itertools::Itertools;

use super::state::Job;
use super::{Builder, Building, Product, Recipe, Step, library, stand_in, variables};
use crate::bundle::Installed;
use crate::context::Context;
use crate::digest::{file_digest, short_digest};
use crate::sources::{is_under, name_of, stamps_under};

/// What a suite's cases start from.
pub struct Installation {
    pub context: Context,
    /// For kernels that are compiled at run time.
    pub compiler_flags: Vec<String>,
    pub folders: Installed,
}

impl Building<'_> {
    /// What the target and the stack give to every command.
    pub(super) fn context(self, steps: &Steps, include: Vec<String>) -> Result<Context> {
        let Self { builder, recipe, extra } = self;
        let (toolchain, target) = (recipe.toolchain, &recipe.target.target);
        let stack = &toolchain.stack;
        let mut context = Context::new(recipe.values(&builder.matrix.root), &stack.launcher);
        let found = toolchain.compiler.as_ref().ok().map(|compiler| compiler.for_cpp());
        context.values.set("compiler", stack.inner_compiler.clone().or(found).unwrap_or_default().display());
        let own = ["-gline-tables-only".to_owned()].into_iter().chain(Recipe::code_object_flag(target));
        let own = own.chain(recipe.wave_defines()).chain(include);
        context.values.add_flags(target.compiler_flags().into_iter().chain(own).chain(recipe.flags(extra)));
        if let Some(rocm) = &stack.runtime {
            context.set("ROCM_PATH", rocm.display());
            context.add_libraries(&rocm.join("lib"));
        }
        let runtime = builder.runtime()?;
        context.add_libraries(runtime.folder());
        context.set_all(&stack.env);
        let mut rocm = context.rocm();
        // Behind a launcher, neither our compiler nor the folders that we see need be there.
        let is_here = stack.launcher.is_empty();
        let compiler = toolchain.compiler.as_ref().ok().filter(|_| is_here).map(|compiler| &*compiler.path);
        let tools =
            Tools { compiler, flags: &toolchain.flags, rocm: Some(&rocm), hip_version: stack.hip_version };
        let tools = tools.install(&runtime).map_err(Error::infrastructure)?;
        context.set("LIBRARY_PATH", tools.libraries.display());
        tools.programs.iter().for_each(|folder| context.set("PATH", folder.display()));
        stack.hip_version.iter().for_each(|major| context.set(VERSION_VARIABLE, major));
        if is_here && steps.mention("rocm") && !rocm.join("lib/libamdhip64.so").exists() {
            rocm = stand_in::for_rocm(builder, &rocm, &tools)?;
        }
        context.values.set("rocm", rocm.display());
        Ok(context)
    }

    /// Adds the suite's and the library's folders, but not yet the suite's own build folder.
    pub(super) fn suite_context(self, suite: &CommandSuite, folders: &Installed) -> Result<Context> {
        let (Installed { source, prefix, include, lib, own_lib, .. }, recipe) = (folders, self.recipe);
        let flags = include.iter().map(|folder| format!("-I{}", folder.display())).collect();
        let mut context = self.context(&suite.build, flags)?;
        let list = |folders: &[PathBuf]| folders.iter().map(|folder| folder.display()).join(":");
        context.values.set("suite", recipe.suite.folder.display());
        context.values.set("library", &recipe.version.label);
        context.values.set("source", source.display());
        context.values.set("prefix", prefix.display());
        context.values.set("include", list(include));
        context.values.set("lib", list(lib));
        lib.iter().chain(own_lib).rev().for_each(|folder| context.add_libraries(folder));
        if prefix.is_dir() {
            context.set("CMAKE_PREFIX_PATH", prefix.display());
        }
        Ok(context)
    }

    /// Completes what `suite_context` began.
    pub(super) fn installation(
        self,
        mut context: Context,
        suite: &CommandSuite,
        folders: Installed,
        cache: &Path,
    ) -> Result<Installation> {
        let Self { recipe, extra, .. } = self;
        for (name, folder) in [("build", &*folders.build), ("cache", cache)] {
            fs::create_dir_all(folder).map_err(Error::io(folder))?;
            context.values.set(name, folder.display());
        }
        context.export_values();
        context.set("XDG_CACHE_HOME", cache.display());
        context.set_all(&recipe.version.env);
        context.set_all(&suite.env);
        Ok(Installation { context, compiler_flags: recipe.flags(extra), folders })
    }

    pub fn install(self, worker: &mut Worker, suite: &CommandSuite, record: &mut Build) -> Step<Product> {
        let Self { builder: Builder { watcher, cache, matrix, recipes, .. }, recipe, .. } = self;
        // From here on, new files count as this run's.
        watcher.survey();
        let (mut folders, folder) = (library::library(self, worker, record)?, &recipe.suite.folder);
        folders.include.extend(recipe.suite.include.iter().cloned());
        let (Installed { source, prefix, include, lib, .. }, not_sources) = (&folders, watcher.not_sources());
        let is_installed = |top: &Path| !top.starts_with(&cache.folder) && is_under(top, &not_sources);
        // A checkout's folder is named after its commit, so its files need no watching.
        let is_checkout = |top: &&PathBuf| matches!(recipe.version.source, Source::Git(..)) && *top == source;
        let tops =
            include.iter().chain(lib).chain([source, prefix].into_iter().filter(|it| !is_checkout(it)));
        let mut sources = watcher.sources_under(tops.filter(|top| top.is_absolute() && !is_installed(top)));
        let context = self.suite_context(suite, &folders)?;

        // Build systems remember their settings, so other settings get another folder.
        let variables = (&suite.env, &recipe.version.env, variables::inherited());
        let settings =
            (recipe.place(""), &context, &suite.build.commands, variables, recipe.toolchain.identity());
        let home = &self.builder.suites_folder()?.join(short_digest(settings));
        folders.build = home.join("build");
        // A library's own kernel cache must not outlive an edit to that library.
        let installed = watcher.installed_states(recipe, &suite.build, &context);
        let cache = home.join(format!("cache-{}", short_digest((&sources, &installed))));
        let installation = self.installation(context, suite, folders, &cache)?;

        let inputs = watcher.sources_under(&suite.inputs);
        record.sources =
            inputs.keys().filter_map(|it| Some((name_of(it, &matrix.root), file_digest(it)?))).collect();
        if !suite.build.commands.is_empty() {
            // What `inputs` forgets must not go unbuilt.
            sources.extend(watcher.sources_under([folder]).into_iter().chain(inputs));
            sources.extend(stamps_under(suite.inputs.iter().filter(|input| input.is_file()), &[]));
            let (steps, context, may_spare) = (&suite.build, &installation.context, !suite.inputs.is_empty());
            let is_shared = recipes.iter().filter(|it| it.suite.name == recipe.suite.name).count() > 1;
            let suite = Some(recipe.suite);
            let job = Job { steps, context, folder, home, installed, sources, may_spare, is_shared, suite };
            record.note_work(job.bring_up_to_date(watcher, &self.builder.runtime()?, worker)?);
        }
        Ok(Product::Commands(installation.into()))
    }
}
