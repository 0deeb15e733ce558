// Each kernel takes `data`, `flags` and `out`, which start as zeros.
#include "atomics.h"

template <bool releases, bool acquires> DEVICE void pass_message(int* data, int* flags, int* out) {
    if (GROUP == 0) {
        while (get(flags) == 0) {
        }
        put(data + THREAD, 7); // the data
        if (releases) {
            __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
        }
        asm volatile("" ::: "memory");
        put(flags + 1, 1); // the flag
    } else {
        const int early = data[THREAD];
        put(flags, 1 + early);
        while (get(flags + 1) == 0) {
        }
        if (acquires) {
            __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
        }
        asm volatile("" ::: "memory");
        out[THREAD] = data[THREAD];
    }
}

KERNEL
with_both_fences(int* data, int* flags, int* out) {
    pass_message<true, true>(data, flags, out);
}

KERNEL
without_acquire(int* data, int* flags, int* out) {
    pass_message<true, false>(data, flags, out);
}

KERNEL
without_release(int* data, int* flags, int* out) {
    pass_message<false, true>(data, flags, out);
}

KERNEL
bypassing_without_release(int* data, int* flags, int* out) {
    if (GROUP == 0) {
        put(data + THREAD, 7);
        asm volatile("" ::: "memory");
        put(flags, 1); // overtakes
    } else {
        while (get(flags) == 0) {
        }
        out[THREAD] = get(data + THREAD);
    }
}

// The same line is cached and then written, but only bytes that did not change are read again.
KERNEL
false_sharing(int* data, int* flags, int* out) {
    if (GROUP == 0) {
        while (get(flags) == 0) {
        }
        put(data + 1, 7);
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
        put(flags + 1, 1);
    } else {
        put(flags, 1 + data[2 + THREAD % 2]);
        while (get(flags + 1) == 0) {
        }
        asm volatile("" ::: "memory");
        out[THREAD] = data[2 + THREAD % 2];
    }
}

KERNEL
histogram_without_barrier(int* data, int* flags, int* out) {
    SHARED int bins[4];
    if (THREAD < 4) {
        bins[THREAD] = 0;
    }
    barrier();
    add(&bins[THREAD % 4], 1);
    out[THREAD] = bins[(THREAD + 1) % 4];
}

KERNEL
lds_flag(int* data, int* flags, int* out) {
    SHARED int message, ready;
    ready = 0;
    barrier();
    if (THREAD == 0) {
        message = data[0] + 9;
        __hip_atomic_store(&ready, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    }
    __builtin_amdgcn_wave_barrier();
    while (__hip_atomic_load(&ready, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) == 0) {
    }
    out[THREAD] = message;
}

KERNEL
lds_lock(int* data, int* flags, int* out) {
    SHARED int lock, total;
    lock = total = 0;
    barrier();
    if (THREAD % __builtin_amdgcn_wavefrontsize() == 0) {
        while (__hip_atomic_exchange(&lock, 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP) != 0) {
        }
        total += __builtin_amdgcn_wavefrontsize();
        __hip_atomic_store(&lock, 0, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    }
    barrier();
    out[THREAD] = total;
}

KERNEL
neighbouring_bytes(int* data, int* flags, int* out) {
    SHARED u8 bytes[256];
    bytes[THREAD % 64 * 4 + THREAD / 64] = 3;
    barrier();
    out[THREAD] = bytes[THREAD];
}

// The delay puts the write after the reads, but orders nothing.
template <int later_reads, bool has_barrier> DEVICE void overwrite_after_reads(int* flags, int* out) {
    SHARED int table[256];
    table[THREAD] = 1;
    barrier();
    if (THREAD == 101 || THREAD == 70) {
        int sum = table[THREAD]; // the early read
#pragma nounroll
        for (int read = 0; read < later_reads; read++) {
            sum += table[read % 64];
        }
        out[THREAD] = sum;
    }
    if (has_barrier) {
        barrier();
    }
    if (THREAD == 255) {
        for (int turn = 0; turn < 100; turn++) {
            __builtin_amdgcn_s_sleep(1);
        }
        asm volatile("" ::: "memory");
        table[101] = 2;
        asm volatile("" ::: "memory");
        out[0] = table[flags[1]];
    }
}

KERNEL
write_after_read(int* data, int* flags, int* out) {
    overwrite_after_reads<0, false>(flags, out);
}

KERNEL
write_after_many_reads(int* data, int* flags, int* out) {
    overwrite_after_reads<3000, false>(flags, out);
}

KERNEL
write_after_barrier(int* data, int* flags, int* out) {
    overwrite_after_reads<3000, true>(flags, out);
}

// The compiler expands this into a plain load and a compare-and-swap loop.
KERNEL
expanded_atomic(int* data, int* flags, int* out) {
    SHARED int shared;
    shared = 0;
    barrier();
    __atomic_fetch_nand(&shared, THREAD, __ATOMIC_RELAXED);
    __atomic_fetch_nand(data, THREAD, __ATOMIC_RELAXED);
    barrier();
    if (GROUP == 0) {
        out[THREAD] = shared;
    }
}

KERNEL
order_of_arrival(int* data, int* flags, int* out) {
    if (THREAD == 0) {
        out[add(flags, 1)] = GROUP;
    }
}

// The first wave uses two bytes of a word, and the second writes one of those.
KERNEL
shares_byte(int* data, int* flags, int* out) {
    SHARED volatile u8 bytes[4];
    bytes[THREAD % 4] = 0;
    barrier();
    if (THREAD < 2 || THREAD == 64) {
        bytes[THREAD ? 3 : 0] = THREAD + 1;
    }
    barrier();
    out[THREAD] = bytes[3];
}

// Three waves each read a byte of their own, and the last writes the first one's.
KERNEL
overwrites_read_byte(int* data, int* flags, int* out) {
    SHARED volatile u8 bytes[4];
    bytes[THREAD % 4] = 0;
    barrier();
    if (THREAD == 192) {
        bytes[0] = 1;
    } else if (THREAD % 64 == 0) {
        out[THREAD] = bytes[THREAD / 64];
    }
}
