// Writes each leaf's packet.
#pragma once

#include <bvh/packet_mask.h>
#include <bvh/wave.h>

// The first lanes of the wave copy one corner and one triangle number each.
DEVICE void write_packet(Packet& packet, const Pair& pair, const Vec3* vertices) {
    const u32 lane = lane_index();
    if (lane < 4) {
        packet.corners[lane] = vertices[pair.vertices[lane]];
    }
    if (lane < 2) {
        packet.triangles[lane] = pair.triangles[lane];
    }
}

// Every lane with a leaf votes. The wave drains the votes, and writes one packet at a time together.
KERNEL(WORKGROUP_SIZE)
void pack_leaves(const u32* leaves, u32 leaf_count, const Pair* pairs, const Vec3* vertices,
                 Packet* packets) {
    const u32 leaf = global_index();
    const u32 pair = leaf < leaf_count ? leaves[leaf] : 0;
    for (u64 pending = ballot(leaf < leaf_count); pending != 0;) {
        const u32 owner = lowest_lane(pending);
        write_packet(packets[broadcast(leaf, owner)], pairs[broadcast(pair, owner)], vertices);
        pending = toggle_lane(pending, owner);
    }
}
