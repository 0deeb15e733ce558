//! Turns recipes into what their cases run: a code object, or the surroundings of commands.

mod bundled;
mod code;
mod commands;
mod git;
mod in_tree;
mod library;
mod products;
mod stand_in;
mod state;
mod steps;
mod used;
mod watch;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use gfxmatrix_config::{Error, Kind, Matrix, Recipe, Result};
use gfxmatrix_exec::{Runtime, diagnosis};
use gfxmatrix_process::Worker;
use gfxmatrix_results::{Build, Verdict, redact};
use itertools::Itertools;
use once_map::OnceMap;

use crate::bundle::Bundle;
use crate::cache::Cache;
use crate::variables;
use watch::Watcher;

pub use code::kernels_in;
pub use commands::Installation;
pub use git::check_out;
pub use used::Used;

/// A `kernel` suite without HIP's headers gets the same core of the language as hiprtc gives.
const KERNEL_PRELUDE: &str = include_str!("../../../hip-runtime/src/rtc/without_headers.h");

const MOST_MESSAGE_LINES: usize = 8;

pub struct Built {
    pub record: Build,
    /// The error is the verdict and the message for each of its cells.
    pub product: Result<Product, (Verdict, String)>,
}

pub enum Product {
    Code(PathBuf),
    Commands(Box<Installation>),
}

/// Why there is no product.
enum Failure {
    /// The source or the flags are at fault. Holds what the compiler said.
    Rejected(String),
    /// There is no prebuilt code for the target.
    Absent(String),
    Other(Error),
}

type Step<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// One recipe, with the flags that this build of it adds.
#[derive(Clone, Copy)]
struct Building<'a> {
    builder: &'a Builder<'a>,
    recipe: Recipe<'a>,
    extra: &'a [String],
}

/// What the job slots of one run share.
pub struct Builder<'m> {
    pub matrix: &'m Matrix,
    /// All that the run builds.
    recipes: Vec<Recipe<'m>>,
    pub cache: Cache,
    bundle: Option<Bundle>,
    runtime: OnceMap<(), Runtime>,
    /// With the lock on it.
    suites_folder: OnceMap<(), (PathBuf, Arc<File>)>,
    fetched: OnceMap<String, library::Fetched>,
    /// The error is the output of a library's failed step.
    libraries: OnceMap<String, Result<(), String>>,
    pub watcher: Watcher<'m>,
}

impl<'m> Builder<'m> {
    pub fn new(matrix: &'m Matrix, recipes: &[Recipe<'m>]) -> Result<Self> {
        let (cache, bundle) = (Cache::of(matrix)?, matrix.bundle.as_ref().map(Bundle::of).transpose()?);
        let (watcher, recipes) = (Watcher::new(matrix, cache.folder.clone()), recipes.to_vec());
        let (runtime, suites_folder, fetched, libraries) = Default::default();
        Ok(Self { matrix, recipes, cache, bundle, runtime, suites_folder, fetched, libraries, watcher })
    }

    /// A bundle stands in for them, if it has every build.
    pub fn require_compilers(&self) -> Result<()> {
        self.recipes.iter().try_for_each(|recipe| match &self.bundle {
            Some(bundle) => bundle.require(*recipe, false).map(drop),
            None if recipe.toolchain.compiler.is_ok() || !recipe.needs_compiler() => Ok(()),
            None => recipe.toolchain.require_compiler().map(drop),
        })
    }

    /// A rejected source is part of the result. An `Err` is the machine's fault.
    /// With `is_diagnosis`, the code gets the checks of the diagnosis.
    pub fn build(&self, worker: &mut Worker, recipe: Recipe, is_diagnosis: bool) -> Result<Built> {
        if let Some(bundle) = &self.bundle {
            return bundled::take(self, bundle, recipe, is_diagnosis);
        }
        let mut extra = Vec::new();
        if is_diagnosis {
            extra.extend(diagnosis::flags().chain([self.forced_header(diagnosis::HEADER)?]));
        }
        let (started, mut record) =
            (Instant::now(), Build { cached: true, nothing_to_build: true, ..recipe.record() });
        if matches!(recipe.suite.kind, Kind::Kernel { .. }) && !recipe.has_hip_headers() {
            extra.push(self.forced_header(KERNEL_PRELUDE)?);
        }
        let product = match (Building { builder: self, recipe, extra: &extra }).make(worker, &mut record) {
            Ok(product) => Ok(product),
            Err(Failure::Rejected(output)) => {
                record.note_work(false);
                Err((Verdict::BuildError, first_error(record.error.insert(redact(&output).into()))))
            }
            Err(Failure::Absent(cause)) => Err((Verdict::Unsupported, cause)),
            Err(Failure::Other(error)) => return Err(error),
        };
        record.seconds = started.elapsed().as_secs_f64();
        Ok(Built { record, product })
    }

    pub fn runtime(&self) -> Result<Runtime> {
        let unpacked = self.runtime.try_insert_cloned((), |()| Runtime::unpack(&self.cache.folder));
        unpacked.map_err(Error::infrastructure)
    }

    /// Another run's build steps must not replace programs that this run is using, so each holds its own.
    fn suites_folder(&self) -> Result<PathBuf> {
        let claim =
            |folder: PathBuf| steps::try_lock(&folder).map(|it| Some((folder, it?.into()))).transpose();
        let mut folders = (0_u32..).map(|number| self.cache.folder.join(format!("suites-{number}")));
        let first_free = |_: &()| folders.find_map(claim).unwrap_or(Err(Error::Interrupted));
        self.suites_folder.try_insert_cloned((), first_free).map(|(folder, _)| folder)
    }

    fn forced_header(&self, text: &str) -> Result<String> {
        let path = self.cache.folder.join(format!("{}.h", crate::digest::digest(text.as_bytes())));
        self.cache.put_text(&path, text).map(|()| format!("--include={}", path.display()))
    }
}

impl Building<'_> {
    fn make(self, worker: &mut Worker, record: &mut Build) -> Result<Product, Failure> {
        record.library_source = library::fetch(self, worker)?.record;
        match &self.recipe.suite.kind {
            Kind::Driver(_, unit) | Kind::Kernel(unit) => code::from(self, worker, unit, record),
            Kind::Prebuilt(code) => code::prebuilt(self, code, record),
            Kind::Command(suite) => self.install(worker, suite, record),
        }
    }
}

/// The first error with the lines that it quotes, or else the last lines. Every cell of the build repeats this.
fn first_error(output: &str) -> String {
    let is_error = |line: &str| line.contains("error: ") || line.starts_with("CMake Error");
    let mut lines = output.lines().skip_while(|line| !is_error(line));
    let Some(first) = lines.next() else { return output.lines().tail(MOST_MESSAGE_LINES).join("\n") };
    [first].into_iter().chain(lines.take_while(|it| it.starts_with(' '))).take(MOST_MESSAGE_LINES).join("\n")
}
