//! Builds a plan, and decides what its bundle must hold.

mod packer;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use gfxmatrix_config::paths::resolve_dots;
use gfxmatrix_config::template::Values;
use gfxmatrix_config::{Body, CaseSpec, Error, Kind, Matrix, Plan, Recipe, Source, Style};
use gfxmatrix_results::{Build, FindingKind, publish, publish_with, redact};
use itertools::Itertools;

use crate::builder::{Builder, Built, Product};
use crate::bundle::{Bundled, Entry, FILE_NAME, FORMAT, Installed, Made, Manifest, OBJECTS, PROGRAM};
use crate::parallel::in_parallel;
use crate::sources;
use crate::walk::Walk;
use packer::{Packer, is_hidden};

/// Builds, and writes a bundle into `folder`. The builds come back in the plan's order.
pub fn write_bundle(
    plan: &Plan,
    folder: &Path,
    jobs: NonZero<usize>,
    mut progress: impl FnMut(&Build),
) -> Result<Vec<Build>, Error> {
    if plan.matrix.bundle.is_some() {
        return Err(Error::Usage("this is a bundle already; copy its folder instead".to_owned()));
    }
    let builder = Builder::new(plan.matrix)?;
    builder.require_compilers(plan)?;
    refuse_other_files(folder)?;
    let sources = sources::describe(plan);
    let mut packer = Packer::new(folder, builder.cache.folder())?;
    let wanted = wanted_builds(plan);
    let mut builds: Vec<_> = wanted.iter().map(|_| None).collect();
    let build = |worker: &mut _, &(recipe, has_shift_traps): &_| match has_shift_traps {
        true => builder.build_with_shift_traps(worker, recipe),
        false => builder.build(worker, recipe),
    };
    in_parallel(jobs, &wanted, build, |index, built| {
        let (Built { record, product }, (recipe, has_shift_traps)) = (built, wanted[index]);
        if index < plan.recipes.len() {
            progress(&record);
        }
        let made = take_product(&mut packer, plan.matrix, recipe, &record, product)?;
        builds[index] = Some(Bundled { record, has_shift_traps, made });
        Ok(())
    })?;
    take_configuration(&mut packer, plan.matrix)?;
    let manifest = Manifest {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        matrix: plan.matrix.path.clone(),
        sources,
        selection: plan.selection.record(),
        toolchains: plan.matrix.toolchains.iter().map(sources::describe_toolchain).collect(),
        builds: builds.into_iter().flatten().collect(),
        entries: packer.entries,
        moved: packer.moved.into_iter().collect(),
    };
    seal(&manifest, folder).map_err(Error::io(folder))?;
    Ok(manifest.builds.into_iter().take(plan.recipes.len()).map(|bundled| bundled.record).collect())
}

/// The plan's own, then those that a run would make on demand. Each says whether it has shift traps.
fn wanted_builds<'m>(plan: &Plan<'m>) -> Vec<(Recipe<'m>, bool)> {
    let mut wanted: Vec<_> = plan.recipes.iter().map(|recipe| (*recipe, false)).collect();
    for planned in &plan.cells {
        let recipe = plan.recipes[planned.recipe];
        if matches!(&planned.case.body, Body::Kernel(script) if script.needs_peers()) {
            let peers = plan.matrix.targets.iter().filter(|spec| spec.target.model().is_some());
            wanted.extend(peers.map(|target| (Recipe { target, ..recipe }, false)));
        }
        // Building a user's whole project twice is too dear for a diagnosis that nothing asks for.
        let names_shift = || {
            let rules = plan.matrix.expects.iter();
            let mut rules = rules.filter(|rule| rule.expectation.kinds().contains(&FindingKind::Shift));
            rules.any(|rule| rule.filter.may_match(recipe.place(&planned.case.name), true))
        };
        let is_diagnosed = match recipe.suite.kind {
            Kind::Command(_) => names_shift(),
            _ => plan.matrix.checks.get(&FindingKind::Shift) != Some(&gfxmatrix_results::Level::Off),
        };
        if is_diagnosed && recipe.target.target.model().is_some() {
            wanted.push((recipe, true));
        }
    }
    wanted.into_iter().unique_by(|(recipe, has_shift_traps)| (recipe.place(""), *has_shift_traps)).collect()
}

fn refuse_other_files(folder: &Path) -> Result<(), Error> {
    let is_ours = |name: &str| [OBJECTS, FILE_NAME, PROGRAM].contains(&name) || name.starts_with(".tmp");
    let mut names = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
    if Manifest::is_in(folder) || names.all(|name| is_ours(&name.to_string_lossy())) {
        return Ok(());
    }
    Err(Error::Usage(format!("{} holds other files; give the bundle a folder of its own", folder.display())))
}

