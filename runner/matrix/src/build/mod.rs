//! Turns recipes into code objects, through the cache.

mod cache;
mod compiler;
mod inputs;
mod recipe;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs};

use gfxmatrix_isa::{CodeObject, Kernel};
use gfxmatrix_results::{Build, KernelResources};

pub(crate) use cache::Cache;
use cache::Entry;
pub use compiler::find_compiler;
pub(crate) use compiler::{Compiler, NoCompiler};
use inputs::{Inputs, PATH_VARIABLES, parse_dependencies};
pub(crate) use recipe::{BASE_FLAGS, Recipe};

use crate::Error;
use crate::paths::shorten;
use crate::sources::digest;
use crate::worker::{Command, Lost, Worker};

const TIMEOUT: Duration = Duration::from_secs(600);
const SHIFT_HEADER: &str = include_str!("shift_traps.h");
/// The driver drops these for AMD GPUs, so they go straight to the front end.
const SHIFT_FLAGS: [&str; 3] =
    ["-fsanitize=shift-exponent", "-fsanitize-recover=shift-exponent", "-fsanitize-minimal-runtime"];

pub(crate) struct Built {
    pub record: Build,
    /// `None` if the record has an error.
    pub code: Option<PathBuf>,
}

/// Why there is no code object.
enum Failure {
    /// The source or the flags are at fault. Holds what the compiler said.
    Rejected(String),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

pub(crate) struct Builder<'m> {
    pub root: &'m Path,
    cache: Cache,
}

impl<'m> Builder<'m> {
    pub fn new(root: &'m Path) -> Result<Self, Error> {
        Ok(Self { root, cache: Cache::open(root)? })
    }

    /// A rejected source is part of the result. An `Err` is the machine's fault.
    pub fn build(&self, worker: &mut Worker, recipe: Recipe) -> Result<Built, Error> {
        self.build_with(worker, recipe, &[])
    }

    /// The same code, with a trap wherever a shift's count is out of range.
    pub fn build_with_shift_traps(&self, worker: &mut Worker, recipe: Recipe) -> Result<Built, Error> {
        let header = self.cache.put_header(SHIFT_HEADER)?.display().to_string();
        let checks = SHIFT_FLAGS.into_iter().flat_map(|flag| ["-Xclang", flag]);
        self.build_with(worker, recipe, &checks.chain(["-include", &header]).collect::<Vec<_>>())
    }

    fn build_with(&self, worker: &mut Worker, recipe: Recipe, extra_flags: &[&str]) -> Result<Built, Error> {
        let started = Instant::now();
        let compiler = recipe.toolchain.require_compiler()?;
        let arguments = recipe.arguments(self.root, extra_flags);
        let key = self.key(compiler, &arguments);
        let cached = self.cache.get(&key).filter(|(Entry { inputs, .. }, _)| {
            Inputs::observe(inputs.files.keys(), &arguments, self.root).as_ref() == Some(inputs)
        });
        let mut record = Build { cached: cached.is_some(), ..recipe.record() };
        let compiled = cached.map_or_else(|| self.compile(worker, compiler, arguments, key), Ok);
        let code = match compiled.and_then(|(entry, code)| self.describe(&mut record, entry, &code)) {
            Ok(()) => Some(self.cache.code_path(&record.code)),
            Err(Failure::Rejected(message)) => {
                record.error = Some(message);
                None
            }
            Err(Failure::Other(error)) => return Err(error),
        };
        record.seconds = started.elapsed().as_secs_f64();
        Ok(Built { record, code })
    }

    /// Covers all that decides the output, except the included files.
    fn key(&self, compiler: &Compiler, arguments: &[String]) -> String {
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        let programs = [&compiler.path, &compiler.linker].map(|path| (path, stamp(path)));
        // A flag may name a file that is not a header, such as a bitcode library or more flags.
        let named = arguments.iter().filter(|argument| !argument.starts_with('-') || argument.contains('='));
        let named =
            named.filter_map(|argument| fs::read(self.root.join(argument.rsplit(['=', '@']).next()?)).ok());
        let named: Vec<_> = named.map(|contents| digest(&contents)).collect();
        let variables = (PATH_VARIABLES.map(env::var_os), env::var_os("CCC_OVERRIDE_OPTIONS"));
        digest(
            format!("{:?}", (&compiler.version, programs, self.root, arguments, named, variables)).as_bytes(),
        )
    }

    fn compile(
        &self,
        worker: &mut Worker,
        compiler: &Compiler,
        arguments: Vec<String>,
        key: String,
    ) -> Result<(Entry, Vec<u8>), Failure> {
        let scratch = self.cache.scratch()?;
        let [output, rule] = ["code", "rule"].map(|name| scratch.path().join(name).display().to_string());
        // The driver ignores -MD in a device-only compilation.
        let listing = ["-dependency-file", &rule, "-MT", "code", "-sys-header-deps"];
        let added = listing.into_iter().flat_map(|flag| ["-Xclang", flag]).chain(["-o", &output]);
        let command = Command {
            program: compiler.path.clone(),
            arguments: arguments.iter().cloned().chain(added.map(str::to_owned)).collect(),
            folder: self.root.to_owned(),
        };
        let started = SystemTime::now();
        let finished = worker.execute(command, TIMEOUT).map_err(|lost| match lost {
            Lost::TimedOut(_) => Failure::Rejected(format!("the compiler was {lost}")),
            Lost::Interrupted => Error::Interrupted.into(),
            _ => Error::Infrastructure(lost.to_string()).into(),
        })?;
        let read =
            |path| fs::read(path).map_err(|_| Failure::Rejected("the compiler wrote no code object".into()));
        finished.map_err(Failure::Rejected)?;
        let (code, files) = (read(&output)?, parse_dependencies(&String::from_utf8_lossy(&read(&rule)?)));
        let inputs = Inputs::observe(files.iter(), &arguments, self.root).ok_or_else(|| {
            Error::Infrastructure("a source file vanished while it was compiled".to_owned())
        })?;
        let entry = Entry { key, inputs, code: self.cache.put_code(&code)? };
        // The digest of a file that was saved meanwhile may not be of what the compiler read.
        let during = started..=SystemTime::now();
        let modified = |file| self.root.join(file).metadata().and_then(|file| file.modified());
        if files.iter().all(|file| modified(file).is_ok_and(|time| !during.contains(&time))) {
            self.cache.put(&entry)?;
        }
        Ok((entry, code))
    }

    fn describe(&self, record: &mut Build, entry: Entry, code: &[u8]) -> Result<(), Failure> {
        let object = CodeObject::parse(code)
            .map_err(|error| Failure::Rejected(format!("the compiler's output is unusable: {error}")))?;
        let short = |file: &str| shorten(file.as_ref(), self.root).display().to_string();
        record.sources =
            entry.inputs.files.into_iter().map(|(file, digest)| (short(&file), digest)).collect();
        record.kernels = object.kernels().iter().map(resources).collect();
        record.code = entry.code;
        Ok(())
    }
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
