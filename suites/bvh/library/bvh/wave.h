// Steps that a whole wave, or each group of four lanes in it, takes together. Every lane must call them.
#pragma once

#include <bvh/group_mask.h>
#include <bvh/types.h>
#include <bvh/wave_width.h>

DEVICE u32 lane_index() {
    return thread_index() % wave_width();
}

// A group has one lane for each child of a node.
DEVICE u32 slot_index() {
    return lane_index() % BRANCHING;
}

DEVICE u32 group_leader() {
    return lane_index() - slot_index();
}

// The votes of this lane's group, at their places in the wave.
DEVICE u64 group_ballot(bool vote) {
    return ballot(vote) & group_mask(group_leader());
}

DEVICE u32 from_group_leader(u32 value) {
    return shuffle(value, group_leader());
}

// A butterfly: after the step at each distance, twice as many lanes agree.
DEVICE float group_max(float value) {
    for (u32 distance = 1; distance < BRANCHING; distance *= 2) {
        value = __builtin_fmaxf(value, shuffle(value, lane_index() ^ distance));
    }
    return value;
}

DEVICE Vec3 shuffle(Vec3 value, u32 lane) {
    return {shuffle(value.x, lane), shuffle(value.y, lane), shuffle(value.z, lane)};
}

// The same butterfly, over each run of `lanes` lanes.
DEVICE Box merge_across(Box box, u32 lanes) {
    for (u32 distance = 1; distance < lanes; distance *= 2) {
        const u32 other = lane_index() ^ distance;
        box = merge(box, {shuffle(box.low, other), shuffle(box.high, other)});
    }
    return box;
}

// Gives each lane that wants one the next number from `counter`, in lane order, with one atomic for the wave.
DEVICE u32 take_number(u32* counter, bool wanted) {
    const u64 takers = ballot(wanted);
    u32 first = 0;
    if (lane_index() == 0 && takers != 0) {
        first = atomic_add(counter, count_lanes(takers));
    }
    return broadcast(first, 0) + count_lanes(takers & lanes_below(lane_index()));
}
