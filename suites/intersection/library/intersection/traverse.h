// Nearest-hit traversal of a balanced binary tree, nearer child first.
#pragma once

#include <intersection/ray_box.h>
#include <intersection/ray_triangle.h>

// One entry for each level of a balanced tree.
constexpr u32 STACK_SIZE = 32;

// A leaf names its triangle. An inner node's children are `first_child` and the node after it.
struct TreeNode {
    Box box;
    u32 first_child, triangle;
};

struct NodeStack {
    u32 entries[STACK_SIZE];
    u32 size;
};

DEVICE void push_if_entered(NodeStack& stack, u32 node, float entry) {
    if (entry != FAR_AWAY) {
        stack.entries[stack.size++] = node;
    }
}

DEVICE Hit find_nearest(const TreeNode* nodes, const Corners* triangles, Ray ray) {
    const Vec3 inverse = reciprocal(ray.direction);
    Hit nearest = {NONE, FAR_AWAY};
    NodeStack stack;
    stack.size = 0;
    push_if_entered(stack, 0, enter_box(nodes[0].box, ray, inverse));
    while (stack.size != 0) {
        const TreeNode& node = nodes[stack.entries[--stack.size]];
        if (node.triangle != NONE) {
            keep_nearest(triangles[node.triangle], node.triangle, ray, nearest);
            continue;
        }
        const u32 first = node.first_child;
        const float first_entry = enter_box(nodes[first].box, ray, inverse);
        const float second_entry = enter_box(nodes[first + 1].box, ray, inverse);
        const u32 nearer = second_entry < first_entry ? 1 : 0;
        push_if_entered(stack, first + 1 - nearer, __builtin_fmaxf(first_entry, second_entry));
        push_if_entered(stack, first + nearer, __builtin_fminf(first_entry, second_entry));
    }
    return nearest;
}
