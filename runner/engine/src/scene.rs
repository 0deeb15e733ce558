//! Writes a scene as a file.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use gfxmatrix_config::{Error, Result};
use gfxmatrix_suites_common::Scene;

pub fn write(scene: &Scene, path: &Path) -> Result<()> {
    File::create(path).and_then(|file| write_to(scene, file)).map_err(Error::io(path))
}

/// Wavefront OBJ, with only `v` and `f` lines. The numbers read back as the same 32-bit floats.
pub fn write_to(scene: &Scene, sink: impl Write) -> io::Result<()> {
    let ((mesh, _), mut sink) = (scene.build(&[]), BufWriter::new(sink));
    for vertex in &mesh.vertices {
        writeln!(sink, "v {} {} {}", vertex.x, vertex.y, vertex.z)?;
    }
    for [a, b, c] in &mesh.triangles {
        writeln!(sink, "f {} {} {}", a + 1, b + 1, c + 1)?;
    }
    sink.flush()
}
