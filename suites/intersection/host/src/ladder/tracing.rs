//! The last rung: the unit traverses a tree that the `bvh` suite's kernels built and rewrote for it.

use std::path::Path;

use gfxmatrix_device::{Arguments, Device, Launch, Module};
use gfxmatrix_suite::{Case, Failure, ParameterError, Parameters, Picture};
use gfxmatrix_suite_bvh::{BUILDERS, Builder, WideTree};
use gfxmatrix_suites_common::{Gallery, Kernels, Scene};

use super::forms::{Form, Format};
use super::problems::AIMS;
use super::{COMMON_KEYS, UnitTree};
use crate::WORKGROUP_SIZE;

// As in the bvh suite's `unit_nodes.h`.
const PLACES_PER_NODE: u32 = 4;
const PLACE_BYTES: u32 = 128;

pub struct TracingCase {
    scene: Scene,
    builder: Builder,
    forms: Vec<Form>,
    gallery: Gallery,
}

impl TracingCase {
    pub fn new(parameters: &Parameters, folder: &Path) -> Result<Self, ParameterError> {
        Ok(Self {
            scene: Scene::new(parameters, folder, &[COMMON_KEYS, &["builder"]].concat())?,
            builder: parameters.choice("builder", &BUILDERS)?,
            forms: Form::chosen(parameters, |form| form.traces)?,
            gallery: Gallery::default(),
        })
    }
}

/// The host never touches the nodes, so the unit must see what an earlier launch wrote.
fn rewrite(kernels: &mut Kernels, tree: &WideTree, format: Format) -> Result<UnitTree, Failure> {
    let count = tree.node_count;
    let bytes = (count.min(1) + count * PLACES_PER_NODE).checked_mul(PLACE_BYTES);
    let bytes =
        bytes.ok_or_else(|| Failure::Skip("the unit's nodes would take more than 4 GiB".to_owned()))?;
    let nodes = kernels.output::<u8>("unit nodes", bytes)?;
    let kernel = if format == Format::EightWide { "write_eight_wide" } else { "write_four_wide" };
    let arguments = Arguments::new().buffer(tree.nodes).value(count).buffer(tree.packets).buffer(nodes);
    kernels.launch(kernel, Launch::covering(count, WORKGROUP_SIZE), arguments)?;
    Ok(UnitTree { nodes, bytes, gives_weights: true })
}

impl Case for TracingCase {
    fn run(&self, device: &mut dyn Device, module: Module) -> Result<(), Failure> {
        self.run_and_show(device, module, &mut Vec::new())
    }

    /// Both traversals answer to one oracle, so they can differ only where rounding decides.
    fn run_and_show(
        &self,
        device: &mut dyn Device,
        module: Module,
        pictures: &mut Vec<Picture>,
    ) -> Result<(), Failure> {
        let compute_units = device.properties().compute_units;
        let kernels = &mut Kernels::new(device, module);
        let forms = Form::available(&self.forms, kernels)?;
        let (mesh, rays) = self.scene.build(&AIMS);
        let (triangles, tree) = (mesh.corners(), self.builder.build(kernels, &mesh, compute_units)?);
        let mut check = |name: &str, hits: Vec<_>| {
            let checked = self.gallery.check_nearest_hits(&rays, &triangles, &hits, pictures);
            checked.map_err(|cause| Failure::Wrong(format!("{name} traversal: {cause}")))
        };
        check("software", tree.trace(kernels, &rays)?)?;
        for form in forms {
            let rewritten = rewrite(kernels, &tree, form.format)?;
            check(form.name, rewritten.cast(kernels, &format!("trace_{}", form.name), &rays, &[])?)?;
        }
        Ok(())
    }

    fn size(&self) -> String {
        self.scene.size()
    }

    fn smaller(&self) -> Vec<Parameters> {
        self.scene.smaller()
    }
}
