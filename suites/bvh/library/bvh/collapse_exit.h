// When the collapse's waves stop waiting for tasks.
#pragma once

#include <gpu.h>

DEVICE bool collapse_is_done(u32 appended_leaves, u32 pair_count) {
    return appended_leaves == pair_count;
}
