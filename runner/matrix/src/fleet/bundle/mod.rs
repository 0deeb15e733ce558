//! A bundle holds a matrix, its data and all that was built from it, for machines without a compiler.
//!
//! It is a manifest and a folder of files that are named by their digests, so it survives any archive or
//! artifact store. Opening it unpacks a tree into the cache, in which each file has the path that it had on
//! the machine that built it. Relative paths then hold as they are, and absolute ones need only a prefix.

mod manifest;
mod tree;

use std::path::{Path, PathBuf};

pub(crate) use manifest::Manifest;
pub(crate) use tree::{Tree, is_unpacked, resolve};

use crate::{Drivers, Error, Matrix};

pub(crate) struct Bundle {
    pub manifest: Manifest,
    pub id: String,
    pub folder: PathBuf,
    pub tree: Tree,
    pub cache: PathBuf,
}

/// The matrix of the bundle that `argument` names. `None` if it names no bundle.
pub(crate) fn load(argument: &Path, drivers: Drivers) -> Result<Option<Matrix>, Error> {
    if !argument.join(manifest::FILE_NAME).is_file() || argument.join("matrix.toml").exists() {
        return Ok(None);
    }
    // The bundle itself may be read-only.
    let cache = crate::build::Cache::open(Path::new("."))?;
    open(argument, cache.folder(), drivers).map(Some)
}

pub(crate) fn open(folder: &Path, cache: &Path, drivers: Drivers) -> Result<Matrix, Error> {
    let (manifest, id) = Manifest::read(folder)?;
    let cache = cache.canonicalize().map_err(Error::io(cache))?;
    let tree = Tree::unpack(&manifest, folder, &cache, &id)?;
    let mut matrix = Matrix::load(&tree.place(&manifest.matrix), drivers)?;
    // A toolchain that the matrix does not name is called after the compiler that was found.
    for (toolchain, built_with) in matrix.toolchains.iter_mut().zip(&manifest.toolchains) {
        toolchain.name.clone_from(&built_with.name);
    }
    matrix.argument = folder.to_owned();
    let folder = folder.canonicalize().map_err(Error::io(folder))?;
    drop(Bundle { manifest, id, folder, tree, cache });
    Ok(matrix)
}

impl Matrix {
    /// The folder of the matrix as the compiler saw it, which is what line tables name.
    pub(crate) fn source_root(&self) -> &Path {
        &self.root
    }
}
