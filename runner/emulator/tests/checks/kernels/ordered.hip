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

// Each workgroup waits a while for all the others, and outputs whether they came.
KERNEL
meets_at_counter(int* words, int* out) {
    int tries = 0, none = -1;
    if (THREAD == 0) {
        add(words, 1);
        while (!__hip_atomic_compare_exchange_strong(words, &none, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                                     __HIP_MEMORY_SCOPE_AGENT) &&
               none < 40 && ++tries < 2000) {
            none = -1;
        }
    }
    out[ITEM] = tries < 2000;
}

#ifdef __GFX12__
// It takes for granted that the barrier orders what comes between its signal and its wait.
KERNEL
counts_inside_barrier(int* words, int* out) {
    __builtin_amdgcn_s_barrier_signal(-1);
    asm volatile("" ::: "memory");
    asm volatile("" ::"v"(add(words + GROUP, 1)) : "memory");
    __builtin_amdgcn_s_barrier_wait(-1);
    asm volatile("" ::: "memory");
    out[ITEM] = add(words + GROUP, 256) % 256;
}
#endif

#ifdef __gfx942__
KERNEL
adds_many_floats(int* words, int* out) {
    for (int round = 0; round < 60; round++) {
        __builtin_amdgcn_global_atomic_fadd_f32((__attribute__((address_space(1))) float*)words + THREAD, 1);
    }
    out[ITEM] = 0;
}
#endif

// The first wave reads a word of LDS, draws a ticket, and overwrites the word. With `others_read`, that is a
// race.
template <bool others_read> DEVICE void reuse_lds(int* words, int* out) {
    SHARED int total;
    if (THREAD == 0) {
        total = 1;
    }
    barrier();
    if (THREAD == 0 || (others_read && THREAD == 255)) {
        const int seen = *(volatile int*)&total;
        out[add(words, 1)] = seen;
    }
    if (THREAD == 0) {
        *(volatile int*)&total = 2;
    }
}

KERNEL
reuses_own_lds(int* words, int* out) {
    reuse_lds<false>(words, out);
}

KERNEL
reuses_others_lds(int* words, int* out) {
    reuse_lds<true>(words, out);
}
