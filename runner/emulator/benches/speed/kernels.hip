// The benchmark kernels: arithmetic, tiles in LDS, and divergent pointer chasing. All grids are 1-D.

#define BENCHMARK(size)                                                                                      \
    extern "C" __attribute__((global)) __attribute__((amdgpu_flat_work_group_size(size, size))) void

using word = unsigned;

constexpr word SIDE = 128, TILE = 16, NO_NODE = ~0u;

// out[2i] is an integer hash, and out[2i + 1] the bits of a chain of fused multiply-adds.
BENCHMARK(64) alu(word* out, word rounds) {
    word i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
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

static __attribute__((device)) void wait_for_tile() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// C = A * B, with one workgroup for each tile of C.
BENCHMARK(256) sgemm(const float* A, const float* B, float* C) {
    __attribute__((shared)) float a[TILE][TILE], b[TILE][TILE];
    word item = __builtin_amdgcn_workitem_id_x(), group = __builtin_amdgcn_workgroup_id_x();
    word x = item & 15, y = item >> 4, column = (group & 7) * TILE + x, row = (group >> 3) * TILE + y;
    float sum = 0;
#pragma nounroll
    for (word t = 0; t < SIDE; t += TILE) {
        a[y][x] = A[row * SIDE + t + x];
        b[y][x] = B[(t + y) * SIDE + column];
        wait_for_tile();
#pragma unroll
        for (word k = 0; k < TILE; k++) {
            sum = __builtin_fmaf(a[y][k], b[k][x], sum);
        }
        wait_for_tile();
    }
    C[row * SIDE + column] = sum;
}

// Each work-item looks keys up in an unbalanced search tree. A node is {key, left, right, value}.
BENCHMARK(64) tree(const word* nodes, word* out, word lookups) {
    word i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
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
