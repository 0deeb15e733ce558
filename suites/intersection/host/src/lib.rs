//! The `intersection` suite: ray-box, ray-triangle and traversal, against an f64 oracle.

mod shapes;
mod traversal;

use std::path::Path;

use bytemuck::Pod;
use gfxmatrix_device::{Arguments, Buffer, DeviceError, Launch};
use gfxmatrix_suite::{Case, Driver, ParameterError, Parameters};
use gfxmatrix_suites_common::{Aim, Kernels, Ray};

use crate::shapes::{Shape, ShapeCase};
use crate::traversal::TraversalCase;

/// As in `kernels/intersection.hip`.
const WORKGROUP_SIZE: u32 = 64;

const AIMS: [(&str, Aim); 4] =
    [("inside", Aim::Inside), ("missing", Aim::Missing), ("grazing", Aim::Grazing), ("axial", Aim::Axial)];

pub struct Intersection;

impl Driver for Intersection {
    fn kind(&self) -> &'static str {
        "intersection"
    }

    fn case(&self, parameters: &Parameters, folder: &Path) -> Result<Box<dyn Case>, ParameterError> {
        parameters.allow_only(&["test", "aim", "rays", "seed", "keep", "scene", "count"])?;
        let tests = [("box", Some(Shape::Box)), ("triangle", Some(Shape::Triangle)), ("traversal", None)];
        Ok(match parameters.choice("test", &tests)? {
            Some(shape) => Box::new(ShapeCase::new(shape, parameters)?),
            None => Box::new(TraversalCase::new(parameters, folder)?),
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
