// Prefix sums.
#pragma once

#include <bvh/wave.h>

constexpr u32 MOST_WAVES = WORKGROUP_SIZE / 32;

struct Sums {
    u32 before, total;
};

// Each step adds the lane at twice the last distance, so the sum ends up covering all lanes up to this one.
DEVICE u32 sum_through_lane(u32 value) {
    for (u32 distance = 1; distance < wave_width(); distance *= 2) {
        const bool reaches = lane_index() >= distance;
        const u32 earlier = shuffle(value, reaches ? lane_index() - distance : lane_index());
        value += reaches ? earlier : 0;
    }
    return value;
}

// The sum of the values of the threads before this one, and of the whole workgroup.
DEVICE Sums sum_over_workgroup(u32 value) {
    SHARED u32 wave_totals[MOST_WAVES];
    const u32 own_wave = thread_index() / wave_width();
    const u32 through = sum_through_lane(value);
    if (lane_index() == wave_width() - 1) {
        wave_totals[own_wave] = through;
    }
    workgroup_barrier();
    Sums sums = {through - value, 0};
    for (u32 wave = 0; wave < WORKGROUP_SIZE / wave_width(); ++wave) {
        sums.before += wave < own_wave ? wave_totals[wave] : 0;
        sums.total += wave_totals[wave];
    }
    workgroup_barrier();
    return sums;
}

// One workgroup replaces each value by the sum of those before it.
KERNEL(WORKGROUP_SIZE)
void exclusive_scan(u32* values, u32 count, u32* total) {
    u32 carried = 0;
    for (u32 first = 0; first < count; first += WORKGROUP_SIZE) {
        const u32 index = first + thread_index();
        const Sums sums = sum_over_workgroup(index < count ? values[index] : 0);
        if (index < count) {
            values[index] = carried + sums.before;
        }
        carried += sums.total;
    }
    if (thread_index() == 0) {
        *total = carried;
    }
}
