// Faults of order in global memory, each beside correct code that looks like it. Each kernel runs as four
// workgroups of 128, and takes `data`, `flags` and `out`, which start as 1,024 zeros.
#include "atomics.h"

#define ME (128 * GROUP + THREAD)
#define FENCE(order) __builtin_amdgcn_fence(order, "agent")
#define IN_THIS_ORDER asm volatile("" ::: "memory")
#define TWINS(faulty, correct, body)                                                                         \
    KERNEL                                                                                                   \
    faulty(int* data, int* flags, int* out) {                                                                \
        body<true>(data, flags, out);                                                                        \
    }                                                                                                        \
    KERNEL                                                                                                   \
    correct(int* data, int* flags, int* out) {                                                               \
        body<false>(data, flags, out);                                                                       \
    }

#ifdef __GFX12__
#define BARE_BARRIER "s_barrier_signal -1\n s_barrier_wait -1"
#define WAIT_FOR_LDS "s_wait_dscnt 0"
#else
#define BARE_BARRIER "s_barrier"
#define WAIT_FOR_LDS "s_waitcnt lgkmcnt(0)"
#endif

WRAPPER void await(int* flag, int value) {
    while (get(flag) < value) {
    }
}

template <bool is_faulty> DEVICE void reverse(int* data, int* flags, int* out) {
    data[ME] = 1; // reversed
    if (!is_faulty) {
        barrier();
    }
    IN_THIS_ORDER;
    out[ME] = data[ME ^ 127];
}
TWINS(reverses_without_barrier, reverses, reverse)

template <bool is_faulty> DEVICE void shift(int* data, int* flags, int* out) {
    const int next = data[ME + 1];
    (is_faulty ? data : flags)[ME] = next + 1;
    out[ME] = 1;
}
TWINS(shifts_in_place, shifts, shift)

template <bool is_faulty> DEVICE void store_last(int* data, int* flags, int* out) {
    data[0] = is_faulty ? GROUP + 1 : 5;
    out[ME] = 1;
}
TWINS(stores_own_value, stores_same_value, store_last)

template <bool is_faulty> DEVICE void count(int* data, int* flags, int* out) {
    if (is_faulty && ME == 0) {
        data[0] = 1000;
    }
    add(data, 1);
    out[ME] = 1;
}
TWINS(sets_counter_late, counts, count)

template <bool is_faulty> DEVICE void clear_and_add(int* data, int* flags, int* out) {
    if (is_faulty && ME == 0) {
        data[0] = 0;
    }
    barrier();
    if (THREAD == 0 && add(data, 1) == 3) {
        flags[0] = 1;
    }
    out[ME] = 1;
}
TWINS(clears_counter_late, takes_tickets, clear_and_add)

// Atomics do not order each other's waves, so the last one hides none before it.
template <bool is_faulty> DEVICE void sum(int* data, int* flags, int* out) {
    add(data + 32 * GROUP, 1);
    if (!is_faulty) {
        barrier();
    }
    IN_THIS_ORDER;
    FENCE(__ATOMIC_ACQ_REL);
    out[ME] = THREAD == 0 ? data[32 * GROUP] - 127 : 1;
}
TWINS(reads_sum_early, sums, sum)

template <bool is_faulty> DEVICE void sum_in_lds(int* data, int* flags, int* out) {
    SHARED int total;
    total = 0;
    barrier();
    add(&total, 1);
    if (!is_faulty) {
        barrier();
    }
    IN_THIS_ORDER;
    if (THREAD == 0) {
        data[GROUP] = total;
    }
    out[ME] = 1;
}
TWINS(reads_lds_sum_early, sums_in_lds, sum_in_lds)

KERNEL
reverses_volatile(int* data, int* flags, int* out) {
    ((volatile int*)data)[ME] = 1;
    out[ME] = ((volatile int*)data)[ME ^ 127];
}

// Any value of the progress is right, although a flag comes before it.
KERNEL
reports_progress(int* data, int* flags, int* out) {
    if (ME == 0) {
        FENCE(__ATOMIC_RELEASE);
        put(flags, 1);
        for (int step = 1; step < 9; step++) {
            put(data, step);
        }
    } else if (ME == 128) {
        await(flags, 1);
        data[512] = get(data);
    }
    out[ME] = 1;
}

// The last workgroup to arrive reads what all have stored.
template <bool is_faulty> DEVICE void gather(int* data, int* flags, int* out) {
    SHARED bool is_last;
    data[ME] = 1;
    FENCE(__ATOMIC_RELEASE);
    if (!is_faulty) {
        barrier();
    }
    if (THREAD == 0) {
        is_last = add(flags, 1) == 3;
    }
    barrier();
    FENCE(__ATOMIC_ACQUIRE);
    for (int index = THREAD; is_last && index < 512; index += 128) {
        out[index] = data[index];
    }
}
TWINS(counts_before_barrier, gathers, gather)

