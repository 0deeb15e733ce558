//! The `intersection` suite: ray-box, ray-triangle and traversal, in software and on the ray unit,
//! against an f64 oracle.

mod ladder;
mod shapes;
mod traversal;

use std::path::Path;

use bytemuck::Pod;
use gfxmatrix_device::{Arguments, Buffer, DeviceError, Launch};
use gfxmatrix_suite::{Case, Driver, ParameterError, Parameters};
use gfxmatrix_suites_common::{Aim, Kernels, Ray};

use crate::ladder::Rung;
use crate::shapes::{Shape, ShapeCase};
use crate::traversal::TraversalCase;

/// As in `kernels/intersection.hip`.
const WORKGROUP_SIZE: u32 = 64;

const AIMS: [(&str, Aim); 4] =
    [("inside", Aim::Inside), ("missing", Aim::Missing), ("grazing", Aim::Grazing), ("axial", Aim::Axial)];

const TESTS: [(&str, Test); 7] = [
    ("box", Test::Shape(Shape::Box)),
    ("triangle", Test::Shape(Shape::Triangle)),
    ("traversal", Test::Traversal),
    ("unit-box", Test::Unit(Rung::Box)),
    ("unit-triangle", Test::Unit(Rung::Triangle)),
    ("unit-random", Test::Unit(Rung::Random)),
    ("unit-traversal", Test::Unit(Rung::Traversal)),
];

#[derive(Clone, Copy)]
enum Test {
    Shape(Shape),
    Traversal,
    Unit(Rung),
}

pub struct Intersection;

impl Driver for Intersection {
    fn kind(&self) -> &'static str {
        "intersection"
    }

    fn case(&self, parameters: &Parameters, folder: &Path) -> Result<Box<dyn Case>, ParameterError> {
        let keys =
            ["test", "aim", "rays", "seed", "keep", "scene", "count", "builder", "form", "rung", "step"];
        parameters.allow_only(&keys)?;
        Ok(match parameters.choice("test", &TESTS)? {
            Test::Shape(shape) => Box::new(ShapeCase::new(shape, parameters)?),
            Test::Traversal => Box::new(TraversalCase::new(parameters, folder)?),
            Test::Unit(rung) => rung.case(parameters, folder)?,
        })
    }
}

/// Runs a kernel that takes the rays, their count, `inputs`, and room for one result a ray.
fn cast<T: Pod>(
    kernels: &mut Kernels,
    kernel: &str,
    rays: &[Ray],
    inputs: &[Buffer],
) -> Result<Vec<T>, DeviceError> {
    let count = rays.len() as u32;
    let arguments = Arguments::new().buffer(kernels.upload("rays", rays)?).value(count);
    let results = kernels.output::<T>("results", count)?;
    let arguments = inputs.iter().copied().fold(arguments, Arguments::buffer).buffer(results);
    kernels.launch(kernel, Launch::covering(count, WORKGROUP_SIZE), arguments)?;
    kernels.download(results, count)
}
