// The wave width that the builders assume.
#pragma once

#include <gpu.h>

DEVICE u32 wave_width() {
    return wave_size();
}
