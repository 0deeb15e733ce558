//! A bundle holds a matrix, its data and all that was built from it, for machines without a compiler.
//!
//! It is a manifest and a folder of files that are named by their digests, so it survives any archive or
//! artifact store. Opening it unpacks a tree into the cache, in which each file has the path that it had on
//! the machine that built it. Relative paths then hold as they are, and absolute ones need only a prefix.

mod manifest;
mod tree;

use gfxmatrix_config::{BundleInfo, Error, Recipe, Result};

pub use manifest::{Bundled, Entry, FILE_NAME, FORMAT, Installed, Made, Manifest, OBJECTS, PROGRAM};
pub use tree::{Tree, resolve};

/// The builds of a bundle that has been unpacked.
pub struct Bundle {
    manifest: Manifest,
    pub id: String,
    pub tree: Tree,
}

impl Bundle {
    pub fn of(info: &BundleInfo) -> Result<Self> {
        match Manifest::read(&info.folder)? {
            (manifest, id) if id == info.id => Ok(Self { manifest, tree: Tree::at(&info.cache, &id), id }),
            _ => Err(manifest::damaged(&info.folder, "it changed while it was in use")),
        }
    }

    pub fn require(&self, recipe: Recipe, is_diagnosis: bool) -> Result<&Bundled> {
        self.manifest.find(recipe, is_diagnosis).ok_or_else(|| {
            let [suite, _, target, library, toolchain] = recipe.place("");
            let subject = if library.is_empty() { suite } else { library };
            let help = "select less, or select more when you build the bundle";
            Error::Usage(format!(
                "the bundle has no build of {subject} for {target} ({toolchain})\nhelp: {help}"
            ))
        })
    }
}
