// Which lanes of a ballot belong to one group.
#pragma once

#include <gpu.h>

// The four lanes from `first_lane` on.
DEVICE u64 group_mask(u32 first_lane) {
    // FAULT: the shift is 32 bits wide, so lanes 32-63 get the masks of lanes 0-31.
    return 0b1111 << first_lane;
}
