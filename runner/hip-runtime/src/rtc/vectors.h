// For hiprtc without ROCm: vectors with their operators, and half precision.

template <class T, unsigned N> struct __rtc_elements;
template <class T> struct __rtc_elements<T, 1> {
    T x;
};
template <class T> struct alignas(2 * sizeof(T)) __rtc_elements<T, 2> {
    T x, y;
};
template <class T> struct __rtc_elements<T, 3> {
    T x, y, z;
};
template <class T> struct alignas(4 * sizeof(T)) __rtc_elements<T, 4> {
    T x, y, z, w;
};

template <bool, class T = void> struct __rtc_if {};
template <class T> struct __rtc_if<true, T> {
    typedef T type;
};

template <class T, unsigned N> struct HIP_vector_type : __rtc_elements<T, N> {
    typedef T value_type;
    HIP_vector_type() = default;
    template <class... U, class = typename __rtc_if<sizeof...(U) == N && (N > 1)>::type>
    __RTC_INLINE constexpr HIP_vector_type(U... values) : __rtc_elements<T, N>{static_cast<T>(values)...} {}
    __RTC_INLINE explicit HIP_vector_type(T value) {
        for (unsigned at = 0; at < N; ++at) {
            (*this)[at] = value;
        }
    }
    __RTC_INLINE T& operator[](unsigned at) {
        return reinterpret_cast<T*>(this)[at];
    }
    __RTC_INLINE const T& operator[](unsigned at) const {
        return reinterpret_cast<const T*>(this)[at];
    }
};

#define __RTC_VECTOR HIP_vector_type<T, N>
#define __RTC_FOR_VECTORS template <class T, unsigned N> __RTC_INLINE
#define __RTC_SCALAR typename __rtc_same<T>::type
// As templates, they give way to operators that a program defines for one type.
#define __RTC_OPERATOR(op)                                                                                   \
    __RTC_FOR_VECTORS __RTC_VECTOR operator op(__RTC_VECTOR a, const __RTC_VECTOR& b) {                      \
        for (unsigned at = 0; at < N; ++at) {                                                                \
            a[at] = a[at] op b[at];                                                                          \
        }                                                                                                    \
        return a;                                                                                            \
    }                                                                                                        \
    __RTC_FOR_VECTORS __RTC_VECTOR operator op(const __RTC_VECTOR& a, __RTC_SCALAR b) {                      \
        return a op __RTC_VECTOR(b);                                                                         \
    }                                                                                                        \
    __RTC_FOR_VECTORS __RTC_VECTOR operator op(__RTC_SCALAR a, const __RTC_VECTOR& b) {                      \
        return __RTC_VECTOR(a) op b;                                                                         \
    }                                                                                                        \
    template <class T, unsigned N, class U>                                                                  \
    __RTC_INLINE __RTC_VECTOR& operator op## = (__RTC_VECTOR & a, const U& b) {                              \
        return a = a op b;                                                                                   \
    }
__RTC_OPERATOR(+)
__RTC_OPERATOR(-)
__RTC_OPERATOR(*)
__RTC_OPERATOR(/)
__RTC_OPERATOR(%)
__RTC_OPERATOR(&)
__RTC_OPERATOR(|)
__RTC_OPERATOR(^)
__RTC_OPERATOR(<<)
__RTC_OPERATOR(>>)
__RTC_FOR_VECTORS __RTC_VECTOR operator-(const __RTC_VECTOR& a) {
    return a * T(-1);
}
__RTC_FOR_VECTORS __RTC_VECTOR operator~(const __RTC_VECTOR& a) {
    return a ^ T(-1);
}
__RTC_FOR_VECTORS bool operator==(const __RTC_VECTOR& a, const __RTC_VECTOR& b) {
    bool is_equal = true;
    for (unsigned at = 0; at < N; ++at) {
        is_equal &= a[at] == b[at];
    }
    return is_equal;
}
__RTC_FOR_VECTORS bool operator!=(const __RTC_VECTOR& a, const __RTC_VECTOR& b) {
    return !(a == b);
}

#define __RTC_VECTORS(name, T)                                                                               \
    typedef HIP_vector_type<T, 1> name##1;                                                                   \
    typedef HIP_vector_type<T, 2> name##2;                                                                   \
    typedef HIP_vector_type<T, 3> name##3;                                                                   \
    typedef HIP_vector_type<T, 4> name##4;                                                                   \
    __RTC_INLINE name##1 make_##name##1(T x) {                                                               \
        return name##1(x);                                                                                   \
    }                                                                                                        \
    __RTC_MAKERS(name, T)
__RTC_VECTORS(char, char)
__RTC_VECTORS(uchar, uchar)
__RTC_VECTORS(short, short)
__RTC_VECTORS(ushort, ushort)
__RTC_VECTORS(int, int)
__RTC_VECTORS(uint, uint)
__RTC_VECTORS(long, long)
__RTC_VECTORS(ulong, ulong)
__RTC_VECTORS(longlong, long long)
__RTC_VECTORS(ulonglong, ullong)
__RTC_VECTORS(float, float)
__RTC_VECTORS(double, double)

#define __RTC_HALF_OPERATOR(op, name)                                                                        \
    friend __RTC_INLINE __half operator op(__half a, __half b) {                                             \
        return a.data op b.data;                                                                             \
    }                                                                                                        \
    friend __RTC_INLINE __half name(__half a, __half b) {                                                    \
        return a op b;                                                                                       \
    }                                                                                                        \
    __RTC_INLINE __half& operator op## = (__half b) {                                                        \
        return *this = *this op b;                                                                           \
    }
typedef struct __half {
    _Float16 data;
    __half() = default;
    template <class T, class = typename __rtc_if<!__is_class(T)>::type>
    __RTC_INLINE constexpr __half(T value) : data(value) {}
    __RTC_INLINE constexpr operator float() const {
        return data;
    }
    __RTC_INLINE __half operator-() const {
        return -data;
    }
    __RTC_HALF_OPERATOR(+, __hadd)
    __RTC_HALF_OPERATOR(-, __hsub)
    __RTC_HALF_OPERATOR(*, __hmul)
    __RTC_HALF_OPERATOR(/, __hdiv)
} half;
__RTC_INLINE __half __float2half(float value) {
    return value;
}
__RTC_INLINE __half __float2half_rn(float value) {
    return value;
}
__RTC_INLINE float __half2float(__half value) {
    return value;
}
