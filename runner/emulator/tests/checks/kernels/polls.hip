// Waves that wait for each other, each beside a fault that looks like it. Each kernel runs as one workgroup
// of 256, and takes `data` and `out`, which start as zeros.
#include "atomics.h"

#define SCOPE __HIP_MEMORY_SCOPE_WORKGROUP
#define ACQUIRE(place) __hip_atomic_load(place, __ATOMIC_ACQUIRE, SCOPE)
#define RELEASE(place, value) __hip_atomic_store(place, value, __ATOMIC_RELEASE, SCOPE)

#define CLEARED_LDS                                                                                          \
    SHARED int table[256], flags[4];                                                                         \
    table[THREAD] = flags[THREAD % 4] = 0;                                                                   \
    barrier()

KERNEL
early_search(int* data, int* out) {
    CLEARED_LDS;
    table[THREAD] = THREAD + 1;
    int index = 0;
    while (index < 255 && table[index] != 200) {
        index++;
    }
    out[THREAD] = index;
}

KERNEL
early_searches(int* data, int* out) {
    CLEARED_LDS;
    table[THREAD] = THREAD + 1;
#pragma nounroll
    for (int key = 200; key < 203 + data[0]; key++) {
        int index = 0;
#pragma nounroll
        while (index < 255 && table[index] != key) {
            index++;
        }
        out[THREAD] += index;
    }
}

// This too reads one address after another, but it waits at each.
KERNEL
waits_for_each(int* data, int* out) {
    CLEARED_LDS;
    if (THREAD % 64 == 0 && THREAD < 192) {
        table[THREAD] = 1;
        RELEASE(flags + THREAD / 64, 1);
    }
    int all = 1;
    for (int index = 0; THREAD == 192 && index < 3 + data[0]; index++) {
        while (!ACQUIRE(flags + index)) {
        }
        all &= table[64 * index];
    }
    out[THREAD] = all;
}

// Thread 0 may clear the flag for the next round before the others have read it.
KERNEL
early_reset(int* data, int* out) {
    CLEARED_LDS;
    int round = 0;
    do {
        if (THREAD == 0) {
            flags[0] = 0;
        }
        barrier();
        if (THREAD == 200 && round < 4 + data[0]) {
            flags[0] = 1;
        }
        barrier();
        round++;
    } while (flags[0]);
    out[THREAD] = round;
}

KERNEL
early_threshold(int* data, int* out) {
    CLEARED_LDS;
    if (THREAD == 0) {
        flags[0] = 4;
    }
    for (int index = 0; index < 4 + data[0]; index++) {
        if (data[THREAD ^ index] < flags[0]) {
            table[THREAD] += index;
        }
    }
    out[THREAD] = table[THREAD];
}

// These two read one address in a loop and branch on it, as a poll does, but do not wait.
KERNEL
early_bound(int* data, int* out) {
    CLEARED_LDS;
    if (THREAD == 0) {
        flags[0] = 4;
    }
    int sum = 0;
    for (int index = 0; index < *(volatile int*)flags; index++) {
        sum += data[index] + 1;
    }
    out[THREAD] = sum;
}

KERNEL
early_volatile_threshold(int* data, int* out) {
    CLEARED_LDS;
    if (THREAD == 0) {
        flags[0] = 4;
    }
    for (int index = 0; index < 40 + data[0]; index++) {
        if (data[index] < *(volatile int*)flags) {
            out[THREAD] += 1;
        }
    }
}

KERNEL
stops_when_found(int* data, int* out) {
    CLEARED_LDS;
    for (int index = 0; index < 20 && !__hip_atomic_load(flags, __ATOMIC_RELAXED, SCOPE); index++) {
        if (THREAD == 70 && index == 3 + data[index]) {
            RELEASE(flags, 1);
        }
    }
    barrier();
    out[THREAD] = flags[0];
}

KERNEL
round_robin(int* data, int* out) {
    CLEARED_LDS;
    if (THREAD % 64 == 0 && THREAD < 192) {
        table[THREAD] = 1;
        RELEASE(flags + THREAD / 64, 1);
    }
    for (int seen = 0, index = 0; THREAD == 192 && seen != 7; index = (index + 1) % 3) {
        seen |= ACQUIRE(flags + index) << index;
    }
    out[THREAD] = THREAD == 192 ? table[0] & table[64] & table[128] : 1;
}

