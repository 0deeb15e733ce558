// Nearest-hit traversal of the finished tree. It follows parent links, so no depth overflows a stack.
#pragma once

#include <bvh/types.h>
#include <intersection/ray_box.h>
#include <intersection/ray_triangle.h>

DEVICE void trace_packet(const Packet& packet, Ray& ray, Hit& nearest) {
    const Vec3* corners = packet.corners;
    keep_nearest({corners[0], corners[1], corners[2]}, packet.triangles[0], ray, nearest);
    if (packet.triangles[1] != NONE) {
        keep_nearest({corners[1], corners[3], corners[2]}, packet.triangles[1], ray, nearest);
    }
}

// The slot that follows in depth-first order, or NONE after the root's last.
DEVICE u32 next_slot(const Node* nodes, u32 slot) {
    while (slot != NONE && slot % BRANCHING == BRANCHING - 1) {
        slot = nodes[slot / BRANCHING].parent_slot;
    }
    return slot != NONE ? slot + 1 : NONE;
}

DEVICE Hit trace_ray(const Node* nodes, u32 node_count, const Packet* packets, Ray ray) {
    const Vec3 inverse = reciprocal(ray.direction);
    Hit nearest = {NONE, FAR_AWAY};
    for (u32 slot = node_count != 0 ? 0 : NONE; slot != NONE;) {
        const Node& node = nodes[slot / BRANCHING];
        const u32 child = node.children[slot % BRANCHING];
        const bool enters =
            child != NONE && enter_box(node.boxes[slot % BRANCHING], ray, inverse) != FAR_AWAY;
        if (enters && is_leaf(child)) {
            trace_packet(packets[child & ~LEAF_BIT], ray, nearest);
        }
        slot = enters && is_node(child) ? child * BRANCHING : next_slot(nodes, slot);
    }
    return nearest;
}

KERNEL(WORKGROUP_SIZE)
void trace(const Ray* rays, u32 ray_count, const Node* nodes, u32 node_count, const Packet* packets,
           Hit* hits) {
    const u32 index = global_index();
    if (index < ray_count) {
        hits[index] = trace_ray(nodes, node_count, packets, rays[index]);
    }
}
