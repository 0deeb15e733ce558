//! A bundle holds a matrix, its data and all that was built from it, for machines without a compiler.
//!
//! It is a manifest and a folder of files that are named by their digests, so it survives any archive or
//! artifact store. Opening it unpacks a tree into the cache, in which each file has the path that it had on
//! the machine that built it. Relative paths then hold as they are, and absolute ones need only a prefix.

mod manifest;
mod packer;
mod tree;
mod write;

use std::path::{Path, PathBuf};

use manifest::Bundled;
pub(crate) use manifest::{Installed, Made, Manifest, PROGRAM};
pub(crate) use tree::{Tree, is_unpacked, resolve};

use crate::build::{Cache, Recipe};
use crate::{Drivers, Error, Matrix, Selection};

pub(crate) struct Bundle {
    pub manifest: Manifest,
    pub id: String,
    pub folder: PathBuf,
    pub tree: Tree,
    pub cache: PathBuf,
}

impl Bundle {
    pub fn require(&self, recipe: Recipe, has_shift_traps: bool) -> Result<&Bundled, Error> {
        self.manifest.find(recipe, has_shift_traps).ok_or_else(|| {
            let [suite, _, target, library, toolchain] = recipe.place("");
            let subject = if library.is_empty() { suite } else { library };
            Error::Usage(format!(
                "the bundle has no build of {subject} for {target} ({toolchain})\n\
                 help: select less, or select more when you build the bundle"
            ))
        })
    }
}

/// The matrix of the bundle that `argument` names. `None` if it names no bundle.
pub(crate) fn load(argument: &Path, drivers: Drivers) -> Result<Option<Matrix>, Error> {
    if !Manifest::is_in(argument) || argument.join("matrix.toml").exists() {
        return Ok(None);
    }
    // The bundle itself may be read-only.
    let cache = Cache::open(Path::new("."))?;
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
    matrix.bundle = Some(Bundle { manifest, id, folder, tree, cache });
    Ok(matrix)
}

impl Matrix {
    /// The folder of the matrix as the compiler saw it, which is what line tables name.
    pub(crate) fn source_root(&self) -> &Path {
        self.bundle.as_ref().and_then(|bundle| bundle.manifest.matrix.parent()).unwrap_or(&self.root)
    }

    /// Along each axis that `selection` leaves open, a bundle offers what was selected when it was built.
    pub fn narrowed(&self, selection: Selection) -> Selection {
        match &self.bundle {
            Some(bundle) => selection.or(&bundle.manifest.selection),
            None => selection,
        }
    }
}
