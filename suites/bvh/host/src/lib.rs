//! The `bvh` suite: builds a tree on the device, checks it, and traces rays through it.

mod binary;
mod leaves;
mod oracle;
mod tree;
mod wide;

use std::path::Path;

use gfxmatrix_device::{Device, Launch, Module};
use gfxmatrix_suite::{Case, Driver, Failure, ParameterError, Parameters, Picture};
use gfxmatrix_suites_common::{Aim, Gallery, Kernels, Mesh, Scene};

use crate::leaves::Leaves;
use crate::tree::Tree;
pub use crate::wide::WideTree;

/// As in `library/bvh/types.h`.
const WORKGROUP_SIZE: u32 = 64;

#[derive(Clone, Copy)]
pub struct Builder {
    pairing: bool,
    join: binary::Join,
}

pub const BUILDERS: [(&str, Builder); 3] = [
    ("lbvh", Builder { pairing: true, join: binary::radix_tree }),
    ("lbvh-unpaired", Builder { pairing: false, join: binary::radix_tree }),
    ("ploc", Builder { pairing: true, join: binary::clusters }),
];

impl Builder {
    /// Builds the tree on the device, and checks it, since a ray could circle for ever in a broken one.
    pub fn build(self, kernels: &mut Kernels, mesh: &Mesh, compute_units: u32) -> Result<WideTree, Failure> {
        self.build_or_show(kernels, mesh, compute_units, |_| {})
    }

    /// `show` gets a tree that the oracle rejects.
    fn build_or_show(
        self,
        kernels: &mut Kernels,
        mesh: &Mesh,
        compute_units: u32,
        show: impl FnOnce(&Tree),
    ) -> Result<WideTree, Failure> {
        let leaves = Leaves::build(kernels, mesh, self.pairing)?;
        let binary = binary::build(kernels, &leaves, self.join)?;
        let tree = WideTree::build(kernels, &leaves, &binary, compute_units)?;
        let built = tree.download(kernels)?;
        oracle::check(&built, &mesh.corners()).inspect_err(|_| show(&built)).map_err(Failure::Wrong)?;
        Ok(tree)
    }
}

pub struct Bvh;

impl Driver for Bvh {
    fn kind(&self) -> &'static str {
        "bvh"
    }

    fn case(&self, parameters: &Parameters, folder: &Path) -> Result<Box<dyn Case>, ParameterError> {
        let scene = Scene::new(parameters, folder, &["builder"])?;
        Ok(Box::new(BvhCase {
            builder: parameters.choice("builder", &BUILDERS)?,
            scene,
            gallery: Gallery::default(),
        }))
    }
}

struct BvhCase {
    builder: Builder,
    scene: Scene,
    gallery: Gallery,
}

impl Case for BvhCase {
    fn run(&self, device: &mut dyn Device, module: Module) -> Result<(), Failure> {
        self.run_and_show(device, module, &mut Vec::new())
    }

    fn run_and_show(
        &self,
        device: &mut dyn Device,
        module: Module,
        pictures: &mut Vec<Picture>,
    ) -> Result<(), Failure> {
        let (mesh, rays) = self.scene.build(&Aim::ALL);
        let triangles = mesh.corners();
        let compute_units = device.properties().compute_units;
        let kernels = &mut Kernels::new(device, module);

        let tree = self.builder.build_or_show(kernels, &mesh, compute_units, |broken| {
            if let Some(held) = oracle::held_triangles(broken) {
                self.gallery.show_tree(&triangles, &held, pictures);
            }
        })?;
        let hits = tree.trace(kernels, &rays)?;
        self.gallery.check_nearest_hits(&rays, &triangles, &hits, pictures).map_err(Failure::Wrong)
    }

    fn size(&self) -> String {
        self.scene.size()
    }

    fn smaller(&self) -> Vec<Parameters> {
        self.scene.smaller()
    }
}

fn one_thread_each(items: u32) -> Launch {
    Launch::covering(items, WORKGROUP_SIZE)
}

/// Stops a build whose counts would send the next kernel outside its buffers.
fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::Wrong(message())) }
}
