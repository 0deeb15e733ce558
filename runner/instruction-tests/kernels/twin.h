// What a program needs to run both on a GPU and, through host.cpp, on the host.
#pragma once

using u128 = unsigned __int128;
using i128 = __int128;
using f16 = _Float16;
using bf16 = __bf16;
using f32 = float;
using f64 = double;
template <class T, int count> using Vector = T __attribute__((ext_vector_type(count)));

#ifdef __HIP__
#define CONSTANT __attribute__((constant))
#define DYNAMIC_SHARED(name) extern SHARED u64 name[]
#define FEW_REGISTERS __attribute__((amdgpu_num_vgpr(48), amdgpu_num_sgpr(56)))
#define THREAD_Y __builtin_amdgcn_workitem_id_y()
#define THREAD_Z __builtin_amdgcn_workitem_id_z()
#define GROUP_Y __builtin_amdgcn_workgroup_id_y()
#define GROUP_Z __builtin_amdgcn_workgroup_id_z()
#define GROUP_SIZE_Y __builtin_amdgcn_workgroup_size_y()
#define GROUP_SIZE_Z __builtin_amdgcn_workgroup_size_z()
#define GRID_SIZE __builtin_amdgcn_grid_size_x()
#define GRID_SIZE_Y __builtin_amdgcn_grid_size_y()
#else
#define KERNEL extern "C" void
#define DEVICE
#define CONSTANT
#define DYNAMIC_SHARED(name) static u64 name[ROW]
#define FEW_REGISTERS
#define SHARED static
#define MOST_THREADS(count)
extern thread_local u32 THREAD, THREAD_Y, THREAD_Z;
extern u32 GROUP, GROUP_Y, GROUP_Z, GROUP_SIZE, GROUP_SIZE_Y, GROUP_SIZE_Z, GRID_SIZE, GRID_SIZE_Y;
void barrier();
#endif

#define CALLED DEVICE __attribute__((noinline))

// Both buffers are rows with one word for each thread.
constexpr u32 ROW = 512;

// The low bytes of a word, as a T.
template <class T> DEVICE T from_bits(u64 word) {
    u64 words[2] = {word, word * word};
    T value;
    __builtin_memcpy(&value, words, sizeof value);
    return value;
}

template <class T> constexpr bool is_vector = requires(T vector) { vector.x; };

// All NaNs have the same bits here, since their signs and payloads are not specified.
template <class T> DEVICE u64 to_bits(T value) {
    u64 words[2] = {};
    if constexpr (is_vector<T>) {
        for (u32 index = 0; index < sizeof value / sizeof value.x; index++) {
            words[0] |= to_bits(value[index]) << 8 * sizeof value.x * index;
        }
    } else if (value != value) {
        words[0] = (1ul << (8 * sizeof value - 1) % 64) - 1;
    } else {
        __builtin_memcpy(words, &value, sizeof value);
    }
    return words[0] ^ 3 * words[1];
}

// Gives a thread's results rows of their own, in turn.
struct Results {
    u64* next;
    template <class T> DEVICE void operator()(T value) {
        *next = to_bits(value);
        next += ROW;
    }
};
