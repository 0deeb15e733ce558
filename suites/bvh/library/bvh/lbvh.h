// The binary radix tree over sorted codes, built bottom-up in one launch.
// There is one inner node for each gap between neighbouring leaves. A thread starts at each leaf and climbs;
// of the two that reach a gap, the first leaves a note and stops, and the second makes the node.
#pragma once

#include <bvh/types.h>

// A subtree's root, and the far end of its run of leaves. The host fills the notes with NONE.
struct Note {
    u32 node, far_leaf;
};

// How much the leaves on either side of a gap differ. Positions break ties between equal codes.
DEVICE u64 gap_width(const SortKey* sorted, u32 gap) {
    return u64{sorted[gap].code ^ sorted[gap + 1].code} << 32 | (gap ^ (gap + 1));
}

DEVICE bool joins_rightward(const SortKey* sorted, u32 leaf_count, u32 first, u32 last) {
    return first == 0 || (last != leaf_count - 1 && gap_width(sorted, last) < gap_width(sorted, first - 1));
}

// The fences publish this thread's subtree, and make the sibling's visible.
DEVICE Note swap_notes(u64* place, Note own) {
    release_fence();
    const u64 found = atomic_exchange(place, __builtin_bit_cast(u64, own));
    acquire_fence();
    return __builtin_bit_cast(Note, found);
}

KERNEL(WORKGROUP_SIZE)
void build_radix_tree(const SortKey* sorted, u32 leaf_count, u64* notes, BinaryNode* nodes, u32* root) {
    u32 node = global_index();
    if (node >= leaf_count) {
        return;
    }
    for (u32 first = node, last = node; last - first + 1 != leaf_count;) {
        const bool is_left = joins_rightward(sorted, leaf_count, first, last);
        const u32 gap = is_left ? last : first - 1;
        const Note sibling = swap_notes(&notes[gap], {node, is_left ? first : last});
        if (sibling.node == NONE) {
            return;
        }
        const u32 left = is_left ? node : sibling.node;
        const u32 right = is_left ? sibling.node : node;
        first = is_left ? first : sibling.far_leaf;
        last = is_left ? sibling.far_leaf : last;
        node = leaf_count + gap;
        nodes[node] = {merge(nodes[left].box, nodes[right].box), left, right};
    }
    *root = node;
}
