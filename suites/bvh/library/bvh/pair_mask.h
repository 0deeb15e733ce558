// How triangle pairing retires a lane.
#pragma once

#include <gpu.h>

DEVICE u64 without_lane(u64 mask, u32 lane) {
    return mask & ~(u64{1} << lane);
}
