// What hiprtc supplies to every program, taken from a ROCm's own headers. Under __HIPCC_RTC__ the first of
// them leaves out the device functions, and each needs those before it.
#define __HIP_PLATFORM_AMD__ 1
// clang-format off
#include <hip/hip_runtime.h>
#include <hip/hip_bfloat16.h>
#include <hip/amd_detail/device_library_decls.h>
// HIP 5 has these in the first header, and leaves out the rest.
#if __has_include(<hip/amd_detail/hip_assert.h>)
#include <hip/amd_detail/hip_assert.h>
#include <hip/library_types.h>
#include <hip/driver_types.h>
#include <hip/surface_types.h>
#include <hip/amd_detail/amd_channel_descriptor.h>
#include <hip/texture_types.h>
#include <hip/amd_detail/ockl_image.h>
#include <hip/amd_detail/texture_fetch_functions.h>
#include <hip/amd_detail/texture_indirect_functions.h>
#include <hip/amd_detail/amd_surface_functions.h>
#include <hip/amd_detail/amd_hip_complex.h>
#endif
#include <hip/amd_detail/amd_hip_math_constants.h>
#include <hip/amd_detail/amd_warp_functions.h>
#include <hip/amd_detail/amd_device_functions.h>
#if __has_include(<hip/amd_detail/amd_warp_sync_functions.h>)
#include <hip/amd_detail/amd_warp_sync_functions.h>
#endif
#include <hip/amd_detail/hip_cooperative_groups_helper.h>
#include <hip/amd_detail/amd_hip_cooperative_groups.h>
#include <hip/amd_detail/amd_hip_unsafe_atomics.h>
#include <hip/amd_detail/amd_hip_atomic.h>
#include <hip/hip_fp16.h>
// clang-format on
