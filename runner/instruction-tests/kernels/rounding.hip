// f32 arithmetic in each rounding mode. The host's floating-point unit is the reference.
#include "twin.h"

#ifdef __HIP__
#define SET_MODE(mode) "\n s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), " mode "\n s_nop 2\n"
#define ROUNDED(code, expression)                                                                            \
    ({                                                                                                       \
        f32 result;                                                                                          \
        asm volatile(SET_MODE("%4") code SET_MODE("0")                                                       \
                     : "=v"(result)                                                                          \
                     : "v"(a), "v"(b), "v"(c), "n"(mode)                                                     \
                     : "s40", "s41");                                                                        \
        result;                                                                                              \
    })
#else
#include <fenv.h>
constexpr int MODES[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
#define ROUNDED(code, expression)                                                                            \
    ({                                                                                                       \
        fesetround(MODES[mode]);                                                                             \
        volatile f32 result = expression;                                                                    \
        fesetround(FE_TONEAREST);                                                                            \
        result;                                                                                              \
    })
#endif

#if defined(__gfx1151__) || defined(__GFX12__)
#define UNIFORM_PRODUCT                                                                                      \
    "v_readfirstlane_b32 s40, %1\n v_readfirstlane_b32 s41, %2\n"                                            \
    "s_mul_f32 s40, s40, s41\n v_mov_b32 %0, s40"
#else
#define UNIFORM_PRODUCT "v_mul_f32 %0, %1, %2"
#endif

constexpr u32 F32_ROWS = 16 * ROW;

template <int mode> DEVICE void in_mode(const u64* in, u32 thread, Results& put) {
    for (u32 row = 0; row < 7; row++) {
        const u64* words = in + F32_ROWS + row * ROW;
        f32 a = from_bits<f32>(words[thread]), b = from_bits<f32>(words[thread] >> 32),
            c = from_bits<f32>(words[ROW + thread]);
        if (row == 0) {
            b = -a, c = a * a;
        }
        put(ROUNDED("v_add_f32 %0, %1, %2", a + b));
        put(ROUNDED("v_sub_f32 %0, %1, %2", a - b));
        put(ROUNDED("v_subrev_f32 %0, %1, %2", b - a));
        put(ROUNDED("v_mul_f32 %0, %1, %2", a * b));
        put(ROUNDED("v_fma_f32 %0, %1, %2, %3", __builtin_fmaf(a, b, c)));
        a = from_bits<f32>(words[GROUP]), b = from_bits<f32>(words[GROUP + 9]);
        put(ROUNDED(UNIFORM_PRODUCT, a * b));
    }
}

KERNEL
test(const u64* __restrict in, u64* __restrict out, u64) {
    u32 thread = GROUP * GROUP_SIZE + THREAD;
    Results put{out + thread};
    in_mode<1>(in, thread, put);
    in_mode<2>(in, thread, put);
    in_mode<3>(in, thread, put);
}
