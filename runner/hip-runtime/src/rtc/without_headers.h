// What hiprtc supplies when the toolchain has no ROCm: the core of the HIP language, on clang's builtins.
// Kernel suites get it too, and for NVIDIA targets as well. hiprtc adds the other headers of this folder.

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __RTC_INLINE __device__ __forceinline__

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;

struct dim3 {
    unsigned x, y, z;
    __host__ __device__ constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

#define __RTC_COORDINATES(name, along_x, along_y, along_z)                                                   \
    struct __rtc_##name {                                                                                    \
        __declspec(property(get = get_x)) unsigned x;                                                        \
        __declspec(property(get = get_y)) unsigned y;                                                        \
        __declspec(property(get = get_z)) unsigned z;                                                        \
        static __RTC_INLINE unsigned get_x() {                                                               \
            return along_x;                                                                                  \
        }                                                                                                    \
        static __RTC_INLINE unsigned get_y() {                                                               \
            return along_y;                                                                                  \
        }                                                                                                    \
        static __RTC_INLINE unsigned get_z() {                                                               \
            return along_z;                                                                                  \
        }                                                                                                    \
        __RTC_INLINE operator dim3() const {                                                                 \
            return {x, y, z};                                                                                \
        }                                                                                                    \
    };                                                                                                       \
    static constexpr __device__ __rtc_##name name = {};
#define __RTC_AXES(name, what)                                                                               \
    __RTC_COORDINATES(name, __RTC_GET(what, x), __RTC_GET(what, y), __RTC_GET(what, z))

#ifdef __NVPTX__
#define __launch_bounds__(most, ...) __attribute__((launch_bounds(most)))
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __RTC_GET(what, axis) __nvvm_read_ptx_sreg_##what##_##axis()
__RTC_AXES(threadIdx, tid)
__RTC_AXES(blockIdx, ctaid)
__RTC_AXES(blockDim, ntid)
__RTC_AXES(gridDim, nctaid)
static constexpr int warpSize = 32;

__RTC_INLINE void __threadfence_block() {
    __nvvm_membar_cta();
}
__RTC_INLINE void __threadfence() {
    __nvvm_membar_gl();
}
__RTC_INLINE void __threadfence_system() {
    __nvvm_membar_sys();
}
__RTC_INLINE unsigned __lane_id() {
    return __nvvm_read_ptx_sreg_laneid();
}
// As on AMD GPUs, the lanes that have come here together take part.
__RTC_INLINE unsigned long long __ballot(int vote) {
    return __nvvm_vote_ballot_sync(__nvvm_activemask(), vote);
}
__RTC_INLINE int __rtc_read_lane(int word, int lane) {
    return __nvvm_shfl_sync_idx_i32(__nvvm_activemask(), word, lane, warpSize - 1);
}
#else
#define __HIP_PLATFORM_AMD__ 1
#define __launch_bounds__(most, ...) __attribute__((amdgpu_flat_work_group_size(1, most)))
#define __RTC_GET(what, axis) __builtin_amdgcn_##what##_##axis()
#define __RTC_GROUPS(axis) (__RTC_GET(grid_size, axis) - 1) / __RTC_GET(workgroup_size, axis) + 1
__RTC_AXES(threadIdx, workitem_id)
__RTC_AXES(blockIdx, workgroup_id)
__RTC_AXES(blockDim, workgroup_size)
__RTC_COORDINATES(gridDim, __RTC_GROUPS(x), __RTC_GROUPS(y), __RTC_GROUPS(z))
static constexpr int warpSize = __AMDGCN_WAVEFRONT_SIZE;

__RTC_INLINE void __threadfence_block() {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}
__RTC_INLINE void __threadfence() {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
}
__RTC_INLINE void __threadfence_system() {
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
}
__RTC_INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__RTC_INLINE unsigned __lane_id() {
    return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
}
__RTC_INLINE unsigned long long __ballot(int vote) {
    return __builtin_amdgcn_ballot_w64(vote);
}
__RTC_INLINE int __rtc_read_lane(int word, int lane) {
    return __builtin_amdgcn_ds_bpermute(4 * lane, word);
}
#endif

#define __RTC_MAKERS(name, T)                                                                                \
    __RTC_INLINE name##2 make_##name##2(T x, T y) {                                                          \
        return {x, y};                                                                                       \
    }                                                                                                        \
    __RTC_INLINE name##3 make_##name##3(T x, T y, T z) {                                                     \
        return {x, y, z};                                                                                    \
    }                                                                                                        \
    __RTC_INLINE name##4 make_##name##4(T x, T y, T z, T w) {                                                \
        return {x, y, z, w};                                                                                 \
    }
// hiprtc has vectors with operators in place of these.
#ifndef __HIPCC_RTC__
#define __RTC_VECTORS(name, T)                                                                               \
    struct alignas(2 * sizeof(T)) name##2 {                                                                  \
        T x, y;                                                                                              \
    };                                                                                                       \
    struct name##3 {                                                                                         \
        T x, y, z;                                                                                           \
    };                                                                                                       \
    struct alignas(4 * sizeof(T)) name##4 {                                                                  \
        T x, y, z, w;                                                                                        \
    };                                                                                                       \
    __RTC_MAKERS(name, T)
__RTC_VECTORS(int, int)
__RTC_VECTORS(uint, unsigned)
__RTC_VECTORS(float, float)
__RTC_VECTORS(double, double)
#endif

