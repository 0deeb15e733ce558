//! The cases and oracles notice small mistakes in the kernels, beyond those of the canaries.

use crate::support::{Build, folder_of};
use crate::{parameters, schedule};

/// Runs `case` with `from` replaced by `to` in one of the library's headers, and returns the oracle's complaint.
fn complaint(library: &'static str, header: &str, [from, to]: [&str; 2], case: &str) -> String {
    let suite = library.trim_end_matches("@fixed");
    let text = std::fs::read_to_string(folder_of(suite).join("library").join(header)).unwrap();
    assert!(text.contains(from), "{header} no longer has `{from}`");
    let overlay = tempfile::tempdir().unwrap();
    let mutated = overlay.path().join(header);
    std::fs::create_dir_all(mutated.parent().unwrap()).unwrap();
    std::fs::write(mutated, text.replace(from, to)).unwrap();
    let build = Build::new(library, "gfx1100", &["-I", overlay.path().to_str().unwrap()]);
    build.run(&parameters(case), schedule(0)).result.expect_err(to).to_string()
}

#[test]
fn mistakes_in_the_builders_are_noticed() {
    for (header, change, cause) in [
        ("bvh/pairing.h", ["? other.a : vertex", "? other.b : vertex"], "wrong corners"),
        ("bvh/sort.h", ["(first_bit % 32)", "(first_bit % 16)"], "not sorted"),
        ("bvh/fit.h", ["corners[2], corners[3]", "corners[2], corners[2]"], "does not contain"),
        ("bvh/trace.h", ["packet.triangles[1] != NONE", "false"], "passed through"),
    ] {
        let message = complaint("bvh@fixed", header, change, "builder = 'lbvh', scene = 'mesh', count = 100");
        assert!(message.contains(cause), "{header}: {message}");
    }
}

#[test]
fn mistakes_in_the_ray_tests_are_noticed() {
    let traversal = "test = 'traversal', aim = 'inside', scene = 'surfels', count = 300";
    for (header, change, case) in [
        (
            "ray_box.h",
            ["inverse < 0.0f", "inverse < 0.0f && inverse != -FAR_AWAY"],
            "test = 'box', aim = 'axial'",
        ),
        ("ray_box.h", ["1.0f + 0x1p-20f", "1.0f"], "test = 'box', aim = 'grazing'"),
        ("ray_triangle.h", ["u + v <= scale", "u + v < scale"], "test = 'triangle', aim = 'lattice'"),
        ("ray_triangle.h", ["u >= 0.0f", "u >= -0.001f * scale"], "test = 'triangle', aim = 'grazing'"),
        ("ray_triangle.h", [" && t >= 0.0f", ""], "test = 'triangle', aim = 'missing'"),
        ("traverse.h", ["stack.size != 0", "stack.size != 0 && nearest.triangle == NONE"], traversal),
    ] {
        let message = complaint("intersection@fixed", &format!("intersection/{header}"), change, case);
        assert!(message.contains("rays wrong"), "{header}: {message}");
    }
}

#[test]
fn a_partial_sum_left_out_is_noticed() {
    let case = "reduction = 'tree', m = 16, n = 16, k = 32, workgroups = 3";
    let change = ["stride <= team.last", "stride < team.last"];
    assert!(complaint("stream-k@fixed", "stream_k/gemm.h", change, case).contains("elements wrong"));
}

#[test]
fn mistakes_in_using_the_special_units_are_noticed() {
    let traversal = "test = 'unit-traversal', builder = 'lbvh', scene = 'mesh', count = 100";
    let change = ["pointer <= leaf", "pointer == first"];
    let message = complaint("intersection@fixed", "intersection/unit_traverse.h", change, traversal);
    assert!(message.starts_with("bvh64 traversal"), "{message}");
    let gemm = "type = 'f16', reduction = 'linear', m = 16, n = 16, k = 32, workgroups = 1";
    let change = ["sum * (UNIT_LANES / UNIT_SIDE) + group", "group * SUMS_PER_LANE + sum"];
    assert!(complaint("stream-k@fixed", "stream_k/matrix_unit.h", change, gemm).contains("elements wrong"));
}
