//! Prepares a command suite for one target: its surroundings, its folders and its build steps.

use std::fs;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{CommandSuite, Error, Source, Steps};
use gfxmatrix_exec::{Tools, VERSION_VARIABLE};
use gfxmatrix_process::Worker;
use gfxmatrix_results::Build;
use itertools::Itertools;

use super::library::{self, Library};
use super::state::{self, Job};
use super::{Builder, Failure, Recipe, stand_in, variables};
use crate::bundle::Installed;
use crate::context::Context;
use crate::digest::{digest, file_digest};
use crate::sources::{name_of, stamps_under};

/// What a suite's cases start from.
pub struct Installation {
    pub context: Context,
    /// The folders of the library version's shared libraries.
    pub lib: Vec<PathBuf>,
    /// For kernels that are compiled at run time.
    pub compiler_flags: Vec<String>,
    pub folders: Installed,
}

/// What the target and the stack give to every command.
pub(super) fn context(
    builder: &Builder,
    recipe: Recipe,
    steps: &Steps,
    include: Vec<String>,
    extra: &[String],
) -> Result<Context, Error> {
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
    let rocm = PathBuf::from(context.get("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".to_owned()));
    // Behind a launcher, neither our compiler nor the folders that we see need be there.
    let is_here = stack.launcher.is_empty();
    let compiler = toolchain.compiler.as_ref().ok().filter(|_| is_here).map(|compiler| &*compiler.path);
    let tools =
        Tools { compiler, flags: &toolchain.flags, rocm: Some(&rocm), hip_version: stack.hip_version };
    let tools = tools.install(&runtime).map_err(Error::infrastructure)?;
    context.set("LIBRARY_PATH", tools.libraries.display());
    tools.programs.iter().for_each(|folder| context.set("PATH", folder.display()));
    stack.hip_version.iter().for_each(|major| context.set(VERSION_VARIABLE, major));
    let is_usable = !is_here || rocm.join("lib/libamdhip64.so").exists();
    let rocm =
        if is_usable || !steps.mention("rocm") { rocm } else { stand_in::for_rocm(builder, &rocm, &tools)? };
    context.values.set("rocm", rocm.display());
    Ok(context)
}

/// Adds the suite's and the library's folders, but not yet the suite's own build folder.
pub(super) fn suite_context(
    builder: &Builder,
    recipe: Recipe,
    suite: &CommandSuite,
    Installed { source, prefix, include, lib, own_lib, .. }: &Installed,
    extra: &[String],
) -> Result<Context, Error> {
    let flags = include.iter().map(|folder| format!("-I{}", folder.display())).collect();
    let mut context = context(builder, recipe, &suite.build, flags, extra)?;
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
pub(super) fn prepare_commands(
    mut context: Context,
    recipe: Recipe,
    suite: &CommandSuite,
    folders: Installed,
    cache: &Path,
    extra: &[String],
) -> Result<Installation, Error> {
    for (name, folder) in [("build", &*folders.build), ("cache", cache)] {
        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        context.values.set(name, folder.display());
    }
    context.export_values();
    context.set("XDG_CACHE_HOME", cache.display());
    context.set_all(&recipe.version.env);
    context.set_all(&suite.env);
    Ok(Installation { context, lib: folders.lib.clone(), compiler_flags: recipe.flags(extra), folders })
}

pub(super) fn install(
    builder: &Builder,
    worker: &mut Worker,
    recipe: Recipe,
    suite: &CommandSuite,
    extra: &[String],
    record: &mut Build,
) -> Result<Installation, Failure> {
    // From here on, new files count as this run's.
    builder.watcher.survey();
    let Library { source, prefix, include, lib } = library::library(builder, worker, recipe, extra)?;
    let (folder, root) = (&recipe.suite.folder, &builder.matrix.root);
    let include = [&include[..], &recipe.suite.include].concat();
    let not_sources = builder.watcher.not_sources();
    let is_installed = |top: &&PathBuf| {
        !top.starts_with(builder.cache.folder()) && not_sources.iter().any(|it| top.starts_with(it))
    };
    // A checkout's folder is named after its commit, so its files need no watching.
    let is_checkout = |top: &&PathBuf| matches!(recipe.version.source, Source::Git { .. }) && **top == source;
    let tops =
        include.iter().chain(&lib).chain([&source, &prefix].into_iter().filter(|top| !is_checkout(top)));
    let mut sources =
        builder.watcher.sources_under(tops.filter(|top| top.is_absolute() && !is_installed(top)));
    let library_files = format!("{sources:?}");
    let mut folders = Installed { source, prefix, include, lib, ..Installed::default() };
    let context = suite_context(builder, recipe, suite, &folders, extra)?;

    // Build systems remember their settings, so other settings get another folder.
    let compiler = recipe.toolchain.compiler.as_ref().ok().map(|compiler| compiler.identity());
    let variables = (&suite.env, &recipe.version.env, variables::inherited());
    let settings = (recipe.place(""), &context, &suite.build.commands, variables, compiler);
    let home = builder.suites_folder()?.join(&digest(format!("{settings:?}").as_bytes())[..16]);
    folders.build = home.join("build");
    // A library's own kernel cache must not outlive an edit to that library.
    let installed = builder.watcher.installed_states(recipe, &suite.build, &context);
    let cache = home.join(format!("cache-{}", &digest((library_files + &installed).as_bytes())[..8]));
    let installation = prepare_commands(context, recipe, suite, folders, &cache, extra)?;

    let inputs = builder.watcher.sources_under(&suite.inputs);
    record.sources =
        inputs.keys().filter_map(|file| Some((name_of(file, root), file_digest(file)?))).collect();
    if suite.build.commands.is_empty() {
        record.cached = true;
        return Ok(installation);
    }
    // What `inputs` forgets must not go unbuilt.
    sources.extend(builder.watcher.sources_under([folder]));
    sources.extend(
        stamps_under(suite.inputs.iter().filter(|input| input.is_file()), &[]).into_iter().chain(inputs),
    );
    let (steps, context) = (&suite.build, &installation.context);
    let job =
        Job { steps, context, folder, home: &home, installed, sources, may_spare: !suite.inputs.is_empty() };
    record.cached = state::bring_up_to_date(&builder.watcher, worker, job)?;
    Ok(installation)
}
