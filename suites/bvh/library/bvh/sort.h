// One pass of a stable radix sort is count_digits, exclusive_scan and scatter_keys.
// Each workgroup has one tile of the keys, and each of its threads looks after one digit.
#pragma once

#include <bvh/types.h>

constexpr u32 DIGITS = WORKGROUP_SIZE;
constexpr u32 SORT_TILE = 4 * WORKGROUP_SIZE;

DEVICE u32 digit_of(SortKey key, u32 first_bit) {
    return (key.code >> (first_bit % 32)) % DIGITS;
}

DEVICE u32 tile_start() {
    return workgroup_index() * SORT_TILE;
}

DEVICE u32 tile_end(u32 key_count) {
    return min(tile_start() + SORT_TILE, key_count);
}

// Counts lie digit by digit and then tile by tile, so their scan says where each tile's keys go.
DEVICE u32 own_count_index(u32 tiles) {
    return thread_index() * tiles + workgroup_index();
}

KERNEL(WORKGROUP_SIZE)
void count_digits(const SortKey* keys, u32 key_count, u32 first_bit, u32 tiles, u32* counts) {
    SHARED u32 histogram[DIGITS];
    histogram[thread_index()] = 0;
    workgroup_barrier();
    for (u32 index = tile_start() + thread_index(); index < tile_end(key_count); index += WORKGROUP_SIZE) {
        atomic_add(&histogram[digit_of(keys[index], first_bit)], 1u);
    }
    workgroup_barrier();
    counts[own_count_index(tiles)] = histogram[thread_index()];
}

KERNEL(WORKGROUP_SIZE)
void scatter_keys(const SortKey* keys, u32 key_count, u32 first_bit, u32 tiles, const u32* starts,
                  SortKey* sorted) {
    SHARED u32 next_place[DIGITS];
    // For each digit, a mask of the threads that hold it. A key ranks after the holders below its thread.
    SHARED u64 holders[DIGITS];
    const u32 thread = thread_index();
    next_place[thread] = starts[own_count_index(tiles)];
    for (u32 first = tile_start(); first < tile_end(key_count); first += WORKGROUP_SIZE) {
        const bool present = first + thread < key_count;
        const SortKey key = present ? keys[first + thread] : SortKey{};
        const u32 digit = digit_of(key, first_bit);
        holders[thread] = 0;
        workgroup_barrier();
        if (present) {
            atomic_or(&holders[digit], lane_bit(thread));
        }
        workgroup_barrier();
        if (present) {
            sorted[next_place[digit] + count_lanes(holders[digit] & lanes_below(thread))] = key;
        }
        workgroup_barrier();
        next_place[thread] += count_lanes(holders[thread]);
    }
}
