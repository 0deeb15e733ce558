// How leaf packing retires a lane.
#pragma once

#include <gpu.h>

DEVICE u64 toggle_lane(u64 mask, u32 lane) {
    // FAULT: the 1 is a signed int, so lane 31 toggles lanes 31-63.
    return mask ^ (1 << lane);
}
