//! Turns one source file into a code object, through the cache, or finds one that exists already.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxmatrix_config::Error;
use gfxmatrix_config::paths::shorten;
use gfxmatrix_config::template::Template;
use gfxmatrix_isa::{CodeObject, Kernel, Target};
use gfxmatrix_process::{Command, Worker};
use gfxmatrix_results::{Build, KernelResources};

use super::{Builder, Compiler, Failure, Recipe, library, steps, variables};
use crate::cache::Entry;
use crate::digest::{digest, file_digest};
use crate::inputs::{Inputs, parse_dependencies};
use crate::ptx::{check_ptx_target, ptx_kernels};
use crate::sources::{Named, Stamp, now};

const TIMEOUT: Duration = Duration::from_secs(600);

pub(super) fn code_from(
    builder: &Builder,
    worker: &mut Worker,
    recipe: Recipe,
    source: &Path,
    extra: &[String],
    record: &mut Build,
) -> Result<PathBuf, Failure> {
    let (compiler, root) = (recipe.toolchain.require_compiler()?, &builder.matrix.root);
    let arguments =
        recipe.arguments(root, source, &library::library(builder, worker, recipe, &[])?.include, extra);
    let key = key(builder, compiler, &arguments, recipe);
    let cached = builder.cache.get(&key).filter(|(Entry { inputs, .. }, _)| {
        Inputs::observe(inputs.files.keys(), &arguments, root).as_ref() == Some(inputs)
    });
    record.cached = cached.is_some();
    let (entry, code) = cached.map_or_else(|| compile(builder, worker, compiler, arguments, key), Ok)?;
    describe(&builder.matrix.root, record, entry, &code)?;
    Ok(builder.cache.code_path(&record.code))
}

pub(super) fn prebuilt(
    builder: &Builder,
    recipe: Recipe,
    file: &Template,
    record: &mut Build,
) -> Result<PathBuf, Failure> {
    let (root, target) = (&builder.matrix.root, &recipe.target.target);
    let path = recipe.suite.folder.join(recipe.values(root).text(file));
    let name = shorten(&path, root).display().to_string();
    record.cached = true;
    if !path.exists() {
        return Err(Failure::Absent(format!("there is no {name}")));
    }
    let code = fs::read(&path).map_err(Error::io(&path))?;
    record.kernels = kernels_for(target, &code, &name)?;
    record.code = builder.cache.put_code(&code)?;
    record.sources.insert(name, record.code.clone());
    Ok(builder.cache.code_path(&record.code))
}

/// Covers all that decides the output, except the included files.
fn key(builder: &Builder, compiler: &Compiler, arguments: &[String], recipe: Recipe) -> String {
    let root = &builder.matrix.root;
    // A flag may name a file that is not a header, such as a bitcode library or more flags.
    let named = Named::by(arguments.iter().cloned(), root, root, builder.cache.folder());
    let named: Vec<_> = named.files.iter().map(|file| file_digest(file)).collect();
    // The device libraries come from there.
    let runtime = recipe.toolchain.stack.runtime.as_ref().filter(|_| recipe.has_hip_headers());
    let surroundings = (variables::inherited(), runtime.map(|rocm| builder.watcher.installed_state(rocm)));
    digest(format!("{:?}", (compiler.identity(), root, arguments, named, surroundings)).as_bytes())
}

fn compile(
    builder: &Builder,
    worker: &mut Worker,
    compiler: &Compiler,
    arguments: Vec<String>,
    key: String,
) -> Result<(Entry, Vec<u8>), Failure> {
    let scratch = builder.cache.scratch()?;
    let [output, rule] = ["code", "rule"].map(|name| scratch.path().join(name).display().to_string());
    // The driver ignores -MD in a device-only compilation.
    let listing = ["-dependency-file", &rule, "-MT", "code", "-sys-header-deps"];
    let added = listing.into_iter().flat_map(|flag| ["-Xclang", flag]).chain(["-o", &output]);
    let command = Command {
        program: compiler.path.clone(),
        arguments: arguments.iter().cloned().chain(added.map(str::to_owned)).collect(),
        folder: builder.matrix.root.clone(),
        environment: Vec::new(),
    };
    let started = now();
    steps::execute(worker, command, TIMEOUT)?;
    let read =
        |path| fs::read(path).map_err(|_| Failure::Rejected("the compiler wrote no code object".into()));
    let (code, files) = (read(&output)?, parse_dependencies(&String::from_utf8_lossy(&read(&rule)?)));
    let inputs = Inputs::observe(files.iter(), &arguments, &builder.matrix.root)
        .ok_or_else(|| Error::Infrastructure("a source file vanished while it was compiled".to_owned()))?;
    let entry = Entry { key, inputs, code: builder.cache.put_code(&code)? };
    // The digest of a file that was saved meanwhile may not be of what the compiler read.
    let during = started..=now();
    let is_older =
        |file| Stamp::of(&builder.matrix.root.join(file)).is_some_and(|it| !during.contains(&it.changed));
    if files.iter().all(is_older) {
        builder.cache.put(&entry)?;
    }
    Ok((entry, code))
}

fn describe(root: &Path, record: &mut Build, entry: Entry, code: &[u8]) -> Result<(), Failure> {
    let parsed = || CodeObject::parse(code).map(|object| object.kernels().iter().map(resources).collect());
    record.kernels = ptx_kernels(code)
        .map_or_else(parsed, Ok)
        .map_err(|error| Failure::Rejected(format!("the compiler's output is unusable: {error}")))?;
    let short = |file: &str| shorten(file.as_ref(), root).display().to_string();
    record.sources = entry.inputs.files.into_iter().map(|(file, digest)| (short(&file), digest)).collect();
    record.code = entry.code;
    Ok(())
}

/// The kernels of prebuilt code, if it is for this target.
fn kernels_for(target: &Target, code: &[u8], name: &str) -> Result<Vec<KernelResources>, Failure> {
    let is_for = |other: &str| Failure::Absent(format!("{name} is for {other}"));
    if let Some(kernels) = ptx_kernels(code) {
        return check_ptx_target(code, target).map(|()| kernels).map_err(|other| is_for(&other));
    }
    let object = CodeObject::parse(code).map_err(|error| Failure::Rejected(format!("{name}: {error}")))?;
    if let Some(other) = object.processor().filter(|built| built.name != target.processor_name()) {
        return Err(is_for(other.name));
    }
    if object.kernels().iter().any(|kernel| kernel.descriptor.wave_size() != target.wave_size()) {
        return Err(Failure::Absent(format!("{name} is not for waves of {} lanes", target.wave_size())));
    }
    Ok(object.kernels().iter().map(resources).collect())
}

fn resources(Kernel { name, resources, .. }: &Kernel) -> KernelResources {
    KernelResources {
        name: name.clone(),
        sgprs: resources.sgprs,
        vgprs: resources.vgprs,
        agprs: resources.agprs,
        sgpr_spills: resources.sgpr_spills,
        vgpr_spills: resources.vgpr_spills,
        lds_bytes: resources.lds_bytes,
        scratch_bytes: resources.scratch_bytes,
    }
}
