// The intersection suite: one ray for each thread.
#include <intersection/ray_box.h>
#include <intersection/ray_triangle.h>
#include <intersection/traverse.h>

constexpr u32 WORKGROUP_SIZE = 64;

DEVICE u32 ray_index() {
    return workgroup_index() * WORKGROUP_SIZE + thread_index();
}

KERNEL(WORKGROUP_SIZE)
void intersect_boxes(const Ray* rays, u32 ray_count, const Box* boxes, float* entries) {
    const u32 index = ray_index();
    if (index < ray_count) {
        entries[index] = enter_box(boxes[index], rays[index], reciprocal(rays[index].direction));
    }
}

KERNEL(WORKGROUP_SIZE)
void intersect_triangles(const Ray* rays, u32 ray_count, const Corners* triangles, Crossing* crossings) {
    const u32 index = ray_index();
    if (index < ray_count) {
        crossings[index] = cross_triangle(triangles[index], rays[index]);
    }
}

KERNEL(WORKGROUP_SIZE)
void traverse(const Ray* rays, u32 ray_count, const TreeNode* nodes, const Corners* triangles, Hit* hits) {
    const u32 index = ray_index();
    if (index < ray_count) {
        hits[index] = find_nearest(nodes, triangles, rays[index]);
    }
}
