// How much of the workspace the flags take. The partial sums start right after.
#pragma once

#include <gpu.h>

constexpr u32 CACHE_LINE_BYTES = 128;

DEVICE u32 flag_bytes(u32 workgroups) {
    // FAULT: without padding, the end of each slot shares a cache line with the start of the next.
    return workgroups * sizeof(u32);
}
