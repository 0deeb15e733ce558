//! The command line that builds one suite for one target.

use std::path::{Path, PathBuf};

use gfxmatrix_isa::Target;
use gfxmatrix_results::Build;

use crate::matrix::{Kind, Suite, TargetSpec, Toolchain, Version};
use crate::paths::shorten;
use crate::selection::Coordinates;
use crate::template::Values;

const HIP_FLAGS: &str = "-x hip --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib -std=c++17 -O2 -gline-tables-only";
/// These give PTX, which the driver compiles when it is loaded. So no CUDA toolkit is needed.
const PTX_FLAGS: &str =
    "-x cuda --cuda-device-only -S -nocudainc -nocudalib -Wno-unknown-cuda-version -std=c++17 -O2";

#[derive(Clone, Copy)]
pub struct Recipe<'m> {
    pub suite: &'m Suite,
    pub version: &'m Version,
    pub toolchain: &'m Toolchain,
    pub target: &'m TargetSpec,
}

impl<'m> Recipe<'m> {
    /// Flags that turn one source file into code for `target`, with no vendor's headers.
    pub fn base_flags(target: &Target) -> Vec<String> {
        let flags = if target.is_nvidia() { PTX_FLAGS } else { HIP_FLAGS };
        flags.split(' ').map(str::to_owned).chain(Self::code_object_flag(target)).collect()
    }

    /// clang's default is version 6, which ROCm 6.1 and older refuse to load. Only generic targets need it.
    pub fn code_object_flag(target: &Target) -> Option<String> {
        let needs_default = target.is_nvidia() || target.processor_name().ends_with("-generic");
        (!needs_default).then(|| "-mcode-object-version=5".to_owned())
    }

    pub fn place<'a>(&'a self, case: &'a str) -> Coordinates<'a> {
        [&self.suite.name, case, &self.target.name, &self.version.label, &self.toolchain.name]
    }

    /// Commands that never name the compiler do without one.
    pub fn needs_compiler(&self) -> bool {
        let is_named = match &self.suite.kind {
            Kind::Driver(..) | Kind::Kernel(_) => return true,
            Kind::Prebuilt(_) => false,
            Kind::Command(suite) => {
                suite.build.mention("compiler")
                    || suite.env.iter().any(|(_, value)| value.mentions("compiler"))
                    || self.suite.commands().any(|case| case.uses("compiler", false))
            }
        };
        (is_named || self.version.build.mention("compiler")) && self.toolchain.stack.inner_compiler.is_none()
    }

    pub fn values(&self, root: &Path) -> Values {
        Values::for_target(root, &self.target.target)
    }

    /// What the version and the toolchain add to every compilation.
    pub fn flags(&self, extra: &[String]) -> Vec<String> {
        let defines = self.version.defines.iter().map(|define| format!("-D{define}"));
        let added = self.toolchain.flags.iter().chain(extra).cloned();
        defines.chain(self.rocm().map(|it| format!("--rocm-path={}", it.display()))).chain(added).collect()
    }

    /// The stack's ROCm folder, which is of no use to an NVIDIA target.
    pub fn rocm(&self) -> Option<&'m Path> {
        self.toolchain.stack.runtime.as_deref().filter(|_| !self.target.target.is_nvidia())
    }

    /// A `kernel` suite gets HIP's own headers from a stack that has a runtime.
    pub fn has_hip_headers(&self) -> bool {
        self.rocm().is_some() && matches!(self.suite.kind, Kind::Kernel(_))
    }

    /// The compiler runs in `root`, so its messages and line tables get short paths.
    pub fn arguments(&self, root: &Path, unit: &Path, include: &[PathBuf], extra: &[String]) -> Vec<String> {
        let short = |path: &Path| match shorten(path, root).display().to_string() {
            flag_like if flag_like.starts_with(['-', '@']) => format!("./{flag_like}"),
            plain => plain,
        };
        let mut arguments = Self::base_flags(&self.target.target);
        if self.has_hip_headers() {
            arguments.retain(|flag| !flag.starts_with("-nogpu"));
        }
        if matches!(self.suite.kind, Kind::Kernel { .. }) {
            arguments.extend(self.wave_defines());
        }
        arguments.extend(self.target.target.compiler_flags());
        arguments.extend(include.iter().chain(&self.suite.include).map(|it| format!("-I{}", short(it))));
        [arguments, self.flags(extra), vec![short(unit)]].concat()
    }

    /// clang 22 has dropped these macros, and libraries then assume 64 lanes.
    pub fn wave_defines(&self) -> Vec<String> {
        let target = &self.target.target;
        let ends = ["", "__"].into_iter().filter(|_| !target.is_nvidia());
        ends.map(|end| format!("-D__AMDGCN_WAVEFRONT_SIZE{end}={}", target.wave_size())).collect()
    }

    /// The record of a build that has yet to run.
    pub fn record(&self) -> Build {
        let [suite, _, target, library, toolchain] = self.place("").map(str::to_owned);
        Build { suite, target, library, toolchain, ..Build::default() }
    }
}
