//! Builds a plan, and decides what its bundle must hold.

mod packer;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use gfxmatrix_config::{
    Body, CaseSpec, CommandSuite, Error, Kind, Matrix, Plan, Recipe, Result, Source, Style, Suite, Values,
    bail,
};
use gfxmatrix_results::{Build, FindingKind, Verdict, publish, publish_with, redact};
use itertools::Itertools;
use normalize_path::NormalizePath;

use crate::builder::{Builder, Built, Installation, Product};
use crate::bundle::{Bundled, Entry, FILE_NAME, FORMAT, Installed, Made, Manifest, OBJECTS, PROGRAM};
use crate::sources::{self, Stamp, is_under, kinds};
use crate::walk::Walk;
use packer::{Packer, is_hidden};

/// A recipe, and whether it is built for the diagnosis.
pub type Wanted<'m> = (Recipe<'m>, bool);

/// Has `build` make all that the bundle needs, and writes that into `folder`. The plan's builds come back.
pub fn write_bundle<'m>(
    builder: &Builder,
    plan: &Plan<'m>,
    folder: &Path,
    build: impl FnOnce(&[Wanted<'m>]) -> Result<Vec<Built>>,
) -> Result<Vec<Build>> {
    if plan.matrix.bundle.is_some() {
        bail!(Usage, "this is a bundle already; copy its folder instead");
    }
    builder.require_compilers()?;
    refuse_other_files(folder)?;
    let (survey, root) = (builder.watcher.survey(), &plan.matrix.root);
    let (mut sources, wanted, mut builds) = (sources::describe(plan), wanted_builds(plan), Vec::new());
    survey.watch_reads(root);
    let mut packer = Packer::new(plan.matrix, folder, &builder.cache.folder)?;
    let built = build(&wanted)?;
    sources.edited |= survey.was_edited(root, &survey.outputs);
    // Packing reads every file, whether or not a case would.
    survey.reads.stop();
    for (Built { record, product }, (recipe, is_diagnosis)) in built.into_iter().zip(wanted.iter().copied()) {
        take_sources(&mut packer, recipe, &record)?;
        let made = match product {
            Err((verdict, message)) => Made::Nothing(verdict, message),
            Ok(Product::Code(path)) => packer.take(&path).map(|()| Made::Code(path))?,
            Ok(Product::Commands(built)) => take_commands(&mut packer, recipe, *built)?,
        };
        builds.push(Bundled { record, is_diagnosis, made });
    }
    take_configuration(&mut packer, plan.matrix)?;
    packer.drop_copies(private_files(builder).into_iter());
    // An earlier run may not have written these after all, and nobody will see whether the cases read them.
    let leftovers =
        survey.outputs.iter().map(|(name, then)| (root.join(name), *then)).filter(|(file, then)| {
            let is_data = then.size > 0 && !kinds::is_built(file) && !kinds::is_report(file, then.size);
            is_data && Stamp::of(file) == Some(*then) && packer.entries.contains_key(file)
        });
    sources.edited |= survey.tracked.lacks_any(&leftovers.map(|it| it.0).collect_vec());
    for (bundled, (recipe, _)) in builds.iter_mut().zip(wanted) {
        let Made::Commands(folders) = &mut bundled.made else { continue };
        let outdated = packer.entries.keys().filter(|it| builder.watcher.is_outdated(it, recipe.suite, &[]));
        folders.outdated = outdated.cloned().collect();
    }
    let manifest = Manifest {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        matrix: plan.matrix.path.clone(),
        sources,
        selection: plan.selection.record(),
        toolchains: plan.matrix.toolchains.iter().map(sources::describe_toolchain).collect(),
        builds,
        times: plan.times.clone(),
        entries: packer.entries,
        moved: packer.moved.into_iter().collect(),
    };
    seal(&manifest, folder).map_err(Error::io(folder))?;
    Ok(manifest.builds.into_iter().take(plan.recipes.len()).map(|bundled| bundled.record).collect())
}

/// The plan's own, then those that a run would make on demand.
fn wanted_builds<'m>(plan: &Plan<'m>) -> Vec<Wanted<'m>> {
    let mut wanted: Vec<_> = plan.recipes.iter().map(|recipe| (*recipe, false)).collect();
    for planned in &plan.cells {
        let recipe = plan.recipes[planned.recipe];
        if matches!(&planned.case.body, Body::Kernel(script) if script.needs_peers()) {
            let peers = plan.matrix.targets.iter().filter(|spec| spec.target.model().is_some());
            wanted.extend(peers.map(|target| (Recipe { target, ..recipe }, false)));
        }
        // Building a user's whole project twice is too dear for a diagnosis that nothing asks for.
        let is_named = || {
            let rules = plan.matrix.expects.iter();
            let mut rules = rules.filter(|rule| rule.expectation.names_diagnosis());
            rules.any(|rule| rule.scope.covers_case(recipe.place(&planned.case.name), true))
        };
        let is_diagnosed = match recipe.suite.kind {
            Kind::Command(_) => is_named(),
            _ => plan.matrix.checks.get(&FindingKind::Shift) != Some(&gfxmatrix_results::Level::Off),
        };
        if is_diagnosed && recipe.target.target.model().is_some() {
            wanted.push((recipe, true));
        }
    }
    let key = |(recipe, is_diagnosis): &Wanted| (recipe.place("").map(str::to_owned), *is_diagnosis);
    wanted.into_iter().unique_by(key).collect()
}

