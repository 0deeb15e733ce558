// How much of the workspace the flags take. The partial sums start right after.
#pragma once

#include <gpu.h>

constexpr u32 CACHE_LINE_BYTES = 128;

DEVICE u32 flag_bytes(u32 workgroups) {
    return round_up(workgroups * sizeof(u32), CACHE_LINE_BYTES);
}
