// Every atomic, in global memory and LDS: alone with its old value, and contended where order cannot matter.
#include "twin.h"

constexpr int RELAXED = __ATOMIC_RELAXED;
constexpr u32 GROUP_THREADS = 100;

#ifdef __HIP__
#define SCOPED(operation, ...) __scoped_atomic_##operation(__VA_ARGS__, RELAXED, __MEMORY_SCOPE_DEVICE)
DEVICE u32 increment(u32* at, u32 limit) {
    return __builtin_amdgcn_atomic_inc32(at, limit, RELAXED, "agent");
}
DEVICE u32 decrement(u32* at, u32 limit) {
    return __builtin_amdgcn_atomic_dec32(at, limit, RELAXED, "agent");
}
DEVICE u64 increment(u64* at, u64 limit) {
    return __builtin_amdgcn_atomic_inc64(at, limit, RELAXED, "agent");
}
DEVICE u64 decrement(u64* at, u64 limit) {
    return __builtin_amdgcn_atomic_dec64(at, limit, RELAXED, "agent");
}
#else
#define SCOPED(operation, ...) __atomic_##operation(__VA_ARGS__, RELAXED)
template <class T> T increment(T* at, T limit) {
    return SCOPED(exchange_n, at, *at >= limit ? 0 : *at + 1);
}
template <class T> T decrement(T* at, T limit) {
    return SCOPED(exchange_n, at, *at == 0 || *at > limit ? limit : *at - 1);
}
#endif

template <class T> constexpr bool is_float = T(0.5) != 0;

template <class T> DEVICE inline __attribute__((always_inline)) void alone(T* at, T a, T b, Results& put) {
    *at = a;
    put(SCOPED(fetch_add, at, b));
    put(SCOPED(fetch_min, at, a));
    put(SCOPED(fetch_max, at, b));
    if constexpr (!is_float<T>) {
        put(SCOPED(fetch_sub, at, a));
        if constexpr (T(-1) > 0) {
            put(SCOPED(fetch_and, at, T(~b)));
            put(SCOPED(fetch_or, at, a));
            put(SCOPED(fetch_xor, at, b));
            put(SCOPED(exchange_n, at, a));
            put(__atomic_compare_exchange_n(at, &b, T(a + 1), false, __ATOMIC_ACQ_REL, RELAXED));
            put(__atomic_compare_exchange_n(at, &b, T(a + 2), false, __ATOMIC_ACQ_REL, RELAXED));
        }
        if constexpr (T(-1) > 0 && sizeof a >= 4) {
            put(increment(at, T(a + a % 5)));
            put(decrement(at, T(a + a % 3)));
        }
    }
    put(SCOPED(load_n, (u8*)at));
    put(*at);
}

template <class T> CALLED void alone_through_flat_pointer(T* at, T a, T b, Results& put) {
    alone(at, a, b, put);
}

template <class T> DEVICE void everywhere(u64* global, u64 first, u64 second, Results& put) {
    SHARED T shared[GROUP_THREADS];
    T a = is_float<T> ? T(i16(first)) : T(first), b = is_float<T> ? T(i16(second)) : T(second);
    alone((T*)global, a, b, put);
    alone(&shared[THREAD], a, b, put);
    alone_through_flat_pointer(THREAD % 2 ? (T*)global : &shared[THREAD], a, b, put);
}

KERNEL
MOST_THREADS(GROUP_THREADS) test(const u64* __restrict in, u64* out, u64) {
    u32 thread = GROUP * GROUP_SIZE + THREAD;
    u64 first = in[thread], second = in[ROW + thread], *totals = out, *own = out + ROW + thread;
    Results put{own + ROW};
    everywhere<u16>(own, first, second, put);
    everywhere<u32>(own, first, second, put);
    everywhere<i32>(own, first, second, put);
    everywhere<u64>(own, first, second, put);
    everywhere<i64>(own, first, second, put);
    everywhere<f32>(own, first, second, put);
    everywhere<f64>(own, first, second, put);

    // One address for the whole wave makes the compiler reduce across lanes first.
    SHARED u32 tickets, total;
    if (THREAD == 0) {
        tickets = total = 0;
    }
    barrier();
    SCOPED(fetch_add, &total, SCOPED(fetch_add, &tickets, 1));
    SCOPED(fetch_add, totals, first);
    SCOPED(fetch_max, (i32*)&totals[1], i32(second));
    SCOPED(fetch_xor, &totals[2 + first % 3], second);
    SCOPED(fetch_add, (f32*)&totals[5], f32(u8(first)));
    if (first % 3 == 0) {
        SCOPED(fetch_add, (u32*)&totals[6], u32(second));
    }
    barrier();
    put(total);
}
