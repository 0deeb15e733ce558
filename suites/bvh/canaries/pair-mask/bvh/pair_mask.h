// How triangle pairing retires a lane.
#pragma once

#include <gpu.h>

DEVICE u64 without_lane(u64 mask, u32 lane) {
    // FAULT: the complement is 32 bits wide, so it also clears lanes 32-63.
    return mask & ~(1u << lane);
}
