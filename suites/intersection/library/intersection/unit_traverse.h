// Nearest-hit traversal in which the ray unit tests every box and every triangle.
#pragma once

#include <intersection/ray_unit.h>

// A level leaves at most three entries behind.
constexpr u32 UNIT_STACK_SIZE = 128;

DEVICE float as_float(u32 word) {
    return __builtin_bit_cast(float, word);
}

// The unit does not hold a triangle against the ray's extent.
DEVICE void keep_if_nearer(Hit hit, Ray& ray, Hit& nearest) {
    if (hit.t < nearest.t && hit.t <= ray.extent) {
        nearest = hit;
        ray.extent = hit.t;
    }
}

struct FourWide {
    static constexpr u32 CHILDREN = 4;

    DEVICE static auto children(UnitTree tree, u32 node, Ray ray) {
        return intersect_node<u64, float>(tree, node, ray);
    }

    // A leaf's pointer names its last triangle.
    DEVICE static void trace_leaf(UnitTree tree, u32 leaf, Ray& ray, Hit& nearest) {
        const u32 first = leaf - type_of(leaf);
        const auto& node = *reinterpret_cast<const TriangleNode*>(tree.nodes + u64{first} * POINTER_UNIT);
        for (u32 pointer = first; pointer <= leaf; ++pointer) {
            const auto words = intersect_node<u64, float>(tree, pointer, ray);
            keep_if_nearer({node.triangles[type_of(pointer)], as_float(words.x) / as_float(words.y)}, ray,
                           nearest);
        }
    }
};

#ifdef HAS_EIGHT_WIDE_RAY_UNIT
struct EightWide {
    static constexpr u32 CHILDREN = 8;

    DEVICE static auto children(UnitTree tree, u32 node, Ray ray) {
        return intersect_wide(tree, node, ray);
    }

    // The lowest bit beside a triangle's number says which face was hit.
    DEVICE static void trace_leaf(UnitTree tree, u32 leaf, Ray& ray, Hit& nearest) {
        const auto words = intersect_wide(tree, leaf, ray);
        keep_if_nearer({words[3] / 2, as_float(words[0])}, ray, nearest);
        keep_if_nearer({words[7] / 2, as_float(words[4])}, ray, nearest);
    }
};
#endif

// The root is the first node. A tree too deep for the stack gives t = NaN.
template <typename Format> DEVICE Hit find_nearest_with_unit(UnitTree tree, Ray ray) {
    Hit nearest = {NONE, FAR_AWAY};
    u32 stack[UNIT_STACK_SIZE];
    stack[0] = BOX_TYPE;
    for (u32 size = tree.bytes != 0 ? 1 : 0; size != 0;) {
        const u32 node = stack[--size];
        if (type_of(node) != BOX_TYPE) {
            Format::trace_leaf(tree, node, ray, nearest);
            continue;
        }
        if (size + Format::CHILDREN > UNIT_STACK_SIZE) {
            return {NONE, __builtin_nanf("")};
        }
        const auto children = Format::children(tree, node, ray);
#pragma unroll
        for (u32 place = Format::CHILDREN; place-- != 0;) {
            if (children[place] != NONE) {
                stack[size++] = children[place];
            }
        }
    }
    return nearest;
}
