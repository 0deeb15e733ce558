//! What the documents say of four-wide nodes, and of descriptors.

use half::f16;

use crate::query::*;

const GENERATIONS: [&str; 3] = ["gfx1030", "gfx1100", "gfx1201"];
const FORMS: [&str; 4] = ["bvh", "bvh64", "bvh_a16", "bvh64_a16"];
const CHILDREN: [u32; 4] = [0x15, 0x25, 0x35, 0x45];

/// Boxes around the x axis.
fn planes(spans: [(f32, f32); 4]) -> Vec<f32> {
    spans.iter().flat_map(|(from, to)| [*from, -1.0, -1.0, *to, 1.0, 1.0]).collect()
}

fn boxes(children: [u32; 4], spans: [(f32, f32); 4]) -> Vec<u32> {
    [&children[..], &floats(&planes(spans)), &[0; 4]].concat()
}

/// By entry 2, 0, 1; by length 0, 1, 2; by midpoint 2, 1, 0. The last lies behind the ray.
const SPANS: [(f32, f32); 4] = [(2.0, 20.0), (4.0, 7.0), (1.0, 2.0), (-3.0, -2.0)];
const BY_ENTRY: [u32; 4] = [0x35, 0x15, 0x25, NONE];

/// A square at x = 2. The ray along x meets its first triangle's front, with the weights 1/4, 1/2 and 1/4.
fn triangles(id: u32) -> Vec<u32> {
    let corners = [2.0, -0.25, -0.5, 2.0, -0.25, 0.5, 2.0, 0.75, -0.5, 2.0, 0.75, 0.5];
    [&floats(&corners)[..], &[0, 0, 77, id]].concat()
}

#[test]
fn every_form_reads_both_kinds_of_box_and_both_triangles() {
    let halves: Vec<_> = planes(SPANS).into_iter().map(|plane| f16::from_f32(plane).to_bits()).collect();
    let packed: Vec<_> = halves.chunks(2).map(|pair| u32::from(pair[0]) | u32::from(pair[1]) << 16).collect();
    let tree = [&boxes(CHILDREN, SPANS)[..], &CHILDREN, &packed, &triangles(0x0909)].concat();
    for name in ["gfx1030", "gfx1030:wave64", "gfx1100", "gfx1151:wave64", "gfx1201"] {
        let mut unit = Unit::of(name);
        for form in FORMS {
            let mut ask = |node, direction| unit.ask(&Query { direction, ..Query::new(form, &tree, node) });
            assert_eq!(ask(5, [1.0, 0.0, 0.0]), BY_ENTRY, "{name} {form}");
            assert_eq!(ask(16 + 4, [1.0, 0.0, 0.0]), BY_ENTRY, "{name} {form}");
            // It leaves through z = 1 at x = 2.
            assert_eq!(ask(5, [4.0, -0.25, 2.0]), [0x35, 0x15, NONE, NONE], "{name} {form}");
            assert_eq!(ask(24, [1.0, 0.0, 0.0]), floats(&[2.0, 1.0, 0.5, 0.25]), "{name} {form}");
            assert_eq!(ask(25, [2.0, 0.5, 0.25]), floats(&[2.0, 2.0, 1.0, 0.5]), "{name} {form}");
            assert_eq!([6, 7].map(|node| ask(node, [1.0; 3])), [[NONE; 4]; 2]);
        }
    }
}

#[test]
fn the_other_return_mode_gives_the_id_and_a_hit_flag() {
    for mut unit in GENERATIONS.map(Unit::of) {
        let mut ask = |node| unit.ask(&Query::new("bvh64", &triangles(0xabcd), node).flipping(WEIGHTS));
        assert_eq!(ask(0), [2f32.to_bits(), 1f32.to_bits(), 0xabcd, 1]);
        assert_eq!(ask(1), [f32::INFINITY.to_bits(), 1f32.to_bits(), 0xabcd, 0]);
    }
}

#[test]
fn sort_keys_and_triangles_first_apply_where_the_generation_has_them() {
    for (generation, mut unit) in (10..).zip(GENERATIONS.map(Unit::of)) {
        let query = Query::new("bvh64", &boxes(CHILDREN, SPANS), 5);
        let keyed = [[0x15, 0x25, 0x35, NONE], [0x35, 0x25, 0x15, NONE]];
        let expected = if generation >= 11 { keyed } else { [BY_ENTRY; 2] };
        assert_eq!([1, 2].map(|key| unit.ask(&query.flipping(key << 53))), expected);
        let mixed = Query::new("bvh64", &boxes([0x10, 0x21, 0x35, 0x40], SPANS), 5).flipping(TRIANGLES_FIRST);
        assert_eq!(
            unit.ask(&mixed)[..3],
            if generation == 12 { [0x21, 0x10, 0x35] } else { [0x35, 0x10, 0x21] }
        );
    }
}

#[test]
fn growth_admits_a_box_just_past_the_extent() {
    let past = 1.0 + 3.0 * f32::EPSILON;
    let query = Query { extent: 1.0, ..Query::new("bvh64", &boxes(CHILDREN, [(past, 2.0); 4]), 5) };
    for mut unit in GENERATIONS.map(Unit::of) {
        assert_eq!([0, 4, 6].map(|growth| unit.ask(&query.flipping(growth << 55))[0]), [NONE, NONE, 0x15]);
    }
}

