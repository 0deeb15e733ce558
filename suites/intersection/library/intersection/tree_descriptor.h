// The descriptor that tells the ray unit where a tree is, and how to read it.
#pragma once

#include <bvh_nodes.h>

DEVICE Descriptor tree_descriptor([[maybe_unused]] TreeView view) {
    return pack_descriptor(view);
}
