//! Loads a matrix on this machine, from its file or from a bundle.

use std::path::Path;

use gfxmatrix_config::{BundleInfo, Drivers, Error, Matrix, Resolver, Result};

use crate::bundle::{Manifest, Tree, resolve};
use crate::cache::Cache;
use crate::compiler::{discover, probe};

const THIS_MACHINE: Resolver =
    Resolver { default_compiler: discover, compiler_at: probe, bundled_path: resolve };

/// `argument` names the file, the folder that holds `matrix.toml`, or a bundle.
pub fn load_matrix(argument: &Path, drivers: Drivers) -> Result<Matrix> {
    if !Manifest::is_in(argument) || argument.join("matrix.toml").exists() {
        return Matrix::load(argument, drivers, THIS_MACHINE);
    }
    // The bundle itself may be read-only.
    load_bundle(argument, &Cache::open(Path::new("."))?.folder, drivers)
}

pub fn load_bundle(folder: &Path, cache: &Path, drivers: Drivers) -> Result<Matrix> {
    let (manifest, id) = Manifest::read(folder)?;
    let cache = cache.canonicalize().map_err(Error::io(cache))?;
    let tree = Tree::unpack(&manifest, folder, &cache, &id)?;
    let Manifest { matrix: built_from, sources, selection, toolchains, times, .. } = manifest;
    let mut matrix = Matrix::load(&tree.place(&built_from), drivers, THIS_MACHINE)?;
    // A toolchain that the matrix does not name is called after the compiler that was found.
    for (toolchain, built_with) in matrix.toolchains.iter_mut().zip(&toolchains) {
        toolchain.name.clone_from(&built_with.name);
    }
    matrix.argument = folder.to_owned();
    let folder = folder.canonicalize().map_err(Error::io(folder))?;
    matrix.bundle = Some(BundleInfo { id, folder, cache, built_from, sources, selection, toolchains, times });
    Ok(matrix)
}
