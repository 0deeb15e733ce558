// Values taken from lanes that are switched off. `in` holds 0, 1, 2 and so on.
#define LANE __builtin_amdgcn_workitem_id_x()
#define KERNEL(name) extern "C" __attribute__((global)) void name(const int* in, int* out)
#define IN_ODD_LANES if (const int value = in[LANE]; value & 1)

KERNEL(gathered)
{
    IN_ODD_LANES {
        out[LANE] = 1 + __builtin_amdgcn_ds_bpermute(0, value); // gathered
    }
}

KERNEL(scattered)
{
    IN_ODD_LANES {
        out[LANE] = __builtin_amdgcn_ds_permute(4 * (LANE ^ 1), value); // scattered
    }
}

KERNEL(swizzled)
{
    IN_ODD_LANES {
        out[LANE] = __builtin_amdgcn_ds_swizzle(value, 0x041f); // swizzled
    }
}

KERNEL(moved_by_dpp)
{
    IN_ODD_LANES {
        out[LANE] = __builtin_amdgcn_update_dpp(0, value, 0x111, 15, 15, true); // moved_by_dpp
    }
}

KERNEL(read_from_a_lane)
{
    IN_ODD_LANES {
        out[LANE] = __builtin_amdgcn_readlane(3 * value, in[2]); // read_from_a_lane
    }
}

KERNEL(branches)
{
    IN_ODD_LANES {
        const int other = __builtin_amdgcn_ds_bpermute(4 * (LANE - 1), value); // branches
        if (other == 0) {
            out[LANE] = 1;
        }
    }
}

#ifdef __GFX9__
constexpr int RAW = 0x20000;
#else
constexpr int RAW = 0x31014000;
#endif

// Lane 1 alone reads a lane that is switched off.
#define STORE_WITH_LANE_1_AT(offset, from)                                                                   \
    IN_ODD_LANES {                                                                                           \
        const auto buffer = __builtin_amdgcn_make_buffer_rsrc(out, 0, 256, RAW);                             \
        __builtin_amdgcn_raw_buffer_store_b32(from, buffer, LANE == 1 ? offset : 4 * LANE, 0, 0);            \
    }
#define FROM_LANE_0_OR_3 __builtin_amdgcn_ds_bpermute(LANE == 1 ? 0 : 12, value)

KERNEL(stored_in_a_buffer)
{
    STORE_WITH_LANE_1_AT(4, FROM_LANE_0_OR_3); // stored_in_a_buffer
}

KERNEL(dropped_by_a_buffer)
{
    STORE_WITH_LANE_1_AT(1024, FROM_LANE_0_OR_3);
}

KERNEL(own_lanes_only)
{
    IN_ODD_LANES {
        out[LANE] = __builtin_amdgcn_ds_bpermute(4 * (LANE ^ 2), value) + __builtin_amdgcn_readlane(value, 1);
    }
}

KERNEL(discarded_by_a_reduction)
{
    if (int sum = in[LANE]; sum < 20) {
        for (int distance = 16; distance > 0; distance /= 2) {
            const int other = __builtin_amdgcn_ds_bpermute(4 * (LANE + distance), sum);
            sum += LANE + distance < 20 ? other : 0;
        }
        out[LANE] = sum;
    }
    if (int sum = in[LANE]; sum < 16) {
        for (int distance = 8; distance > 0; distance /= 2) {
            sum += __builtin_amdgcn_ds_bpermute(4 * (LANE + distance), sum);
        }
        if (LANE == 0) {
            out[32] = sum;
        }
    }
}

KERNEL(whole_wave_atomic)
{
    IN_ODD_LANES {
        out[LANE] = __atomic_fetch_add(out, value, __ATOMIC_RELAXED);
    }
}

KERNEL(spills)
{
    const int kept = in[5];
    asm volatile("" : : "s"(kept));
#define TEN(n)                                                                                               \
    "s" #n "0", "s" #n "1", "s" #n "2", "s" #n "3", "s" #n "4", "s" #n "5", "s" #n "6", "s" #n "7",          \
        "s" #n "8", "s" #n "9"
    IN_ODD_LANES {
        asm volatile("" ::
                         : TEN(), TEN(1), TEN(2), "s30", "s31", "s34", "s35", "s36", "s37", "s38", "s39",
                           TEN(4), TEN(5), TEN(6), TEN(7), TEN(8), TEN(9));
        out[LANE] = kept;
    }
}
