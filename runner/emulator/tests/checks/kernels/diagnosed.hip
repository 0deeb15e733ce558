// Faults that only the diagnosis build shows, each beside code that is right. `in` holds 0, 1, 2 and so on.
using Mask = unsigned long long;
#define KERNEL(name) extern "C" __attribute__((global)) void name(const int* in, int* out)
#define HELPER __attribute__((device, always_inline, nodebug)) inline
#define LANE __builtin_amdgcn_workitem_id_x()

HELPER Mask vote(bool yes) {
    return __builtin_amdgcn_ballot_w64(yes);
}

HELPER int shuffle(int value, unsigned lane) {
    return __builtin_amdgcn_ds_bpermute(4 * lane, value);
}

struct Tile {
    int count, words[16];
};

KERNEL(arithmetic)
{
    __attribute__((shared)) int first[64], second[64];
    __attribute__((shared)) Tile tiles[2];
    int own[4] = {};
    const int n = in[LANE];
    int sum = 1u << n; // shift
    sum ^= 1ull << n >> n;
    sum ^= 256 >> (n - 1);  // shift
    sum ^= 0x7fffffe0 + n;  // overflow
    sum ^= n * 0x4000000;   // overflow
    sum ^= -0x7fffffe0 - n; // overflow
    sum ^= 0x7fffffe0u + n;
    second[n] = n;
    first[n + 1] = n;          // index
    tiles[0].words[n / 3] = n; // index
    own[n / 16] = n;
    if (n > 64) {
        sum ^= n << n;
    }
    out[LANE] = sum ^ own[in[1]] ^ second[n] ^ first[in[1]] ^ tiles[0].words[in[1]];
}

KERNEL(narrow_variables)
{
    const Mask odd = vote(in[LANE] & 1);
    const unsigned all = vote(in[LANE] >= 0); // lane-mask
    const int cut = odd;                      // lane-mask
    out[LANE] = __builtin_popcount(all) + __builtin_ctz(cut);
}

KERNEL(narrowing_cast)
{
    const unsigned all = unsigned(vote(in[LANE] >= 0));
    out[LANE] = __builtin_popcount(all); // lane-mask
}

KERNEL(complement)
{
    Mask all = vote(in[LANE] >= 0);
    all &= ~(1u << in[3]); // lane-mask
    out[LANE] = __builtin_popcountll(all);
}

KERNEL(complement_in_a_loop)
{
    int turns = 0;
    for (Mask left = vote(in[LANE] >= 0); left != 0; ++turns) {
        const int lane = __builtin_ctzll(left);
        left &= ~(1u << lane); // lane-mask
        turns += __builtin_popcountll(vote(in[LANE] > lane) & left);
    }
    out[LANE] = turns;
}

KERNEL(lanes_modulo_32)
{
    const unsigned lane = LANE % 32;
    const Mask all = vote(in[LANE] >= 0);
    const Mask below = all & ((1ull << lane) - 1); // lane-mask
    const int other = shuffle(in[LANE], lane ^ 1); // lane-mask
    out[LANE] = __builtin_popcountll(below) + other;
}

KERNEL(whole_masks)
{
    int sum = 0;
    for (Mask left = vote(in[LANE] >= 0); left != 0;) {
        const int lane = __builtin_ctzll(left);
        left &= ~(1ull << lane);
        sum += __builtin_popcountll(vote(in[LANE] > lane) & left & ((1ull << LANE) - 1));
    }
    Mask kept = vote(in[LANE] != 1);
    kept &= ~Mask(1u << in[3]);
    sum += __builtin_popcountll(kept);
    sum += shuffle(sum, LANE ^ 1) + shuffle(sum, 0) + shuffle(sum, LANE % 32) + shuffle(sum, LANE % 8);
    out[LANE] = sum;
}

KERNEL(deliberate_halves)
{
    const Mask split = vote(in[LANE] != 1);
    const unsigned low = split;
    const unsigned high = split >> 32;
    int sum = __builtin_popcount(low);
    sum += 3 * __builtin_popcount(high);
    const Mask ranked = vote(in[LANE] != 2);
    sum += __builtin_amdgcn_mbcnt_hi(ranked >> 32, __builtin_amdgcn_mbcnt_lo(ranked, 0));
    const unsigned own_half = vote(in[LANE] != 3) >> (LANE & 32);
    sum += __builtin_popcount(own_half);
    sum += vote(in[LANE] != 4) & 0xf;
    const unsigned few = vote(in[LANE] < 20);
    out[LANE] = sum + few;
}
