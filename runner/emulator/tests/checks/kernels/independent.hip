// A kernel whose accesses a table describes, and one that adds floats.
#include "atomics.h"

// A lane's offset is start + group * its workgroup + row * (its number / width) + lane * (its number %
// width).
struct Access {
    unsigned what, start, group, row, lane, width, lanes, barrier;
};

template <class T> using Unaligned __attribute__((aligned(1))) = T;
template <int N> using Words = unsigned __attribute__((ext_vector_type(N)));

WRAPPER unsigned touch(char* place, unsigned what, unsigned value) {
    switch (what) {
    case 0:
        return *(signed char*)place;
    case 1:
        return *(Unaligned<unsigned short>*)place;
    case 2:
        return *(Unaligned<unsigned>*)place;
    case 3:
        return *(Unaligned<u64>*)place % 0xfffffffb;
    case 4: {
        Words<4> words = *(Unaligned<Words<4>>*)place;
        return words.x + 3 * words.y + 5 * words.z + 7 * words.w;
    }
    // Garbage is negative. Only the schedule would notice that a store has left some as it was.
    case 5:
        *place = value & 127;
        break;
    case 6:
        *(Unaligned<unsigned short>*)place = value >> 17;
        break;
    case 7:
        *(Unaligned<unsigned>*)place = value;
        break;
    case 8:
        *(Unaligned<u64>*)place = value * 0x123456789;
        break;
    case 9:
        *(Unaligned<Words<4>>*)place = value * Words<4>{1, 3, 5, 7};
        break;
    default:
        add((int*)(place - (u64)place % 4), value);
    }
    return 0;
}

KERNEL
follow_table(const Access* __restrict table, u64 count, char* first, char* second, unsigned* out) {
    __attribute__((shared, aligned(16))) char lds[4096];
    for (unsigned word = THREAD; word < 1024; word += 128) {
        ((unsigned*)lds)[word] = word;
    }
    unsigned value = (GROUP * 128 + THREAD) * 2654435761;
    // Its second half stays unwritten.
    __attribute__((aligned(16))) char own[128];
    for (unsigned word = 0; word < 16; word++) {
        ((unsigned*)own)[word] = value + word;
    }
    for (u64 step = 0; step < count; step++) {
        Access it = table[step];
        if (step == 0 || it.barrier) {
            __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
            __builtin_amdgcn_s_barrier();
            __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
        }
        unsigned offset = it.start + THREAD / it.width * it.row + THREAD % it.width * it.lane;
        if (it.lanes >> THREAD % 32 & 1) {
            unsigned verb = it.what % 16, space = it.what / 16;
            char* global = (space == 1 ? second : first) + (offset + GROUP * it.group);
            char* flat = space == 4 ? lds + offset : space == 5 ? own + offset % 128 : global;
            asm("" : "+v"(flat));
            value = 31 * value + (space < 2    ? touch(global, verb, value)
                                  : space == 2 ? touch(lds + offset, verb, value)
                                  : space == 3 ? touch(own + offset % 128, verb < 10 ? verb : 0, value)
                                               : touch(flat, verb, value));
        }
    }
    out[GROUP * 128 + THREAD] = value;
}

#ifdef __gfx942__
KERNEL
add_floats(float* sum) {
    if (THREAD % 64 == 0) {
        float term = 1.0f / (1 + GROUP + THREAD / 64);
        __builtin_amdgcn_global_atomic_fadd_f32((__attribute__((address_space(1))) float*)sum, term);
    }
}

KERNEL
stores_twice(int* out) {
    __attribute__((shared)) int lds[66];
    unsigned address = (u64)(lds + THREAD);
    asm volatile("ds_write2_b32 %0, %1, %2 offset1:2\ns_waitcnt lgkmcnt(0)" ::"v"(address), "v"(1), "v"(2)
                 : "memory");
    out[THREAD] = lds[THREAD];
}

KERNEL
writes_lane(int* out) {
    int value = THREAD;
    asm volatile("v_writelane_b32 %0, 7, 40" : "+v"(value));
    out[THREAD] = value;
}

KERNEL
reads_inactive_lane(int* out) {
    if (THREAD < 8) {
        out[THREAD] = __builtin_amdgcn_readlane(out[THREAD], 40);
    }
}
#endif

// Each workgroup steps a page of its own, and the last then reads one word too far.
KERNEL
step_pages(u64* words, u64 count, u64 overruns) {
    for (u64 index = GROUP * 512 + THREAD; index < GROUP * 512 + 512; index += 64) {
        words[index] += 1 + (index == count - 1 && overruns ? words[count] : 0);
    }
}

// The compiler keeps the array in registers, and indexes them.
KERNEL
picks_register(const int* __restrict index, int* out) {
    Words<16> words;
    for (int word = 0; word < 16; word++) {
        words[word] = out[THREAD] * word;
    }
    words[index[0]] += 5;
    out[THREAD] = words[index[1]];
}

KERNEL
runs_long(unsigned* out, u64 rounds) {
    unsigned state = THREAD;
#pragma nounroll
    for (u64 round = 0; round < rounds; round++) {
        state = state * 1664525 + 1013904223;
    }
    out[THREAD] = state;
}

#ifdef __GFX12__
// Between its signal and its wait, it reads the input, or without one what the first wave has written.
KERNEL
reads_inside_barrier(const int* input, int* words, int* out) {
    words[THREAD] = 1;
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier_signal(-1);
    int seen = 0;
    const int* place = input ? input + THREAD : words + THREAD % 32;
    asm volatile("global_load_b32 %0, %1, off\ns_wait_loadcnt 0" : "=v"(seen) : "v"(place) : "memory");
    __builtin_amdgcn_s_barrier_wait(-1);
    out[THREAD] = seen;
}
#endif
