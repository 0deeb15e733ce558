// Boxes for the pairs, and their places on a Morton curve through the scene.
#pragma once

#include <bvh/wave.h>

constexpr u32 MORTON_AXIS_BITS = 10;
constexpr u32 MORTON_CELLS = 1u << MORTON_AXIS_BITS;
constexpr u32 SIGN_BIT = 1u << 31;

// A range of floats as integers that only grow, so that atomic_max can widen it. It starts as zeros.
struct AtomicRange {
    u32 negated_low, high;
};

// Integers that sort as the floats do.
DEVICE u32 to_ordered(float value) {
    const u32 bits = __builtin_bit_cast(u32, value);
    return (bits & SIGN_BIT) != 0 ? ~bits : bits | SIGN_BIT;
}

DEVICE float from_ordered(u32 ordered) {
    return __builtin_bit_cast(float, (ordered & SIGN_BIT) != 0 ? ordered & ~SIGN_BIT : ~ordered);
}

DEVICE void widen(AtomicRange& range, float low, float high) {
    atomic_max(&range.negated_low, to_ordered(-low));
    atomic_max(&range.high, to_ordered(high));
}

KERNEL(WORKGROUP_SIZE)
void bound_pairs(const Pair* pairs, u32 pair_count, const Vec3* vertices, Box* boxes, AtomicRange* scene) {
    const u32 index = global_index();
    Box box = empty_box();
    if (index < pair_count) {
        const u32* corners = pairs[index].vertices;
        box = box_around(vertices[corners[0]], vertices[corners[1]], vertices[corners[2]],
                         vertices[corners[3]]);
        boxes[index] = box;
    }
    box = merge_across(box, wave_width());
    if (lane_index() == 0) {
        widen(scene[0], box.low.x, box.high.x);
        widen(scene[1], box.low.y, box.high.y);
        widen(scene[2], box.low.z, box.high.z);
    }
}

// The cell that holds the middle of low..high. A scene that is flat along the axis has only cell 0.
DEVICE u32 cell_along(AtomicRange scene, float low, float high) {
    const float start = -from_ordered(scene.negated_low);
    const float length = from_ordered(scene.high) - start;
    const float fraction = length > 0.0f ? ((low - start) + (high - start)) / (length + length) : 0.0f;
    return min(static_cast<u32>(fraction * MORTON_CELLS), MORTON_CELLS - 1);
}

// Moves bit i to bit 3i.
DEVICE u32 spread_bits(u32 cell) {
    cell = (cell | cell << 16) & 0x030000ff;
    cell = (cell | cell << 8) & 0x0300f00f;
    cell = (cell | cell << 4) & 0x030c30c3;
    return (cell | cell << 2) & 0x09249249;
}

KERNEL(WORKGROUP_SIZE)
void assign_morton_codes(const Box* boxes, u32 pair_count, const AtomicRange* scene, SortKey* keys) {
    const u32 index = global_index();
    if (index < pair_count) {
        const Box box = boxes[index];
        const u32 x = spread_bits(cell_along(scene[0], box.low.x, box.high.x));
        const u32 y = spread_bits(cell_along(scene[1], box.low.y, box.high.y));
        const u32 z = spread_bits(cell_along(scene[2], box.low.z, box.high.z));
        keys[index] = {x << 2 | y << 1 | z, index};
    }
}

KERNEL(WORKGROUP_SIZE)
void make_binary_leaves(const SortKey* sorted, u32 pair_count, const Box* boxes, BinaryNode* nodes) {
    const u32 index = global_index();
    if (index < pair_count) {
        nodes[index] = {boxes[sorted[index].pair], index, NONE};
    }
}
