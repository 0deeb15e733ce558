//! Turns one source file into a code object, through the cache, or finds one that exists already.

use std::fs;
use std::path::Path;
use std::time::Duration;

use gfxmatrix_config::{Error, Template};
use gfxmatrix_device::Ptx;
use gfxmatrix_exec::parse_dependencies;
use gfxmatrix_isa::{CodeObject, Kernel, Resources, Target};
use gfxmatrix_process::{Command, Worker};
use gfxmatrix_results::{Build, KernelResources};

use super::{Builder, Building, Failure, Product, Recipe, Step, library, steps, variables};
use crate::cache::Entry;
use crate::digest::{digest, file_digest};
use crate::inputs::Inputs;
use crate::sources::{Named, Stamp, name_of, now};

const TIMEOUT: Duration = Duration::from_secs(600);

pub(super) fn from(job: Building, worker: &mut Worker, unit: &Path, record: &mut Build) -> Step<Product> {
    let Building { builder, recipe, extra } = job;
    let (compiler, root) = (recipe.toolchain.require_compiler()?, &builder.matrix.root);
    let include = library::library(Building { extra: &[], ..job }, worker, record)?.include;
    let arguments = recipe.arguments(root, unit, &include, extra);
    let key = key(builder, &arguments, recipe);
    let is_current =
        |it: &Inputs| Inputs::observe(it.files.keys().collect(), &arguments, root).as_ref() == Some(it);
    let cached = builder.cache.get(&key, is_current);
    record.note_work(cached.is_some());
    let command = Command::new(&compiler.path, arguments, root);
    let (entry, code) = cached.map_or_else(|| compile(builder, worker, command, key), Ok)?;
    let unusable = |error| Failure::Rejected(format!("the compiler's output is unusable: {error}"));
    record.kernels = kernels_in(&code).map_err(unusable)?;
    record.sources = entry.inputs.files.into_iter().map(|it| (name_of(it.0.as_ref(), root), it.1)).collect();
    record.code = entry.code;
    Ok(Product::Code(builder.cache.code_path(&record.code)))
}

pub(super) fn prebuilt(job: Building, file: &Template, record: &mut Build) -> Step<Product> {
    let Building { builder, recipe, .. } = job;
    let (root, target) = (&builder.matrix.root, &recipe.target.target);
    let path = recipe.suite.folder.join(recipe.values(root).text(file));
    let name = name_of(&path, root);
    if !path.exists() {
        return Err(Failure::Absent(format!("there is no {name}")));
    }
    let code = fs::read(&path).map_err(Error::io(&path))?;
    record.kernels = kernels_in(&code).map_err(|error| Failure::Rejected(format!("{name}: {error}")))?;
    if let Some(mismatch) = mismatch(target, &code) {
        return Err(Failure::Absent(format!("{name} is {mismatch}")));
    }
    record.code = builder.cache.put_code(&code)?;
    record.sources.insert(name, record.code.clone());
    Ok(Product::Code(builder.cache.code_path(&record.code)))
}

/// Covers all that decides the output, except the included files.
fn key(builder: &Builder, arguments: &[String], recipe: Recipe) -> String {
    let root = &builder.matrix.root;
    // A flag may name a file that is not a header, such as a bitcode library or more flags.
    let named = Named::by(arguments.iter().cloned(), root, root, &builder.cache.folder);
    let named: Vec<_> = named.files.iter().map(|file| file_digest(file)).collect();
    // The device libraries come from there.
    let runtime = recipe.toolchain.stack.runtime.as_ref().filter(|_| recipe.has_hip_headers());
    let surroundings = (variables::inherited(), runtime.map(|rocm| builder.watcher.installed_state(rocm)));
    digest(format!("{:?}", (recipe.toolchain.identity(), root, arguments, named, surroundings)).as_bytes())
}

fn compile(builder: &Builder, worker: &mut Worker, mut call: Command, key: String) -> Step<(Entry, Vec<u8>)> {
    let (scratch, root, arguments) = (builder.cache.scratch()?, &builder.matrix.root, call.arguments.clone());
    let [output, rule] = ["code", "rule"].map(|name| scratch.path().join(name).display().to_string());
    // The driver ignores -MD in a device-only compilation.
    let listing = ["-dependency-file", &rule, "-MT", "code", "-sys-header-deps"];
    let added = listing.into_iter().flat_map(|flag| ["-Xclang", flag]).chain(["-o", &output]);
    call.arguments.extend(added.map(str::to_owned));
    let started = now();
    steps::execute(worker, call, TIMEOUT)?;
    let read =
        |path| fs::read(path).map_err(|_| Failure::Rejected("the compiler wrote no code object".into()));
    let (code, files) = (read(&output)?, parse_dependencies(&String::from_utf8_lossy(&read(&rule)?)));
    let inputs = Inputs::observe(files.iter().collect(), &arguments, root)
        .ok_or_else(|| Error::Infrastructure("a source file vanished while it was compiled".to_owned()))?;
    let entry = Entry { key, inputs, code: builder.cache.put_code(&code)? };
    // The digest of a file that was saved meanwhile may not be of what the compiler read.
    let during = started..=now();
    let is_older = |file| Stamp::of(&root.join(file)).is_some_and(|it| !during.contains(&it.changed));
    if files.iter().all(is_older) {
        crate::json::write(&builder.cache.entry_path(&entry.key), &entry)?;
    }
    Ok((entry, code))
}

/// PTX says nothing of its kernels' resources.
pub fn kernels_in(code: &[u8]) -> Result<Vec<KernelResources>, String> {
    let named = |name: &str| KernelResources { name: name.to_owned(), ..KernelResources::default() };
    if let Some(ptx) = Ptx::parse(code) {
        return Ok(ptx.kernels().map(named).collect());
    }
    Ok(CodeObject::parse(code).map_err(|it| it.to_string())?.kernels().iter().map(resources).collect())
}

/// What prebuilt code is for, if not for this target.
fn mismatch(target: &Target, code: &[u8]) -> Option<String> {
    if let Some(Ptx { target: built, .. }) = Ptx::parse(code) {
        return (built.trim_end_matches(['a', 'f']) != target.base_processor())
            .then(|| format!("for {built}"));
    }
    let (object, lanes) = (CodeObject::parse(code).ok()?, target.wave_size());
    let other = object.processor().filter(|it| it.name != target.processor_name());
    let is_misfit = object.kernels().iter().any(|kernel| kernel.descriptor.wave_size() != lanes);
    let misfit = is_misfit.then(|| format!("not for waves of {lanes} lanes"));
    other.map(|it| format!("for {}", it.name)).or(misfit)
}

fn resources(Kernel { name, resources, .. }: &Kernel) -> KernelResources {
    let (name, Resources { sgprs, vgprs, agprs, sgpr_spills, vgpr_spills, lds_bytes, scratch_bytes, .. }) =
        (name.clone(), *resources);
    KernelResources { name, sgprs, vgprs, agprs, sgpr_spills, vgpr_spills, lds_bytes, scratch_bytes }
}
