//! Finds a clang that can build and link for AMD GPUs.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fmt};

use gfxmatrix_isa::Target;
use itertools::Itertools;

/// The first release that knows every target of the default matrix and that the suites are tested with.
const GOOD_MAJOR: u32 = 22;
const VERSIONED_NAMES: std::ops::RangeInclusive<u32> = 15..=40;
const IN_ROCM: [&str; 2] = ["llvm/bin/clang", "lib/llvm/bin/clang"];
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

const HOW_TO_GET_ONE: &str = "\
With root, on Debian or Ubuntu:
    sudo apt-get install clang-22 lld-22
    (LLVM's own apt repository has them where the distribution does not)
Without root, from conda-forge (conda and mamba take the same arguments):
    micromamba create -y -p ~/llvm-22 -c conda-forge clang=22 lld=22
    export PATH=~/llvm-22/bin:$PATH
An installed ROCm also serves; set ROCM_PATH if it is not in /opt/rocm.";

#[derive(Clone, Debug)]
pub(crate) struct Compiler {
    pub path: PathBuf,
    /// The first line of its `--version`.
    pub version: String,
    pub linker: PathBuf,
    major: u32,
    processors: Vec<String>,
}

/// Lists the compilers that were found and refused.
#[derive(Clone, Debug)]
pub(crate) struct NoCompiler(Vec<String>);

impl NoCompiler {
    pub fn behind_launcher(stack: &str) -> Self {
        Self(vec![format!(
            "that of `{stack}` is only behind its launcher, which serves command suites alone"
        )])
    }
}

impl fmt::Display for NoCompiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "found no compiler for AMD GPUs; gfxmatrix needs clang and lld, best in version {GOOD_MAJOR}"
        )?;
        self.0.iter().try_for_each(|refusal| writeln!(f, "  {refusal}"))?;
        f.write_str(HOW_TO_GET_ONE)
    }
}

impl Compiler {
    /// The first candidate that is new enough, or else the newest.
    pub fn discover() -> Result<Self, NoCompiler> {
        let (mut older, mut refusals) = (Vec::new(), Vec::new());
        for path in candidates() {
            match Self::probe(&path) {
                Ok(compiler) if compiler.major >= GOOD_MAJOR => return Ok(compiler),
                Ok(compiler) => older.push(compiler),
                Err(cause) => refusals.push(format!("{} {cause}", path.display())),
            }
        }
        older.into_iter().rev().max_by_key(|compiler| compiler.major).ok_or(NoCompiler(refusals))
    }

    /// The error completes a sentence that starts with the compiler's name.
    pub fn probe(path: &Path) -> Result<Self, String> {
        let listing = ask(path, &["--target=amdgcn-amd-amdhsa", "-nogpulib", "--print-supported-cpus"])?;
        let version = listing.lines().find(|line| line.contains("clang version ")).ok_or("is not a clang")?;
        let number = version.split("clang version ").last().and_then(|rest| rest.split('.').next());
        let major = number.and_then(|number| number.parse().ok()).ok_or("states no version")?;
        let processors: Vec<_> =
            listing.split_whitespace().filter(|word| word.starts_with("gfx")).map(str::to_owned).collect();
        if processors.is_empty() {
            return Err("was built without the AMDGPU back end".to_owned());
        }
        let linker = which::which(ask(path, &["-print-prog-name=lld"])?.trim())
            .map_err(|_| format!("lacks its linker; install lld {major}"))?;
        Ok(Self { path: path.to_owned(), version: version.trim().to_owned(), linker, major, processors })
    }

    pub fn of_rocm(rocm: &Path) -> Option<Self> {
        IN_ROCM.iter().find_map(|inner| Self::probe(&rocm.join(inner)).ok())
    }

    /// The name under which it also links C++ programs.
    pub fn for_cpp(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let sibling = self.path.with_file_name(name.replacen("clang", "clang++", 1));
        if sibling.exists() { sibling } else { self.path.clone() }
    }

    /// Changes when the compiler or its linker is replaced.
    pub fn identity(&self) -> String {
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        format!("{:?}", (&self.version, [&self.path, &self.linker].map(|path| (path, stamp(path)))))
    }

    pub fn label(&self) -> String {
        format!("{}-{}", if self.version.starts_with("AMD") { "amdclang" } else { "clang" }, self.major)
    }

    pub fn knows(&self, target: &Target) -> bool {
        self.processors.iter().any(|name| name == target.processor_name())
    }

    /// How to get a newer one, if this one is old.
    pub fn upgrade_advice(&self) -> Option<String> {
        (self.major < GOOD_MAJOR).then(|| format!("clang {GOOD_MAJOR} knows more targets.\n{HOW_TO_GET_ONE}"))
    }
}

/// The path of the `chosen` compiler, or else of the one that a run would find, if any.
pub fn find_compiler(chosen: Option<&Path>) -> Result<Option<PathBuf>, crate::Error> {
    let Some(name) = chosen else { return Ok(Compiler::discover().ok().map(|compiler| compiler.path)) };
    let path = which::which(name).ok().and_then(|path| std::path::absolute(path).ok());
    let compiler = path.ok_or("was not found".to_owned()).and_then(|path| Compiler::probe(&path));
    compiler
        .map(|compiler| Some(compiler.path))
        .map_err(|cause| crate::Error::Usage(format!("the compiler {} {cause}", name.display())))
}

/// ROCm's compiler first, then those on PATH.
fn candidates() -> impl Iterator<Item = PathBuf> {
    let rocm = env::var_os("ROCM_PATH").map_or_else(|| PathBuf::from("/opt/rocm"), PathBuf::from);
    let in_rocm = IN_ROCM.map(|inner| rocm.join(inner));
    let versioned = VERSIONED_NAMES.rev().map(|major| format!("clang-{major}").into());
    let names = in_rocm.into_iter().chain(["amdclang".into(), "clang".into()]).chain(versioned);
    let found = names.filter_map(|name| std::path::absolute(which::which(name).ok()?).ok());
    found.unique_by(|path| path.canonicalize().ok())
}

fn ask(compiler: &Path, arguments: &[&str]) -> Result<String, String> {
    let failed = |error| format!("cannot be run: {error}");
    let command = duct::cmd(compiler, arguments).stdin_null().stderr_to_stdout().stdout_capture().unchecked();
    let handle = command.start().map_err(failed)?;
    match handle.wait_timeout(PROBE_TIMEOUT).map_err(failed)? {
        Some(output) => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        None => Err(handle.kill().map_or_else(failed, |()| "does not answer".to_owned())),
    }
}
