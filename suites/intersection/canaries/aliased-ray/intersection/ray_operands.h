// The three vectors that the ray unit is given.
#pragma once

#include <bvh_nodes.h>
#include <intersection/ray_box.h>

DEVICE RayOperands ray_operands(Ray ray) {
    // The fault: one vector serves as origin, direction and inverse direction.
    return {ray.origin, ray.origin, ray.origin};
}
