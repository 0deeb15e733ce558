// Keeps the triangles that face upwards. Its kernel is compiled when it is first needed.
#pragma once

#include <vector>

struct Triangle {
    float corners[3][3];
};

// The indices of those whose normal has a positive z, in any order. Throws if HIP fails.
std::vector<unsigned> facing_up(const std::vector<Triangle>& triangles);
