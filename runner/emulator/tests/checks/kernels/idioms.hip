// Idioms of vendor libraries, each beside a fault that looks like it. Each kernel takes `data` and `out`,
// which start as zeros.
#include "atomics.h"

#define WAVE __builtin_amdgcn_wavefrontsize()

WRAPPER int peek(int* place) {
    return __hip_atomic_load(place, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

// Each wave waits for the one before it, which gives it a number from 1 on.
template <typename Wait> DEVICE void chain(int* out, Wait wait) {
    SHARED int done[16];
    const int wave = THREAD / WAVE;
    done[wave] = 0;
    barrier();
    const int depth = wave == 0 ? 0 : wait(&done[wave - 1]);
    __hip_atomic_store(&done[wave], depth + 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
    out[THREAD] = depth - wave + 1;
}

KERNEL
peeled_poll(int* data, int* out) {
    chain(out, [](int* flag) {
        int depth = peek(flag);
        while (!depth) {
            __builtin_amdgcn_s_sleep(1);
            depth = peek(flag);
        }
        return depth;
    });
}

KERNEL
busy_poll(int* data, int* out) {
    chain(out, [=](int* flag) {
        int depth;
        while (!(depth = peek(flag))) {
#pragma unroll
            for (int word = 0; word < 40; word++) {
                add(data + word, 1);
            }
        }
        return depth;
    });
}

KERNEL
unrolled_poll(int* data, int* out) {
    chain(out, [](int* flag) {
#pragma unroll 4
        for (int turn = 0; turn < 1 << 30; turn++) {
            if (const int depth = peek(flag)) {
                return depth;
            }
        }
        return -1;
    });
}

// The value decides a loop, but the loop reads another word each time.
KERNEL
search_without_barrier(int* data, int* out) {
    SHARED int keys[256];
    keys[THREAD] = THREAD;
    const int count = 256 + data[0];
    int index = 0;
#pragma nounroll
    while (index < count && keys[index] != 255 - THREAD) {
        index++;
    }
    out[THREAD] = index;
}

// Workgroup 1 holds the empty mailbox in its cache, and reads it from there once after it has been filled.
template <typename Receive> DEVICE void mail(int* data, int* out, Receive receive) {
    int *ready = data + 64, *sent = data + 128;
    if (GROUP == 0) {
        while (!get(ready)) {
        }
        put(data, 1);
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
        put(sent, 1);
    } else {
        int* box = data + THREAD / 256;
        asm volatile("" : "+v"(box));
        put(ready, 1 + *box);
        while (!get(sent)) {
        }
        asm volatile("" ::: "memory");
        out[THREAD] = receive(box);
    }
}

KERNEL
plain_poll(int* data, int* out) {
    mail(data, out, [=](int* box) {
        int letter;
        while (!(letter = *box)) {
            add(data + 192, 1);
            __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
        }
        return letter;
    });
}

KERNEL
poll_by_one_for_all(int* data, int* out) {
    mail(data, out, [](int* box) {
        SHARED int letter;
#pragma nounroll
        for (int seen = 0; !seen;) {
            if (THREAD == 0) {
                letter = *box;
            }
            barrier();
            seen = letter;
            barrier();
            __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
        }
        return letter;
    });
}

// The second turn reads the right value, but the first has already counted.
KERNEL
sum_of_two_turns(int* data, int* out) {
    mail(data, out, [=](int* box) {
        int sum = 0;
#pragma nounroll
        for (int turn = 0; turn < 2; turn++) {
            sum += *box;
            __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
        }
        return sum;
    });
}

KERNEL
sets_flag_if_clear(int* data, int* out) {
    mail(data, out, [](int* box) {
        if (*box == 0) {
            *box = 1;
        }
        return 1;
    });
}

KERNEL
raises_maximum(int* data, int* out) {
    mail(data, out, [](int* box) {
        if (*box < 1) {
            __hip_atomic_fetch_max(box, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
        }
        return 1;
    });
}

// The old value makes it count the flag twice.
KERNEL
counts_flag_if_clear(int* data, int* out) {
    mail(data, out, [=](int* box) {
        if (*box == 0) {
            *box = 1;
            add(data + 192, 1);
        }
        return 1;
    });
}

// The first guess for a compare-and-swap, with a store between the two. It is high enough, so no swap
// follows.
template <typename Note> DEVICE void raise_by_swaps(int* data, int* out, Note note) {
    mail(data, out, [=](int* box) {
        const int least = THREAD / 256;
        int seen = *box;
        data[192] = note(seen);
        while (seen < least) {
            __hip_atomic_compare_exchange_strong(box, &seen, least, __ATOMIC_RELAXED, __ATOMIC_RELAXED,
                                                 __HIP_MEMORY_SCOPE_AGENT);
        }
        return 1;
    });
}

KERNEL
stores_before_swap(int* data, int* out) {
    raise_by_swaps(data, out, [](int) { return 3; });
}

KERNEL
stores_guess_before_swap(int* data, int* out) {
    raise_by_swaps(data, out, [](int seen) { return seen; });
}

// Lane 3 reads the mailbox, and the others read words that nothing writes. The bound is tested after the
// load.
DEVICE void count_below(int* data, int* out, int bound) {
    mail(data, out, [=](int* box) {
        int word = box[THREAD ^ 3];
        asm volatile("" : "+v"(word));
        if (word == 0 && THREAD < bound) {
            add(data + 192, 1);
        }
        return 1;
    });
}

KERNEL
reads_beyond_bound(int* data, int* out) {
    count_below(data, out, 3);
}

KERNEL
reads_within_bound(int* data, int* out) {
    count_below(data, out, 4);
}

template <bool catches_up> DEVICE void stagger(int* data, int* out) {
    const bool is_late = __builtin_amdgcn_readfirstlane(THREAD) >= 128;
    int sum = 1;
    if (is_late) {
        __builtin_amdgcn_s_barrier();
    }
    for (int turn = 0; turn < 3 + data[0]; turn++) {
        sum += data[turn];
        __builtin_amdgcn_s_barrier();
        sum += data[turn + 1];
        __builtin_amdgcn_s_barrier();
    }
    if (catches_up && !is_late) {
        __builtin_amdgcn_s_barrier();
    }
    out[THREAD] = sum;
}

KERNEL
staggered(int* data, int* out) {
    stagger<true>(data, out);
}

KERNEL
out_of_step(int* data, int* out) {
    stagger<false>(data, out);
}

DEVICE void read_lds(u32 address, int* out) {
    SHARED int table[256];
    table[THREAD] = 1;
    barrier();
    out[THREAD] =
        table[255 - THREAD] + *reinterpret_cast<volatile __attribute__((address_space(3))) int*>(address);
}

KERNEL
zero_from_lds(int* data, int* out) {
    read_lds(0xf00000, out);
}

KERNEL
far_index(int* data, int* out) {
    read_lds((data[0] + 15) << (20 + data[1]), out);
}

// Thread 0 notes the first error. Every wave reads the note, since the compiler hoists the load out of `&&`.
template <typename Use> DEVICE void note_error(int* data, int* out, Use use) {
    SHARED int error;
    error = data[0];
    barrier();
    const int old = error;
    if (THREAD == 0 && old == 0) {
        error = data[1] + 7;
    }
    const int result = use(old);
    barrier();
    out[THREAD] = result + (error == 7);
}

KERNEL
hoisted_read(int* data, int* out) {
    note_error(data, out, [](int) { return 0; });
}

KERNEL
hoisted_read_that_is_kept(int* data, int* out) {
    note_error(data, out, [](int old) { return old; });
}

// The lanes that skip the branch keep what they read.
KERNEL
hoisted_read_that_some_keep(int* data, int* out) {
    note_error(data, out, [=](int old) { return THREAD == 1 ? add(data + 64, 1) : old; });
}

// `reader` uses the value, and the other threads select their own number.
DEVICE void select_total(int* data, int* out, int reader) {
    SHARED int total;
    total = data[0];
    barrier();
    const int old = peek(&total);
    out[THREAD] = THREAD == reader ? old : THREAD;
    if (THREAD == 0) {
        total = 7;
    }
    barrier();
    out[THREAD] = total == 7;
}

KERNEL
selected_by_writer(int* data, int* out) {
    select_total(data, out, 0);
}

KERNEL
selected_by_other_wave(int* data, int* out) {
    select_total(data, out, 200);
}

#ifdef __GFX11__
// Two loads fill the halves of a register, and only the first has been waited for.
#define HALVES(name, use)                                                                                    \
    KERNEL                                                                                                   \
    name(int* data, int* out) {                                                                              \
        int both = 0, result = 0;                                                                            \
        asm volatile("global_load_d16_b16 %0, %2, off\n"                                                     \
                     "global_load_d16_hi_b16 %0, %2, off offset:2\n"                                         \
                     "s_waitcnt vmcnt(1)\n" use "\ns_waitcnt vmcnt(0)"                                       \
                     : "+&v"(both), "+&v"(result)                                                            \
                     : "v"(data)                                                                             \
                     : "memory");                                                                            \
        out[THREAD] = result + 1;                                                                            \
    }

HALVES(stores_low_half, "global_store_b16 %2, %0, off offset:4")
HALVES(converts_low_half, "v_cvt_f32_f16 %1, %0")
HALVES(shifts_out_high_half, "v_lshlrev_b32 %1, 16, %0")
HALVES(stores_high_half, "global_store_d16_hi_b16 %2, %0, off offset:4")
HALVES(stores_both_halves, "global_store_b32 %2, %0, off offset:4")
HALVES(shifts_in_high_half, "v_lshrrev_b32 %1, 16, %0")
#endif
