//! Reads PLY, as text or binary. The parser is strict, so it gets a tidied copy of the text.

use std::io::{BufRead, Cursor, Read};

use glam::Vec3;
use ply_rs_bw::parser::{ParseError, Parser, Reader};
use ply_rs_bw::ply::{DefaultElement, Encoding, Header};

use crate::Mesh;
use crate::geometry::MOST_TRIANGLES;

pub(super) fn parse(bytes: &[u8]) -> Result<Mesh, String> {
    let (header_text, data) = split(bytes)?;
    let parser = Parser::<DefaultElement>::new();
    let mut reader = Reader::new(Box::new(header_text.as_bytes()) as Box<dyn BufRead>);
    let header = parser.read_header(&mut reader).map_err(describe)?;
    check_counts(&header, bytes.len())?;
    *reader.get_mut() = match header.encoding {
        Encoding::Ascii => Box::new(Cursor::new(tidy_rows(data))),
        _ => Box::new(data),
    };
    let payload = parser.read_payload(&mut reader, &header).map_err(describe)?;
    if reader.into_inner().bytes().flatten().any(|byte| byte > b' ') {
        return Err("it holds more data than its header counts".to_owned());
    }
    let elements = |name| payload.get(name).into_iter().flatten();
    let mut mesh = Mesh::default();
    for vertex in elements("vertex") {
        let along = |axis| {
            let coordinate = vertex.get(axis).and_then(|coordinate| coordinate.to_f32_lossy());
            coordinate.ok_or_else(|| format!("its vertices have no number `{axis}`"))
        };
        mesh.vertices.push(Vec3::new(along("x")?, along("y")?, along("z")?));
    }
    for (number, face) in elements("face").enumerate() {
        let list = face.get("vertex_indices").or_else(|| face.get("vertex_index"));
        let list = list.ok_or("its faces have no list `vertex_indices`")?.to_u32_list();
        let list = list.ok_or_else(|| format!("face {number} is not a list of whole numbers from 0 up"))?;
        mesh.triangles.extend((2..list.len()).map(|last| [list[0], list[last - 1], list[last]]));
    }
    Ok(mesh)
}

/// The header, tidied line for line, and the data after it.
fn split(bytes: &[u8]) -> Result<(String, &[u8]), String> {
    if !bytes.get(..3).is_some_and(|magic| magic.eq_ignore_ascii_case(b"ply")) {
        return Err("it does not begin with `ply`".to_owned());
    }
    // Binary data may begin with either byte, so the first line decides which one ends a line.
    let after_magic = bytes[3..].iter().take_while(|byte| byte.is_ascii_whitespace());
    let end = if after_magic.copied().any(|byte| byte == b'\n') { b'\n' } else { b'\r' };
    let (mut header, mut length) = (String::new(), 0);
    for line in bytes.split_inclusive(|byte| *byte == end) {
        length += line.len();
        let line = single_spaced(&String::from_utf8_lossy(line)).to_ascii_lowercase();
        // Remarks may be in any encoding.
        let is_remark = line.is_empty() || line.starts_with("comment") || line.starts_with("obj_info");
        header.extend([if is_remark { "comment" } else { &line }, "\n"]);
        if line == "end_header" {
            return Ok((header, &bytes[length..]));
        }
    }
    Err("its header has no `end_header`".to_owned())
}

fn tidy_rows(data: &[u8]) -> String {
    let text = String::from_utf8_lossy(data);
    text.split(['\r', '\n']).map(single_spaced).filter(|row| !row.is_empty()).map(|row| row + "\n").collect()
}

fn single_spaced(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn check_counts(header: &Header, file_bytes: usize) -> Result<(), String> {
    if let Some(faces) = header.elements.get("face").filter(|faces| faces.count > MOST_TRIANGLES as usize) {
        return Err(format!("it has {} faces, and the limit is {MOST_TRIANGLES} triangles", faces.count));
    }
    // An element without properties takes no bytes, so the parser would go on making them.
    if header.elements.values().fold(0, |sum, element| element.count.saturating_add(sum)) > file_bytes {
        return Err("its header counts more elements than the file can hold".to_owned());
    }
    Ok(())
}

/// On one line, and without the dump of the parser's state.
fn describe(error: ParseError) -> String {
    let text = error.to_string();
    let text = text.split("\n\tError: ").next().unwrap_or_default();
    single_spaced(&text.replace(".\n\tString:", ":").replace("\n'", "'"))
}
