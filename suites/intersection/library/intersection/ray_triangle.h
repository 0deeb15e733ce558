// The Moeller-Trumbore test, two-sided. Edges and corners belong to the triangle.
#pragma once

#include <geometry.h>

struct Corners {
    Vec3 a, b, c;
};

// The point a + u * (b - a) + v * (c - a). A miss has the distance FAR_AWAY.
struct Crossing {
    float t, u, v;
};

DEVICE Crossing cross_triangle(Corners triangle, Ray ray) {
    const Vec3 to_b = triangle.b - triangle.a;
    const Vec3 to_c = triangle.c - triangle.a;
    const Vec3 to_origin = ray.origin - triangle.a;
    const Vec3 p = cross(ray.direction, to_c);
    const Vec3 q = cross(to_origin, to_b);

    // Deciding before the division keeps a ray through an edge from being rounded off the triangle.
    const float determinant = dot(to_b, p);
    const float side = determinant < 0.0f ? -1.0f : 1.0f;
    const float scale = side * determinant;
    const float u = side * dot(to_origin, p);
    const float v = side * dot(ray.direction, q);
    const float t = side * dot(to_c, q);
    const bool inside = scale > 0.0f && u >= 0.0f && v >= 0.0f && u + v <= scale && t >= 0.0f;
    if (inside && t / scale <= ray.extent) {
        return {t / scale, u / scale, v / scale};
    }
    return {FAR_AWAY, 0.0f, 0.0f};
}

// Records the triangle if it is the nearest so far, and then ends the ray there.
DEVICE void keep_nearest(Corners corners, u32 triangle, Ray& ray, Hit& nearest) {
    const float t = cross_triangle(corners, ray).t;
    if (t < nearest.t) {
        nearest = {triangle, t};
        ray.extent = t;
    }
}