DEVICE __attribute__((noinline)) int look_at(int* flag) {
    return ACQUIRE(flag);
}

// One thread in 64 adds to the total, between `enter` and `leave`.
template <class Enter, class Leave> DEVICE void in_turns(int* out, Enter enter, Leave leave) {
    CLEARED_LDS;
    if (THREAD % 64 == 0) {
        enter(flags);
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
        table[0] += 1;
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
        leave(flags);
    }
    barrier();
    out[THREAD] = table[0] == 4;
}

KERNEL
polls_in_a_function(int* data, int* out) {
    const auto enter = [](int* flag) {
        while (look_at(flag) != THREAD / 64) {
        }
    };
    in_turns(out, enter, [](int* flag) { RELEASE(flag, THREAD / 64 + 1); });
}

KERNEL
volatile_poll(int* data, int* out) {
    const auto enter = [](volatile int* flag) {
        while (*flag != THREAD / 64) {
        }
    };
    in_turns(out, enter, [](volatile int* flag) { *flag = THREAD / 64 + 1; });
}

KERNEL
swap_lock(int* data, int* out) {
    const auto enter = [](int* lock) {
        for (int old = 0; !__hip_atomic_compare_exchange_strong(lock, &old, 1, __ATOMIC_RELAXED,
                                                                __ATOMIC_RELAXED, SCOPE);) {
            old = 0;
        }
    };
    in_turns(out, enter, [](int* lock) { RELEASE(lock, 0); });
}

KERNEL
global_counter(int* data, int* out) {
    const auto enter = [=](int*) {
        while (get(data) != THREAD / 64) {
        }
    };
    in_turns(out, enter, [=](int*) { add(data, 1); });
}

WRAPPER void meet(int* counter, int round) {
    __hip_atomic_fetch_add(counter, 1, __ATOMIC_RELEASE, SCOPE);
    while (ACQUIRE(counter) < 256 * round) {
    }
}

template <bool meets_twice> DEVICE void exchange(int* data, int* out) {
    CLEARED_LDS;
    int all = 1;
    for (int round = 1; round <= (meets_twice ? 20 : 1) + data[0]; round++) {
        table[THREAD] = round;
        meet(flags, round);
        all &= table[255 - THREAD] == round;
        if (meets_twice) {
            meet(flags + 1, round);
        }
    }
    RELEASE(table + THREAD, 0);
    out[THREAD] = all;
}

KERNEL
two_counters(int* data, int* out) {
    exchange<true>(data, out);
}

KERNEL
one_counter_too_few(int* data, int* out) {
    exchange<false>(data, out);
}

template <bool is_global, bool is_early> DEVICE void hand_over(int* data, int* out) {
    CLEARED_LDS;
    int *flag = is_global ? data : flags, message = 1;
    if (THREAD == 0) {
        table[0] = 1;
        RELEASE(flag, 1);
        if (is_early) {
            table[0] = 2;
        }
    }
    if (THREAD == 64) {
        while (!ACQUIRE(flag)) {
        }
        message = table[0];
    }
    out[THREAD] = message;
}

KERNEL
flag_in_lds(int* data, int* out) {
    hand_over<false, false>(data, out);
}

KERNEL
early_flag_in_lds(int* data, int* out) {
    hand_over<false, true>(data, out);
}

KERNEL
global_flag(int* data, int* out) {
    hand_over<true, false>(data, out);
}

KERNEL
early_global_flag(int* data, int* out) {
    hand_over<true, true>(data, out);
}

// The producers pass a barrier of their own. Then they end, or wrongly go on to the consumers' only one.
template <bool ends> DEVICE void produce(int* out) {
    out[THREAD] = 1;
    if (__builtin_amdgcn_readfirstlane(THREAD) < 128) {
        asm volatile("s_nop 1");
        barrier();
        asm volatile("s_nop 1");
        if (ends) {
            return;
        }
    }
    barrier();
    if (ends) {
        asm volatile("s_nop 2");
        barrier();
    }
}

KERNEL
producers_end(int* data, int* out) {
    produce<true>(out);
}

KERNEL
producers_go_on(int* data, int* out) {
    produce<false>(out);
}
