// The Stream-K GEMM, with its three ways of summing a tile that several workgroups share.
#pragma once

#include <stream_k/partition.h>
#include <stream_k/workspace.h>
#include <units.h>

#ifdef HAS_MATRIX_UNIT
#include <stream_k/matrix_unit.h>
#endif

enum class Reduction { Atomic, Linear, Tree };

// The team's first workgroup adds the others' sums in turn.
DEVICE void reduce_linearly(Workspace workspace, Team team, Sums& sums) {
    for (u32 other = team.first + 1; workgroup_index() == team.first && other <= team.last; ++other) {
        add_published(workspace, other, sums);
    }
}

// At strides 1, 2, 4 and so on, each rank that is a multiple of twice the stride adds the sums one stride on.
DEVICE void reduce_as_tree(Workspace workspace, Team team, Sums& sums) {
    const u32 rank = workgroup_index() - team.first;
    for (u32 stride = 1; (rank & stride) == 0 && workgroup_index() + stride <= team.last; stride *= 2) {
        add_published(workspace, workgroup_index() + stride, sums);
    }
}

template <Reduction REDUCTION>
DEVICE void finish_tile(float* c, Shape shape, Position corner, Workspace workspace, Team team, Sums sums) {
    if constexpr (REDUCTION == Reduction::Atomic) {
        write_tile(c, shape, corner, sums, [](float* address, float value) { atomic_add(address, value); });
    } else {
        if constexpr (REDUCTION == Reduction::Linear) {
            reduce_linearly(workspace, team, sums);
        } else {
            reduce_as_tree(workspace, team, sums);
        }
        if (workgroup_index() == team.first) {
            write_tile(c, shape, corner, sums, [](float* address, float value) { *address = value; });
        } else {
            publish(workspace, sums);
        }
    }
}

// Workgroups wait for later ones, so all must be resident at once. Atomic reduction needs C to start as
// zeros.
template <Reduction REDUCTION, typename Input>
DEVICE void gemm(const Input* a, const Input* b, float* c, Shape shape, u32 workgroups, char* memory) {
    const Workspace workspace = workspace_at(memory, workgroups);
    const Partition partition = partition_of(shape, STEP_DEPTH<Input>, workgroups);
    const u32 end = first_iteration(partition, workgroup_index() + 1);
    for (u32 iteration = first_iteration(partition, workgroup_index()); iteration < end;) {
        const u32 tile = iteration / partition.steps_per_tile;
        const u32 first_step = iteration % partition.steps_per_tile;
        const u32 steps = min(partition.steps_per_tile - first_step, end - iteration);
        const Position corner = tile_corner(shape, tile);
        const Sums sums = multiply(a, b, shape, corner, first_step, first_step + steps);
        finish_tile<REDUCTION>(c, shape, corner, workspace, team_of(partition, tile), sums);
        iteration += steps;
    }
}
