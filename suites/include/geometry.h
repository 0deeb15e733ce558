// Vectors, boxes and rays. The host drivers mirror these layouts.
#pragma once

#include <gpu.h>

constexpr float FAR_AWAY = __builtin_huge_valf();

struct Vec3 {
    float x, y, z;
};

// Closed: its faces belong to it.
struct Box {
    Vec3 low, high;
};

// The points origin + t * direction, for t from 0 to extent.
struct Ray {
    Vec3 origin, direction;
    float extent;
};

// A miss has the triangle NONE.
struct Hit {
    u32 triangle;
    float t;
};

DEVICE Vec3 operator+(Vec3 a, Vec3 b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
}

DEVICE Vec3 operator-(Vec3 a, Vec3 b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
}

DEVICE float dot(Vec3 a, Vec3 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

DEVICE Vec3 cross(Vec3 a, Vec3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

DEVICE Vec3 min(Vec3 a, Vec3 b) {
    return {__builtin_fminf(a.x, b.x), __builtin_fminf(a.y, b.y), __builtin_fminf(a.z, b.z)};
}

DEVICE Vec3 max(Vec3 a, Vec3 b) {
    return {__builtin_fmaxf(a.x, b.x), __builtin_fmaxf(a.y, b.y), __builtin_fmaxf(a.z, b.z)};
}

DEVICE Box empty_box() {
    return {{FAR_AWAY, FAR_AWAY, FAR_AWAY}, {-FAR_AWAY, -FAR_AWAY, -FAR_AWAY}};
}

DEVICE Box merge(Box a, Box b) {
    return {min(a.low, b.low), max(a.high, b.high)};
}

DEVICE Box box_around(Vec3 a, Vec3 b, Vec3 c, Vec3 d) {
    return {min(min(a, b), min(c, d)), max(max(a, b), max(c, d))};
}

// The explicit fused operations leave the compiler no choice, so a box has one area wherever it is measured.
DEVICE float half_area(Box box) {
    const Vec3 size = box.high - box.low;
    return __builtin_fmaf(size.x, size.y, __builtin_fmaf(size.y, size.z, size.z * size.x));
}
