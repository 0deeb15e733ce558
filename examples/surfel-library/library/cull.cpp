// Loads HIP and hiprtc at run time, so that it builds and starts without ROCm.

#include "cull.h"

#include <dlfcn.h>

#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>

namespace {

constexpr unsigned BLOCK = 64;

class Api {
  public:
    explicit Api(const std::string& name) {
        for (const char* version : {".so.7", ".so.6", ".so.5", ".so"}) {
            for (const char* folder : {"/opt/rocm/lib/", ""}) {
                library = library ? library : dlopen((folder + name + version).c_str(), RTLD_NOW);
            }
        }
        if (!library) {
            throw std::runtime_error("cannot load " + name);
        }
    }

    // The arguments must have exactly the types of the function's parameters.
    template <class... Arguments> void call(const char* name, Arguments... arguments) const {
        const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
        if (!function || function(arguments...) != 0) {
            throw std::runtime_error(std::string(name) + " failed");
        }
    }

  private:
    void* library = nullptr;
};

void* compile_kernel(const Api& hip) {
    std::ifstream file(KERNEL_FILE);
    const std::string source(std::istreambuf_iterator<char>(file), {});
    const Api rtc("libhiprtc");
    void *program, *module, *kernel;
    size_t bytes;
    rtc.call("hiprtcCreateProgram", &program, source.c_str(), "cull.hip", 0, nullptr, nullptr);
    rtc.call("hiprtcCompileProgram", program, 0, nullptr);
    rtc.call("hiprtcGetCodeSize", program, &bytes);
    std::vector<char> code(bytes);
    rtc.call("hiprtcGetCode", program, code.data());
    rtc.call("hiprtcDestroyProgram", &program);
    hip.call("hipModuleLoadData", &module, code.data());
    hip.call("hipModuleGetFunction", &kernel, module, "cull");
    return kernel;
}

void* upload(const Api& hip, const void* data, size_t bytes) {
    void* memory;
    hip.call("hipMalloc", &memory, bytes);
    hip.call("hipMemcpyHtoD", memory, data, bytes);
    return memory;
}

} // namespace

std::vector<unsigned> facing_up(const std::vector<Triangle>& triangles) {
    static const Api hip("libamdhip64");
    static void* const kernel = compile_kernel(hip);
    unsigned count = triangles.size(), total = 0;
    std::vector<unsigned> kept(count, ~0u);
    if (count == 0) {
        return kept;
    }
    void* buffers[] = {upload(hip, triangles.data(), count * sizeof(Triangle)),
                       upload(hip, kept.data(), count * sizeof(unsigned)), upload(hip, &total, sizeof total)};
    void* arguments[] = {&buffers[0], &buffers[1], &buffers[2], &count};
    const unsigned blocks = (count + BLOCK - 1) / BLOCK;
    hip.call("hipModuleLaunchKernel", kernel, blocks, 1u, 1u, BLOCK, 1u, 1u, 0u, nullptr, arguments, nullptr);
    hip.call("hipMemcpyDtoH", kept.data(), buffers[1], count * sizeof(unsigned));
    hip.call("hipMemcpyDtoH", &total, buffers[2], sizeof total);
    for (void* buffer : buffers) {
        hip.call("hipFree", buffer);
    }
    kept.resize(total);
    return kept;
}
