// rocPRIM's warp scan, block sort, device reduce and device sort, each checked on the host.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <vector>

#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>

namespace {

using Numbers = std::vector<unsigned>;

constexpr unsigned WAVE = __AMDGCN_WAVEFRONT_SIZE;
constexpr unsigned THREADS = 256;
constexpr unsigned BLOCKS = 40;
constexpr size_t COUNT = THREADS * BLOCKS;

void require(hipError_t status) {
    if (status == hipSuccess) {
        return;
    }
    std::printf("HIP failed: %s\n", hipGetErrorString(status));
    std::exit(EXIT_FAILURE);
}

__global__ __launch_bounds__(THREADS) void scan_waves(const unsigned* input, unsigned* output) {
    using Scan = rocprim::warp_scan<unsigned, WAVE>;
    __shared__ Scan::storage_type storage[THREADS / WAVE];
    const unsigned index = blockIdx.x * THREADS + threadIdx.x;
    Scan().inclusive_scan(input[index], output[index], storage[threadIdx.x / WAVE]);
}

__global__ __launch_bounds__(THREADS) void sort_blocks(const unsigned* input, unsigned* output) {
    const unsigned index = blockIdx.x * THREADS + threadIdx.x;
    unsigned keys[1] = {input[index]};
    rocprim::block_radix_sort<unsigned, THREADS, 1>().sort(keys);
    output[index] = keys[0];
}

// A device-wide algorithm is called twice: first to ask how much storage it needs.
template <class Algorithm> void with_storage(Algorithm algorithm) {
    void* storage = nullptr;
    size_t bytes = 0;
    require(algorithm(storage, bytes));
    require(hipMalloc(&storage, bytes));
    require(algorithm(storage, bytes));
    require(hipFree(storage));
}

template <class Change> Numbers in_groups(Numbers numbers, size_t size, Change change) {
    for (auto group = numbers.begin(); group != numbers.end(); group += size) {
        change(group, group + size);
    }
    return numbers;
}

bool agrees(const char* name, const unsigned* output, const Numbers& expected) {
    Numbers got(expected.size());
    require(hipGetLastError());
    require(hipMemcpy(got.data(), output, got.size() * sizeof(unsigned), hipMemcpyDeviceToHost));
    std::printf("%s: %s\n", name, got == expected ? "equals the host's" : "WRONG");
    return got == expected;
}

} // namespace

int main() {
    Numbers numbers(COUNT);
    std::generate(numbers.begin(), numbers.end(), std::mt19937(1));
    unsigned *input = nullptr, *output = nullptr;
    require(hipMalloc(&input, COUNT * sizeof(unsigned)));
    require(hipMalloc(&output, COUNT * sizeof(unsigned)));
    require(hipMemcpy(input, numbers.data(), COUNT * sizeof(unsigned), hipMemcpyHostToDevice));
    const auto scan = [](auto first, auto last) { std::partial_sum(first, last, first); };
    const auto sort = [](auto first, auto last) { std::sort(first, last); };

    scan_waves<<<BLOCKS, THREADS>>>(input, output);
    bool good = agrees("warp scan", output, in_groups(numbers, WAVE, scan));
    sort_blocks<<<BLOCKS, THREADS>>>(input, output);
    good &= agrees("block sort", output, in_groups(numbers, THREADS, sort));
    with_storage([&](void* storage, size_t& bytes) {
        return rocprim::reduce(storage, bytes, input, output, 0u, COUNT);
    });
    good &= agrees("device reduce", output, {std::accumulate(numbers.begin(), numbers.end(), 0u)});
    with_storage([&](void* storage, size_t& bytes) {
        return rocprim::radix_sort_keys(storage, bytes, input, output, COUNT);
    });
    good &= agrees("device sort", output, in_groups(numbers, COUNT, sort));
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
