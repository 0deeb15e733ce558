// For hiprtc without ROCm: the intrinsics beyond the core of the language.

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];

// Defines a function that is one expression.
#define __RTC_IS(signature, ...)                                                                             \
    __RTC_INLINE signature {                                                                                 \
        return __VA_ARGS__;                                                                                  \
    }

// clang-format off
__RTC_IS(void* memcpy(void* to, const void* from, size_t bytes), __builtin_memcpy(to, from, bytes))
__RTC_IS(void* memset(void* to, int byte, size_t bytes), __builtin_memset(to, byte, bytes))
__RTC_IS(void abort(), __builtin_trap())
__RTC_IS(long long clock64(), __builtin_readcyclecounter())
__RTC_IS(clock_t clock(), clock64())
template <class T> __RTC_IS(T __ldg(const T* place), *place)

__RTC_IS(ullong __brevll(ullong bits), __builtin_bitreverse64(bits))
__RTC_IS(int __mul24(int a, int b), uint(int(uint(a) << 8) >> 8) * uint(int(uint(b) << 8) >> 8))
__RTC_IS(uint __umul24(uint a, uint b), (a & 0xffffff) * (b & 0xffffff))
__RTC_IS(int __mulhi(int a, int b), (long)a * b >> 32)
__RTC_IS(uint __umulhi(uint a, uint b), (ulong)a * b >> 32)
__RTC_IS(long long __mul64hi(long long a, long long b), (__int128)a * b >> 64)
__RTC_IS(ullong __umul64hi(ullong a, ullong b), (unsigned __int128)a * b >> 64)
__RTC_IS(uint __funnelshift_l(uint low, uint high, uint by), ((ulong)high << 32 | low) << (by & 31) >> 32)
__RTC_IS(uint __funnelshift_r(uint low, uint high, uint by), ((ulong)high << 32 | low) >> (by & 31))
__RTC_IS(long long __double_as_longlong(double value), __builtin_bit_cast(long long, value))
__RTC_IS(double __longlong_as_double(long long bits), __builtin_bit_cast(double, bits))
__RTC_IS(int __double2hiint(double value), __double_as_longlong(value) >> 32)
__RTC_IS(int __double2loint(double value), __double_as_longlong(value))
__RTC_IS(double __hiloint2double(int high, int low), __longlong_as_double((ulong)high << 32 | uint(low)))
__RTC_IS(int __float2int_rn(float value), __builtin_rintf(value))
__RTC_IS(int __float2int_rz(float value), value)
__RTC_IS(int __float2int_rd(float value), __builtin_floorf(value))
__RTC_IS(int __float2int_ru(float value), __builtin_ceilf(value))
__RTC_IS(float __int2float_rn(int value), value)
__RTC_IS(float __uint2float_rn(uint value), value)

__RTC_IS(ullong __lanemask_eq(), 1ull << __lane_id())
__RTC_IS(ullong __lanemask_lt(), __lanemask_eq() - 1)
__RTC_IS(ullong __lanemask_gt(), ~1ull << __lane_id() & ~0ull >> (64 - warpSize))
__RTC_IS(ullong __ballot64(int vote), __ballot(vote))
__RTC_IS(ullong __ballot_sync(ullong lanes, int vote), __ballot(vote) & lanes)
__RTC_IS(int __any_sync(ullong lanes, int vote), __ballot_sync(lanes, vote) != 0)
__RTC_IS(int __all_sync(ullong lanes, int vote), __ballot_sync(lanes, !vote) == 0)
template <class T, class... A> __RTC_IS(T __shfl_sync(ullong, T value, A... rest), __shfl(value, rest...))
template <class T, class... A> __RTC_IS(T __shfl_up_sync(ullong, T value, A... rest), __shfl_up(value, rest...))
template <class T, class... A> __RTC_IS(T __shfl_down_sync(ullong, T value, A... rest), __shfl_down(value, rest...))
template <class T, class... A> __RTC_IS(T __shfl_xor_sync(ullong, T value, A... rest), __shfl_xor(value, rest...))

__RTC_IS(uint atomicInc(uint* place, uint most), __builtin_amdgcn_atomic_inc32(place, most, __ATOMIC_RELAXED, "agent"))
__RTC_IS(uint atomicDec(uint* place, uint most), __builtin_amdgcn_atomic_dec32(place, most, __ATOMIC_RELAXED, "agent"))
template <class T> __RTC_IS(T unsafeAtomicAdd(T* place, __RTC_SCALAR value), atomicAdd(place, value))
template <class T> __RTC_IS(T safeAtomicAdd(T* place, __RTC_SCALAR value), atomicAdd(place, value))
// clang-format on

#define __RTC_SYSTEM_ATOMIC(name, operation)                                                                 \
    template <class T> __RTC_INLINE T name##_system(T* place, __RTC_SCALAR value) {                          \
        return __hip_atomic_##operation(place, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM);          \
    }
                                        __RTC_SYSTEM_ATOMIC(atomicAdd, fetch_add) __RTC_SYSTEM_ATOMIC(
                                            atomicSub, fetch_sub) __RTC_SYSTEM_ATOMIC(atomicMin, fetch_min)
                                            __RTC_SYSTEM_ATOMIC(atomicMax, fetch_max)
                                                __RTC_SYSTEM_ATOMIC(atomicAnd, fetch_and)
                                                    __RTC_SYSTEM_ATOMIC(atomicOr, fetch_or)
                                                        __RTC_SYSTEM_ATOMIC(atomicXor, fetch_xor)
                                                            __RTC_SYSTEM_ATOMIC(atomicExch,
                                                                                exchange) template <class T>
                                                            __RTC_INLINE T
    atomicCAS_system(T* place, __RTC_SCALAR expected, __RTC_SCALAR value) {
    __hip_atomic_compare_exchange_strong(place, &expected, value, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                         __HIP_MEMORY_SCOPE_SYSTEM);
    return expected;
}

__RTC_INLINE uint __byte_perm(uint low, uint high, uint choices) {
    uint bytes = 0;
    for (int at = 0; at < 4; ++at) {
        bytes |= uint(((ulong)high << 32 | low) >> 8 * (choices >> 4 * at & 7) & 0xff) << 8 * at;
    }
    return bytes;
}

__RTC_INLINE void __syncwarp(ullong = ~0ull) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__RTC_INLINE int __syncthreads_count(int vote) {
    __shared__ int count;
    if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) {
        count = 0;
    }
    __syncthreads();
    atomicAdd(&count, vote != 0);
    __syncthreads();
    const int total = count;
    // The next call clears it.
    __syncthreads();
    return total;
}
__RTC_IS(int __syncthreads_or(int vote), __syncthreads_count(vote) != 0)
__RTC_IS(int __syncthreads_and(int vote), __syncthreads_count(!vote) == 0)
