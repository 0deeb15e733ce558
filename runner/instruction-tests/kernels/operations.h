// Operations for generated programs, guarded so that every input has one defined result.
#pragma once
#include "twin.h"

using u8x4 = Vector<u8, 4>;
using u16x2 = Vector<u16, 2>;
using i16x2 = Vector<i16, 2>;
using i16x4 = Vector<i16, 4>;
using u32x2 = Vector<u32, 2>;
using f16x2 = Vector<f16, 2>;
using f16x4 = Vector<f16, 4>;
using f32x2 = Vector<f32, 2>;

#define OPERATION template <class T> DEVICE static T
template <class T> constexpr u32 bits = 8 * sizeof(T);

OPERATION divisor(T a) {
    return a == 0 || a == T(-1) ? T(7) : a;
}
OPERATION least(T a, T b) {
    return a < b ? a : b;
}
OPERATION most(T a, T b) {
    return a > b ? a : b;
}
OPERATION distance(T a, T b) {
    return a > b ? T(a - b) : T(b - a);
}
OPERATION blend(T mask, T a, T b) {
    return (mask & a) | (~mask & b);
}
OPERATION majority(T a, T b, T c) {
    return (a & b) | (c & (a | b));
}
OPERATION high_product(T a, T b) {
    return sizeof(T) < 8 ? T(i64(a) * i64(b) >> bits<T> % 64) : T(i128(a) * b >> 64);
}

#define CHECKED(name)                                                                                        \
    OPERATION name##_or(T a, T b, T otherwise) {                                                             \
        return __builtin_##name##_overflow(a, b, &a) ? otherwise : a;                                        \
    }
CHECKED(add)
CHECKED(sub)
CHECKED(mul)

// Scalars narrower than int would be promoted before they saturate.
OPERATION add_saturated(T a, T b) {
    return __builtin_elementwise_add_sat(Vector<T, 1>(a), Vector<T, 1>(b)).x;
}
OPERATION sub_saturated(T a, T b) {
    return __builtin_elementwise_sub_sat(Vector<T, 1>(a), Vector<T, 1>(b)).x;
}

template <class T, class Float> DEVICE static T to_integer(Float a) {
    constexpr bool is_signed = T(-1) < 0;
    constexpr f64 end = f64(1ul << (bits<T> - 1)) * (is_signed ? 1 : 2);
    return f64(a) < end && f64(a) > (is_signed ? -end : -1) ? T(a) : T(5);
}

// At -O0 with 16-bit registers, clang 22 copies only half of each word before it swaps 64 bits.
DEVICE inline u64 swap_bytes(u64 a) {
    return u64(__builtin_bswap32(a)) << 32 | __builtin_bswap32(a >> 32);
}

// minNum and maxNum may give either zero.
OPERATION plus_zero(T a) {
    return a + T(0);
}
OPERATION sign_source(T a) {
    return a != a ? T(1) : a;
}

OPERATION scaled(T a, i32 power) {
#ifndef __HIP__
    return T(__builtin_ldexp(f64(a), power));
#else
    if constexpr (sizeof a == 2) {
        return __builtin_ldexpf16(a, power);
    }
    if constexpr (sizeof a == 4) {
        return __builtin_ldexpf(a, power);
    }
    return __builtin_ldexp(a, power);
#endif
}

OPERATION mantissa_plus_exponent(T a) {
    i32 exponent = 0;
    if (!__builtin_isfinite(a)) {
        return a;
    }
    T mantissa = sizeof a == 8 ? T(__builtin_frexp(a, &exponent)) : T(__builtin_frexpf(a, &exponent));
    return mantissa + T(exponent);
}

#define ABS __builtin_elementwise_abs
#define FMA __builtin_elementwise_fma
#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define MIN_NUM __builtin_elementwise_minnum
#define MAX_NUM __builtin_elementwise_maxnum
