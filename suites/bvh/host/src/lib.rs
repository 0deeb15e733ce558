//! The `bvh` suite: builds a tree on the device, checks it, and traces rays through it.

mod binary;
mod leaves;
mod oracle;
mod tree;
mod wide;

use std::path::Path;

use gfxmatrix_device::{Device, Launch, Module};
use gfxmatrix_suite::{Case, Driver, Failure, ParameterError, Parameters, Picture};
use gfxmatrix_suites_common::{Aim, Gallery, Kernels, Scene};

use crate::leaves::Leaves;
use crate::wide::WideTree;

/// As in `library/bvh/types.h`.
const WORKGROUP_SIZE: u32 = 64;

#[derive(Clone, Copy)]
struct Builder {
    pairing: bool,
    join: binary::Join,
}

const BUILDERS: [(&str, Builder); 3] = [
    ("lbvh", Builder { pairing: true, join: binary::radix_tree }),
    ("lbvh-unpaired", Builder { pairing: false, join: binary::radix_tree }),
    ("ploc", Builder { pairing: true, join: binary::clusters }),
];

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

        let leaves = Leaves::build(kernels, &mesh, self.builder.pairing)?;
        let binary = binary::build(kernels, &leaves, self.builder.join)?;
        let tree = WideTree::build(kernels, &leaves, &binary, compute_units)?;
        // Before tracing, since a ray could circle for ever in a broken tree.
        let built = tree.download(kernels)?;
        if let Err(message) = oracle::check(&built, &triangles) {
            if let Some(held) = oracle::held_triangles(&built) {
                self.gallery.show_tree(&triangles, &held, pictures);
            }
            return Err(Failure::Wrong(message));
        }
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
