// For hiprtc without ROCm: the common functions of <math.h>, as series in double precision. Single precision
// rounds those. The last digits may differ from those of ROCm's device library.

namespace __rtc {
constexpr double PI = 0x1.921fb54442d18p1, LN2 = 0x1.62e42fefa39efp-1, LN2_REST = 0x1.abc9e3b39803fp-56;
constexpr double LOG2E = 0x1.71547652b82fep0, LN10 = 0x1.26bb1bbb55516p1, INFINITE = __builtin_inf();

// e^x - 1, for x up to ln(2) / 2.
__RTC_INLINE double small_expm1(double x) {
    double sum = 1;
    for (int k = 14; k > 1; --k) {
        sum = 1 + x * (1.0 / k) * sum;
    }
    return x * sum;
}

// 2^whole * e^rest, where `whole` is an integer of any size.
__RTC_INLINE double scaled_exp(double whole, double rest) {
    return whole > 2000    ? INFINITE
           : whole < -2000 ? 0
                           : __builtin_ldexp(1 + small_expm1(rest), whole == whole ? int(whole) : 0);
}

// The sum of x * step^k / (2k + 1): atanh(x) if `step` is x^2, and atan(x) if it is -x^2. For x up to 0.2.
__RTC_INLINE double odd_series(double x, double step) {
    double sum = 0;
    for (int k = 12; k > 0; --k) {
        sum = (sum + 1.0 / (2 * k + 1)) * step;
    }
    return x + x * sum;
}

// ln(x) is the result plus `exponent` * ln(2).
__RTC_INLINE double split_log(double x, int& exponent) {
    double mantissa = __builtin_frexp(x, &exponent);
    if (!(x > 0 && x < INFINITE)) {
        exponent = 0;
        return x == 0 ? -INFINITE : x < 0 ? __builtin_nan("") : x;
    }
    if (mantissa < 0.7071) {
        mantissa *= 2, --exponent;
    }
    const double ratio = (mantissa - 1) / (mantissa + 1);
    return 2 * odd_series(ratio, ratio * ratio);
}

// Adds what rounding drops to `lost`.
__RTC_INLINE double add_exactly(double a, double b, double& lost) {
    const double sum = a + b, part = sum - a;
    lost += (a - (sum - part)) + (b - part);
    return sum;
}

// sin(x + quarters * pi / 2), for x that is not negative.
__RTC_INLINE double turned_sine(double x, int quarters) {
#pragma clang fp contract(off)
    if (!(x <= PI / 4)) {
        // The instruction gives the three stretches of 2 / pi that matter for an argument of this size.
        const double scaled = x >= 0x1p945 ? x * 0x1p-128 : x;
        double turns = 0, lost = 0;
        for (int stretch = 0; stretch < 3; ++stretch) {
            const double factor = __builtin_amdgcn_trig_preop(x, stretch), high = scaled * factor;
            const double parts[] = {high, __builtin_fma(scaled, factor, -high)};
            for (const double part : parts) {
                turns = add_exactly(turns, part - 4 * __builtin_rint(part / 4), lost);
                const double whole = turns == turns ? __builtin_rint(turns) : 0;
                quarters += int(whole), turns -= whole;
            }
        }
        x = (turns + lost) * (PI / 2);
    }
    double sine = 1, cosine = 1;
    for (int k = 18; k > 0; k -= 2) {
        sine = 1 - x * x * (1.0 / (k * (k + 1))) * sine;
        cosine = 1 - x * x * (1.0 / (k * (k - 1))) * cosine;
    }
    return (quarters & 1 ? cosine : x * sine) * (quarters & 2 ? -1 : 1);
}
} // namespace __rtc

