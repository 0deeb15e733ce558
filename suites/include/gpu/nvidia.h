// The NVIDIA half of gpu.h.
#pragma once

#define KERNEL(size) extern "C" __attribute__((global, launch_bounds(size)))

constexpr u32 WHOLE_WARP = ~0u;

WRAPPER u32 thread_index() {
    return __nvvm_read_ptx_sreg_tid_x();
}

WRAPPER u32 workgroup_index() {
    return __nvvm_read_ptx_sreg_ctaid_x();
}

WRAPPER u32 wave_size() {
    return 32;
}

WRAPPER u64 ballot(bool vote) {
    return __nvvm_vote_ballot_sync(WHOLE_WARP, vote);
}

WRAPPER u32 shuffle(u32 value, u32 lane) {
    return __nvvm_shfl_sync_idx_i32(WHOLE_WARP, value, lane, wave_size() - 1);
}

WRAPPER u32 broadcast(u32 value, u32 lane) {
    return shuffle(value, lane);
}

WRAPPER void workgroup_barrier() {
    __syncthreads();
}

WRAPPER void release_fence() {
    __nvvm_membar_gl();
}

WRAPPER void acquire_fence() {
    __nvvm_membar_gl();
}

WRAPPER void wait_for_stores() {
    __nvvm_membar_gl();
}