fn refuse_other_files(folder: &Path) -> Result<()> {
    let is_ours = |name: &str| [OBJECTS, FILE_NAME, PROGRAM].contains(&name) || name.starts_with(".tmp");
    let mut names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    if Manifest::is_in(folder) || names.all(|name| is_ours(&name.to_string_lossy())) {
        return Ok(());
    }
    Err(Error::Usage(format!("{} holds other files; give the bundle a folder of its own", folder.display())))
}

/// The project's files that are hidden or that git ignores, but for what builds and runs have made. A folder that
/// is ignored as a whole may be huge, so only the sources in it count.
fn private_files(Builder { watcher, matrix, .. }: &Builder) -> Vec<PathBuf> {
    let (survey, mut private) = (watcher.survey(), Vec::new());
    let known = survey.sources.0.keys().chain(survey.unread.keys()).map(|name| matrix.root.join(name));
    let known = known.chain(survey.tracked.files.keys().cloned()).collect_vec();
    for top in survey.tracked.folders.iter().chain([&matrix.root]).unique() {
        let question = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let names = sources::ask_git(top, &question).unwrap_or_default();
        let (folders, files): (Vec<_>, _) =
            names.split_terminator('\0').map(|it| top.join(it)).partition(|it| it.is_dir());
        let is_private =
            |file: &&PathBuf| file.strip_prefix(top).is_ok_and(is_hidden) || is_under(file, &folders);
        private.extend(known.iter().filter(is_private).cloned().chain(files));
    }
    private.retain(|file| {
        Stamp::of(file).is_some_and(|it| !kinds::is_built(file) && !watcher.is_output(file, it))
    });
    private
}

/// Reports quote the project's own sources.
fn take_sources(packer: &mut Packer, recipe: Recipe, record: &Build) -> Result<()> {
    let matrix = packer.matrix;
    let is_own =
        |file: &&str| Path::new(file).is_relative() && !matches!(recipe.suite.kind, Kind::Command(_));
    let own = record.sources.keys().map(String::as_str).filter(is_own).collect_vec();
    let question = [&["-c", "core.quotePath=false", "check-ignore", "--"], &own[..]].concat();
    let ignored = sources::ask_git(&matrix.root, &question).unwrap_or_default();
    let mut public = own.iter().filter(|file| !is_hidden(file.as_ref()) && !ignored.lines().contains(*file));
    public.try_for_each(|file| packer.take(&matrix.root.join(file)))
}

