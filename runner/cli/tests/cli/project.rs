//! A project in a temporary folder, and the program to run in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

const KERNELS: &str = include_str!("fixture/kernels.hip");
const SUITE: &str = r#"name = "demo"
kind = "triples"
source = "kernels.hip"
include = ["early", "late"]
"#;
/// Long enough for any loaded machine; a test only waits this long if it is about to fail.
const PATIENCE: Duration = Duration::from_secs(120);

/// Goes in front of `PATH`. Its `clang` is the real one, but remembers its answers to the two questions that every
/// command asks. Those take longer than a run of a few shell scripts does.
static QUICK_CLANG: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("quick-clang");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixture/quick-clang.sh");
    let real = ["clang", "clang++"].map(|name| gfxmatrix_testing::llvm_tool(name).get_program().to_owned());
    gfxmatrix_testing::run(Command::new("sh").arg(script).arg(&folder).args(real));
    folder
});

pub struct Project {
    folder: TempDir,
    program: PathBuf,
    runs: AtomicUsize,
    /// The `PATH` of its commands.
    pub search_path: String,
}

impl Project {
    /// An empty folder, and the real program.
    pub fn empty() -> Self {
        let folder = tempfile::Builder::new().prefix("a projéct ").tempdir().unwrap();
        let (program, search_path) = (env!("CARGO_BIN_EXE_gfxmatrix").into(), std::env::var("PATH").unwrap());
        Self { folder, program, runs: AtomicUsize::new(0), search_path }
    }

    /// For a project that is not about compilers.
    pub fn with_quick_clang(self) -> Self {
        Self { search_path: format!("{}:{}", QUICK_CLANG.display(), self.search_path), ..self }
    }

    /// One suite of the example's driver. `matrix` and `suite` are added to those two files.
    pub fn new(targets: &[&str], matrix: &str, suite: &str) -> Self {
        let mut project = Self::empty();
        project.program = project.program.with_file_name("examples/with_own_driver");
        assert!(
            is_fresh(&project.program),
            "first run `cargo build --examples`, which a filtered test run skips"
        );
        project.write("matrix.toml", &format!("targets = {targets:?}\nsuites = [\"demo\"]\n{matrix}\n"));
        project.write("demo/suite.toml", &format!("{SUITE}{suite}\n"));
        project.write("demo/kernels.hip", KERNELS);
        project.write("demo/early/unused.h", "");
        project.write("demo/late/factor.h", "#ifndef FACTOR\n#define FACTOR 3\n#endif\n");
        project
    }

    /// One command suite. `matrix` and `suite` are added to those two files.
    pub fn commands(targets: &[&str], matrix: &str, suite: &str) -> Self {
        let project = Self::empty();
        project.write("matrix.toml", &format!("targets = {targets:?}\nsuites = 'demo'\n{matrix}\n"));
        project.write("demo/suite.toml", &format!("name = 'demo'\nkind = 'command'\n{suite}\n"));
        project
    }

    /// The same, on one target that is content without kernel launches.
    pub fn host_commands(matrix: &str, suite: &str) -> Self {
        Self::commands(&["gfx942"], &format!("{matrix}\n[target.gfx942]\nevidence = 'compiled'"), suite)
            .with_quick_clang()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes `./cc`, a compiler that runs `prelude` before each compilation.
    pub fn wrap_compiler(&self, prelude: &str) {
        let clang = gfxmatrix_testing::llvm_tool("clang");
        let clang = clang.get_program().display();
        // Another test's fork could inherit a file that we have open for writing, which makes it unrunnable.
        self.write(
            "cc.txt",
            &format!("#!/bin/sh\ncase \"$*\" in *kernels.hip*) {prelude};; esac\nexec {clang} \"$@\"\n"),
        );
        assert!(Command::new("cp").args([self.path("cc.txt"), self.path("cc")]).status().unwrap().success());
        fs::set_permissions(self.path("cc"), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `line` is split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(shlex::split(line).unwrap()).current_dir(self.folder.path());
        command
            .env("PATH", &self.search_path)
            .env_remove("GITHUB_ACTIONS")
            .env_remove("GITHUB_STEP_SUMMARY")
            .env_remove("GFXMATRIX_CACHE")
            .env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Checks the exit code, and returns all that was printed.
    #[track_caller]
    pub fn call(&self, line: &str, code: i32) -> String {
        finish(self.command(line).spawn().unwrap(), code)
    }

    /// `gfxmatrix run` into a new folder.
    #[track_caller]
    pub fn run(&self, flags: &str, code: i32) -> Run {
        let folder = format!("run-{}", self.runs.fetch_add(1, Ordering::Relaxed));
        let printed = self.call(&format!("run --out {folder} {flags}"), code);
        Run { printed, ..self.stored(&folder) }
    }

    pub fn stored(&self, folder: &str) -> Run {
        let json = serde_json::from_str(&self.read(&format!("{folder}/results.json"))).unwrap();
        Run { folder: folder.to_owned(), printed: String::new(), json }
    }
}

/// Whether `program` is newer than all the sources that cargo lists for it.
fn is_fresh(program: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let Ok(rule) = fs::read_to_string(program.with_extension("d")) else { return false };
    let mut sources = shlex::split(&rule).unwrap_or_default().into_iter().skip(1);
    sources.all(|source| modified(source.as_ref()) <= modified(program))
}

pub struct Run {
    pub folder: String,
    pub printed: String,
    pub json: Value,
}

impl Run {
    pub fn results(&self) -> &[Value] {
        self.json["results"].as_array().unwrap()
    }

    /// One text field of each result.
    pub fn column(&self, field: &str) -> Vec<&str> {
        self.results().iter().map(|result| result[field].as_str().unwrap()).collect()
    }

    /// Some text fields of each result, joined by spaces.
    pub fn rows(&self, fields: &[&str]) -> Vec<String> {
        let row = |result: &Value| {
            fields.iter().map(|field| result[field].as_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        self.results().iter().map(row).collect()
    }

    /// Each result's findings, as `kind:line`.
    pub fn findings(&self) -> Vec<String> {
        let one = |finding: &Value| format!("{}:{}", finding["kind"].as_str().unwrap(), finding["line"]);
        self.results()
            .iter()
            .map(|result| result["findings"].as_array().unwrap().iter().map(one).collect())
            .collect()
    }

    pub fn compilations(&self) -> usize {
        self.json["builds"].as_array().unwrap().iter().filter(|build| build["cached"] == false).count()
    }
}

#[track_caller]
pub fn finish(child: std::process::Child, code: i32) -> String {
    let output = child.wait_with_output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{printed}");
    printed
}

/// One case for each kernel, named after it.
pub fn cases(kernels: &[&str], count: u32) -> String {
    format!("[[case]]\nname = \"{{kernel}}\"\nkernel = {kernels:?}\ncount = {count}\n")
}

/// A case that runs `body` in a shell.
pub fn script(name: &str, body: &str) -> String {
    format!("[[case]]\nname = '{name}'\nrun = ['sh', '-c', {body:?}]\n")
}

/// The line of the fixture's kernels that holds `text`.
pub fn line_with(text: &str) -> usize {
    KERNELS.lines().position(|line| line.contains(text)).unwrap() + 1
}

/// The flags of the first `run` command that `printed` offers.
pub fn offered_flags(printed: &str) -> &str {
    printed.lines().find_map(|line| Some(&line[line.find(" run --")? + 4..])).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is missing from:\n{text}");
}

#[track_caller]
pub fn wait_for<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = poll() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "waited in vain");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}
