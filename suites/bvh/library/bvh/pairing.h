// Turns triangles into the pairs that become leaves. Partners share an edge, and sit in the same wave.
#pragma once

#include <bvh/pair_mask.h>
#include <bvh/wave.h>

DEVICE Triangle rotate(Triangle triangle) {
    return {triangle.b, triangle.c, triangle.a};
}

// The vertex that `other` adds if it lies across the edge b-c of `triangle`, with the same winding; or NONE.
DEVICE u32 vertex_across(Triangle triangle, Triangle other) {
    u32 vertex = NONE;
    for (u32 turn = 0; turn < 3; ++turn, other = rotate(other)) {
        vertex = other.b == triangle.c && other.c == triangle.b ? other.a : vertex;
    }
    return vertex;
}

// Rotates `triangle` until `other` lies across its edge b-c, if it can.
DEVICE Triangle turn_toward(Triangle triangle, Triangle other) {
    for (u32 turn = 0; turn < 2; ++turn) {
        triangle = vertex_across(triangle, other) == NONE ? rotate(triangle) : triangle;
    }
    return triangle;
}

DEVICE bool share_edge(Triangle triangle, Triangle other) {
    return vertex_across(turn_toward(triangle, other), other) != NONE;
}

// The lowest unclaimed lane offers its triangle, and claims the first lane that answers.
// Returns the lane that this one claimed: itself if nobody answered, NONE if it never made an offer.
DEVICE u32 claim_partner(Triangle triangle, bool present) {
    u32 partner = NONE;
    for (u64 unclaimed = ballot(present); unclaimed != 0;) {
        const u32 owner = lowest_lane(unclaimed);
        unclaimed = without_lane(unclaimed, owner);
        const Triangle offer = {broadcast(triangle.a, owner), broadcast(triangle.b, owner),
                                broadcast(triangle.c, owner)};
        const u64 answers = ballot(share_edge(offer, triangle)) & unclaimed;
        const u32 claimed = answers != 0 ? lowest_lane(answers) : owner;
        unclaimed = without_lane(unclaimed, claimed);
        partner = lane_index() == owner ? claimed : partner;
    }
    return partner;
}

DEVICE Pair make_pair(const Triangle* triangles, u32 first, u32 second) {
    if (first == second) {
        const Triangle single = triangles[first];
        return {{single.a, single.b, single.c, single.c}, {first, NONE}};
    }
    const Triangle turned = turn_toward(triangles[first], triangles[second]);
    return {{turned.a, turned.b, turned.c, vertex_across(turned, triangles[second])}, {first, second}};
}

KERNEL(WORKGROUP_SIZE)
void pair_triangles(const Triangle* triangles, u32 triangle_count, u32 pairing, Pair* pairs,
                    u32* pair_count) {
    const u32 index = global_index();
    const bool present = index < triangle_count;
    u32 partner = present ? lane_index() : NONE;
    if (pairing != 0) {
        partner = claim_partner(present ? triangles[index] : Triangle{}, present);
    }
    const u32 pair = take_number(pair_count, partner != NONE);
    if (partner != NONE) {
        pairs[pair] = make_pair(triangles, index, index - lane_index() + partner);
    }
}
