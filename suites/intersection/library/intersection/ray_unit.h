// One ray against one node, through each instruction of the ray unit.
#pragma once

#include <intersection/ray_operands.h>
#include <intersection/tree_descriptor.h>

// With 64-bit pointers, one descriptor serves every tree.
constexpr u64 ALL_MEMORY = u64{1} << 48;

// It must start at a multiple of 256 bytes.
struct UnitTree {
    const char* nodes;
    u32 bytes;
    u32 gives_weights;
};

DEVICE u64 address_of(UnitTree tree) {
    return reinterpret_cast<u64>(tree.nodes);
}

template <typename T> DEVICE Vector<T, 4> widen(Vec3 vector) {
    return {T(vector.x), T(vector.y), T(vector.z), T(0)};
}

// Four child pointers, or for a triangle the numerator of t, the denominator, and two more words.
// `Direction` is float or _Float16.
template <typename Pointer, typename Direction>
DEVICE Vector<u32, 4> intersect_node(UnitTree tree, u32 node, Ray ray) {
    constexpr bool IS_LONG = sizeof(Pointer) == 8, IS_HALF = sizeof(Direction) == 2;
    const Pointer pointer = IS_LONG ? address_of(tree) / POINTER_UNIT + node : node;
    const Descriptor descriptor = tree_descriptor(
        {IS_LONG ? 0 : address_of(tree), IS_LONG ? ALL_MEMORY : tree.bytes, tree.gives_weights != 0, false});
    const RayOperands operands = ray_operands(ray);
    const auto origin = widen<float>(operands.origin);
    const auto direction = widen<Direction>(operands.direction), inverse = widen<Direction>(operands.inverse);
    if constexpr (IS_LONG && IS_HALF) {
        return __builtin_amdgcn_image_bvh_intersect_ray_lh(pointer, ray.extent, origin, direction, inverse,
                                                           descriptor);
    } else if constexpr (IS_LONG) {
        return __builtin_amdgcn_image_bvh_intersect_ray_l(pointer, ray.extent, origin, direction, inverse,
                                                          descriptor);
    } else if constexpr (IS_HALF) {
        return __builtin_amdgcn_image_bvh_intersect_ray_h(pointer, ray.extent, origin, direction, inverse,
                                                          descriptor);
    } else {
        return __builtin_amdgcn_image_bvh_intersect_ray(pointer, ray.extent, origin, direction, inverse,
                                                        descriptor);
    }
}

#ifdef HAS_EIGHT_WIDE_RAY_UNIT
// `nodes` is one eight-wide node, or a vector of two four-wide ones.
template <typename Nodes> DEVICE Vector<u32, 10> intersect_wide(UnitTree tree, Nodes nodes, Ray ray) {
    constexpr bool IS_EIGHT_WIDE = sizeof(Nodes) == sizeof(u32);
    constexpr unsigned char ALL_INSTANCES = 0xff;
    const u64 base = address_of(tree) / POINTER_UNIT;
    const Descriptor descriptor = tree_descriptor({0, ALL_MEMORY, tree.gives_weights != 0, IS_EIGHT_WIDE});
    const RayOperands operands = ray_operands(ray);
    Vector<float, 3> origin = widen<float>(operands.origin).xyz,
                     direction = widen<float>(operands.direction).xyz;
    if constexpr (IS_EIGHT_WIDE) {
        return __builtin_amdgcn_image_bvh8_intersect_ray(base, ray.extent, ALL_INSTANCES, origin, direction,
                                                         nodes, descriptor, &origin, &direction);
    } else {
        return __builtin_amdgcn_image_bvh_dual_intersect_ray(
            base, ray.extent, ALL_INSTANCES, origin, direction, nodes, descriptor, &origin, &direction);
    }
}
#endif
