// Touches a large buffer with one kernel, so that `scripts/bench` can take the peak memory.
// usage: memory KERNEL MEBIBYTES

#include <assert.h>
#include <stdlib.h>

// Declared here, so that it needs no ROCm.
int hiprtcCreateProgram(void**, const char*, const char*, int, const char**, const char**);
int hiprtcCompileProgram(void*, int, const char**);
int hiprtcGetCodeSize(void*, size_t*);
int hiprtcGetCode(void*, char*);
int hipModuleLoadData(void**, const void*);
int hipModuleGetFunction(void**, void*, const char*);
int hipModuleLaunchKernel(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                          void**, void**);
int hipMalloc(void**, size_t);
int hipMemset(void*, int, size_t);
int hipFree(void*);
int hipDeviceSynchronize(void);

static const char SOURCE[] =
    "#define KERNEL(name) extern \"C\" __global__ void name(unsigned* out, unsigned* word, int turn)\n"
    "#define OWN out[blockIdx.x * 256 + threadIdx.x]\n"
    "KERNEL(update) { OWN = turn ? OWN + 1 : threadIdx.x; }\n"
    "KERNEL(ticket) { OWN = threadIdx.x ? threadIdx.x : atomicAdd(word, 1); }\n"
    "KERNEL(flag) { OWN = threadIdx.x + __atomic_load_n(word, __ATOMIC_RELAXED); }\n"
    "KERNEL(clocked) { OWN = threadIdx.x + __builtin_readcyclecounter(); }\n";

int main(int count, char** arguments) {
    assert(count == 3);
    void *program, *module, *kernel, *out, *word;
    size_t size, bytes = (size_t)atoi(arguments[2]) << 20;
    assert(!hiprtcCreateProgram(&program, SOURCE, "memory.hip", 0, 0, 0));
    assert(!hiprtcCompileProgram(program, 0, 0) && !hiprtcGetCodeSize(program, &size));
    char* code = malloc(size);
    assert(!hiprtcGetCode(program, code) && !hipModuleLoadData(&module, code));
    assert(!hipModuleGetFunction(&kernel, module, arguments[1]));
    assert(!hipMalloc(&out, bytes) && !hipMalloc(&word, 4) && !hipMemset(word, 0, 4));
    for (int turn = 0; turn < 2; ++turn) {
        void* values[] = {&out, &word, &turn};
        assert(!hipModuleLaunchKernel(kernel, bytes / 1024, 1, 1, 256, 1, 1, 0, 0, values, 0));
    }
    return hipDeviceSynchronize() || hipFree(out) || hipFree(word);
}