fn take_commands(packer: &mut Packer, recipe: Recipe, built: Installation) -> Result<Made> {
    let (matrix, Installation { context, mut folders, .. }) = (packer.matrix, built);
    let is_masked = |name: &String| context.get(name).is_some_and(|value| redact(&value) != value);
    let own = if let Kind::Command(suite) = &recipe.suite.kind { &suite.env[..] } else { &[] };
    let variables = own.iter().chain(&recipe.version.env).chain(&recipe.toolchain.stack.env);
    folders.masked = variables.map(|(name, _)| name.clone()).unique().filter(is_masked).collect();
    let (needed, is_built) =
        (needed_by_commands(matrix, recipe, &folders), !recipe.version.build.commands.is_empty());
    for path in &needed {
        // Libraries are seldom committed, and build systems keep programs in folders such as `.libs`.
        let is_product = *path == folders.build || (is_built && *path == folders.prefix);
        let walk = if folders.lib.contains(path) { Walk::Visible } else { Walk::Public };
        packer.take_as(path, if is_product { Walk::All } else { walk })?;
    }
    let words =
        recipe.suite.commands().flat_map(|case| case.words.iter().chain(case.env.iter().map(|it| &it.1)));
    let words = words.filter(|word| word.mentions("build")).map(|word| context.values.partial_text(word));
    let named = words.filter_map(|word| Path::new(&word[word.find('/')?..]).canonicalize().ok());
    packer.named.extend(named);
    folders.own_lib = library_folders(packer, &folders.build);
    folders.masked_files = masked_files(packer, recipe.suite, &needed);
    let Some(input) = masked_input(matrix, recipe, &folders.masked_files) else {
        return Ok(Made::Commands(folders));
    };
    let help = "help: read them from the environment, or keep the file out of the bundle";
    Ok(Made::Nothing(Verdict::InfraError, format!("the bundle lacks the credentials in {input}\n{help}")))
}

/// What the suite's cases may run or read, and is not the same in the bundle.
fn masked_files(Packer { matrix, masked, .. }: &Packer, suite: &Suite, needed: &[PathBuf]) -> Vec<PathBuf> {
    let Kind::Command(CommandSuite { build, .. }) = &suite.kind else { return Vec::new() };
    let for_steps = build.commands.iter().flat_map(|line| sources::named_files(suite, line)).collect_vec();
    let is_built_from =
        |it: &Path| kinds::is_compiled(it) || kinds::is_build_file(it) || is_under(it, &for_steps);
    let is_unread =
        |it: &Path| is_built_from(it) || matrix.is_configuration(it) || kinds::is_report(it, u64::MAX);
    let is_read =
        |file: &Path| file.ends_with("CTestTestfile.cmake") || !(is_unread(file) || is_bookkeeping(file));
    masked.iter().filter(|file| is_under(file, needed) && is_read(file)).cloned().collect()
}

/// What has lost credentials, and is sure to be used or cannot be watched.
fn masked_input(matrix: &Matrix, recipe: Recipe, files: &[PathBuf]) -> Option<String> {
    // A launcher may lead to another machine, whose reads we do not see.
    let (suite, file) = (recipe.suite, files.first().filter(|_| !recipe.toolchain.stack.launcher.is_empty()));
    // Kernels that are compiled at run time get the flags.
    let words = [recipe.flags(&[]), recipe.toolchain.stack.launcher.clone()].concat();
    let word = words.iter().find(|word| redact(word) != **word).map(|word| format!("`{}`", redact(word)));
    let text = |case: &CaseSpec| {
        format!("{:?} {:?}", case.parameters, case.command().map(|it| (&it.words, &it.env)))
    };
    let case = suite.cases.iter().find(|case| redact(&text(case)) != text(case));
    let input =
        file.map(|it| sources::name_of(it, &matrix.root)).or(case.map(|it| format!("case `{}`", it.name)));
    input.or(word)
}

/// Build systems and package managers note where they fetched things, and with which flags they built.
/// Installed packages have examples with credentials in their comments.
fn is_bookkeeping(file: &Path) -> bool {
    let is_theirs = |name: &str| {
        ["CMakeFiles", "CMakeCache.txt", "compile_commands.json", "_deps", "config.status"].contains(&name)
            || [".ninja", "site-packages", "-stamp"].iter().any(|end| name.ends_with(end))
    };
    file.iter().filter_map(|name| name.to_str()).any(is_theirs)
}

