//! `[toolchain.NAME]`: a compiler and its flags. `[stack.NAME]` adds a runtime, libraries and a launcher.

use std::cell::LazyCell;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::steps::{self, Environment};
use super::{MatrixFile, Suite, Variables};
use crate::compiler::{Compiler, IN_ROCM, NoCompiler};
use crate::document::{Node, Resolver, Result};
use crate::error::Error;
use crate::suggest::advice;
use crate::template::TARGET_NAMES;
use crate::values::{At, Count, Name, Table, Words};

const BEHIND_LAUNCHER: &str = "is only behind its launcher, which serves command suites alone";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct ToolchainKeys {
    /// A path, or a name on PATH.
    compiler: Option<At<String>>,
    flags: Words,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct StackKeys {
    #[serde(rename = "..")]
    #[schemars(flatten)]
    toolchain: ToolchainKeys,
    /// A ROCm folder.
    runtime: Option<At<String>>,
    /// The major version of HIP that every process gets on the emulator.
    hip_version: Option<Count<5, 7>>,
    /// Each as name@version.
    libraries: Vec<At<Name>>,
    /// Environment variables.
    env: Environment,
    /// It goes in front of each command.
    launcher: Words,
}

pub struct Toolchain {
    pub name: String,
    /// Only building needs a compiler, so its absence is not yet an error.
    pub compiler: std::result::Result<Compiler, NoCompiler>,
    pub flags: Vec<String>,
    pub stack: Stack,
}

#[derive(Default)]
pub struct Stack {
    /// A ROCm folder.
    pub runtime: Option<PathBuf>,
    pub hip_version: Option<u8>,
    /// Each `name@version`.
    pub libraries: Vec<String>,
    pub env: Variables,
    pub launcher: Vec<String>,
    /// The compiler as it is called behind the launcher, where we cannot look.
    pub inner_compiler: Option<PathBuf>,
}

impl Toolchain {
    pub fn unnamed(compiler: std::result::Result<Compiler, NoCompiler>) -> Self {
        let name = compiler.as_ref().map_or_else(|_| "clang".to_owned(), Compiler::label);
        Self { name, compiler, flags: Vec::new(), stack: Stack::default() }
    }

    /// Changes when the compiler or its linker is replaced.
    pub fn identity(&self) -> Option<String> {
        let Compiler { path, linker, version, .. } = self.compiler.as_ref().ok()?;
        let stamp = |path: &PathBuf| path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        Some(format!("{:?}", (version, [path, linker].map(|path| (path, stamp(path))))))
    }

    pub fn require_compiler(&self) -> std::result::Result<&Compiler, Error> {
        self.compiler.as_ref().map_err(Error::infrastructure)
    }

    /// A stack that names versions of a library goes with no others.
    pub fn goes_with(&self, label: &str) -> bool {
        let library = |label: &str| label.split('@').next().map(str::to_owned);
        let mut bound = self.stack.libraries.iter().filter(|own| library(own) == library(label)).peekable();
        bound.peek().is_none() || bound.any(|own| own == label)
    }
}

pub(super) fn resolve(file: &MatrixFile, resolver: Resolver) -> Result<Vec<Toolchain>> {
    let (discovered, mut toolchains) = (LazyCell::new(resolver.default_compiler), Vec::<Toolchain>::new());
    let of_rocm = |rocm: &PathBuf| IN_ROCM.iter().find_map(|it| (resolver.compiler_at)(&rocm.join(it)).ok());
    let plain = file.toolchain.0.iter().map(|(name, keys)| (name, keys, Ok(Stack::default())));
    let stacks = file.stack.0.iter().map(|(name, it)| (name, &it.toolchain, it.stack()));
    for (name, keys, stack) in plain.chain(stacks) {
        if toolchains.iter().any(|other| other.name == name.value) {
            return Err(name.node.error("a toolchain has this name already"));
        }
        let stack = stack?;
        let compiler = match keys.compiler.as_ref().map(|it| find_compiler(&it.node)) {
            Some(Ok(compiler)) => Ok(compiler),
            None => stack.runtime.as_ref().and_then(of_rocm).map_or_else(|| discovered.clone(), Ok),
            Some(_) if stack.inner_compiler.is_some() => {
                Err(NoCompiler(vec![format!("that of `{}` {BEHIND_LAUNCHER}", name.value)]))
            }
            Some(_) if name.node.is_bundled() => discovered.clone(),
            Some(Err(mistake)) => return Err(mistake),
        };
        toolchains.push(Toolchain { name: name.value.clone(), compiler, flags: keys.flags.texts(), stack });
    }
    toolchains.extend(toolchains.is_empty().then(|| Toolchain::unnamed(discovered.clone())));
    Ok(toolchains)
}

impl StackKeys {
    fn stack(&self) -> Result<Stack> {
        let program = |it: &At<String>| {
            if it.contains('/') { it.node.home().join(&it.value) } else { it.value.clone().into() }
        };
        let first = self.launcher.0.first().map(|word| program(word).display().to_string());
        let launcher: Vec<_> = first.into_iter().chain(self.launcher.texts().into_iter().skip(1)).collect();
        let folder = if launcher.is_empty() { Node::folder } else { Node::written_path };
        Ok(Stack {
            runtime: self.runtime.as_ref().map(|it| folder(&it.node)).transpose()?,
            hip_version: self.hip_version.map(|major| major.0 as u8),
            libraries: self.libraries.iter().map(|it| it.0.clone()).collect(),
            env: steps::variables(&self.env, TARGET_NAMES)?,
            inner_compiler: self.toolchain.compiler.as_ref().filter(|_| !launcher.is_empty()).map(program),
            launcher,
        })
    }
}

pub(super) fn check_libraries(stacks: &Table<StackKeys>, suites: &[Suite]) -> Result<()> {
    let labels: Vec<_> = suites.iter().flat_map(|suite| &suite.versions).map(|it| &it.label).collect();
    let stray = stacks.0.iter().flat_map(|(_, keys)| &keys.libraries).find(|it| !labels.contains(&&it.0));
    let Some(At { value: Name(label), node }) = stray else { return Ok(()) };
    Err(node.error(format!("there is no library `{label}`")).help(advice(label, labels)))
}

fn find_compiler(node: &Node) -> Result<Compiler> {
    let name = node.text()?;
    let absent =
        |_| node.error(format!("`{name}` is not on PATH")).help("give its path, or leave `compiler` out");
    let path = if name.contains('/') { node.written_path()? } else { which::which(name).map_err(absent)? };
    (node.resolver().compiler_at)(&path).map_err(|cause| node.error(format!("`{name}` {cause}")))
}
