// Which lanes of a ballot belong to one group.
#pragma once

#include <gpu.h>

// The four lanes from `first_lane` on.
DEVICE u64 group_mask(u32 first_lane) {
    return u64{0b1111} << first_lane;
}
