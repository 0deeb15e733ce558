// Registers chosen at run time, and more live values than there are registers.
#include "twin.h"

constexpr u32 LIVE_VALUES = 56;

template <class T, int count>
DEVICE inline __attribute__((always_inline)) T indexed(u64 word, u32 written, u32 read) {
    Vector<T, count> values;
#pragma unroll
    for (u32 index = 0; index < count; index++) {
        values[index] = T(word >> index);
    }
    values[written % count] = 77;
    return values[read % count] + values[(written + read) % count];
}

KERNEL
FEW_REGISTERS test(const u64* __restrict in, u64* __restrict out, u64 salt) {
    u32 thread = GROUP * GROUP_SIZE + THREAD;
    u64 word = in[thread];
    Results put{out + thread};
    put(indexed<u32, 16>(word, salt, salt >> 8));
    put(indexed<u32, 16>(in[GROUP], salt >> 16, salt >> 24));
    put(indexed<u64, 8>(word, salt >> 32, salt >> 40));
    put(indexed<u32, 16>(word, word >> 3, word >> 9));

    u32 own[LIVE_VALUES], uniform[LIVE_VALUES];
#pragma unroll
    for (u32 index = 0; index < LIVE_VALUES; index++) {
        own[index] = in[thread + index], uniform[index] = in[index];
    }
    for (u32 round = 0; round < salt % 2 + 2; round++) {
#pragma unroll
        for (u32 index = 0; index < LIVE_VALUES; index++) {
            uniform[index] -= uniform[(index + 5) % LIVE_VALUES];
            own[index] += own[(index + 3) % LIVE_VALUES] ^ uniform[index];
        }
    }
    put(own[0] + own[LIVE_VALUES / 2] + own[LIVE_VALUES - 1]);

    DYNAMIC_SHARED(neighbours);
    neighbours[THREAD] = word;
    barrier();
    put(neighbours[GROUP_SIZE - 1 - THREAD]);
}
