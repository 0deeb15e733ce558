//! Rays through a tree that the host builds, so that a failure here is the traversal's.

use std::path::Path;

use bytemuck::{Pod, Zeroable};
use gfxmatrix_device::{Device, Module};
use gfxmatrix_suite::{Case, Failure, ParameterError, Parameters, Picture};
use gfxmatrix_suites_common::{Aim, Bounds, Corners, Gallery, Kernels, NONE, Scene};

use crate::{AIMS, cast};

/// As in `library/intersection/traverse.h`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct TreeNode {
    bounds: Bounds,
    first_child: u32,
    triangle: u32,
}

/// Fills node `at` with a balanced tree over `members`, split at the median of the longest axis.
fn split(nodes: &mut Vec<TreeNode>, at: usize, members: &mut [u32], triangles: &[Corners]) {
    let bounds = Bounds::around(members.iter().flat_map(|member| triangles[*member as usize]));
    if members.len() <= 1 {
        // With no member the bounds are empty, so no ray enters.
        nodes[at] =
            TreeNode { bounds, first_child: NONE, triangle: members.first().copied().unwrap_or(NONE) };
        return;
    }
    let axis = (bounds.high - bounds.low).max_position();
    let place = |member: &u32| triangles[*member as usize].iter().map(|corner| corner[axis]).sum::<f32>();
    let middle = members.len() / 2;
    members.select_nth_unstable_by(middle, |a, b| place(a).total_cmp(&place(b)));

    let first_child = nodes.len();
    nodes[at] = TreeNode { bounds, first_child: first_child as u32, triangle: NONE };
    nodes.extend([TreeNode::zeroed(); 2]);
    split(nodes, first_child, &mut members[..middle], triangles);
    split(nodes, first_child + 1, &mut members[middle..], triangles);
}

pub struct TraversalCase {
    scene: Scene,
    aim: Aim,
    gallery: Gallery,
}

impl TraversalCase {
    pub fn new(parameters: &Parameters, folder: &Path) -> Result<Self, ParameterError> {
        Ok(Self {
            scene: Scene::new(parameters, folder, &["test", "aim"])?,
            aim: parameters.choice("aim", &AIMS)?,
            gallery: Gallery::default(),
        })
    }
}

impl Case for TraversalCase {
    fn run(&self, device: &mut dyn Device, module: Module) -> Result<(), Failure> {
        self.run_and_show(device, module, &mut Vec::new())
    }

    fn run_and_show(
        &self,
        device: &mut dyn Device,
        module: Module,
        pictures: &mut Vec<Picture>,
    ) -> Result<(), Failure> {
        let (mesh, rays) = self.scene.build(&[self.aim]);
        let triangles = mesh.corners();
        let mut nodes = vec![TreeNode::zeroed()];
        split(&mut nodes, 0, &mut (0..triangles.len() as u32).collect::<Vec<_>>(), &triangles);

        let kernels = &mut Kernels::new(device, module);
        let inputs = [kernels.upload("nodes", &nodes)?, kernels.upload("triangles", &triangles)?];
        let hits = cast(kernels, "traverse", &rays, &inputs)?;
        self.gallery.check_nearest_hits(&rays, &triangles, &hits, pictures).map_err(Failure::Wrong)
    }

    fn size(&self) -> String {
        self.scene.size()
    }

    fn smaller(&self) -> Vec<Parameters> {
        self.scene.smaller()
    }
}
