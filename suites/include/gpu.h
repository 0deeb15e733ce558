// The portability header: lanes, ballots, atomics and cache-bypassing access, for AMD and NVIDIA.
// It needs no vendor header. Grids are one-dimensional.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;

#define DEVICE __attribute__((device)) inline
#define SHARED __attribute__((shared))
// A wrapper has no line table of its own, so a finding inside it names the caller's line.
#define WRAPPER __attribute__((device, always_inline, nodebug)) inline

// No index, no node, no triangle.
constexpr u32 NONE = ~0u;

// Lane masks are 64 bits wide in both wave widths.
WRAPPER u64 lane_bit(u32 lane) {
    return u64{1} << (lane % 64);
}

WRAPPER u64 lanes_below(u32 lane) {
    return lane_bit(lane) - 1;
}

WRAPPER u32 count_lanes(u64 mask) {
    return __builtin_popcountll(mask);
}

// The mask must not be empty.
WRAPPER u32 lowest_lane(u64 mask) {
    return __builtin_ctzll(mask);
}

// Each vendor's half supplies:
//   KERNEL(size)                     marks a kernel whose workgroups have `size` threads
//   thread_index, workgroup_index, wave_size
//   ballot(vote)                     the mask of the lanes that voted
//   broadcast(value, lane)           one lane's value; `lane` is the same throughout the wave
//   shuffle(value, lane)             the same, with a `lane` of each reader's own choice
//   workgroup_barrier                also orders memory within the workgroup
//   release_fence, acquire_fence     order memory across the device
//   wait_for_stores                  returns once the thread's stores have landed; flushes no cache
// Every lane of the wave must take part in ballot, broadcast and shuffle.
#if defined(__AMDGCN__)
#include "gpu/amd.h"
#elif defined(__NVPTX__)
#include "gpu/nvidia.h"
#else
#error "compile this as device code, for AMD or NVIDIA"
#endif

WRAPPER float shuffle(float value, u32 lane) {
    return __builtin_bit_cast(float, shuffle(__builtin_bit_cast(u32, value), lane));
}

WRAPPER u32 min(u32 a, u32 b) {
    return a < b ? a : b;
}

WRAPPER u32 divide_up(u32 value, u32 divisor) {
    return (value + divisor - 1) / divisor;
}

WRAPPER u32 round_up(u32 value, u32 multiple) {
    return divide_up(value, multiple) * multiple;
}

// The accesses below bypass every cache that is private to a part of the device. They order nothing.
template <typename T> WRAPPER T load_bypassing(const T* address) {
    T value;
    __scoped_atomic_load(address, &value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    return value;
}

template <typename T> WRAPPER void store_bypassing(T* address, T value) {
    __scoped_atomic_store(address, &value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

template <typename T> WRAPPER T atomic_add(T* address, T value) {
    return __scoped_atomic_fetch_add(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

template <typename T> WRAPPER T atomic_or(T* address, T value) {
    return __scoped_atomic_fetch_or(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

template <typename T> WRAPPER T atomic_max(T* address, T value) {
    return __scoped_atomic_fetch_max(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

template <typename T> WRAPPER T atomic_exchange(T* address, T value) {
    return __scoped_atomic_exchange_n(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}
