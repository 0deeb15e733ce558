// The three vectors that the ray unit is given.
#pragma once

#include <bvh_nodes.h>
#include <intersection/ray_box.h>

DEVICE RayOperands ray_operands(Ray ray) {
    return {ray.origin, ray.direction, reciprocal(ray.direction)};
}