#[test]
fn a_face_is_inside_and_a_nan_plane_is_a_miss() {
    let tree = boxes(CHILDREN, [(1.0, 2.0), (f32::NAN, 3.0), (5.0, 4.0), (6.0, 6.0)]);
    let query = Query { origin: [0.0, 1.0, -1.0], ..Query::new("bvh64", &tree, 5) };
    assert_eq!(Unit::of("gfx1100").ask(&query), [0x15, 0x45, NONE, NONE]);
}

#[test]
fn pointer_flags_cull_faces_and_subtrees() {
    let (flip, cull_back, cull_front, cull_opaque) = (1 << 3, 1 << 4, 1 << 5, 1 << 6);
    let (hit, culled) = (floats(&[2.0, 1.0, 0.5, 0.25]), floats(&[f32::INFINITY, 1.0, 0.0, 0.0]));
    let mut unit = Unit::of("gfx1100");
    let query = |id, flags| Query { flags, ..Query::new("bvh64", &triangles(id), 0).flipping(POINTER_FLAGS) };
    assert_eq!(unit.ask(&query(0x09, cull_back | cull_opaque)), hit);
    assert_eq!(unit.ask(&query(0x09, cull_front)), culled);
    assert_eq!(unit.ask(&query(0x09, cull_front).flipping(POINTER_FLAGS)), hit);
    assert_eq!(unit.ask(&query(0x19, cull_front)), hit, "double-sided");
    assert_eq!(unit.ask(&query(0x89, cull_opaque)), culled);
    assert_eq!(unit.ask(&query(0x09, flip | cull_front)), floats(&[-2.0, -1.0, -0.5, -0.25]));
    assert_eq!(Unit::of("gfx1201").ask(&query(0x09, 0)), floats(&[2.0, 1.0, 0.5, -0.25]), "not opaque");
    let mut tree = boxes(CHILDREN, SPANS);
    tree[28] = 0x0001_0200;
    assert_eq!(
        unit.ask(&Query { tree, nodes: [5, NONE], ..query(0, cull_opaque) }),
        [0x15, 0x25, NONE, NONE]
    );
}

#[test]
fn dual_queries_sort_across_both_nodes_only_if_asked() {
    let second = boxes([0x55, 0x65, 0x75, 0x85], [(3.0, 4.0), (-2.0, -1.0), (0.5, 1.0), (9.0, 9.5)]);
    let tree = [boxes(CHILDREN, SPANS), second, triangles(0x0909)].concat();
    let (mut unit, query) = (Unit::of("gfx1201"), Query { nodes: [5, 21], ..Query::new("dual", &tree, 0) });
    assert_eq!(unit.ask(&query)[..10], [0x35, 0x15, 0x25, NONE, 0x75, 0x55, 0x85, NONE, NONE, NONE]);
    assert_eq!(unit.ask(&query.flipping(SORT_EIGHT))[..8], [0x75, 0x35, 0x15, 0x55, 0x25, 0x85, NONE, NONE]);
    let mixed = unit.ask(&Query { nodes: [32, 5], ..query.flipping(SORT_EIGHT) });
    let ray = floats(&[0.0, 0.0, 0.0, 1.0, 0.0, 0.0]);
    assert_eq!(mixed, [&floats(&[2.0, 1.0, 0.5, 0.25])[..], &BY_ENTRY, &[77, NONE], &ray].concat());
}

#[test]
fn a_wrong_type_or_a_node_outside_the_size_is_a_finding_that_names_the_field() {
    let tree = boxes(CHILDREN, SPANS).repeat(2);
    for mut unit in GENERATIONS.map(Unit::of) {
        let sized =
            |units: u128, node| Query::new("bvh", &tree, node).flipping(ALL_MEMORY ^ (units - 1) << 64);
        assert_eq!(unit.ask(&sized(4, 21)), BY_ENTRY);
        let outside = "Descriptor: the node at byte 128 lies outside the BVH descriptor's size (bits 105:64) of 128 bytes";
        assert_eq!(unit.finding(&sized(2, 21)), outside);
        let untyped = unit.finding(&Query::new("bvh64", &tree, 5).flipping(1 << 124));
        assert_eq!(untyped, "Descriptor: the BVH descriptor's type (bits 127:124) is 9, not 8");
        assert!(unit.finding(&Query::new("bvh64_a16", &tree, 37)).starts_with("OutOfBounds"));
    }
}

#[test]
fn what_no_source_settles_is_unsupported() {
    let (mut unit, tree) = (Unit::of("gfx1201"), boxes(CHILDREN, SPANS));
    unit.assert_unsupported(&Query::new("bvh64", &tree, 2), "type 2");
    unit.assert_unsupported(&Query::new("bvh", &tree, 3), "type 3");
    unit.assert_unsupported(&Query::new("bvh64", &tree, 5).flipping(3 << 53), "sort key 3");
    unit.assert_unsupported(&Query::new("bvh64", &tree, 4).flipping(1 << 116), "high-precision");
    unit.assert_unsupported(&Query::new("bvh64", &triangles(0x0b), 0), "corner 3");
    unit.assert_unsupported(&Query::new("dual", &tree, 5).flipping(COMPRESSED), "compressed");
}

#[test]
fn gfx12_results_need_their_own_wait() {
    let query = Query::new("impatient", &boxes(CHILDREN, SPANS), 5);
    assert!(Unit::of("gfx1201").finding(&query).starts_with("MissingWait"));
}