__RTC_INLINE unsigned long long __activemask() {
    return __ballot(1);
}
__RTC_INLINE int __any(int vote) {
    return __ballot(vote) != 0;
}
__RTC_INLINE int __all(int vote) {
    return __ballot(!vote) == 0;
}

template <class T> __RTC_INLINE T __shfl(T value, int lane, int width = warpSize) {
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(T));
    const int source = (__lane_id() & -width) | (lane & (width - 1));
    for (int& word : words) {
        word = __rtc_read_lane(word, source);
    }
    __builtin_memcpy(&value, words, sizeof(T));
    return value;
}
// A lane whose source lies outside its group of `width` keeps its own value.
template <class T> __RTC_INLINE T __rtc_shuffle(T value, unsigned source, int width) {
    return __shfl(value, (source ^ __lane_id()) < unsigned(width) ? source : __lane_id(), width);
}
template <class T> __RTC_INLINE T __shfl_up(T value, unsigned by, int width = warpSize) {
    return __rtc_shuffle(value, __lane_id() - by, width);
}
template <class T> __RTC_INLINE T __shfl_down(T value, unsigned by, int width = warpSize) {
    return __rtc_shuffle(value, __lane_id() + by, width);
}
template <class T> __RTC_INLINE T __shfl_xor(T value, int mask, int width = warpSize) {
    const unsigned source = __lane_id() ^ mask;
    return __shfl(value, source <= (__lane_id() | (width - 1)) ? source : __lane_id());
}

// Only the pointer decides the type, so that `atomicAdd(unsigned_pointer, 1)` compiles.
template <class T> struct __rtc_same {
    typedef T type;
};
#define __RTC_ATOMIC(name, operation)                                                                        \
    template <class T> __RTC_INLINE T name(T* place, typename __rtc_same<T>::type value) {                   \
        return __hip_atomic_##operation(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);           \
    }
__RTC_ATOMIC(atomicAdd, fetch_add)
__RTC_ATOMIC(atomicSub, fetch_sub)
__RTC_ATOMIC(atomicMin, fetch_min)
__RTC_ATOMIC(atomicMax, fetch_max)
__RTC_ATOMIC(atomicAnd, fetch_and)
__RTC_ATOMIC(atomicOr, fetch_or)
__RTC_ATOMIC(atomicXor, fetch_xor)
__RTC_ATOMIC(atomicExch, exchange)
template <class T>
__RTC_INLINE T atomicCAS(T* place, typename __rtc_same<T>::type expected,
                         typename __rtc_same<T>::type value) {
    __hip_atomic_compare_exchange_strong(place, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_AGENT);
    return expected;
}

__RTC_INLINE unsigned __popc(unsigned bits) {
    return __builtin_popcount(bits);
}
__RTC_INLINE unsigned __popcll(unsigned long long bits) {
    return __builtin_popcountll(bits);
}
__RTC_INLINE unsigned __ffs(unsigned bits) {
    return __builtin_ffs(bits);
}
__RTC_INLINE unsigned __ffsll(unsigned long long bits) {
    return __builtin_ffsll(bits);
}
__RTC_INLINE int __clz(unsigned bits) {
    return bits ? __builtin_clz(bits) : 32;
}
__RTC_INLINE int __clzll(unsigned long long bits) {
    return bits ? __builtin_clzll(bits) : 64;
}
__RTC_INLINE unsigned __brev(unsigned bits) {
    return __builtin_bitreverse32(bits);
}
__RTC_INLINE int __float_as_int(float value) {
    return __builtin_bit_cast(int, value);
}
__RTC_INLINE unsigned __float_as_uint(float value) {
    return __builtin_bit_cast(unsigned, value);
}
__RTC_INLINE float __int_as_float(int bits) {
    return __builtin_bit_cast(float, bits);
}
__RTC_INLINE float __uint_as_float(unsigned bits) {
    return __builtin_bit_cast(float, bits);
}

#define __RTC_MATH(T, suffix)                                                                                \
    __RTC_INLINE T fabs##suffix(T x) {                                                                       \
        return __builtin_fabs##suffix(x);                                                                    \
    }                                                                                                        \
    __RTC_INLINE T sqrt##suffix(T x) {                                                                       \
        return __builtin_sqrt##suffix(x);                                                                    \
    }                                                                                                        \
    __RTC_INLINE T floor##suffix(T x) {                                                                      \
        return __builtin_floor##suffix(x);                                                                   \
    }                                                                                                        \
    __RTC_INLINE T ceil##suffix(T x) {                                                                       \
        return __builtin_ceil##suffix(x);                                                                    \
    }                                                                                                        \
    __RTC_INLINE T fmin##suffix(T x, T y) {                                                                  \
        return __builtin_fmin##suffix(x, y);                                                                 \
    }                                                                                                        \
    __RTC_INLINE T fmax##suffix(T x, T y) {                                                                  \
        return __builtin_fmax##suffix(x, y);                                                                 \
    }                                                                                                        \
    __RTC_INLINE T fma##suffix(T x, T y, T z) {                                                              \
        return __builtin_fma##suffix(x, y, z);                                                               \
    }
__RTC_MATH(float, f)
__RTC_MATH(double, )
template <class A, class B> __RTC_INLINE auto min(A a, B b) -> decltype(a + b) {
    return b < a ? b : a;
}
template <class A, class B> __RTC_INLINE auto max(A a, B b) -> decltype(a + b) {
    return a < b ? b : a;
}
