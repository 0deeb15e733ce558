// What the builders read and write. The host driver mirrors these layouts.
#pragma once

#include <geometry.h>

constexpr u32 WORKGROUP_SIZE = 64;
constexpr u32 BRANCHING = 4;
// Set in a child that is a leaf. The other bits then number its packet.
constexpr u32 LEAF_BIT = 1u << 31;

// Three vertex numbers.
struct Triangle {
    u32 a, b, c;
};

// The contents of one leaf: the triangles (0, 1, 2) and (1, 3, 2) of four vertices. The second may be NONE.
struct Pair {
    u32 vertices[4];
    u32 triangles[2];
};

// A pair with its vertices looked up, so that tracing needs nothing else.
struct Packet {
    Vec3 corners[4];
    u32 triangles[2];
};

// A pair's place on the Morton curve.
struct SortKey {
    u32 code, pair;
};

// The leaves come first, in sorted order. A leaf's children are itself and NONE.
struct BinaryNode {
    Box box;
    u32 left, right;
};

// The root is node 0. Unused children are NONE.
struct Node {
    u32 children[BRANCHING];
    Box boxes[BRANCHING];
    // The parent's number times BRANCHING, plus this node's slot in it; NONE for the root.
    u32 parent_slot;
};

DEVICE bool is_leaf(u32 child) {
    return child != NONE && (child & LEAF_BIT) != 0;
}

DEVICE bool is_node(u32 child) {
    return (child & LEAF_BIT) == 0;
}

DEVICE u32 global_index() {
    return workgroup_index() * WORKGROUP_SIZE + thread_index();
}
