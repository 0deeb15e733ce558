struct Triangle {
    float corners[3][3];
};

__device__ bool faces_up(const Triangle& triangle) {
    const auto& [a, b, c] = triangle.corners;
    return (b[0] - a[0]) * (c[1] - a[1]) > (b[1] - a[1]) * (c[0] - a[0]);
}

// One lane reserves room for its whole wave, and each lane writes after the keeping lanes below it.
extern "C" __global__ void cull(const Triangle* triangles, unsigned* kept, unsigned* total, unsigned count) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned lane = __lane_id();
    const bool keeps = index < count && faces_up(triangles[index]);
    const unsigned long long keepers = __ballot(keeps);
    const unsigned first = __shfl(lane == 0 ? atomicAdd(total, __popcll(keepers)) : 0, 0);
    if (keeps) {
        const unsigned long long below = (1ull << lane) - 1;
        kept[first + __popcll(keepers & below)] = index;
    }
}
