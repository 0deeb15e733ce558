// The bit fields of gfx12's nodes.
#pragma once

#include <bvh/types.h>
#include <bvh_nodes.h>

constexpr u32 NO_ORIENTATION = 0x7f;
constexpr int UNIT_STEP_EXPONENT = 139;

// The 4096 steps span at least twice the side, which leaves room to round outward.
DEVICE u32 exponent_for(float low, float high) {
    constexpr u32 LEAST = 32, MOST = 254;
    const u32 exponent = (__builtin_bit_cast(u32, high - low) >> 23 & 0xff) + 2;
    return exponent < LEAST ? LEAST : min(exponent, MOST);
}

DEVICE u32 pack_exponents(Box bounds) {
    return exponent_for(bounds.low.x, bounds.high.x) | exponent_for(bounds.low.y, bounds.high.y) << 8 |
           exponent_for(bounds.low.z, bounds.high.z) << 16;
}

// The first and the last step of a side. One more at each end outweighs the subtraction's rounding.
struct Steps {
    u32 first, last;
};

DEVICE Steps steps_of(Box bounds, Box box, float Vec3::* axis) {
    const float origin = bounds.low.*axis;
    const int scale = UNIT_STEP_EXPONENT - int(exponent_for(origin, bounds.high.*axis));
    const u32 low = u32(__builtin_ldexpf(box.low.*axis - origin, scale));
    return {low - min(low, 1), u32(__builtin_ldexpf(box.high.*axis - origin, scale)) + 1};
}

// The child is visible to every instance mask, and takes one place.
DEVICE void quantize(u32 (&words)[3], Box bounds, Box box, u32 type) {
    const Steps x = steps_of(bounds, box, &Vec3::x), y = steps_of(bounds, box, &Vec3::y),
                z = steps_of(bounds, box, &Vec3::z);
    words[0] = x.first | y.first << 12;
    words[1] = z.first | x.last << 12 | 0xffu << 24;
    words[2] = y.last | z.last << 12 | type << 24 | 1u << 28;
}

DEVICE void put_bits(TrianglePacket& packet, u32 low, u32 value) {
    const u64 shifted = u64{value} << low % 32;
    packet.words[low / 32] |= u32(shifted);
    packet.words[(low / 32 + 1) % 32] |= u32(shifted >> 32);
}

// One pair of triangles, without compression. An absent second one has three equal corners.
DEVICE TrianglePacket pack_triangles(const Packet& leaf) {
    constexpr u32 WHOLE_COORDINATES = 0x7fff, INDEX_BITS = 31, CORNERS_AT = 52, INDICES_AT = 448;
    constexpr u32 PAIR_AT = 1024 - 29, ENDS_RANGE = 1, FIRST_CORNERS = 0x210 << 17,
                  SECOND_CORNERS = 0x231 << 3;
    TrianglePacket packet = {{WHOLE_COORDINATES, INDEX_BITS | INDEX_BITS << 5 | INDICES_AT << 10}};
#pragma unroll
    for (u32 corner = 0; corner < 4; ++corner) {
        put_bits(packet, CORNERS_AT + 96 * corner, __builtin_bit_cast(u32, leaf.corners[corner].x));
        put_bits(packet, CORNERS_AT + 96 * corner + 32, __builtin_bit_cast(u32, leaf.corners[corner].y));
        put_bits(packet, CORNERS_AT + 96 * corner + 64, __builtin_bit_cast(u32, leaf.corners[corner].z));
    }
    const bool is_pair = leaf.triangles[1] != NONE;
    put_bits(packet, INDICES_AT, leaf.triangles[0]);
    put_bits(packet, INDICES_AT + INDEX_BITS, is_pair ? leaf.triangles[1] : 0);
    put_bits(packet, PAIR_AT, ENDS_RANGE | FIRST_CORNERS | (is_pair ? SECOND_CORNERS : 0));
    return packet;
}
