// Waves that meet only in atomics whose order matters. Each takes words of zeros, and an output.
#include "atomics.h"

#define ITEM (GROUP * 256 + THREAD)

KERNEL
draws_tickets(int* words, int* out) {
    out[add(words, 1)] = ITEM;
}

// It takes for granted that two counters keep step.
KERNEL
draws_two_tickets(int* words, int* out) {
    int first = add(words, 1);
    out[ITEM] = add(words + 1, 1) - first;
}

KERNEL
draws_two_tickets_in_lds(int* words, int* out) {
    SHARED int counters[2];
    if (THREAD < 2) {
        counters[THREAD] = 0;
    }
    barrier();
    int first = add(counters, 1);
    out[ITEM] = add(counters + 1, 1) - first;
}

KERNEL
ranks_in_lds(int* words, int* out) {
    SHARED int counters[4];
    if (THREAD < 4) {
        counters[THREAD] = 0;
    }
    barrier();
    out[GROUP * 256 + 4 * add(counters + THREAD % 4, 1) + THREAD % 4] = ITEM;
}

// Of several kinds, one of which changes nothing.
KERNEL
mixes_atomics(int* words, int* out) {
    int expected = 1;
    int swapped = __hip_atomic_compare_exchange_strong(words + THREAD % 8, &expected, 2, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    __hip_atomic_exchange(words + 40 + THREAD % 2, 7, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    __hip_atomic_fetch_or(words + 41 + THREAD % 2, 7, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    out[ITEM] = swapped + (add(words + 50, 1) < 0);
}

// The counter wraps round too early.
KERNEL
shares_tickets(int* words, int* out) {
    out[add(words, 1) % 1024] = ITEM;
}

#ifdef __gfx942__
KERNEL
adds_many_floats(int* words, int* out) {
    for (int round = 0; round < 130; round++) {
        __builtin_amdgcn_global_atomic_fadd_f32((__attribute__((address_space(1))) float*)words + THREAD, 1);
    }
    out[ITEM] = 0;
}
#endif
