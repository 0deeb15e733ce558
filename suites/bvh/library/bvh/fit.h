// Fits the boxes of the four-wide tree, bottom-up in one launch.
// A group of four lanes starts at each node. A node is visited by that group, and by one from each child that
// is a node. The last visitor fits it, hands its box to the parent, and visits the parent.
#pragma once

#include <bvh/wave.h>

// Whether this group is the node's last visitor. The fences pass the earlier visitors' boxes on to it.
DEVICE bool visit(u32* visits, u32 node, u32 child) {
    const u32 other_visitors = count_lanes(group_ballot(is_node(child)));
    release_fence();
    const u32 earlier =
        from_group_leader(node != NONE && slot_index() == 0 ? atomic_add(&visits[node], 1u) : 0);
    acquire_fence();
    return node != NONE && earlier == other_visitors;
}

DEVICE Box fit_child(Node& node, u32 child, const Packet* packets) {
    Box& box = node.boxes[slot_index()];
    if (is_leaf(child)) {
        const Vec3* corners = packets[child & ~LEAF_BIT].corners;
        box = box_around(corners[0], corners[1], corners[2], corners[3]);
    } else if (child == NONE) {
        box = empty_box();
    }
    return box;
}

KERNEL(WORKGROUP_SIZE)
void fit_bounds(Node* nodes, u32 node_count, const Packet* packets, u32* visits) {
    u32 node = global_index() / BRANCHING < node_count ? global_index() / BRANCHING : NONE;
    while (ballot(node != NONE) != 0) {
        const u32 child = node != NONE ? nodes[node].children[slot_index()] : NONE;
        const bool fits = visit(visits, node, child);
        const Box box = merge_across(fits ? fit_child(nodes[node], child, packets) : empty_box(), BRANCHING);
        const u32 parent_slot = fits ? nodes[node].parent_slot : NONE;
        node = parent_slot != NONE ? parent_slot / BRANCHING : NONE;
        if (node != NONE && slot_index() == 0) {
            nodes[node].boxes[parent_slot % BRANCHING] = box;
        }
    }
}