__RTC_INLINE double exp(double x) {
    const double whole = __builtin_rint(x * __rtc::LOG2E);
    return __rtc::scaled_exp(whole, fma(-whole, __rtc::LN2_REST, fma(-whole, __rtc::LN2, x)));
}
__RTC_INLINE double log(double x) {
    int exponent;
    const double rest = __rtc::split_log(x, exponent);
    return fma(exponent, __rtc::LN2, rest);
}
__RTC_INLINE double log2(double x) {
    int exponent;
    const double rest = __rtc::split_log(x, exponent);
    return fma(rest, __rtc::LOG2E, exponent);
}
__RTC_INLINE double atan(double x) {
    double small = fabs(x) > 1 ? 1 / fabs(x) : fabs(x);
    const bool is_halved = small > 0.2;
    for (int halving = 0; is_halved && halving < 2; ++halving) {
        small /= 1 + sqrt(1 + small * small);
    }
    const double angle = (is_halved ? 4 : 1) * __rtc::odd_series(small, -small * small);
    return __builtin_copysign(fabs(x) > 1 ? __rtc::PI / 2 - angle : angle, x);
}
__RTC_INLINE double atan2(double y, double x) {
    const double angle = y == 0 && x == x ? 0 : fabs(y) == fabs(x) ? __rtc::PI / 4 : atan(fabs(y / x));
    return __builtin_copysign(__builtin_signbit(x) ? __rtc::PI - angle : angle, y);
}
__RTC_INLINE double pow(double x, double y) {
    const bool is_whole = y == floor(y);
    if (is_whole && y >= 0 && y <= 16) {
        double product = 1;
        for (int left = y; left--;) {
            product *= x;
        }
        return product;
    }
    int exponent;
    const double rest = __rtc::split_log(is_whole || x == -__rtc::INFINITE ? fabs(x) : x, exponent);
    const double rough = y * fma(rest, __rtc::LOG2E, exponent), whole = __builtin_rint(rough);
    const double size = rest == 0 && exponent == 0
                            ? 1
                            : __rtc::scaled_exp(whole, fma(y, rest, fma(y, exponent, -whole) * __rtc::LN2));
    return is_whole && y / 2 != floor(y / 2) ? __builtin_copysign(size, x) : size;
}
__RTC_INLINE double erf(double x) {
    if (!(fabs(x) < 6)) {
        return x == x ? __builtin_copysign(1, x) : x;
    }
    double sum = x, term = x;
    for (int odd = 3; fabs(term) > 0x1p-55 * fabs(sum); odd += 2) {
        sum += term *= 2 * x * x / odd;
    }
    return fmax(-1, fmin(1, sum * exp(-x * x) * (2 / sqrt(__rtc::PI))));
}
// Each step is exact.
__RTC_INLINE double fmod(double x, double y) {
    if (!(fabs(x) < __rtc::INFINITE && fabs(y) > 0)) {
        return __builtin_nan("");
    }
    double rest = fabs(x);
    for (int own, other; rest >= fabs(y);) {
        const bool is_smaller = __builtin_frexp(rest, &own) < __builtin_frexp(fabs(y), &other);
        rest -= __builtin_ldexp(fabs(y), own - other - is_smaller);
    }
    return __builtin_copysign(rest, x);
}
__RTC_INLINE double hypot(double x, double y) {
    int exponent = 0;
    const double larger = fmax(fabs(x), fabs(y));
    __builtin_frexp(larger, &exponent);
    x = __builtin_ldexp(x, -exponent), y = __builtin_ldexp(y, -exponent);
    return larger == __rtc::INFINITE ? larger : __builtin_ldexp(sqrt(x * x + y * y), exponent);
}
__RTC_INLINE double log1p(double x) {
    const double sum = 1 + x;
    return sum == 1 || sum == __rtc::INFINITE ? x : log(sum) * (x / (sum - 1));
}
__RTC_INLINE double cbrt(double x) {
    const double root = __builtin_copysign(pow(fabs(x), 1.0 / 3), x);
    return x == 0 || fabs(x) == __rtc::INFINITE ? x : root - (root - x / (root * root)) / 3;
}

// clang-format off
__RTC_IS(double exp2(double x), __rtc::scaled_exp(__builtin_rint(x), (x - __builtin_rint(x)) * __rtc::LN2))
__RTC_IS(double exp10(double x), pow(10, x))
__RTC_IS(double expm1(double x), fabs(x) < __rtc::LN2 / 2 ? __rtc::small_expm1(x) : exp(x) - 1)
__RTC_IS(double log10(double x), log(x) / __rtc::LN10)
__RTC_IS(double sin(double x), __rtc::turned_sine(fabs(x), __builtin_signbit(x) ? 2 : 0))
__RTC_IS(double cos(double x), __rtc::turned_sine(fabs(x), 1))
__RTC_IS(double tan(double x), sin(x) / cos(x))
__RTC_IS(double asin(double x), atan2(x, sqrt((1 - x) * (1 + x))))
__RTC_IS(double acos(double x), atan2(sqrt((1 - x) * (1 + x)), x))
__RTC_IS(double sinh(double x), fabs(x) > 40 ? __builtin_copysign(exp(fabs(x) / 2) / 2, x) * exp(fabs(x) / 2) : (expm1(x) - expm1(-x)) / 2)
__RTC_IS(double cosh(double x), fabs(x) > 40 ? fabs(sinh(x)) : (exp(x) + exp(-x)) / 2)
__RTC_IS(double tanh(double x), __builtin_copysign(expm1(-2 * fabs(x)) / (expm1(-2 * fabs(x)) + 2), x))
__RTC_IS(double rsqrt(double x), 1 / sqrt(x))
__RTC_IS(double rint(double x), __builtin_rint(x))
__RTC_IS(double nearbyint(double x), __builtin_rint(x))
__RTC_IS(double round(double x), __builtin_round(x))
__RTC_IS(double trunc(double x), __builtin_trunc(x))
__RTC_IS(double copysign(double x, double y), __builtin_copysign(x, y))
__RTC_IS(double ldexp(double x, int exponent), __builtin_ldexp(x, exponent))
__RTC_IS(float ldexpf(float x, int exponent), __builtin_ldexpf(x, exponent))
__RTC_IS(double frexp(double x, int* exponent), __builtin_frexp(x, exponent))
__RTC_IS(float frexpf(float x, int* exponent), __builtin_frexpf(x, exponent))
__RTC_IS(void sincos(double x, double* sine, double* cosine), void(*sine = sin(x)), void(*cosine = cos(x)))
__RTC_IS(void sincosf(float x, float* sine, float* cosine), void(*sine = sin(double(x))), void(*cosine = cos(double(x))))
__RTC_IS(bool isnan(double x), __builtin_isnan(x))
__RTC_IS(bool isinf(double x), __builtin_isinf(x))
__RTC_IS(bool isfinite(double x), __builtin_isfinite(x))
__RTC_IS(bool signbit(double x), __builtin_signbit(x))
__RTC_IS(int abs(int x), __builtin_abs(x))
__RTC_IS(long abs(long x), __builtin_labs(x))
__RTC_IS(long long abs(long long x), __builtin_llabs(x))
__RTC_IS(float abs(float x), fabsf(x))
__RTC_IS(double abs(double x), fabs(x))
__RTC_IS(long labs(long x), abs(x))
__RTC_IS(long long llabs(long long x), abs(x))