// One thread's fences serve its whole workgroup.
KERNEL
grid_barrier(int* data, int* flags, int* out) {
    int all = 1;
    for (int round = 1; round <= 4; round++) {
        if (round % 2) {
            data[ME] = round;
        } else {
            all &= data[511 - ME] == round - 1;
        }
        barrier();
        if (THREAD == 0) {
            FENCE(__ATOMIC_RELEASE);
            add(flags, 1);
            await(flags, 4 * round);
        }
        barrier();
        FENCE(__ATOMIC_ACQUIRE);
    }
    out[ME] = all;
}

// Workgroup 0 reads the others' parts through its caches, with no acquire. That is right only if no line has
// two.
template <bool is_faulty> DEVICE void collect(int* data, int* flags, int* out) {
    int* parts = data + (is_faulty ? 4 : 0);
    if (GROUP != 0 && THREAD < 32) {
        put(parts + 32 * GROUP + THREAD, 1);
        FENCE(__ATOMIC_RELEASE);
        put(flags + GROUP, 1);
    }
    int all = 1;
#pragma nounroll
    for (int other = 1; GROUP == 0 && THREAD < 32 && other < 4; other++) {
        await(flags + other, 1);
        IN_THIS_ORDER;
        all &= parts[32 * other + THREAD]; // collected
    }
    out[ME] = all;
}
TWINS(collects_shared_lines, collects_own_lines, collect)

// The second wave stores the data, and the first raises the flag.
KERNEL
publishes_for_other_wave(int* data, int* flags, int* out) {
    if (GROUP == 1) {
        if (THREAD >= 64) {
            put(data + THREAD, 1);
        }
        asm volatile(BARE_BARRIER ::: "memory");
        if (THREAD == 0) {
            put(flags, 1); // too early
        }
    } else if (GROUP == 0) {
        await(flags, 1);
        out[THREAD] = get(data + 64 + THREAD % 64);
    }
}

template <bool is_faulty> DEVICE void exchange(int* data, int* flags, int* out) {
    SHARED int table[128];
    const u32 address = (u32)(u64)(table + THREAD);
    asm volatile("ds_write_b32 %0, %1" ::"v"(address), "v"(1) : "memory"); // in flight
    if (!is_faulty) {
        asm volatile(WAIT_FOR_LDS ::: "memory");
    }
    asm volatile(BARE_BARRIER ::: "memory");
    asm volatile(WAIT_FOR_LDS ::: "memory");
    out[ME] = table[127 - THREAD];
}
TWINS(waits_after_barrier, waits_before_barrier, exchange)

// Each thread reads a neighbour's word, which its owner is changing, and has no use for the value.
KERNEL
reads_and_ignores(int* data, int* flags, int* out) {
    const int neighbour = data[511 - ME];
    IN_THIS_ORDER;
    data[ME] = ME + 1;
    out[ME] = 1 + neighbour * flags[0];
}

// A lock-free stack, whose order varies from run to run.
KERNEL
pushes(int* data, int* flags, int* out) {
    if (THREAD % 64 == 0) {
        int top = flags[0];
        do {
            data[ME + 1] = top;
        } while (!__hip_atomic_compare_exchange_strong(flags, &top, ME + 1, __ATOMIC_RELEASE,
                                                       __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT));
    }
    out[ME] = 1;
}

KERNEL
locks(int* data, int* flags, int* out) {
    if (THREAD % 64 == 0) {
        while (__hip_atomic_exchange(flags, 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {
        }
        data[++data[0]] = ME;
        __hip_atomic_store(flags, 0, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    }
    out[ME] = 1;
}

// Any number of workgroups of one thread, each with a page of `data`. The last to end adds up their words.
template <bool is_faulty> WRAPPER void add_up_pages(int* data, int* flags, int* out) {
    data[1024 * GROUP] = 1;
    if (!is_faulty || GROUP != 5) {
        FENCE(__ATOMIC_RELEASE);
    }
    if (__scoped_atomic_fetch_add(flags, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE) == flags[64] - 1) {
        FENCE(__ATOMIC_ACQUIRE);
        int sum = 0;
        for (int group = 0; group < flags[64]; group++) {
            sum += data[1024 * group];
        }
        *out = sum;
    }
}
TWINS(forgets_one_page, publishes_every_page, add_up_pages)
