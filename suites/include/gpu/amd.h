// The AMD half of gpu.h.
#pragma once

#define KERNEL(size) extern "C" __attribute__((global, amdgpu_flat_work_group_size(size, size)))

WRAPPER u32 thread_index() {
    return __builtin_amdgcn_workitem_id_x();
}

WRAPPER u32 workgroup_index() {
    return __builtin_amdgcn_workgroup_id_x();
}

WRAPPER u32 wave_size() {
    return __builtin_amdgcn_wavefrontsize();
}

WRAPPER u64 ballot(bool vote) {
    return __builtin_amdgcn_ballot_w64(vote);
}

WRAPPER u32 broadcast(u32 value, u32 lane) {
    return __builtin_amdgcn_readlane(value, lane);
}

WRAPPER u32 shuffle(u32 value, u32 lane) {
    u32 result = __builtin_amdgcn_ds_bpermute(lane * sizeof(u32), value);
#if defined(__GFX10__) || defined(__GFX11__)
    // Here the permute stays within each half of a 64-lane wave. Readers that cross are served one by one.
    constexpr u32 HALF = 32;
    const u32 self = thread_index() % wave_size();
    const bool crosses = wave_size() > HALF && ((lane ^ self) & HALF) != 0;
    for (u64 readers = ballot(crosses); readers != 0; readers &= readers - 1) {
        const u32 reader = lowest_lane(readers);
        const u32 fetched = broadcast(value, broadcast(lane, reader));
        result = self == reader ? fetched : result;
    }
#endif
    return result;
}

WRAPPER void workgroup_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

WRAPPER void wait_for_stores() {
#if defined(__GFX7__) || defined(__GFX8__) || defined(__GFX9__)
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
#elif defined(__GFX10__) || defined(__GFX11__)
    asm volatile("s_waitcnt_vscnt null, 0" ::: "memory");
#else
    asm volatile("s_wait_storecnt 0" ::: "memory");
#endif
}

WRAPPER void release_fence() {
    // On RDNA, clang 22 drops the fence's own wait when the stores come later in an enclosing loop's body
    // (llvm/llvm-project pull request 220357).
    wait_for_stores();
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
}

WRAPPER void acquire_fence() {
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
}
