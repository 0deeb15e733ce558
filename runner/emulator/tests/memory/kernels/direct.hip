#include "common.h"

#ifdef __GFX9__
constexpr u32 RAW = 0x20000;
#else
constexpr u32 RAW = 0x31014000;
#endif

DEVICE void clear(u32* tile, u32 words) {
    for (u32 word = THREAD; word < words; word += GROUP_SIZE) {
        tile[word] = 7;
    }
    barrier();
}

DEVICE void dump(u32* out, const u32* tile, u32 words) {
    asm volatile(WAIT ::: "memory");
    barrier();
    for (u32 word = THREAD; word < words; word += GROUP_SIZE) {
        out[word] = tile[word];
    }
}

// Lane n reads at byte 20 n + 8, unless it is lane 3. The buffer ends at byte 500.
#define SIZED(size)                                                                                          \
    KERNEL                                                                                                   \
    global_##size(u32* out, u32* in) {                                                                       \
        SHARED u32 tile[300];                                                                                \
        clear(tile, 300);                                                                                    \
        if (THREAD != 3)                                                                                     \
            __builtin_amdgcn_global_load_lds(in + 5 * THREAD, (LDS u32*)tile + 4, size, 8, 0);               \
        dump(out, tile, 300);                                                                                \
    }                                                                                                        \
    KERNEL                                                                                                   \
    buffer_##size(u32* out, u32* in) {                                                                       \
        SHARED u32 tile[300];                                                                                \
        clear(tile, 300);                                                                                    \
        auto buffer = __builtin_amdgcn_make_buffer_rsrc(in, 0, 500, RAW);                                    \
        if (THREAD != 3)                                                                                     \
            __builtin_amdgcn_raw_ptr_buffer_load_lds(buffer, (LDS u32*)tile + 4, size, 20 * THREAD, 0, 8,    \
                                                     0);                                                     \
        dump(out, tile, 300);                                                                                \
    }

SIZED(1)
SIZED(2)
SIZED(4)
#ifdef __gfx950__
SIZED(12)
SIZED(16)

KERNEL
signed_scratch(u32* out, u32* in) {
    SHARED u32 tile[64];
    volatile u32 own = in[THREAD];
    asm volatile(WAIT "s_mov_b32 m0, %1\ns_nop 0\nscratch_load_lds_sshort %0, off" ::"v"(
                     (__attribute__((address_space(5))) volatile u32*)&own),
                 "s"(uniform(lds_address(tile)))
                 : "memory");
    dump(out, tile, 64);
}
#endif

// The compiler places every wait here. Each wave fetches the next tile while the group sums this one.
KERNEL
pipeline(u32* out, u32* in, u64 tiles) {
    SHARED u32 tile[2][128];
    const u32 first = uniform(THREAD);
    u32 sum = 0;
    __builtin_amdgcn_global_load_lds(in + THREAD, (LDS u32*)&tile[0][first], 4, 0, 0);
    for (u32 step = 0; step < tiles; step++) {
        barrier();
        if (step + 1 < tiles) {
            __builtin_amdgcn_global_load_lds(in + 128 * (step + 1) + THREAD,
                                             (LDS u32*)&tile[~step & 1][first], 4, 0, 0);
        }
        sum += tile[step & 1][127 - THREAD];
    }
    out[THREAD] = sum;
}

// Unoptimised code gives assembly no scalar operands.
#ifdef __OPTIMIZE__
#if defined(__gfx942__) || defined(__gfx950__)
#define FILL(offset) "global_load_lds_dword %[from], off offset:" #offset "\n"
#else
#define FILL(offset) "global_load_dword %[from], off offset:" #offset " lds\n"
#endif
#define READ(offset) "ds_read_b32 %[got], %[at] offset:" #offset "\ns_waitcnt lgkmcnt(0)\n"
#define SPELLED(name, thread, code)                                                                          \
    KERNEL                                                                                                   \
    name(u32* out, u32* in) {                                                                                \
        SHARED u32 tile[256];                                                                                \
        u32 got = 0, start = lds_address(tile);                                                              \
        asm volatile(                                                                                        \
            WAIT "s_mov_b32 m0, %[to]\ns_nop 0\n" code WAIT                                                  \
            : [got] "+&v"(got)                                                                               \
            : [from] "v"(in + THREAD), [to] "s"(uniform(start + 4 * THREAD)), [at] "v"(start + 4 * (thread)) \
            : "memory");                                                                                     \
        out[THREAD] = got;                                                                                   \
    }

SPELLED(no_wait, THREAD, FILL(0) READ(0))
SPELLED(older_of_two, THREAD, FILL(0) FILL(512) "s_waitcnt vmcnt(1)\n" READ(0))
SPELLED(newer_of_two, THREAD, FILL(0) FILL(512) "s_waitcnt vmcnt(1)\n" READ(512))
SPELLED(overwrite, THREAD, FILL(0) "ds_write_b32 %[at], %[got]\n")
SPELLED(wait_then_barrier, 127 - THREAD, FILL(0) WAIT "s_barrier\n" READ(0))
SPELLED(no_barrier, 127 - THREAD, FILL(0) WAIT READ(0))
SPELLED(barrier_then_wait, 127 - THREAD, FILL(0) "s_barrier\n" WAIT READ(0))
// The first 64 threads end with no wait, and the others then read their words.
SPELLED(ends_unwaited, THREAD % 64,
        FILL(0) "s_cmp_lt_u32 %[to], 256\ns_cbranch_scc0 1\ns_endpgm\n" WAIT "s_barrier\n" READ(0))
SPELLED(past_the_end, THREAD, FILL(1000))
#endif

KERNEL
unwritten(u32* out, u32*, u32* fresh) {
    SHARED u32 tile[64];
    clear(tile, 64);
    __builtin_amdgcn_global_load_lds(fresh + THREAD, (LDS u32*)tile, 4, 0, 0);
    dump(out, tile, 64);
}
