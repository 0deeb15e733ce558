// The wave width that the builders assume.
#pragma once

#include <gpu.h>

DEVICE u32 wave_width() {
    // FAULT: the list of 64-lane architectures lacks gfx950, which gets the default.
#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) ||              \
    defined(__gfx942__)
    return 64;
#elif defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__)
    return wave_size();
#else
    return 32;
#endif
}
