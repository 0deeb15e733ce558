// The benchmark kernels as plain C: their oracle, and the baseline of their speed.
// All take the same parameters, so that one Rust type fits them.

typedef unsigned word;

enum { SIDE = 128 };

void alu(const word* unused, word* out, word items, word rounds) {
    for (word i = 0; i < items; i++) {
        word hash = i * 2654435761u + 1, sum = i;
        float a = i, b = 1, c = 2, d = 3;
        for (word round = 0; round < rounds; round++) {
            hash ^= hash << 13;
            hash ^= hash >> 17;
            hash ^= hash << 5;
            sum = sum * 1664525u + hash;
            a = __builtin_fmaf(a, 0.5f, hash & 255);
            b = __builtin_fmaf(b, 0.25f, a);
            c = __builtin_fmaf(c, 0.125f, b);
            d = __builtin_fmaf(d, 0.75f, c);
        }
        out[2 * i] = sum;
        __builtin_memcpy(out + 2 * i + 1, &d, sizeof d);
    }
}

// B follows A.
void sgemm(const float* A, float* C, word items, word rounds) {
    const float* B = A + SIDE * SIDE;
    for (int row = 0; row < SIDE; row++) {
        for (int column = 0; column < SIDE; column++) {
            float sum = 0;
            for (int k = 0; k < SIDE; k++) {
                sum = __builtin_fmaf(A[row * SIDE + k], B[k * SIDE + column], sum);
            }
            C[row * SIDE + column] = sum;
        }
    }
}

void tree(const word* nodes, word* out, word items, word lookups) {
    for (word i = 0; i < items; i++) {
        word state = i * 2654435761u + 1, sum = 0;
        for (word lookup = 0; lookup < lookups; lookup++) {
            state = state * 1664525u + 1013904223u;
            word key = state >> 16;
            for (word at = 0; at != ~0u;) {
                const word* node = nodes + 4 * at;
                if (node[0] == key) {
                    sum += node[3];
                    break;
                }
                if (key < node[0]) {
                    sum++;
                    at = node[1];
                } else {
                    sum ^= node[3];
                    at = node[2];
                }
            }
        }
        out[i] = sum;
    }
}
