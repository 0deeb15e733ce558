//! OBJ and PLY files as people and tools save them, and the messages for bad ones.

use gfxmatrix_suite::{ParameterError, Parameters};
use gfxmatrix_suites_common::{Aim, Corners, Scene};
use glam::Vec3;

const SQUARE: [Vec3; 4] = [Vec3::ZERO, Vec3::X, Vec3::new(1.0, 1.0, 0.0), Vec3::Y];
const OBJ_VERTICES: &str = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n";
const PLY_VERTICES: &str = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n";

fn load_with(
    name: &str,
    bytes: impl AsRef<[u8]>,
    others: Parameters,
) -> Result<Vec<Corners>, ParameterError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Ok(Scene::new(&others.with("scene", name), folder.path(), &[])?.build(&Aim::ALL).0.corners())
}

fn load(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<Corners>, String> {
    load_with(name, bytes, Parameters::default()).map_err(|error| error.message)
}

fn square() -> Vec<Corners> {
    vec![[SQUARE[0], SQUARE[1], SQUARE[2]], [SQUARE[0], SQUARE[2], SQUARE[3]]]
}

fn ply_header(format: &str, number: &str) -> String {
    format!(
        "ply\nformat {format} 1.0\ncomment made by a tool\nelement vertex 4\n\
         property {number} x\nproperty {number} y\nproperty {number} z\n\
         element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    )
}

fn ascii_ply(face: &str) -> String {
    ply_header("ascii", "float") + PLY_VERTICES + face
}

#[test]
fn obj_dialects_give_the_same_square() {
    let plain = format!("{OBJ_VERTICES}f 1 2 3 4\n");
    for text in [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        plain.to_uppercase(),
        plain.replace(' ', "\t").trim_end().to_owned(),
        plain.replace(" 0\n", " 0 0.5 0.5 0.5 1 # with a colour\n"),
        format!("{OBJ_VERTICES}f -4 -3 \\\n -2 -1\n"),
        format!(
            "mtllib gone.mtl\n{OBJ_VERTICES}vt 0\nusemtl\ng a\nf 1/1/9 2//9 3/1\nl 1 2 3\no b\nf 1 3 4 # end\n"
        ),
    ] {
        assert_eq!(load("my café.OBJ", &text), Ok(square()), "{text:?}");
    }
    assert_eq!(load("latin-1.obj", [b"# caf\xe9\n", plain.as_bytes()].concat()), Ok(square()));
}

#[test]
fn ply_dialects_give_the_same_square() {
    let plain = ascii_ply("4 0 1 2 3\n");
    for text in [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace("vertex_indices", "vertex_index").replace("uchar int", "uint8 uint32"),
        plain.replace("made by", "créé par").replace(" 0\n", " 0.0e+00 \n"),
        plain.trim_end().to_owned(),
        plain.replace('\n', "\r"),
        plain.replace('\n', "\r\r\n"),
        plain.replace('\n', " \n\n\t"),
        plain.replace(' ', "\u{a0}"),
        plain.to_uppercase(),
        plain.replace("a tool", "a tool that writes end_header\nobj_info 1"),
    ] {
        assert_eq!(load("square.Ply", &text), Ok(square()), "{text:?}");
    }
    let (before, after) = plain.split_once("tool").unwrap();
    assert_eq!(load("latin-1.ply", [before.as_bytes(), b"caf\xe9", after.as_bytes()].concat()), Ok(square()));
}

#[test]
fn binary_ply_is_read_in_both_byte_orders() {
    let numbers = || SQUARE.iter().flat_map(Vec3::to_array);
    let mut little = ply_header("binary_little_endian", "float").replace('\n', "\r\n").into_bytes();
    little.extend(numbers().flat_map(f32::to_le_bytes).chain([4]).chain((0..4).flat_map(i32::to_le_bytes)));
    let mut big = ply_header("binary_big_endian", "double").into_bytes();
    big.extend(
        numbers()
            .map(f64::from)
            .flat_map(f64::to_be_bytes)
            .chain([4])
            .chain((0..4).flat_map(i32::to_be_bytes)),
    );
    for bytes in [little, big] {
        assert_eq!(load("square.ply", &bytes), Ok(square()));
        assert!((0..bytes.len()).all(|length| load("cut.ply", &bytes[..length]).is_err()));
    }
}

#[test]
fn binary_data_may_begin_with_the_bytes_of_a_line_end() {
    for end in ["\n", "\r\n", "\r"] {
        for first in [*b"\n\r\n\x3f", *b"\r\n\r\x3f"].map(f32::from_le_bytes) {
            let mut corners = SQUARE;
            corners[0].x = first;
            let mut bytes = ply_header("binary_little_endian", "float").replace('\n', end).into_bytes();
            bytes.extend(corners.iter().flat_map(Vec3::to_array).flat_map(f32::to_le_bytes));
            bytes.extend([3].into_iter().chain((0..3).flat_map(i32::to_le_bytes)));
            assert_eq!(load("a.ply", bytes), Ok(vec![[corners[0], corners[1], corners[2]]]), "{end:?}");
        }
    }
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let obj = |rest: &str| format!("{OBJ_VERTICES}{rest}");
    let endless = "ply\nformat binary_little_endian 1.0\nelement nothing 99999999999\nend_header\n";
    for (name, text, cause) in [
        ("a.stl", String::new(), "must end in .obj or .ply"),
        ("a.obj", obj(""), "it has no faces"),
        ("a.obj", obj("v 1 2\nf 1 2 3\n"), "line 5: a vertex needs three numbers"),
        ("a.obj", obj("\nf 1 2 x\n"), "line 6: a face needs three or more"),
        ("a.obj", obj("f 1 2 5\n"), "a vertex that the file does not have"),
        ("a.obj", obj("f 0 1 2\n"), "a vertex that the file does not have"),
        ("a.obj", obj("f -9 1 2\n"), "a vertex that the file does not have"),
        ("a.obj", obj("f\n"), "line 5: a face needs three or more"),
        ("a.obj", obj("f 1 2\nf 1 2 3\n"), "line 5: a face needs three or more"),
        ("a.obj", obj("v nan 0 0\nf 1 2 5\n"), "is not within 1e10"),
        ("a.obj", obj("v 1e30 0 0\nf 1 2 5\n"), "is not within 1e10"),
        ("a.ply", ascii_ply("3 0 1 4\n"), "only 4, numbered from 0"),
        ("a.ply", ascii_ply("3 0 1 -1\n"), "face 0 is not a list"),
        ("a.ply", ascii_ply("3 0 1 2\n").replace(" z\n", " w\n"), "no number `z`"),
        ("a.ply", ascii_ply(""), "end of file"),
        ("a.ply", ascii_ply("3 0 1 2\n3 0 2 3\n"), "more data than its header counts"),
        ("a.ply", ascii_ply("").replace("face 1", "face 10000001"), "the limit is 10000000 triangles"),
        (
            "a.ply",
            ascii_ply("").replace("float y", "real y"),
            "Line 6: Couldn't parse line: 'property real y'",
        ),
        ("a.ply", obj("f 1 2 3\n"), "it does not begin with `ply`"),
        ("a.ply", "ply\nformat ascii 1.0\n".to_owned(), "has no `end_header`"),
        ("a.ply", endless.to_owned(), "more elements than"),
    ] {
        let message = load(name, &text).unwrap_err();
        assert!(
            message.starts_with(&format!("cannot use `{name}`: ")) && message.contains(cause),
            "{message}"
        );
    }
    assert!(load("a.obj", b"\xff\xfev\0").unwrap_err().contains("UTF-16"));
}

#[test]
fn keep_chooses_among_a_files_triangles_and_count_is_refused() {
    let with = |key| load_with("a.ply", ascii_ply("4 0 1 2 3\n"), Parameters::default().with(key, 1));
    assert_eq!(with("keep"), Ok(square()[1..].to_vec()));
    assert_eq!(with("count").unwrap_err().key, "count");
}