fn needed_by_commands(matrix: &Matrix, recipe: Recipe, folders: &Installed) -> Vec<PathBuf> {
    let Kind::Command(suite) = &recipe.suite.kind else { return Vec::new() };
    let cases = || recipe.suite.commands();
    let variables = || suite.env.iter().chain(&recipe.version.env).map(|(_, value)| value);
    let has_ctest = cases().any(|case| matches!(case.style, Style::Ctest { .. }));
    let is_used = |name: &str| {
        cases().any(|case| case.uses(name, false))
            || variables().any(|value| value.mentions(name))
            || (has_ctest && name == "source" && suite.build.mention(name))
    };
    let mut needed = vec![recipe.suite.folder.clone(), folders.build.clone()];
    needed.extend(suite.inputs.iter().chain(&folders.lib).cloned());
    let named =
        recipe.suite.cases.iter().flat_map(|case| sources::possible_files(recipe.suite, case)).unique();
    needed.extend(named.filter(|path| path.is_dir() && path.normalize().starts_with(&recipe.suite.folder)));
    needed.extend(is_used("source").then(|| folders.source.clone()));
    let has_prefix = is_used("prefix") || !recipe.version.build.commands.is_empty();
    needed.extend(has_prefix.then(|| folders.prefix.clone()));
    needed.extend(folders.include.iter().filter(|_| is_used("include")).cloned());
    if matches!(recipe.version.source, Source::Prefix(_) | Source::Listed) {
        // ROCm itself is many gigabytes, and belongs to the machine as its driver does.
        needed.retain(|it| !it.join("libamdhip64.so").exists() && !it.join("lib/libamdhip64.so").exists());
    }
    let mut values = Values::for_target(&matrix.root, &recipe.target.target);
    values.set("suite", recipe.suite.folder.display());
    let own = cases().flat_map(|case| case.words.iter().chain(case.env.iter().map(|(_, value)| value)));
    let named = own.chain(variables()).filter(|word| word.mentions("root") || word.mentions("suite"));
    let named = named.map(|word| values.text(word)).unique();
    // A word may also be `--flag=PATH`.
    let named = named.filter_map(|word| Some(PathBuf::from(&word[word.find('/')?..])));
    let named = named.chain(recipe.toolchain.stack.launcher.first().map(PathBuf::from));
    let test_folders = cases().filter_map(|case| match &case.style {
        Style::Ctest { folder, .. } => {
            Some(recipe.suite.folder.join(values.partial_text(folder)).normalize())
        }
        _ => None,
    });
    needed.extend(
        named.chain(test_folders).filter(|path| path.starts_with(&matrix.root) && *path != matrix.root),
    );
    needed
}

fn library_folders(packer: &Packer, build: &Path) -> Vec<PathBuf> {
    let build = build.canonicalize().unwrap_or_else(|_| build.to_owned());
    let inner = packer.entries.range(build.clone()..).take_while(|(path, _)| path.starts_with(&build));
    let libraries = inner.filter(|(path, _)| sources::kinds::is_shared_library(path));
    libraries.filter_map(|(path, _)| Some(path.parent()?.to_owned())).unique().collect()
}

/// All that loading the matrix reads, also for suites that were not selected.
fn take_configuration(packer: &mut Packer, matrix: &Matrix) -> Result<()> {
    let mut files = vec![matrix.path.clone()];
    for suite in &matrix.suites {
        files.extend(suite.files.iter().cloned());
        let named = suite.cases.iter().flat_map(|case| sources::possible_files(suite, case)).unique();
        // What is named by an absolute path, such as /bin/sh, is left to the machine that runs it.
        files.extend(named.filter(|file| file.is_file() && file.starts_with(&suite.folder)));
    }
    files.iter().chain(&matrix.to_bundle).try_for_each(|path| packer.take(path))?;
    // The matrix may name a suite through a link.
    matrix.suites.iter().for_each(|suite| _ = packer.reach(&suite.written));
    Ok(())
}

/// The manifest comes last and whole, so a bundle that was cut short is the old one or none.
fn seal(manifest: &Manifest, folder: &Path) -> io::Result<()> {
    let mut program = File::open("/proc/self/exe")?;
    publish_with(&folder.join(PROGRAM), true, |sink| io::copy(&mut program, sink).map(drop))?;
    publish(&folder.join(FILE_NAME), redact(&serde_json::to_string_pretty(manifest)?).as_bytes())?;

    let used: HashSet<_> = manifest.entries.values().filter_map(Entry::object).collect();
    let is_digest = |name: &str| name.len() == 32 && name.bytes().all(|it| it.is_ascii_hexdigit());
    for entry in folder.join(OBJECTS).read_dir()?.flatten() {
        if entry.file_name().to_str().is_some_and(|name| is_digest(name) && !used.contains(name)) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
