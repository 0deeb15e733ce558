// One workgroup's share of C = A * B: a run of K-iterations of one output tile. Matrices are row-major.
#pragma once

#include <gpu.h>

constexpr u32 TILE_M = 16;
constexpr u32 TILE_N = 16;
constexpr u32 TILE_K = 8;
constexpr u32 TILE_ELEMENTS = TILE_M * TILE_N;
constexpr u32 WORKGROUP_SIZE = 128;
constexpr u32 SUMS_PER_THREAD = TILE_ELEMENTS / WORKGROUP_SIZE;

static_assert(TILE_M * TILE_K == WORKGROUP_SIZE && TILE_K * TILE_N == WORKGROUP_SIZE,
              "each thread stages one element of A and one of B");

// How deep one K-iteration is, for inputs of this type.
template <typename Input> constexpr u32 STEP_DEPTH = TILE_K;

struct Shape {
    u32 m, n, k;
};

struct Position {
    u32 row, column;
};

// One thread's part of a tile.
struct Sums {
    float values[SUMS_PER_THREAD];
};

DEVICE u32 tile_count(Shape shape) {
    return divide_up(shape.m, TILE_M) * divide_up(shape.n, TILE_N);
}

DEVICE Position tile_corner(Shape shape, u32 tile) {
    const u32 tiles_across = divide_up(shape.n, TILE_N);
    return {tile / tiles_across * TILE_M, tile % tiles_across * TILE_N};
}

// Which element of the tile this thread's sum is. Neighbouring threads have neighbouring elements.
DEVICE u32 element_of(u32 sum) {
    return sum * WORKGROUP_SIZE + thread_index();
}

// Zero beyond the edge, so ragged shapes need no other care.
template <typename Input>
DEVICE Input element_or_zero(const Input* matrix, u32 rows, u32 columns, Position at) {
    return at.row < rows && at.column < columns ? matrix[at.row * columns + at.column] : Input(0);
}

DEVICE Sums multiply(const float* a, const float* b, Shape shape, Position corner, u32 first_step,
                     u32 end_step) {
    SHARED float staged_a[TILE_M * TILE_K];
    SHARED float staged_b[TILE_K * TILE_N];
    const u32 thread = thread_index();
    Sums sums = {};
    for (u32 depth = first_step * TILE_K; depth < end_step * TILE_K; depth += TILE_K) {
        const Position in_a = {corner.row + thread / TILE_K, depth + thread % TILE_K};
        const Position in_b = {depth + thread / TILE_N, corner.column + thread % TILE_N};
        staged_a[thread] = element_or_zero(a, shape.m, shape.k, in_a);
        staged_b[thread] = element_or_zero(b, shape.k, shape.n, in_b);
        workgroup_barrier();
        for (u32 sum = 0; sum < SUMS_PER_THREAD; ++sum) {
            const Position at = {element_of(sum) / TILE_N, element_of(sum) % TILE_N};
            for (u32 k = 0; k < TILE_K; ++k) {
                sums.values[sum] += staged_a[at.row * TILE_K + k] * staged_b[k * TILE_N + at.column];
            }
        }
        workgroup_barrier();
    }
    return sums;
}

// Calls `write(address, value)` for each of this thread's sums that lies within C.
template <typename Write>
DEVICE void write_tile(float* c, Shape shape, Position corner, Sums sums, Write write) {
    for (u32 sum = 0; sum < SUMS_PER_THREAD; ++sum) {
        const Position at = {corner.row + element_of(sum) / TILE_N, corner.column + element_of(sum) % TILE_N};
        if (at.row < shape.m && at.column < shape.n) {
            write(&c[at.row * shape.n + at.column], sums.values[sum]);
        }
    }
}
