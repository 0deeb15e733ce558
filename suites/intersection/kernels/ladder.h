// The kernels of the ladder, for a target with a ray unit.
#pragma once

// The tree of the last rung is the work of the bvh suite's kernels.
#include <bvh.hip>

#include <bvh/unit_nodes.h>
#include <intersection/unit_traverse.h>

// The second node may be NONE.
struct NodePair {
    u32 first, second;
};

// Four words for each node, or eight for one eight-wide node.
struct Answer {
    u32 words[8];
};

template <typename Pointer, typename Direction>
DEVICE Answer ask_singly(UnitTree tree, NodePair nodes, Ray ray) {
    const auto first = intersect_node<Pointer, Direction>(tree, nodes.first, ray);
    const auto second = nodes.second != NONE ? intersect_node<Pointer, Direction>(tree, nodes.second, ray)
                                             : Vector<u32, 4>(NONE);
    return {{first.x, first.y, first.z, first.w, second.x, second.y, second.z, second.w}};
}

// Each thread puts the value of the last argument in `results`. It may use `tree`, `ray` and `index`.
#define RAY_KERNEL(name, Result, ...)                                                                        \
    KERNEL(WORKGROUP_SIZE)                                                                                   \
    void name(const Ray* rays, u32 ray_count, UnitTree tree, [[maybe_unused]] const NodePair* nodes,         \
              Result* results) {                                                                             \
        const u32 index = global_index();                                                                    \
        if (index < ray_count) {                                                                             \
            const Ray ray = rays[index];                                                                     \
            results[index] = __VA_ARGS__;                                                                    \
        }                                                                                                    \
    }

RAY_KERNEL(query_bvh, Answer, ask_singly<u32, float>(tree, nodes[index], ray))
RAY_KERNEL(query_bvh_a16, Answer, ask_singly<u32, _Float16>(tree, nodes[index], ray))
RAY_KERNEL(query_bvh64, Answer, ask_singly<u64, float>(tree, nodes[index], ray))
RAY_KERNEL(query_bvh64_a16, Answer, ask_singly<u64, _Float16>(tree, nodes[index], ray))
RAY_KERNEL(trace_bvh64, Hit, find_nearest_with_unit<FourWide>(tree, ray))

#ifdef HAS_EIGHT_WIDE_RAY_UNIT
template <typename Nodes> DEVICE Answer ask_at_once(UnitTree tree, Nodes nodes, Ray ray) {
    const auto words = intersect_wide(tree, nodes, ray);
    return {{words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7]}};
}

RAY_KERNEL(query_dual, Answer,
           ask_at_once(tree, Vector<u32, 2>{nodes[index].first, nodes[index].second}, ray))
RAY_KERNEL(query_bvh8, Answer, ask_at_once(tree, nodes[index].first, ray))
RAY_KERNEL(trace_bvh8, Hit, find_nearest_with_unit<EightWide>(tree, ray))
#endif
