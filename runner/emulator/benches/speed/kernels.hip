// The benchmark kernels. Each takes its inputs, its output, and perhaps a size. reference.c has their twins.

#define BENCHMARK(size)                                                                                      \
    extern "C" __attribute__((global)) __attribute__((amdgpu_flat_work_group_size(size, size))) void
#define DEVICE static __attribute__((device))
#define SHARED __attribute__((shared))

#ifdef __GFX9__
#define WAVE 64
#else
#define WAVE 32
#endif

using word = unsigned;

constexpr word SIDE = 128, TILE = 16, NO_NODE = ~0u;

DEVICE word global_index(word workgroup_size) {
    return __builtin_amdgcn_workgroup_id_x() * workgroup_size + __builtin_amdgcn_workitem_id_x();
}

DEVICE void sync_threads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// out[2i] is an integer hash, and out[2i + 1] the bits of a chain of fused multiply-adds.
BENCHMARK(64) alu(word* out, word rounds) {
    word i = global_index(64);
    word hash = i * 2654435761u + 1, sum = i;
    float a = (float)i, b = 1.0f, c = 2.0f, d = 3.0f;
#pragma nounroll
    for (word round = 0; round < rounds; round++) {
        hash ^= hash << 13;
        hash ^= hash >> 17;
        hash ^= hash << 5;
        sum = sum * 1664525u + hash;
        a = __builtin_fmaf(a, 0.5f, (float)(hash & 255));
        b = __builtin_fmaf(b, 0.25f, a);
        c = __builtin_fmaf(c, 0.125f, b);
        d = __builtin_fmaf(d, 0.75f, c);
    }
    out[2 * i] = sum;
    out[2 * i + 1] = __builtin_bit_cast(word, d);
}

// C = A * B, with one workgroup for each tile of C.
BENCHMARK(256) sgemm(const float* A, const float* B, float* C) {
    SHARED float a[TILE][TILE], b[TILE][TILE];
    word item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
    word x = item & 15, y = item >> 4, column = (group & 7) * TILE + x, row = (group >> 3) * TILE + y;
    float sum = 0;
#pragma nounroll
    for (word t = 0; t < SIDE; t += TILE) {
        a[y][x] = A[row * SIDE + t + x];
        b[y][x] = B[(t + y) * SIDE + column];
        sync_threads();
#pragma unroll
        for (word k = 0; k < TILE; k++) {
            sum = __builtin_fmaf(a[y][k], b[k][x], sum);
        }
        sync_threads();
    }
    C[row * SIDE + column] = sum;
}

// Each work-item looks keys up in an unbalanced search tree. A node is {key, left, right, value}.
BENCHMARK(64) tree(const word* nodes, word* out, word lookups) {
    word i = global_index(64);
    word state = i * 2654435761u + 1, sum = 0;
#pragma nounroll
    for (word lookup = 0; lookup < lookups; lookup++) {
        state = state * 1664525u + 1013904223u;
        word key = state >> 16;
        for (word at = 0; at != NO_NODE;) {
            const word* node = nodes + 4 * at;
            if (node[0] == key) {
                sum += node[3];
                break;
            }
            if (key < node[0]) {
                sum += 1;
                at = node[1];
            } else {
                sum ^= node[3];
                at = node[2];
            }
        }
    }
    out[i] = sum;
}

BENCHMARK(256) stream(const float* a, const float* b, float* out) {
    word i = global_index(256);
    out[i] = __builtin_fmaf(3, a[i], b[i]);
}

// Five points of an n x n grid, in workgroups of 32 x 8.
BENCHMARK(256) stencil(const float* a, float* out, int n) {
    int x = global_index(32), y = __builtin_amdgcn_workgroup_id_y() * 8 + __builtin_amdgcn_workitem_id_y();
    int i = y * n + x;
    out[i] = x && y && x < n - 1 && y < n - 1 ? a[i - 1] + a[i + 1] + a[i - n] + a[i + n] - 4 * a[i] : 0;
}

// Each workgroup sums 2,048 values.
DEVICE inline __attribute__((always_inline)) void sum_2048(const float* a, float* out) {
    SHARED float part[256];
    word item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
    float sum = 0;
    for (int k = 0; k < 8; k++) {
        sum += a[group * 2048 + k * 256 + item];
    }
    part[item] = sum;
    for (word half = 128; half; half /= 2) {
        sync_threads();
        if (item < half) {
            part[item] += part[item + half];
        }
    }
    if (!item) {
        out[group] = part[0];
    }
}

BENCHMARK(256) reduce(const float* a, float* out) {
    sum_2048(a, out);
}

// Only the schedule has a clock, so this stands for every kernel that cannot run as independent workgroups.
BENCHMARK(256) clocked(const float* a, float* out) {
    asm volatile("" ::"s"(__builtin_readcyclecounter()));
    sum_2048(a, out);
}

// The pull of the first n bodies on each, along x.
BENCHMARK(256) bodies(const float* p, float* out, int n) {
    int i = global_index(256);
    float sum = 0;
    for (int j = 0; j < n; j++) {
        float x = p[3 * j] - p[3 * i], y = p[3 * j + 1] - p[3 * i + 1], z = p[3 * j + 2] - p[3 * i + 2];
        float r = 1 / __builtin_sqrtf(x * x + y * y + z * z + 1);
        sum += x * r * r * r;
    }
    out[i] = sum;
}

