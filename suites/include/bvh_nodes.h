// The formats that AMD's ray units read. docs/special-units.md cites their sources.
#pragma once

#include <geometry.h>
#include <units.h>

// A node pointer is the node's offset in units of 8 bytes, plus one of these types.
constexpr u32 POINTER_UNIT = 8;
constexpr u32 FIRST_TRIANGLE_TYPE = 0;
constexpr u32 SECOND_TRIANGLE_TYPE = 1;
constexpr u32 BOX_TYPE = 5;

DEVICE u32 type_of(u32 pointer) {
    return pointer % POINTER_UNIT;
}

struct FourWideBoxes {
    u32 children[4];
    Box boxes[4];
    u32 unused[4];
};

// The triangles (0, 1, 2) and (1, 3, 2). The unit does not read `triangles`.
struct TriangleNode {
    Vec3 corners[4];
    u32 triangles[2];
    u32 geometry, id;
};

// An id under which both triangles give the weights of their second and third corner.
constexpr u32 PLAIN_WEIGHTS = 0x0909;

// gfx12. A child's box is in steps of 2^(exponent - 139) from the origin.
struct EightWideBoxes {
    u32 first_box, first_leaf, parent;
    Vec3 origin;
    u32 exponents_and_count, orientation;
    u32 children[8][3];
};

// gfx12. Its fields ignore the borders of words.
struct TrianglePacket {
    u32 words[32];
};

using Descriptor = Vector<u32, 4>;

// The memory in which the unit looks for nodes, and how it answers for a triangle.
struct TreeView {
    u64 base, bytes;
    bool gives_weights, is_compressed;
};

// Children come nearest first, and boxes grow by as much as in the software slab test.
DEVICE Descriptor pack_descriptor(TreeView view) {
    constexpr u64 SORTED = u64{1} << 63, GROWTH = u64{16} << 55, BVH = u64{8} << 60, WEIGHTS = u64{1} << 56;
    u64 low = view.base / 256 | GROWTH | SORTED;
    u64 high = (view.bytes / 64 - 1) | BVH | (view.gives_weights ? WEIGHTS : 0);
#ifdef HAS_EIGHT_WIDE_RAY_UNIT
    constexpr u64 TRIANGLES_FIRST = u64{1} << 52, SORT_EIGHT = u64{1} << 53, COMPRESSED = u64{1} << 51;
    low |= view.is_compressed ? TRIANGLES_FIRST : 0;
    high |= SORT_EIGHT | (view.is_compressed ? COMPRESSED : 0);
#endif
    return {u32(low), u32(low >> 32), u32(high), u32(high >> 32)};
}

// A ray as the instructions take it.
struct RayOperands {
    Vec3 origin, direction, inverse;
};
