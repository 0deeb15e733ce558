//! A compiler that was found, or why there is none.

use std::path::PathBuf;

use gfxmatrix_isa::Target;

/// The first release that knows every target of the default matrix and that the suites are tested with.
pub const GOOD_MAJOR: u32 = 22;
/// Where a ROCm folder has its compiler.
pub const IN_ROCM: [&str; 2] = ["llvm/bin/clang", "lib/llvm/bin/clang"];
const HOW_TO_GET_ONE: &str = "\
With root, on Debian or Ubuntu:
    sudo apt-get install clang-22 lld-22
    (LLVM's own apt repository has them where the distribution does not)
Without root, from conda-forge (conda and mamba take the same arguments):
    micromamba create -y -p ~/llvm-22 -c conda-forge clang=22 lld=22
    export PATH=~/llvm-22/bin:$PATH
An installed ROCm also serves; set ROCM_PATH if it is not in /opt/rocm.";

#[derive(Clone, Debug)]
pub struct Compiler {
    pub path: PathBuf,
    /// The first line of its `--version`.
    pub version: String,
    pub linker: PathBuf,
    pub major: u32,
    pub processors: Vec<String>,
}

/// Lists the compilers that were found and refused.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "found no compiler for AMD GPUs; gfxmatrix needs clang and lld, best in version {GOOD_MAJOR}\n{}{HOW_TO_GET_ONE}",
    .0.iter().map(|refusal| format!("  {refusal}\n")).collect::<String>()
)]
pub struct NoCompiler(pub Vec<String>);

impl Compiler {
    /// The name under which it also links C++ programs.
    pub fn for_cpp(&self) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let sibling = self.path.with_file_name(name.replacen("clang", "clang++", 1));
        if sibling.exists() { sibling } else { self.path.clone() }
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
