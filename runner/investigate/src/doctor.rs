//! Checks that this machine can build and run a matrix.

use std::path::Path;
use std::time::Duration;

use gfxmatrix_build::{Cache, compiler, ptx_kernels};
use gfxmatrix_config::{
    Compiler, DeviceChoice, Error, Matrix, Plan, Recipe, Selection, TargetSpec, Toolchain,
};
use gfxmatrix_engine::hardware::Pool;
use gfxmatrix_isa::{CodeObject, Target};
use gfxmatrix_process::{Command, Worker};
use gfxmatrix_results::Evidence;

const PROBE_KERNEL: &str = r#"extern "C" __attribute__((global)) void probe(int *out) { *out = 1; }"#;
/// What to compile for when there is no matrix. Every clang with HIP support knows it.
const PROBE_TARGET: &str = "gfx906";
const PROBE_TIMEOUT: Duration = Duration::from_secs(120);

/// One thing that was checked.
pub struct Diagnosis {
    pub subject: String,
    /// What was found: `Err` if it would keep a run from being complete.
    pub state: Result<String, String>,
}

pub fn diagnose(matrix: Option<&Matrix>) -> Result<Vec<Diagnosis>, Error> {
    let mut found = Vec::new();
    let mut note = |subject: &str, state| found.push(Diagnosis { subject: subject.to_owned(), state });
    let mut worker = Worker::default();
    let Some(matrix) = matrix else {
        note("matrix", Ok("none here; `gfxmatrix init` writes one".to_owned()));
        let (toolchain, target) =
            (Toolchain::unnamed(compiler::discover()), Target::parse_unlisted(PROBE_TARGET));
        note(&toolchain.name, check_toolchain(&mut worker, &toolchain, target.iter(), Path::new(".")));
        return Ok(found);
    };
    let plan = Plan::new(matrix, &Selection::default(), DeviceChoice::Auto)?;
    let size = format!(
        "{}: {} cells from {} builds",
        matrix.argument.display(),
        plan.cells.len(),
        plan.recipes.len()
    );
    note("matrix", Ok(itertools::join([size].iter().chain(&plan.warnings), "\n")));
    let cache = Cache::open(&matrix.root).and_then(|cache| cache.scratch().map(|_| cache));
    note("cache", cache.map(|cache| cache.folder().display().to_string()).map_err(|error| error.to_string()));
    for toolchain in &matrix.toolchains {
        let targets = matrix.targets.iter().map(|spec| &spec.target);
        let is_ours = |recipe: &&Recipe| recipe.toolchain.name == toolchain.name;
        let state = match plan.recipes.iter().filter(is_ours).any(Recipe::needs_compiler) {
            true => check_toolchain(&mut worker, toolchain, targets, &matrix.root),
            false => Ok("no suite needs a compiler from here".to_owned()),
        };
        note(&toolchain.name, state);
    }
    let targets: Vec<_> = matrix.targets.iter().map(|spec| &spec.target).collect();
    let pool = Pool::discover(Some(matrix), Some(&targets), None, false)?;
    for spec in &matrix.targets {
        note(&spec.name, pool.shortfall(Some(&spec.target)).map_or_else(|| check_evidence(spec, &pool), Err));
    }
    Ok(found)
}

fn check_toolchain<'a>(
    worker: &mut Worker,
    toolchain: &Toolchain,
    mut targets: impl Iterator<Item = &'a Target>,
    root: &Path,
) -> Result<String, String> {
    let compiler = toolchain.require_compiler().map_err(|error| error.to_string())?;
    let found = format!("{}, {}", compiler.path.display(), compiler.version);
    let compiled = targets.try_for_each(|target| {
        compile_probe(
            worker,
            compiler,
            [Recipe::base_flags(target), target.compiler_flags(), toolchain.flags.clone()].concat(),
            root,
        )
        .map_err(|cause| format!("cannot build for {target}: {cause}"))
    });
    match compiled {
        Ok(()) => Ok(format!("{found}; compiles and links")),
        Err(cause) => Err(itertools::join([found, cause].into_iter().chain(compiler.upgrade_advice()), "\n")),
    }
}

fn compile_probe(
    worker: &mut Worker,
    compiler: &Compiler,
    flags: Vec<String>,
    root: &Path,
) -> Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let [source, output] =
        ["probe.hip", "probe.hsaco"].map(|name| scratch.path().join(name).display().to_string());
    std::fs::write(&source, PROBE_KERNEL)?;
    let arguments = [flags, vec![source, "-o".to_owned(), output.clone()]];
    let command = Command {
        program: compiler.path.clone(),
        arguments: arguments.concat(),
        folder: root.to_owned(),
        environment: Vec::new(),
    };
    worker.execute(command, PROBE_TIMEOUT)??;
    let code = std::fs::read(output)?;
    if ptx_kernels(&code).is_none() {
        CodeObject::parse(&code)?;
    }
    Ok(())
}

fn check_evidence(
    TargetSpec { target, name, evidence: required }: &TargetSpec,
    pool: &Pool,
) -> Result<String, String> {
    let without_gpu = if target.model().is_some() { Evidence::Emulated } else { Evidence::Compiled };
    let best = if pool.usable(target) > 0 { Evidence::Hardware } else { without_gpu };
    let found = format!("{}, wave{}, {best}", target.family(), target.wave_size());
    if best >= *required {
        return Ok(found);
    }
    Err(format!(
        "{found}, but {required} is required; to accept that, set `evidence = \"{best}\"` under [target.\"{name}\"]"
    ))
}
