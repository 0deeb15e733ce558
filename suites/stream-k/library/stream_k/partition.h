// Stream-K's split: the K-iterations of all tiles, end to end, dealt evenly to the workgroups.
#pragma once

#include <stream_k/tile.h>

// The first `short_runs` workgroups take `run_length` iterations each, and the others one more.
struct Partition {
    u32 steps_per_tile, busy_workgroups, run_length, short_runs;
};

DEVICE Partition partition_of(Shape shape, u32 step_depth, u32 workgroups) {
    const u32 steps_per_tile = divide_up(shape.k, step_depth);
    const u32 iterations = tile_count(shape) * steps_per_tile;
    const u32 busy = min(workgroups, iterations);
    return {steps_per_tile, busy, iterations / busy, busy - iterations % busy};
}

DEVICE u32 first_iteration(Partition partition, u32 workgroup) {
    workgroup = min(workgroup, partition.busy_workgroups);
    return workgroup * partition.run_length + workgroup - min(workgroup, partition.short_runs);
}

DEVICE u32 workgroup_of(Partition partition, u32 iteration) {
    const bool is_short = iteration < partition.short_runs * partition.run_length;
    return is_short ? iteration / partition.run_length
                    : (iteration + partition.short_runs) / (partition.run_length + 1);
}

// The workgroups that share a tile. The first of them starts the tile, and writes it.
struct Team {
    u32 first, last;
};

DEVICE Team team_of(Partition partition, u32 tile) {
    const u32 start = tile * partition.steps_per_tile;
    return {workgroup_of(partition, start), workgroup_of(partition, start + partition.steps_per_tile - 1)};
}
