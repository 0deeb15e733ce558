// The stream-k suite: one GEMM kernel for each reduction and each type of input.
#include <stream_k/gemm.h>

// The layout is the library's business, so the host asks how much memory it needs.
KERNEL(1)
void measure_workspace(u32 workgroups, u32* bytes) {
    *bytes = workspace_bytes(workgroups);
}

KERNEL(WORKGROUP_SIZE)
void gemm_atomic(const float* a, const float* b, float* c, Shape shape, u32 workgroups, char* workspace) {
    gemm<Reduction::Atomic>(a, b, c, shape, workgroups, workspace);
}

KERNEL(WORKGROUP_SIZE)
void gemm_linear(const float* a, const float* b, float* c, Shape shape, u32 workgroups, char* workspace) {
    gemm<Reduction::Linear>(a, b, c, shape, workgroups, workspace);
}

KERNEL(WORKGROUP_SIZE)
void gemm_tree(const float* a, const float* b, float* c, Shape shape, u32 workgroups, char* workspace) {
    gemm<Reduction::Tree>(a, b, c, shape, workgroups, workspace);
}

KERNEL(1)
void has_matrix_unit(u32* answer) {
#ifdef HAS_MATRIX_UNIT
    *answer = 1;
#else
    *answer = 0;
#endif
}

#ifdef HAS_MATRIX_UNIT
KERNEL(WORKGROUP_SIZE)
void gemm_atomic_f16(const _Float16* a, const _Float16* b, float* c, Shape shape, u32 workgroups,
                     char* workspace) {
    gemm<Reduction::Atomic>(a, b, c, shape, workgroups, workspace);
}

KERNEL(WORKGROUP_SIZE)
void gemm_linear_f16(const _Float16* a, const _Float16* b, float* c, Shape shape, u32 workgroups,
                     char* workspace) {
    gemm<Reduction::Linear>(a, b, c, shape, workgroups, workspace);
}

KERNEL(WORKGROUP_SIZE)
void gemm_tree_f16(const _Float16* a, const _Float16* b, float* c, Shape shape, u32 workgroups,
                   char* workspace) {
    gemm<Reduction::Tree>(a, b, c, shape, workgroups, workspace);
}
#endif
