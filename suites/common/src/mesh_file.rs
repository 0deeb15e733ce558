//! Reads the triangles of OBJ and PLY files, and writes OBJ.

mod ply;

use std::io::{self, BufWriter, Cursor, Write};
use std::path::Path;

use glam::Vec3;

use crate::Mesh;
use crate::geometry::MOST_TRIANGLES;

const MOST_BYTES: u64 = 2 << 30;
/// The triangle test multiplies three lengths, which must stay within f32.
const LARGEST_COORDINATE: f32 = 1e10;
const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
const UTF16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

/// Wavefront OBJ, with only `v` and `f` lines. The numbers read back as the same 32-bit floats.
pub fn write(mesh: &Mesh, sink: &mut dyn Write) -> io::Result<()> {
    let mut sink = BufWriter::new(sink);
    for vertex in &mesh.vertices {
        writeln!(sink, "v {} {} {}", vertex.x, vertex.y, vertex.z)?;
    }
    for [a, b, c] in &mesh.triangles {
        writeln!(sink, "f {} {} {}", a + 1, b + 1, c + 1)?;
    }
    sink.flush()
}

pub fn read(path: &Path) -> Result<Mesh, String> {
    let parse = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "obj" => parse_obj,
        Some(extension) if extension == "ply" => ply::parse,
        _ => return Err("a scene file's name must end in .obj or .ply".to_owned()),
    };
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() || metadata.len() > MOST_BYTES {
        return Err(format!("it is not a file of at most {} GiB", MOST_BYTES >> 30));
    }
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    if UTF16_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
        return Err("it is UTF-16 text; save it as UTF-8".to_owned());
    }
    checked(parse(bytes.strip_prefix(UTF8_MARK).unwrap_or(&bytes))?)
}

fn checked(mesh: Mesh) -> Result<Mesh, String> {
    let vertices = mesh.vertices.len();
    if mesh.triangles.is_empty() {
        Err("it has no faces".to_owned())
    } else if mesh.triangles.len() > MOST_TRIANGLES as usize {
        Err(format!("it has {} triangles, and the limit is {MOST_TRIANGLES}", mesh.triangles.len()))
    } else if let Some(vertex) = mesh.triangles.iter().flatten().find(|vertex| **vertex as usize >= vertices)
    {
        Err(format!("a face uses vertex {vertex}, but there are only {vertices}, numbered from 0"))
    } else if let Some(vertex) =
        mesh.vertices.iter().find(|at| !at.abs_diff_eq(Vec3::ZERO, LARGEST_COORDINATE))
    {
        Err(format!("the vertex {vertex} is not within {LARGEST_COORDINATE:e} of the origin"))
    } else {
        Ok(mesh)
    }
}

/// Keeps positions and faces alone, each on its own line number. Colours, normals, materials and names, in
/// whatever dialect or encoding, then cannot make the parser refuse the file.
fn geometry_of_obj(text: &str) -> String {
    let (mut kept, mut statement) = (String::new(), Vec::new());
    for line in text.lines().flat_map(|line| line.split('\r')) {
        let line = line.split('#').next().unwrap_or_default().trim_end();
        statement.extend(line.trim_end_matches('\\').split_whitespace());
        if !line.ends_with('\\') {
            match statement.first() {
                Some(&"v") => statement.truncate(4),
                // The parser would take a shorter face for a line or a point.
                Some(&"f") if statement.len() < 4 => statement = vec!["f", "incomplete"],
                Some(&"f") => {
                    statement.iter_mut().for_each(|word| *word = word.split('/').next().unwrap_or(word))
                }
                _ => statement.clear(),
            }
            kept += &statement.join(" ");
            statement.clear();
        }
        kept.push('\n');
    }
    kept
}

fn parse_obj(bytes: &[u8]) -> Result<Mesh, String> {
    let text = geometry_of_obj(&String::from_utf8_lossy(bytes).to_ascii_lowercase());
    let mut reader = Cursor::new(&text);
    let options = tobj::LoadOptions { triangulate: true, ..Default::default() };
    let loaded = tobj::load_obj_buf(&mut reader, &options, |_| Ok(Default::default()));
    let line = || text[..reader.position() as usize].lines().count();
    let (models, _) = loaded.map_err(|error| match error {
        tobj::LoadError::PositionParseError => format!("line {}: a vertex needs three numbers", line()),
        tobj::LoadError::FaceParseError => {
            format!("line {}: a face needs three or more vertex numbers", line())
        }
        tobj::LoadError::FaceVertexOutOfBounds => {
            "a face uses a vertex that the file does not have".to_owned()
        }
        error => error.to_string(),
    })?;
    // Without names and materials, all faces are in one model.
    let mesh = models.into_iter().next().map(|model| model.mesh).unwrap_or_default();
    Ok(Mesh {
        vertices: mesh.positions.chunks_exact(3).map(Vec3::from_slice).collect(),
        triangles: mesh.indices.as_chunks().0.to_vec(),
    })
}
