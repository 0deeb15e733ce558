// Rewrites the finished tree in the formats of the ray unit. One thread takes a node and its leaves.
#pragma once

#include <bvh/types.h>
#include <bvh_nodes.h>

// Every node has BRANCHING places for its children, after the root's own.
constexpr u32 PLACE_BYTES = 128;

template <typename T> DEVICE T& at_place(char* tree, u32 place) {
    return *reinterpret_cast<T*>(tree + u64{place} * PLACE_BYTES);
}

DEVICE u32 pointer_to(u32 place, u32 type) {
    return place * (PLACE_BYTES / POINTER_UNIT) + type;
}

// Inner nodes come first and then leaves, without gaps, as the eight-wide format demands.
DEVICE u32 place_of_child(const Node* nodes, u32 node, u32 slot) {
    const u32* children = nodes[node].children;
    u32 place = 1 + node * BRANCHING;
    for (u32 other = 0; other < BRANCHING; ++other) {
        const bool is_alike = children[other] != NONE && is_node(children[other]) == is_node(children[slot]);
        place += is_alike ? other < slot : is_node(children[other]);
    }
    return place;
}

DEVICE u32 place_of_node(const Node* nodes, u32 node) {
    const u32 slot = nodes[node].parent_slot;
    return slot == NONE ? 0 : place_of_child(nodes, slot / BRANCHING, slot % BRANCHING);
}

KERNEL(WORKGROUP_SIZE)
void write_four_wide(const Node* nodes, u32 node_count, const Packet* packets, char* tree) {
    const u32 node = global_index();
    if (node >= node_count) {
        return;
    }
    auto& boxes = at_place<FourWideBoxes>(tree, place_of_node(nodes, node));
    for (u32 slot = 0; slot < BRANCHING; ++slot) {
        const u32 child = nodes[node].children[slot], place = place_of_child(nodes, node, slot);
        u32 type = BOX_TYPE;
        if (is_leaf(child)) {
            const auto& [corners, triangles] = packets[child & ~LEAF_BIT];
            at_place<TriangleNode>(tree, place) = {{corners[0], corners[1], corners[2], corners[3]},
                                                   {triangles[0], triangles[1]},
                                                   0,
                                                   PLAIN_WEIGHTS};
            type = triangles[1] != NONE ? SECOND_TRIANGLE_TYPE : FIRST_TRIANGLE_TYPE;
        }
        boxes.children[slot] = child != NONE ? pointer_to(place, type) : NONE;
        boxes.boxes[slot] = child != NONE ? nodes[node].boxes[slot] : empty_box();
        boxes.unused[slot] = 0;
    }
}

#ifdef HAS_EIGHT_WIDE_RAY_UNIT
#include <bvh/quantize.h>

KERNEL(WORKGROUP_SIZE)
void write_eight_wide(const Node* nodes, u32 node_count, const Packet* packets, char* tree) {
    const u32 node = global_index();
    if (node >= node_count) {
        return;
    }
    Box bounds = empty_box();
    u32 inner_nodes = 0;
    for (u32 slot = 0; slot < BRANCHING; ++slot) {
        bounds = nodes[node].children[slot] != NONE ? merge(bounds, nodes[node].boxes[slot]) : bounds;
        inner_nodes += is_node(nodes[node].children[slot]);
    }
    const u32 first = 1 + node * BRANCHING;
    auto& boxes = at_place<EightWideBoxes>(tree, place_of_node(nodes, node));
    boxes = {
        pointer_to(first, 0), pointer_to(first + inner_nodes, 0), NONE, bounds.low, 0, NO_ORIENTATION, {}};
    u32 count = 0;
    for (u32 slot = 0; slot < BRANCHING; ++slot) {
        const u32 child = nodes[node].children[slot];
        if (is_leaf(child)) {
            at_place<TrianglePacket>(tree, place_of_child(nodes, node, slot)) =
                pack_triangles(packets[child & ~LEAF_BIT]);
        }
        if (child != NONE) {
            quantize(boxes.children[count++], bounds, nodes[node].boxes[slot],
                     is_node(child) ? BOX_TYPE : FIRST_TRIANGLE_TYPE);
        }
    }
    boxes.exponents_and_count = pack_exponents(bounds) | (count - 1) << 28;
}
#endif
