#pragma once

// Gives every lane the sum of its wave's values.
__device__ inline int wave_sum(int value) {
    for (int step = warpSize / 2; step > 0; step /= 2) {
        value += __shfl_xor(value, step);
    }
    return value;
}
