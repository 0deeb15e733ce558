// The workspace through which workgroups pass partial sums: a flag for each, then a slot for each.
// Flags and stores bypass the caches. Loads of partial sums do not, and nothing invalidates a cache. That is
// sound only while no cache line holds parts of two slots: a line is then first read after its slot is
// complete.
#pragma once

#include <stream_k/flag_bytes.h>
#include <stream_k/tile.h>

constexpr u32 SLOT_BYTES = TILE_ELEMENTS * sizeof(float);
static_assert(SLOT_BYTES % CACHE_LINE_BYTES == 0, "slots must not share cache lines");

struct Workspace {
    u32* flags;
    float* slots;
};

DEVICE u32 workspace_bytes(u32 workgroups) {
    return flag_bytes(workgroups) + workgroups * SLOT_BYTES;
}

// The memory must start out as zeros.
DEVICE Workspace workspace_at(char* memory, u32 workgroups) {
    return {reinterpret_cast<u32*>(memory), reinterpret_cast<float*>(memory + flag_bytes(workgroups))};
}

// A workgroup publishes at most once: only its first tile can have been started by another.
DEVICE void publish(Workspace workspace, Sums sums) {
    for (u32 sum = 0; sum < SUMS_PER_THREAD; ++sum) {
        store_bypassing(&workspace.slots[workgroup_index() * TILE_ELEMENTS + element_of(sum)],
                        sums.values[sum]);
    }
    // Every wave's stores must have landed before one thread raises the flag for all.
    wait_for_stores();
    workgroup_barrier();
    if (thread_index() == 0) {
        store_bypassing(&workspace.flags[workgroup_index()], 1u);
    }
}

DEVICE void add_published(Workspace workspace, u32 publisher, Sums& sums) {
    // One thread polls, and the barrier holds the others back.
    while (thread_index() == 0 && load_bypassing(&workspace.flags[publisher]) == 0) {
    }
    workgroup_barrier();
    for (u32 sum = 0; sum < SUMS_PER_THREAD; ++sum) {
        sums.values[sum] += workspace.slots[publisher * TILE_ELEMENTS + element_of(sum)];
    }
}
