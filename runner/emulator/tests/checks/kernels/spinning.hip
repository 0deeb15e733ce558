// Each kernel takes `words`, which start as zeros.
#include "atomics.h"

KERNEL
waits_for_nobody(int* words) {
    add(&words[3], 1);
    while (get(&words[3]) != -1) {
    }
}

KERNEL
others_wait_at_barrier(int* words) {
    while (THREAD == 0 && get(words) == 0) {
        __builtin_amdgcn_s_sleep(4);
    }
    barrier();
    words[1] = 1;
}

KERNEL
spins_through_barriers(int* words) {
    while (get(words) == 0) {
        barrier();
    }
}

KERNEL
toggles_own_word(int* words) {
    volatile int* own = &words[1 + GROUP * GROUP_SIZE + THREAD];
    while (get(words) == 0) {
        *own = *own ^ 1;
    }
}

KERNEL
grid_barrier(int* words) {
    if (THREAD == 0) {
        add(words, 1);
        while (get(words) != __builtin_amdgcn_grid_size_x() / GROUP_SIZE) {
        }
    }
}

KERNEL
counts_for_ever(int* words) {
    int spins = 0;
    while (get(words) == 0) {
        ++spins;
    }
    words[1] = spins;
}

// Its registers repeat exactly; only memory shows the progress.
KERNEL
slow_in_memory(int* words) {
    if (GROUP == 0) {
        while (get(words) < 60000) {
            add(words, THREAD == 0);
            asm volatile("s_nop 0" ::: "memory");
        }
        put(words + 1, 1);
    }
    while (get(words + 1) == 0) {
    }
}

KERNEL
slow_in_registers(int* words) {
    if (GROUP == 0) {
        u32 state = words[2];
        for (int step = 0; step < 300000; ++step) {
            state = state * 5 + (state >> 7) + 1;
        }
        put(words + 1, state | 1);
    }
    while (get(words + 1) == 0) {
    }
}

KERNEL
waits_for_the_clock(int* words) {
    const u64 end = __builtin_readsteadycounter() + 500000;
    while (__builtin_readsteadycounter() < end) {
    }
}
