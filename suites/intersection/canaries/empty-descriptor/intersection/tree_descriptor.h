// The descriptor that tells the ray unit where a tree is, and how to read it.
#pragma once

#include <bvh_nodes.h>

DEVICE Descriptor tree_descriptor([[maybe_unused]] TreeView view) {
    // The fault: four zero words are enough to compile, but describe no tree.
    return {0, 0, 0, 0};
}