// One wave makes a 16 x 16 tile of A times B transposed, on the matrix unit.
BENCHMARK(WAVE) matrix(const _Float16* a, const _Float16* b, float* out, int n) {
    constexpr int count = 256 / WAVE;
    using Part = const _Float16 __attribute__((ext_vector_type(count)));
    int lane = __builtin_amdgcn_workitem_id_x() % 16, group = __builtin_amdgcn_workitem_id_x() / 16;
    int row = __builtin_amdgcn_workgroup_id_y() * 16, column = __builtin_amdgcn_workgroup_id_x() * 16;
    float __attribute__((ext_vector_type(count))) sum = 0;
    for (int k = group * count; k < n; k += 16) {
        Part x = *(Part*)&a[(row + lane) * n + k], y = *(Part*)&b[(column + lane) * n + k];
#ifdef __GFX9__
        sum = __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, sum, 0, 0, 0);
#else
        sum = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(x, y, sum);
#endif
    }
    for (int i = 0; i < count; i++) {
        out[(row + group * count + i) * n + column + lane] = sum[i];
    }
}

BENCHMARK(256) gather(const word* table, const word* indices, word* out) {
    word i = global_index(256);
    out[i] = table[indices[i]];
}

// Each workgroup counts the top bytes of 4,096 keys in LDS, and adds its counts to the total.
BENCHMARK(256) histogram(const word* keys, word* out) {
    SHARED word bins[256];
    word item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
    bins[item] = 0;
    sync_threads();
    for (word i = item; i < 4096; i += 256) {
        __scoped_atomic_fetch_add(&bins[keys[group * 4096 + i] >> 24], 1, __ATOMIC_RELAXED,
                                  __MEMORY_SCOPE_DEVICE);
    }
    sync_threads();
    if (bins[item]) {
        __scoped_atomic_fetch_add(&out[item], bins[item], __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    }
}

// As HIP's __shfl_up, and then an addition.
DEVICE word wave_prefix_sum(word value, word lane) {
    for (word offset = 1; offset < WAVE; offset *= 2) {
        word below = __builtin_amdgcn_ds_bpermute(4 * (lane < offset ? lane : lane - offset), value);
        if (lane >= offset) {
            value += below;
        }
    }
    return value;
}

// The inclusive prefix sums of each 256 values: by shuffles within a wave, and through LDS between waves.
BENCHMARK(256) scan(const word* a, word* out) {
    SHARED word totals[256 / WAVE];
    word i = global_index(256), lane = i % WAVE, wave = __builtin_amdgcn_workitem_id_x() / WAVE;
    word sum = wave_prefix_sum(a[i], lane);
    if (lane == WAVE - 1) {
        totals[wave] = sum;
    }
    sync_threads();
    for (word earlier = 0; earlier < wave; earlier++) {
        sum += totals[earlier];
    }
    out[i] = sum;
}

// A workgroup of 32 x 8 moves a tile of 32 x 32. The extra column avoids bank conflicts.
BENCHMARK(256) transpose(const float* a, float* out, int n) {
    SHARED float tile[32][33];
    int x = __builtin_amdgcn_workitem_id_x(), y = __builtin_amdgcn_workitem_id_y();
    int left = __builtin_amdgcn_workgroup_id_x() * 32, top = __builtin_amdgcn_workgroup_id_y() * 32;
    for (int j = 0; j < 32; j += 8) {
        tile[y + j][x] = a[(top + y + j) * n + left + x];
    }
    sync_threads();
    for (int j = 0; j < 32; j += 8) {
        out[(left + y + j) * n + top + x] = tile[x][y + j];
    }
}

// A counting sort of each 1,024 keys by their top six bits, which it outputs. Atomics in LDS give each key
// its rank.
BENCHMARK(256) rank(const word* keys, word* out) {
    SHARED word counts[64], starts[64], sorted[1024];
    word item = __builtin_amdgcn_workitem_id_x(), first = __builtin_amdgcn_workgroup_id_x() * 1024;
    word digits[4], ranks[4], start = 0;
    if (item < 64) {
        counts[item] = 0;
    }
    sync_threads();
    for (word k = 0; k < 4; k++) {
        digits[k] = keys[first + 256 * k + item] >> 26;
        ranks[k] = __scoped_atomic_fetch_add(&counts[digits[k]], 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
    }
    sync_threads();
    if (item == 0) {
        for (word digit = 0; digit < 64; digit++) {
            starts[digit] = start;
            start += counts[digit];
        }
    }
    sync_threads();
    for (word k = 0; k < 4; k++) {
        sorted[starts[digits[k]] + ranks[k]] = digits[k];
    }
    sync_threads();
    for (word k = 0; k < 4; k++) {
        out[first + 256 * k + item] = sorted[256 * k + item];
    }
}

// Appends the odd values to a list, in any order. The first word counts them.
BENCHMARK(256) compact(const word* a, word* out) {
    word value = a[global_index(256)];
    if (value & 1) {
        out[1 + __scoped_atomic_fetch_add(out, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)] = value;
    }
}

// Each workgroup sums 2,048 values into its own word, and the last to end adds those up. So workgroups share
// data. The first word gets the total, and the second counts the workgroups.
BENCHMARK(256) total(const word* a, word* out, word groups) {
    SHARED word part[256];
    word item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x(), sum = 0;
    for (int k = 0; k < 8; k++) {
        sum += a[group * 2048 + k * 256 + item];
    }
    part[item] = sum;
    for (word half = 128; half; half /= 2) {
        sync_threads();
        if (item < half) {
            part[item] += part[item + half];
        }
    }
    if (item) {
        return;
    }
    out[2 + group] = part[0];
    if (__scoped_atomic_fetch_add(out + 1, 1, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_DEVICE) == groups - 1) {
        sum = 0;
        for (word other = 0; other < groups; other++) {
            sum += out[2 + other];
        }
        out[0] = sum;
    }
}