// An overload for exactly `float`, so that integers still mean double precision.
#define __RTC_OVERLOAD template <class T, class = typename __rtc_if<__is_same(T, float)>::type>
#define __RTC_OVERLOAD_1(name) __RTC_OVERLOAD __RTC_IS(float name(T x), name##f(x))
#define __RTC_OVERLOAD_2(name) __RTC_OVERLOAD __RTC_IS(float name(T x, T y), name##f(x, y))
#define __RTC_SINGLE_1(name) __RTC_IS(float name##f(float x), name(double(x))) __RTC_OVERLOAD_1(name)
#define __RTC_SINGLE_2(name) __RTC_IS(float name##f(float x, float y), name(double(x), double(y))) __RTC_OVERLOAD_2(name)
__RTC_OVERLOAD_1(fabs) __RTC_OVERLOAD_1(sqrt) __RTC_OVERLOAD_1(floor) __RTC_OVERLOAD_1(ceil)
__RTC_OVERLOAD_2(fmin) __RTC_OVERLOAD_2(fmax) __RTC_OVERLOAD __RTC_IS(float fma(T x, T y, T z), fmaf(x, y, z))
__RTC_SINGLE_1(exp) __RTC_SINGLE_1(exp2) __RTC_SINGLE_1(exp10) __RTC_SINGLE_1(expm1) __RTC_SINGLE_1(erf)
__RTC_SINGLE_1(log) __RTC_SINGLE_1(log2) __RTC_SINGLE_1(log10) __RTC_SINGLE_1(log1p) __RTC_SINGLE_1(cbrt)
__RTC_SINGLE_1(sin) __RTC_SINGLE_1(cos) __RTC_SINGLE_1(tan) __RTC_SINGLE_1(asin) __RTC_SINGLE_1(acos)
__RTC_SINGLE_1(atan) __RTC_SINGLE_1(sinh) __RTC_SINGLE_1(cosh) __RTC_SINGLE_1(tanh) __RTC_SINGLE_1(rsqrt)
__RTC_SINGLE_1(rint) __RTC_SINGLE_1(nearbyint) __RTC_SINGLE_1(round) __RTC_SINGLE_1(trunc)
__RTC_SINGLE_2(pow) __RTC_SINGLE_2(atan2) __RTC_SINGLE_2(fmod) __RTC_SINGLE_2(hypot) __RTC_SINGLE_2(copysign)

// The fast forms are the hardware's own instructions.
__RTC_IS(float __expf(float x), __builtin_amdgcn_exp2f(x * float(__rtc::LOG2E)))
__RTC_IS(float __exp10f(float x), __builtin_amdgcn_exp2f(x * float(__rtc::LOG2E * __rtc::LN10)))
__RTC_IS(float __log2f(float x), __builtin_amdgcn_logf(x))
__RTC_IS(float __logf(float x), __builtin_logf(x))
__RTC_IS(float __log10f(float x), __builtin_log10f(x))
__RTC_IS(float __sinf(float x), __builtin_sinf(x))
__RTC_IS(float __cosf(float x), __builtin_cosf(x))
__RTC_IS(float __tanf(float x), __sinf(x) / __cosf(x))
__RTC_IS(void __sincosf(float x, float* sine, float* cosine), void(*sine = __sinf(x)), void(*cosine = __cosf(x)))
__RTC_IS(float __powf(float x, float y), powf(x, y))
__RTC_IS(float __saturatef(float x), fminf(fmaxf(x, 0), 1))
__RTC_IS(float __fdividef(float x, float y), x / y)
__RTC_IS(float __fadd_rn(float x, float y), x + y)
__RTC_IS(float __fsub_rn(float x, float y), x - y)
__RTC_IS(float __fmul_rn(float x, float y), x * y)
__RTC_IS(float __fdiv_rn(float x, float y), x / y)
__RTC_IS(float __fmaf_rn(float x, float y, float z), fmaf(x, y, z))
__RTC_IS(float __frcp_rn(float x), 1 / x)
__RTC_IS(float __fsqrt_rn(float x), sqrtf(x))
__RTC_IS(float __frsqrt_rn(float x), rsqrtf(x))
    // clang-format on
