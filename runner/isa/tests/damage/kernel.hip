// A little of everything that a code object holds: arguments, a variable, relocations and an inlined call.

struct dim3 {
    unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);

__attribute__((device)) int table[4] = {1, 2, 3, 4};
__attribute__((device)) int* rows[2] = {table, table + 2};

static __attribute__((device)) int entry(int row) {
    return *rows[row & 1];
}

extern "C" __attribute__((global)) void look_up(int* out, int row) {
    out[__builtin_amdgcn_workitem_id_x()] = entry(row);
}
