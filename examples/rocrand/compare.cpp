// Runs a prebuilt rocRAND's Philox and XORWOW generators, and compares every number with what the engines in
// its headers give on the host. This is plain C++: all GPU code comes from the library.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <hip/hip_runtime_api.h>
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>

namespace {

using Numbers = std::vector<unsigned>;

constexpr unsigned long long SEED = 0x0123456789abcdef;
// The library keeps this many XORWOW engines, each on its own subsequence, and takes from them in turn.
constexpr size_t XORWOW_ENGINES = 256 * 512;

void require(int status, const char* call) {
    if (status == 0) {
        return;
    }
    std::printf("%s failed with %d\n", call, status);
    std::exit(EXIT_FAILURE);
}

Numbers on_device(rocrand_rng_type type, size_t count) {
    rocrand_generator generator = nullptr;
    unsigned* output = nullptr;
    Numbers numbers(count);
    require(hipMalloc(&output, count * sizeof(unsigned)), "hipMalloc");
    require(rocrand_create_generator(&generator, type), "rocrand_create_generator");
    require(rocrand_set_seed(generator, SEED), "rocrand_set_seed");
    require(rocrand_generate(generator, output, count), "rocrand_generate");
    require(hipMemcpy(numbers.data(), output, count * sizeof(unsigned), hipMemcpyDeviceToHost), "hipMemcpy");
    require(rocrand_destroy_generator(generator), "rocrand_destroy_generator");
    require(hipFree(output), "hipFree");
    return numbers;
}

Numbers philox_on_host(size_t count) {
    rocrand_device::philox4x32_10_engine engine(SEED, 0, 0);
    Numbers numbers(count);
    std::generate(numbers.begin(), numbers.end(), [&] { return engine.next(); });
    return numbers;
}

Numbers xorwow_on_host(size_t count) {
    rocrand_device::xorwow_engine start(SEED, 0, 0);
    Numbers numbers(count);
    for (size_t first = 0; first < XORWOW_ENGINES; ++first, start.discard_subsequence(1)) {
        auto engine = start;
        for (size_t index = first; index < count; index += XORWOW_ENGINES) {
            numbers[index] = engine.next();
        }
    }
    return numbers;
}

bool agree(const char* name, const Numbers& device, const Numbers& host) {
    const auto [got, expected] = std::mismatch(device.begin(), device.end(), host.begin());
    if (got == device.end()) {
        std::printf("%s: all %zu numbers equal the host's\n", name, host.size());
    } else {
        std::printf("%s: number %td is %#x, and %#x on the host\n", name, got - device.begin(), *got,
                    *expected);
    }
    return got == device.end();
}

} // namespace

int main() {
    // More than one round of the library's threads, and no multiple of a vector's width.
    constexpr size_t PHILOX_COUNT = 1'500'003, XORWOW_COUNT = 300'007;
    const bool philox = agree("Philox", on_device(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, PHILOX_COUNT),
                              philox_on_host(PHILOX_COUNT));
    const bool xorwow =
        agree("XORWOW", on_device(ROCRAND_RNG_PSEUDO_XORWOW, XORWOW_COUNT), xorwow_on_host(XORWOW_COUNT));
    return philox && xorwow ? EXIT_SUCCESS : EXIT_FAILURE;
}
