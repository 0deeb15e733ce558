// Precedes the source in the diagnosis build. clang's checks call the handlers below, which leave marks for
// the emulator and then go on. A mark is an `s_nop`, so a GPU would pass over it.
#if !defined(__ASSEMBLER__) && !defined(__GFXMATRIX_HANDLER)

#if defined(__HIP_DEVICE_COMPILE__) && defined(__AMDGCN__)
#define __GFXMATRIX_INLINE __attribute__((device, always_inline, nodebug)) inline
#define __GFXMATRIX_HANDLER(check, mark)                                                                     \
    extern "C" __attribute__((used)) __GFXMATRIX_INLINE void __ubsan_handle_##check##_minimal() {            \
        __asm__ volatile("s_nop " #mark);                                                                    \
    }

// In vector registers, each half of a mask has instructions of its own, which the emulator can count.
__GFXMATRIX_INLINE unsigned long __gfxmatrix_ballot(unsigned long mask) {
    if (__builtin_amdgcn_wavefrontsize() == 64) {
        __asm__ volatile("s_nop 0x6500" : "+{v[0:1]}"(mask));
    }
    return mask;
}

__GFXMATRIX_INLINE int __gfxmatrix_shuffle(int address, __attribute__((maybe_undef)) int value) {
    if (__builtin_amdgcn_wavefrontsize() == 64) {
        __asm__ volatile("s_nop 0x6600" : : "{v0}"(address));
    }
    return __builtin_amdgcn_ds_bpermute(address, value);
}

#define __builtin_amdgcn_ballot_w64(...) __gfxmatrix_ballot(__builtin_amdgcn_ballot_w64(__VA_ARGS__))
#define __builtin_amdgcn_uicmp(...) __gfxmatrix_ballot(__builtin_amdgcn_uicmp(__VA_ARGS__))
#define __builtin_amdgcn_read_exec() __gfxmatrix_ballot(__builtin_amdgcn_read_exec())
#define __builtin_amdgcn_ds_bpermute(...) __gfxmatrix_shuffle(__VA_ARGS__)

// The same flags reach a program's host code, which is not ours to judge.
#elif defined(__cplusplus)
#define __GFXMATRIX_HANDLER(check, mark)                                                                     \
    extern "C" __attribute__((weak)) void __ubsan_handle_##check##_minimal() {}
#else
#define __GFXMATRIX_HANDLER(check, mark)                                                                     \
    __attribute__((weak)) void __ubsan_handle_##check##_minimal(void) {}
#endif

__GFXMATRIX_HANDLER(shift_out_of_bounds, 0x6100)
__GFXMATRIX_HANDLER(add_overflow, 0x6200)
__GFXMATRIX_HANDLER(sub_overflow, 0x6200)
__GFXMATRIX_HANDLER(mul_overflow, 0x6200)
__GFXMATRIX_HANDLER(negate_overflow, 0x6200)
__GFXMATRIX_HANDLER(divrem_overflow, 0x6200)
__GFXMATRIX_HANDLER(out_of_bounds, 0x6300)
__GFXMATRIX_HANDLER(implicit_conversion, 0x6400)
#endif
