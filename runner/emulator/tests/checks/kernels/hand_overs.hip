// Each workgroup of 128 hands its threads' numbers to the next. The bits of `steps` choose how carefully.
#include "atomics.h"

#define FENCE(order) __builtin_amdgcn_fence(order, "agent")
#define IN_THIS_ORDER asm volatile("" ::: "memory")
#ifdef __GFX12__
#define BARE_BARRIER asm volatile("s_barrier_signal -1\n s_barrier_wait -1" ::: "memory")
#else
#define BARE_BARRIER asm volatile("s_barrier" ::: "memory")
#endif

// As in `hand_overs.rs`.
enum Step : u64 {
    ALL_RELEASE = 1,
    BARRIER_BEFORE_FLAG = 2,
    FIRST_RELEASES = 4,
    FIRST_ACQUIRES = 8,
    BARRIER_AFTER_FLAG = 16,
    ALL_ACQUIRE = 32,
    STORES_COHERENTLY = 64,
    LOADS_COHERENTLY = 128,
    COUNTS = 256,
    LOADS_EARLY = 512,
    STORES_ELSEWHERE = 1024,
    HAS_BARE_BARRIERS = 2048,
    HAS_FLAGS_IN_DATA = 4096,
    SLEEPS = 8192,
};

WRAPPER void meet(u64 steps) {
    if (steps & HAS_BARE_BARRIERS) {
        BARE_BARRIER;
    } else {
        barrier();
    }
}

// A workgroup's data start 16 words into its share, so neighbours have a line in common.
KERNEL
hands_over(int* data, int* flags, int* out, u64 steps) {
    int *own = data + 144 * GROUP + 16 + THREAD, sum = 0;
    flags = steps & HAS_FLAGS_IN_DATA ? data + 8192 : flags;
    if (steps & LOADS_EARLY && GROUP != 0) {
        sum = data[144 * GROUP];
    }
    if (steps & STORES_COHERENTLY) {
        put(own, THREAD + 1);
    } else {
        *own = THREAD + 1;
    }
    if (steps & ALL_RELEASE) {
        FENCE(__ATOMIC_RELEASE);
    }
    if (steps & BARRIER_BEFORE_FLAG) {
        meet(steps);
    }
    IN_THIS_ORDER;
    if (THREAD == 0) {
        if (steps & FIRST_RELEASES) {
            FENCE(__ATOMIC_RELEASE);
        }
        if (steps & STORES_ELSEWHERE) {
            out[8192 + GROUP] = 1;
        }
        IN_THIS_ORDER;
        if (steps & COUNTS) {
            add(flags + GROUP, 1);
        } else {
            put(flags + GROUP, 1);
        }
        while (GROUP != 0 && !get(flags + GROUP - 1)) {
            if (steps & SLEEPS) {
                __builtin_amdgcn_s_sleep(1);
            }
        }
        if (steps & FIRST_ACQUIRES) {
            FENCE(__ATOMIC_ACQUIRE);
        }
    }
    if (steps & BARRIER_AFTER_FLAG) {
        meet(steps);
    }
    if (steps & ALL_ACQUIRE) {
        FENCE(__ATOMIC_ACQUIRE);
    }
    IN_THIS_ORDER;
    if (GROUP != 0) {
        sum += steps & LOADS_COHERENTLY ? get(own - 144) : own[-144];
    }
    out[128 * GROUP + THREAD] = sum;
}

// It raises the flag before it stores the value. No check objects to atomics, so only the result can show
// that.
KERNEL
flags_too_early(int* data, int* flags, int* out, u64 steps) {
    if (THREAD == 0) {
        put(flags + GROUP, 1);
        IN_THIS_ORDER;
        put(data + GROUP, 1);
        while (GROUP != 0 && !get(flags + GROUP - 1)) {
        }
        IN_THIS_ORDER;
        out[GROUP] = GROUP != 0 && !get(data + GROUP - 1);
    }
}

// Nothing has written `data` before, so even a zero changes it.
KERNEL
hands_over_zeros(int* data, int* flags, int* out, u64 steps) {
    if (THREAD == 0) {
        data[32 * GROUP] = 0;
        IN_THIS_ORDER;
        put(flags + GROUP, 1);
        while (GROUP != 0 && !get(flags + GROUP - 1)) {
        }
        IN_THIS_ORDER;
        out[GROUP] = GROUP != 0 && data[32 * GROUP - 32];
    }
}

KERNEL
waits_for_nobody(int* data, int* flags, int* out, u64 steps) {
    while (!get(flags)) {
    }
}

// It reads the data even if the flag has not come.
KERNEL
gives_up(int* data, int* flags, int* out, u64 steps) {
    if (THREAD == 0) {
        data[32 * GROUP] = 1;
        FENCE(__ATOMIC_RELEASE);
        put(flags + GROUP, 1);
#pragma unroll
        for (int tries = 0; tries < 20 && GROUP != 0 && !get(flags + GROUP - 1); tries++) {
        }
        FENCE(__ATOMIC_ACQUIRE);
        out[GROUP] = GROUP != 0 && data[32 * GROUP - 32];
    }
}

// It takes for granted that fewer than 40 workgroups are under way at once.
KERNEL
overfills(int* data, int* flags, int* out, u64 steps) {
    if (THREAD == 0) {
        const int place = add(data, 1);
        for (int round = 0; round < 64; round++) {
            add(data + 1, 1);
        }
        out[GROUP] = flags[24 + place] + add(data, -1);
    }
}

// The sixth workgroup to arrive reads the first one's data, which is a race only if that one comes later.
KERNEL
counts_one_short(int* data, int* flags, int* out, u64 steps) {
    if (THREAD == 0) {
        data[32 * GROUP] = 1;
        FENCE(__ATOMIC_RELEASE);
        if (add(flags, 1) == 5) {
            FENCE(__ATOMIC_ACQUIRE);
            out[0] = data[0];
        }
    }
}