fn take_product(
    packer: &mut Packer,
    matrix: &Matrix,
    recipe: Recipe,
    record: &Build,
    product: Result<Product, (gfxmatrix_results::Verdict, String)>,
) -> Result<Made, Error> {
    // Reports quote the project's own sources.
    if !matches!(recipe.suite.kind, Kind::Command(_)) {
        let own: Vec<_> =
            record.sources.keys().map(String::as_str).filter(|it| Path::new(it).is_relative()).collect();
        let question = [&["-c", "core.quotePath=false", "check-ignore", "--"], &own[..]].concat();
        let ignored = sources::ask_git(&matrix.root, &question).unwrap_or_default();
        for file in own.iter().filter(|file| !is_hidden(file.as_ref()) && !ignored.lines().contains(*file)) {
            packer.take(&matrix.root.join(file))?;
        }
    }
    Ok(match product {
        Err((verdict, message)) => Made::Nothing(verdict, message),
        Ok(Product::Code(path)) => packer.take(&path).map(|()| Made::Code(path))?,
        Ok(Product::Commands(installation)) => {
            let mut folders = installation.folders;
            for path in needed_by_commands(matrix, recipe, &folders) {
                let is_built = !recipe.version.build.commands.is_empty();
                // Libraries are seldom committed, and build systems keep programs in folders such as `.libs`.
                let walk = if path == folders.build || (is_built && path == folders.prefix) {
                    Walk::All
                } else if folders.lib.contains(&path) {
                    Walk::Visible
                } else {
                    Walk::Public
                };
                packer.take_as(&path, walk)?;
            }
            folders.own_lib = library_folders(packer, &folders.build);
            Made::Commands(folders)
        }
    })
}

fn needed_by_commands(matrix: &Matrix, recipe: Recipe, folders: &Installed) -> Vec<PathBuf> {
    let Kind::Command(suite) = &recipe.suite.kind else { return Vec::new() };
    let cases = || recipe.suite.cases.iter().filter_map(CaseSpec::command);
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
    needed.extend(named.filter(|path| path.is_dir() && resolve_dots(path).starts_with(&recipe.suite.folder)));
    needed.extend(is_used("source").then(|| folders.source.clone()));
    needed.extend(
        (is_used("prefix") || !recipe.version.build.commands.is_empty()).then(|| folders.prefix.clone()),
    );
    needed.extend(folders.include.iter().filter(|_| is_used("include")).cloned());
    if matches!(recipe.version.source, Source::Prefix(_) | Source::Listed) {
        // ROCm itself is many gigabytes, and belongs to the machine as its driver does.
        needed.retain(|folder| {
            !["libamdhip64.so", "lib/libamdhip64.so"].iter().any(|it| folder.join(it).exists())
        });
    }
    let mut values = Values::for_target(&matrix.root, &recipe.target.target);
    values.set("suite", recipe.suite.folder.display());
    let own = cases().flat_map(|case| case.words.iter().chain(case.env.iter().map(|(_, value)| value)));
    let named = own.chain(variables()).filter(|word| word.mentions("root") || word.mentions("suite"));
    let named = named.map(|word| values.text(word)).unique();
    // A word may also be `--flag=PATH`.
    let named = named.filter_map(|word| Some(PathBuf::from(&word[word.find('/')?..])));
    needed.extend(named.filter(|path| path.starts_with(&matrix.root) && *path != matrix.root));
    needed.extend(
        recipe.toolchain.stack.launcher.first().map(PathBuf::from).filter(|it| it.starts_with(&matrix.root)),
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
fn take_configuration(packer: &mut Packer, matrix: &Matrix) -> Result<(), Error> {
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
    publish_with(&folder.join(PROGRAM), true, |sink| {
        io::copy(&mut File::open("/proc/self/exe")?, sink).map(drop)
    })?;
    publish(&folder.join(FILE_NAME), redact(&serde_json::to_string_pretty(manifest)?).as_bytes())?;

    let object =
        |entry: &Entry| if let Entry::File { object, .. } = entry { Some(object.clone()) } else { None };
    let used: HashSet<_> = manifest.entries.values().filter_map(object).collect();
    for entry in folder.join(OBJECTS).read_dir()? {
        let (entry, is_digest) =
            (entry?, |name: &str| name.len() == 32 && name.bytes().all(|it| it.is_ascii_hexdigit()));
        if entry.file_name().to_str().is_some_and(|name| is_digest(name) && !used.contains(name)) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
