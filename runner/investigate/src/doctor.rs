//! Checks that this machine can build and run a matrix.

use std::path::Path;
use std::time::Duration;

use gfxmatrix_build::{Cache, compiler, kernels_in};
use gfxmatrix_config::{DeviceChoice, Kind, Matrix, Plan, Recipe, Result, Selection, TargetSpec, Toolchain};
use gfxmatrix_engine::hardware::Pool;
use gfxmatrix_isa::Target;
use gfxmatrix_process::{Command, Worker};
use gfxmatrix_results::Evidence;

const PROBE_KERNEL: &str = r#"extern "C" __attribute__((global)) void probe(int *out) { *out = 1; }"#;
/// What to compile for when there is no matrix. Every clang with HIP support knows it.
const PROBE_TARGET: &str = "gfx906";
const PROBE_TIMEOUT: Duration = Duration::from_secs(120);

/// One thing that was checked, and its state.
pub type Diagnosis = (String, State);
/// What was found: `Err` if it would keep a run from being complete.
pub type State = Result<String, String>;

/// `summary`, and a line for each problem.
pub fn judge(summary: String, problems: impl IntoIterator<Item = String>) -> State {
    let problems: String = problems.into_iter().map(|problem| format!("\n{problem}")).collect();
    if problems.is_empty() { Ok(summary) } else { Err(summary + &problems) }
}

pub fn diagnose(matrix: Option<&Matrix>) -> Result<Vec<Diagnosis>> {
    let mut found = Vec::new();
    let mut note = |subject: &str, state| found.push((subject.to_owned(), state));
    let Some(matrix) = matrix else {
        note("matrix", Ok("none here; `gfxmatrix init` writes one".to_owned()));
        let (toolchain, target) =
            (Toolchain::unnamed(compiler::discover()), Target::parse_unlisted(PROBE_TARGET));
        note(&toolchain.name, check_toolchain(&toolchain, &Vec::from_iter(&target), Path::new("."), false));
        return Ok(found);
    };
    let plan = Plan::new(matrix, &Selection::default(), DeviceChoice::Auto)?;
    let (file, cells, builds) = (matrix.argument.display(), plan.cells.len(), plan.recipes.len());
    let size = format!("{file}: {cells} cells from {builds} builds");
    note("matrix", Ok(itertools::join([size].iter().chain(&plan.warnings), "\n")));
    let cache = Cache::open(&matrix.root).and_then(|cache| cache.scratch().map(|_| cache));
    note("cache", cache.map(|cache| cache.folder.display().to_string()).map_err(|error| error.to_string()));
    let targets: Vec<_> = matrix.targets.iter().map(|spec| &spec.target).collect();
    for toolchain in &matrix.toolchains {
        let ours =
            || plan.recipes.iter().filter(|it| it.toolchain.name == toolchain.name && it.needs_compiler());
        let builds_programs = ours().any(|recipe| matches!(recipe.suite.kind, Kind::Command(_)));
        let state = match ours().next().is_some() {
            true => check_toolchain(toolchain, &targets, &matrix.root, builds_programs),
            false => Ok("no suite needs a compiler from here".to_owned()),
        };
        note(&toolchain.name, state);
    }
    let pool = Pool::discover(Some(matrix), Some(&targets), None, false)?;
    for spec in &matrix.targets {
        note(&spec.name, pool.shortfall(Some(&spec.target)).map_or_else(|| check_evidence(spec, &pool), Err));
    }
    Ok(found)
}

/// A whole HIP program needs the offload bundler too, which distributions put in a package of its own.
fn check_toolchain(toolchain: &Toolchain, targets: &[&Target], root: &Path, builds_programs: bool) -> State {
    let (compiler, mut worker) =
        (toolchain.require_compiler().map_err(|it| it.to_string())?, Worker::default());
    let found = format!("{}, {}", compiler.path.display(), compiler.version);
    for target in targets {
        let command = Command::new(&compiler.path, toolchain.flags.clone(), root);
        if let Err(cause) = compile(&mut worker, command, target, PROBE_KERNEL) {
            let lines = [format!("cannot build for {target}: {cause}")];
            return judge(found, lines.into_iter().chain(compiler.upgrade_advice()));
        }
    }
    let bundling =
        Command::new(&compiler.path, [&toolchain.flags[..], &["--gpu-bundle-output".into()]].concat(), root);
    let amd = targets.iter().find(|target| !target.is_nvidia());
    let Some(Err(cause)) = amd.map(|target| compile(&mut worker, bundling, target, PROBE_KERNEL)) else {
        return Ok(format!("{found}; compiles and links"));
    };
    let help = format!("install clang-offload-bundler, which Debian has in clang-tools-{}", compiler.major);
    let found = format!("{found}; compiles kernels, but no whole HIP program\n{cause}\nhelp: {help}");
    if builds_programs { Err(found) } else { Ok(found) }
}

type Compiled = Result<Vec<u8>, Box<dyn std::error::Error>>;

/// Gives the code of `source`. `command` is the compiler, with the flags that follow the usual ones.
pub fn compile(worker: &mut Worker, mut command: Command, target: &Target, source: &str) -> Compiled {
    let scratch = tempfile::tempdir()?;
    let [input, output] =
        ["probe.hip", "probe.hsaco"].map(|it| scratch.path().join(it).display().to_string());
    std::fs::write(&input, source)?;
    let files = vec![input, "-o".to_owned(), output.clone()];
    command.arguments =
        [Recipe::base_flags(target), target.compiler_flags(), command.arguments, files].concat();
    worker.execute(command, PROBE_TIMEOUT)??;
    let code = std::fs::read(output)?;
    if !code.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") {
        kernels_in(&code)?;
    }
    Ok(code)
}

fn check_evidence(spec: &TargetSpec, pool: &Pool) -> State {
    let TargetSpec { target, name, evidence: required } = spec;
    let without_gpu = if target.model().is_some() { Evidence::Emulated } else { Evidence::Compiled };
    let best = if pool.usable(target) > 0 { Evidence::Hardware } else { without_gpu };
    let found = format!("{}, wave{}, {best}", target.family(), target.wave_size());
    let help = format!("to accept that, set `evidence = \"{best}\"` under [target.\"{name}\"]");
    if best >= *required { Ok(found) } else { Err(format!("{found}, but {required} is required; {help}")) }
}
