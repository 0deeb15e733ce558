// The names of types that hiprtc supplies to every program. ROCm's headers may have declared them already.

namespace __hip_internal {
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
} // namespace __hip_internal

typedef __hip_internal::int8_t int8_t, __hip_int8_t;
typedef __hip_internal::uint8_t uint8_t, __hip_uint8_t;
typedef __hip_internal::int16_t int16_t, __hip_int16_t;
typedef __hip_internal::uint16_t uint16_t, __hip_uint16_t;
typedef __hip_internal::int32_t int32_t, __hip_int32_t;
typedef __hip_internal::uint32_t uint32_t, __hip_uint32_t;
typedef __hip_internal::int64_t __hip_int64_t;
typedef __hip_internal::uint64_t __hip_uint64_t;
// HIP 7 leaves these to the program, which may take them from the C library, where they are `long`.
#if HIP_VERSION_MAJOR < 7
typedef __hip_int64_t int64_t;
typedef __hip_uint64_t uint64_t;
#endif

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;
typedef unsigned long long ullong;
#if !__HIP_NO_STD_DEFS__
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;
namespace std {
using ::clock_t;
using ::ptrdiff_t;
} // namespace std
#endif

#ifndef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition) ((condition) ? (void)0 : __builtin_trap())
#endif
#endif
