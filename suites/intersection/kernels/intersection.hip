// The intersection suite: one ray for each thread.
#include <bvh/types.h>
#include <intersection/ray_box.h>
#include <intersection/ray_triangle.h>
#include <intersection/traverse.h>
#include <units.h>

#ifdef HAS_RAY_UNIT
#include "ladder.h"
#endif

// The most boxes that one instruction of the ray unit tests.
KERNEL(1)
void measure_ray_unit(u32* width) {
#if defined(HAS_EIGHT_WIDE_RAY_UNIT)
    *width = 8;
#elif defined(HAS_RAY_UNIT)
    *width = 4;
#else
    *width = 0;
#endif
}

KERNEL(WORKGROUP_SIZE)
void intersect_boxes(const Ray* rays, u32 ray_count, const Box* boxes, float* entries) {
    const u32 index = global_index();
    if (index < ray_count) {
        entries[index] = enter_box(boxes[index], rays[index], reciprocal(rays[index].direction));
    }
}

KERNEL(WORKGROUP_SIZE)
void intersect_triangles(const Ray* rays, u32 ray_count, const Corners* triangles, Crossing* crossings) {
    const u32 index = global_index();
    if (index < ray_count) {
        crossings[index] = cross_triangle(triangles[index], rays[index]);
    }
}

KERNEL(WORKGROUP_SIZE)
void traverse(const Ray* rays, u32 ray_count, const TreeNode* nodes, const Corners* triangles, Hit* hits) {
    const u32 index = global_index();
    if (index < ray_count) {
        hits[index] = find_nearest(nodes, triangles, rays[index]);
    }
}
