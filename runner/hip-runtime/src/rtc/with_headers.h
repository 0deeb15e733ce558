// What hiprtc supplies to every program, taken from a ROCm's own headers.
#define __HIP_PLATFORM_AMD__ 1
#include <hip/hip_runtime.h>

#include <hip/hip_fp16.h>
