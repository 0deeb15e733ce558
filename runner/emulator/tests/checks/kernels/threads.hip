// Workgroups that depend on each other, for launches that use several threads.
#include "atomics.h"

KERNEL
count(u64* out) {
    __hip_atomic_fetch_add(out, 0x100000001, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    add((int*)(out + 1), 1);
}

// Each workgroup waits for the one before it.
KERNEL
chain(int* out) {
    if (THREAD != 0) {
        return;
    }
    int before = 0;
    while (GROUP != 0 && (before = get(out + GROUP - 1)) == 0) {
    }
    put(out + GROUP, before + GROUP + 1);
}

// Each workgroup waits until all have started.
KERNEL
meet(int* out, u64 workgroups) {
    if (THREAD != 0) {
        return;
    }
    add(out, 1);
    while (get(out) != workgroups) {
    }
    add(out + 1, 1);
}

// Neighbouring bytes belong to different workgroups, and the words after them are not aligned.
KERNEL
interleave(u8* out) {
    u32 index = THREAD * 64 + GROUP, value = index * 2654435761u;
    out[index] = index % 251;
    __builtin_memcpy(out + 4097 + 4 * index, &value, 4);
}

// Workgroup 1 faults, and all the others wait for it.
KERNEL
wait_for_a_fault(int* out) {
    if (GROUP == 1) {
        out[1 << 30] = 1;
    }
    while (get(out) == 0) {
    }
}

// Lanes take turns between two buffers.
KERNEL
alternate(int* even, int* odd) {
    int* place = (THREAD & 1 ? odd : even) + THREAD;
    add(place, 2 * *place);
}

// Tries every way to reach an address.
KERNEL
reach(u64* address, u64 way) {
    typedef int Four __attribute__((vector_size(16), aligned(4)));
    int* place = (int*)*address;
    if (way == 0) {
        place[THREAD] = 1;
    }
    if (way == 1) {
        *address = place[THREAD];
    }
    if (way == 2) {
        add(place, 1);
    }
    if (way == 3) {
        *(Four*)place = Four{1, 1, 1, 1};
    }
    if (way == 4) {
        *address = *(__attribute__((address_space(4))) int*)place;
    }
    if (way == 5) {
        ((void (*)())place)();
    }
}
