//! The command line that builds one suite for one target.

use std::path::Path;

use gfxmatrix_results::Build;

use crate::config::{Suite, TargetSpec, Toolchain, Version};
use crate::paths::shorten;

pub(crate) const BASE_FLAGS: [&str; 9] = [
    "-x",
    "hip",
    "--offload-device-only",
    "--no-gpu-bundle-output",
    "-nogpuinc",
    "-nogpulib",
    "-std=c++17",
    "-O2",
    "-gline-tables-only",
];

#[derive(Clone, Copy)]
pub(crate) struct Recipe<'m> {
    pub suite: &'m Suite,
    pub version: &'m Version,
    pub toolchain: &'m Toolchain,
    pub target: &'m TargetSpec,
}

impl Recipe<'_> {
    /// The compiler runs in `root`, so its messages and line tables get short paths.
    pub(super) fn arguments(&self, root: &Path, extra: &[&str]) -> Vec<String> {
        let short = |path: &Path| match shorten(path, root).display().to_string() {
            flag_like if flag_like.starts_with(['-', '@']) => format!("./{flag_like}"),
            plain => plain,
        };
        let mut arguments = BASE_FLAGS.map(str::to_owned).to_vec();
        arguments.extend(self.target.target.compiler_flags());
        let folders = self.version.include.iter().chain(&self.suite.include);
        arguments.extend(folders.map(|folder| format!("-I{}", short(folder))));
        arguments.extend(self.version.defines.iter().map(|define| format!("-D{define}")));
        arguments.extend(self.toolchain.flags.iter().cloned());
        arguments.extend(extra.iter().map(|flag| (*flag).to_owned()));
        arguments.push(short(&self.suite.source));
        arguments
    }

    /// The record of a build that has yet to run.
    pub(super) fn record(&self) -> Build {
        Build {
            suite: self.suite.name.clone(),
            target: self.target.name.clone(),
            library: self.version.label.clone(),
            toolchain: self.toolchain.name.clone(),
            ..Build::default()
        }
    }
}
