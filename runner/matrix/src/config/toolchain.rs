//! `[toolchain.NAME]`: a compiler and its flags.

use std::cell::LazyCell;

use super::{Node, Result};
use crate::Error;
use crate::build::{Compiler, NoCompiler};

pub(crate) struct Toolchain {
    pub name: String,
    /// Only building needs a compiler, so its absence is not yet an error.
    pub compiler: std::result::Result<Compiler, NoCompiler>,
    pub flags: Vec<String>,
}

impl Toolchain {
    pub fn discovered() -> Self {
        let compiler = Compiler::discover();
        let name = compiler.as_ref().map_or_else(|_| "clang".to_owned(), Compiler::label);
        Self { name, compiler, flags: Vec::new() }
    }

    pub fn require_compiler(&self) -> std::result::Result<&Compiler, Error> {
        self.compiler.as_ref().map_err(|missing| Error::Infrastructure(missing.to_string()))
    }
}

pub(super) fn read_all(top: Node) -> Result<Vec<Toolchain>> {
    let discovered = LazyCell::new(Compiler::discover);
    let mut toolchains = Vec::new();
    for entry in top.entries_of("toolchain")? {
        entry.value.allow_keys(&["compiler", "flags"])?;
        toolchains.push(Toolchain {
            name: entry.key.to_owned(),
            compiler: entry.value.optional("compiler", read_compiler)?.map_or_else(|| discovered.clone(), Ok),
            flags: entry.value.optional("flags", read_flags)?.unwrap_or_default(),
        });
    }
    if toolchains.is_empty() {
        toolchains.push(Toolchain::discovered());
    }
    Ok(toolchains)
}

fn read_compiler(node: Node) -> Result<Compiler> {
    let name = node.text()?;
    let path = if name.contains('/') {
        node.written_path()?
    } else {
        which::which(name).map_err(|_| {
            node.error(format!("`{name}` is not on PATH")).help("give its path, or leave `compiler` out")
        })?
    };
    Compiler::probe(&path).map_err(|cause| node.error(format!("`{name}` {cause}")))
}

/// A list of arguments, or one string that is split as a shell would.
fn read_flags(node: Node) -> Result<Vec<String>> {
    match node.raw().as_str() {
        Some(line) => shlex::split(line).ok_or_else(|| node.error("a quotation mark is not closed")),
        None => node.items().into_iter().map(Node::name).collect(),
    }
}
