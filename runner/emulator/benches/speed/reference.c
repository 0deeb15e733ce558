// The benchmark kernels as plain C: their oracle, and the baseline of their speed.
// All take the same parameters, so that one Rust type fits them.

typedef unsigned word;

enum { SIDE = 128 };

void alu(const word* a_unused, const word* b_unused, word* out, word items, word rounds) {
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

void sgemm(const float* A, const float* B, float* C, word items, word n) {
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

void tree(const word* nodes, const word* unused, word* out, word items, word lookups) {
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

void stream(const float* a, const float* b, float* out, word items, word n) {
    for (word i = 0; i < items; i++) {
        out[i] = __builtin_fmaf(3, a[i], b[i]);
    }
}

// The border stays zero.
void stencil(const float* a, const float* unused, float* out, word items, int n) {
    for (int row = 1; row < n - 1; row++) {
        for (int i = row * n + 1; i < (row + 1) * n - 1; i++) {
            out[i] = a[i - 1] + a[i + 1] + a[i - n] + a[i + n] - 4 * a[i];
        }
    }
}

void reduce(const float* a, const float* unused, float* out, int items, word n) {
    for (int group = 0; group < items / 256; group++) {
        float sum = 0;
        for (int i = 0; i < 2048; i++) {
            sum += a[group * 2048 + i];
        }
        out[group] = sum;
    }
}

void clocked(const float* a, const float* unused, float* out, int items, word n) {
    reduce(a, unused, out, items, n);
}

void bodies(const float* p, const float* unused, float* out, int items, int n) {
    for (int i = 0; i < items; i++) {
        float sum = 0;
        for (int j = 0; j < n; j++) {
            float x = p[3 * j] - p[3 * i], y = p[3 * j + 1] - p[3 * i + 1], z = p[3 * j + 2] - p[3 * i + 2];
            float r = 1 / __builtin_sqrtf(x * x + y * y + z * z + 1);
            sum += x * r * r * r;
        }
        out[i] = sum;
    }
}

void matrix(const float* a, const float* b, float* out, word items, int n) {
    for (int i = 0; i < n * n; i++) {
        float sum = 0;
        for (int k = 0; k < n; k++) {
            sum = __builtin_fmaf(a[i / n * n + k], b[i % n * n + k], sum);
        }
        out[i] = sum;
    }
}

void gather(const word* table, const word* indices, word* out, word items, word n) {
    for (word i = 0; i < items; i++) {
        out[i] = table[indices[i]];
    }
}

void histogram(const word* keys, const word* unused, word* out, word items, word n) {
    for (word i = 0; i < 16 * items; i++) {
        out[keys[i] >> 24]++;
    }
}

void scan(const word* a, const word* unused, word* out, int items, word n) {
    for (int first = 0; first < items; first += 256) {
        word sum = 0;
        for (int i = first; i < first + 256; i++) {
            out[i] = sum += a[i];
        }
    }
}

// In tiles, since whole columns would miss the cache and flatter the emulator.
void transpose(const float* a, const float* unused, float* out, word items, int n) {
    for (int top = 0; top < n; top += 8) {
        for (int x = 0; x < n; x++) {
            for (int y = top; y < top + 8; y++) {
                out[x * n + y] = a[y * n + x];
            }
        }
    }
}

void rank(const word* keys, const word* unused, word* out, word items, word n) {
    for (word first = 0; first < 4 * items; first += 1024) {
        word next[65] = {0};
        for (word i = first; i < first + 1024; i++) {
            next[1 + (keys[i] >> 26)]++;
        }
        for (word digit = 0; digit < 64; digit++) {
            next[digit + 1] += next[digit];
        }
        for (word i = first; i < first + 1024; i++) {
            out[first + next[keys[i] >> 26]++] = keys[i] >> 26;
        }
    }
}

// Without a branch, since mispredictions would flatter the emulator.
void compact(const word* a, const word* unused, word* out, word items, word n) {
    word count = 0;
    for (word i = 0; i < items; i++) {
        out[1 + count] = a[i];
        count += a[i] & 1;
    }
    out[1 + count] = 0;
    out[0] = count;
}

void total(const word* a, const word* unused, word* out, word items, word groups) {
    for (word group = 0; group < groups; group++) {
        word sum = 0;
        for (word i = 0; i < 2048; i++) {
            sum += a[group * 2048 + i];
        }
        out[2 + group] = sum;
        out[0] += sum;
    }
    out[1] = groups;
}
