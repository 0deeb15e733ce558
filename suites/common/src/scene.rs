//! A case's scene, as its parameters describe it.

use std::io::{self, Write};
use std::path::Path;

use gfxmatrix_suite::{ParameterError, Parameters};

use crate::generate::{GENERATORS, Generator};
use crate::geometry::MOST_TRIANGLES;
use crate::{Aim, Mesh, Random, Ray, Selection, counted, mesh_file};

const MOST_RAYS: u32 = 1_000_000;
const DEFAULT_RAYS: u32 = 64;

enum Source {
    Generated { generate: Generator, count: u32 },
    File(Mesh),
}

/// Triangles, and the rays to send at them.
pub struct Scene {
    parameters: Parameters,
    source: Source,
    seed: u32,
    kept: Selection,
    ray_count: u32,
}

impl Scene {
    /// Refuses any parameter that is neither the scene's nor among `other_keys`.
    /// A file is read at once, so that a bad one is a mistake in the config and not a result.
    pub fn new(parameters: &Parameters, folder: &Path, other_keys: &[&str]) -> Result<Self, ParameterError> {
        parameters.allow_only(&[other_keys, &["scene", "count", "seed", "keep", "rays"]].concat())?;
        let name = parameters.text("scene")?;
        let (source, total) = if name.contains(['.', '/']) {
            if parameters.0.contains_key("count") {
                return Err(ParameterError::new(
                    "count",
                    "a file has no `count`; choose triangles with `keep`",
                ));
            }
            let mesh = mesh_file::read(&folder.join(name))
                .map_err(|cause| ParameterError::new("scene", format!("cannot use `{name}`: {cause}")))?;
            let total = mesh.triangles.len() as u32;
            (Source::File(mesh), total)
        } else {
            let generate = parameters.choice("scene", &GENERATORS)?;
            let count = parameters.integer("count", 0..=MOST_TRIANGLES)?;
            (Source::Generated { generate, count }, count)
        };
        Ok(Self {
            parameters: parameters.clone(),
            source,
            seed: parameters.optional_integer("seed", 0..=u32::MAX)?.unwrap_or(0),
            kept: Selection::from_parameters(parameters, total)?,
            ray_count: parameters.optional_integer("rays", 1..=MOST_RAYS)?.unwrap_or(DEFAULT_RAYS),
        })
    }

    /// The rays take their aims from `aims` in turn. They ignore `keep`, so shrinking does not move them.
    pub fn build(&self, aims: &[Aim]) -> (Mesh, Vec<Ray>) {
        let mut mesh = match &self.source {
            Source::Generated { generate, count } => generate(&mut Random::new(self.seed, "scene"), *count),
            Source::File(mesh) => mesh.clone(),
        };
        let aims = aims.iter().copied().cycle().take(self.ray_count as usize);
        let rays = Aim::rays(aims, &mesh.corners(), &mut Random::new(self.seed, "rays"));
        mesh.triangles = self.kept.pick(&mesh.triangles);
        (mesh, rays)
    }

    pub fn write_obj(&self, mut sink: impl Write) -> io::Result<()> {
        mesh_file::write(&self.build(&[]).0, &mut sink)
    }

    pub fn size(&self) -> String {
        counted(self.kept.count(), "triangle")
    }

    pub fn smaller(&self) -> Vec<Parameters> {
        self.kept.smaller(&self.parameters)
    }
}
