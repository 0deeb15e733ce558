// Each kernel takes `fresh`, which nothing has written, and `out`.

KERNEL
reaches_output(int* fresh, int* out) {
    out[THREAD] = fresh[THREAD] * 3 + 1;
}

KERNEL
reaches_address(int* fresh, int* out) {
    out[fresh[THREAD] & 63] = 1;
}

KERNEL
reaches_equality(int* fresh, int* out) {
    if (fresh[THREAD] == 123457) {
        out[THREAD] = 1;
    }
}

KERNEL
reaches_uniform_branch(const int* __restrict__ fresh, int* __restrict__ out) {
    for (int step = 0; step < fresh[0]; ++step) {
        __builtin_amdgcn_s_sleep(1);
    }
}

KERNEL
through_scratch_and_lanes(int* fresh, int* out) {
    volatile int own[8];
    own[THREAD % 7] = 1;
    const int last = own[THREAD == 5 ? 7 : THREAD % 7];
    out[THREAD] = __builtin_amdgcn_ds_bpermute(4 * (THREAD ^ 1), last);
}

KERNEL
never_selected(int* fresh, int* out) {
    const int unknown = *static_cast<volatile int*>(fresh + THREAD);
    out[THREAD] = out[THREAD] == 0 ? 5 : unknown;
}

KERNEL
one_field_of_a_word(int* fresh, int* out) {
    volatile int* word = fresh + THREAD;
    *word = (*word & ~0xf0) | 0x50;
    out[THREAD] = *word >> 4 & 15;
}

KERNEL
overwritten_before_output(int* fresh, int* out) {
    volatile int* place = out + THREAD;
    *place = fresh[THREAD];
    *place = 5;
}
