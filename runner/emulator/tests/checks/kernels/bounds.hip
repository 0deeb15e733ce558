// Each kernel takes `data`, 64 words whose first is an index, and `out`.
#include "atomics.h"

KERNEL
global_write(int* data, int* out) {
    out[data[0] + THREAD] = 7;
}

KERNEL
global_read(int* data, int* out) {
    out[THREAD] = data[data[0] + static_cast<int>(THREAD)] + 1;
}

KERNEL
wide_write(int* data, int* out) {
    using Four = int __attribute__((ext_vector_type(4), aligned(4)));
    *reinterpret_cast<Four*>(out + data[0]) = Four{1, 2, 3, 4};
}

KERNEL
lds_write(int* data, int* out) {
    SHARED int table[64];
    table[THREAD] = 0;
    barrier();
    table[data[0] + THREAD] = 1;
    barrier();
    out[THREAD] = table[THREAD];
}

KERNEL
scratch_write(int* data, int* out) {
    volatile int own[64];
    own[data[0]] = 1;
    own[1] = 2;
    out[THREAD] = own[1];
}

KERNEL
three_bytes(const u8* __restrict__ bytes, int* out) {
    const u8* aligned = static_cast<const u8*>(__builtin_assume_aligned(bytes, 16));
    out[THREAD] = aligned[0] + aligned[1] + aligned[2];
}
