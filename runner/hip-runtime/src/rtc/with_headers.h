// What hiprtc supplies to every program, taken from a ROCm's own headers. Under __HIPCC_RTC__ the first of
// them leaves out the device functions, and each needs those before it.
#define __HIP_PLATFORM_AMD__ 1
// clang-format off
#include <hip/hip_runtime.h>
#include <hip/amd_detail/device_library_decls.h>
#include <hip/amd_detail/amd_warp_functions.h>
#include <hip/amd_detail/amd_device_functions.h>
#include <hip/amd_detail/amd_hip_atomic.h>
#include <hip/amd_detail/amd_hip_unsafe_atomics.h>
#include <hip/hip_fp16.h>
// clang-format on

#ifndef assert
#define assert(condition) ((condition) ? (void)0 : __builtin_trap())
#endif
