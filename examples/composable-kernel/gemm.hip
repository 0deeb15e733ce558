// gemm WORKGROUPS: multiplies a 64x512 by a 512x64 matrix with Composable Kernel's Stream-K kernel, and
// checks the product. The values are small integers, so every order of summing gives the same answer.

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

// clang-format off
#include <ck_tile/core.hpp>
#include <ck_tile/host/kernel_launch.hpp>
#include <ck_tile/ops/epilogue.hpp>
#include <ck_tile/ops/gemm.hpp>
// clang-format on

namespace ck = ck_tile;
using Half = ck::half_t;
using Rows = ck::tensor_layout::gemm::RowMajor;
using Columns = ck::tensor_layout::gemm::ColumnMajor;

constexpr int M = 64, N = 64, K = 512;
constexpr auto LINEAR = ck::StreamKReductionStrategy::Reduction;

// Tiles of 64x64x32, on 2x2 waves that each multiply 32x32x16 at a time.
using Shape = ck::TileGemmShape<ck::sequence<64, 64, 32>, ck::sequence<2, 2, 1>, ck::sequence<32, 32, 16>>;
using Traits = ck::TileGemmUniversalTraits<false, false, false, false, Rows, Columns, Rows>;
using Pipeline =
    ck::GemmPipelineAgBgCrCompV3<ck::UniversalGemmPipelineProblem<Half, Half, float, Shape, Traits>>;
using Epilogue =
    ck::CShuffleEpilogue<ck::CShuffleEpilogueProblem<Half, Half, ck::tuple<>, float, Half, ck::tuple<>, Rows,
                                                     ck::element_wise::PassThrough, 64, 64, 2, 2, 32, 32, 16,
                                                     false, ck::memory_operation_enum::set>>;
using Kernel =
    ck::reboot::StreamKKernel<ck::StreamKTilePartitioner_v2<Shape, LINEAR, false>, Pipeline, Epilogue>;

static void check(hipError_t status) {
    if (status != hipSuccess) {
        std::fprintf(stderr, "%s\n", hipGetErrorName(status));
        std::exit(2);
    }
}

static std::vector<void*> buffers;

template <class T> static T* upload(const std::vector<T>& values) {
    T* copy;
    check(hipMalloc(&copy, values.size() * sizeof(T)));
    check(hipMemcpy(copy, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
    buffers.push_back(copy);
    return copy;
}

int main(int count, char** arguments) {
    const int workgroups = count > 1 ? std::atoi(arguments[1]) : 4;
    std::vector<Half> a(M * K), b(N * K), c(M * N);
    std::minstd_rand random;
    for (auto* matrix : {&a, &b}) {
        for (Half& value : *matrix) {
            value = int(random() % 5) - 2;
        }
    }

    Half* product = upload(c);
    auto launch = Kernel::MakeKernelArgs(
        ck::reboot::StreamKHostArgs(upload(a), upload(b), product, M, N, K, K, K, N, LINEAR), workgroups, 1);
    Kernel::SetWorkSpacePointer(launch, upload(std::vector<char>(Kernel::GetWorkSpaceSize(launch))));
    const dim3 grid = Kernel::GridSize(launch.tile_partitioner);
    ck::make_kernel<1>(Kernel{}, grid, Kernel::BlockSize(), 0, launch)(ck::stream_config{});
    check(hipGetLastError());
    check(hipMemcpy(c.data(), product, c.size() * sizeof(Half), hipMemcpyDeviceToHost));
    for (void* buffer : buffers) {
        check(hipFree(buffer));
    }

    int wrong = 0;
    for (int at = 0; at < M * N; ++at) {
        int sum = 0;
        for (int k = 0; k < K; ++k) {
            sum += int(a[at / N * K + k]) * int(b[at % N * K + k]);
        }
        wrong += float(c[at]) != sum;
    }
    std::printf("%d of %d values are wrong\n", wrong, M * N);
    return wrong != 0;
}
