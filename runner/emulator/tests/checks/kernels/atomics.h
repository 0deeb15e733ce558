// Relaxed atomics at device scope. Findings in them point at the caller's line.
#pragma once

#define WRAPPER DEVICE inline __attribute__((always_inline, nodebug))

WRAPPER void put(int* place, int value) {
    __hip_atomic_store(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

WRAPPER int get(int* place) {
    return __hip_atomic_load(place, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

WRAPPER int add(int* place, int value) {
    return __hip_atomic_fetch_add(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
