// The slab test.
#pragma once

#include <geometry.h>

// Outweighs the rounding of both ends of the interval, so a ray that touches a box never misses it.
constexpr float SLAB_GROWTH = 1.0f + 0x1p-20f;

struct Interval {
    float near, far;
};

DEVICE Vec3 reciprocal(Vec3 direction) {
    return {1.0f / direction.x, 1.0f / direction.y, 1.0f / direction.z};
}

// A ray that runs within a face gives 0 * infinity. fmax and fmin drop that NaN, which leaves the face
// inside.
DEVICE Interval clip_to_slab(Interval interval, float low, float high, float origin, float inverse) {
    const bool backward = inverse < 0.0f;
    const float entry = ((backward ? high : low) - origin) * inverse;
    const float exit = ((backward ? low : high) - origin) * inverse;
    return {__builtin_fmaxf(interval.near, entry), __builtin_fminf(interval.far, exit)};
}

// Where the ray enters the box: 0 if it starts inside, FAR_AWAY if it misses.
DEVICE float enter_box(Box box, Ray ray, Vec3 inverse) {
    Interval interval = {0.0f, ray.extent};
    interval = clip_to_slab(interval, box.low.x, box.high.x, ray.origin.x, inverse.x);
    interval = clip_to_slab(interval, box.low.y, box.high.y, ray.origin.y, inverse.y);
    interval = clip_to_slab(interval, box.low.z, box.high.z, ray.origin.z, inverse.z);
    return interval.near <= interval.far * SLAB_GROWTH ? interval.near : FAR_AWAY;
}
