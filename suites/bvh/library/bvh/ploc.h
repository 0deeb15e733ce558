// Parallel locally-ordered clustering. One round is find_neighbours, count_survivors, exclusive_scan and
// merge_clusters; the host repeats it until one cluster is left. A cluster is the number of a binary node.
#pragma once

#include <bvh/scan.h>

// How far along the Morton curve a cluster looks for a neighbour.
constexpr u32 SEARCH_RADIUS = 8;
constexpr u32 WINDOW_SIZE = WORKGROUP_SIZE + 2 * SEARCH_RADIUS;

KERNEL(WORKGROUP_SIZE)
void find_neighbours(const u32* clusters, u32 cluster_count, const BinaryNode* nodes, u32* neighbours) {
    SHARED Box window[WINDOW_SIZE];
    // Positions before the first cluster wrap around, and so count as past the last.
    const u32 window_start = workgroup_index() * WORKGROUP_SIZE - SEARCH_RADIUS;
    for (u32 place = thread_index(); place < WINDOW_SIZE; place += WORKGROUP_SIZE) {
        if (window_start + place < cluster_count) {
            window[place] = nodes[clusters[window_start + place]].box;
        }
    }
    workgroup_barrier();

    const u32 index = global_index();
    if (index >= cluster_count) {
        return;
    }
    const Box own = window[index - window_start];
    u32 best = index;
    float best_area = FAR_AWAY;
    for (u32 step = 0; step <= 2 * SEARCH_RADIUS; ++step) {
        const u32 other = index + step - SEARCH_RADIUS;
        if (other < cluster_count && other != index) {
            // Both sides break a tie alike, so the cheapest merge is always mutual, and equal boxes pair off.
            const float area = half_area(merge(own, window[other - window_start]));
            if (area < best_area || (area == best_area && (other ^ index) < (best ^ index))) {
                best = other;
                best_area = area;
            }
        }
    }
    neighbours[index] = best;
}

// The cluster that this one merges with, or NONE. The choice must be mutual.
DEVICE u32 mate_of(u32 index, u32 cluster_count, const u32* neighbours) {
    return index < cluster_count && neighbours[neighbours[index]] == index ? neighbours[index] : NONE;
}

// Of two mates, the earlier carries on.
DEVICE bool survives(u32 index, u32 cluster_count, u32 mate) {
    return index < cluster_count && (mate == NONE || index < mate);
}

KERNEL(WORKGROUP_SIZE)
void count_survivors(const u32* neighbours, u32 cluster_count, u32* counts) {
    const u32 index = global_index();
    const u32 mate = mate_of(index, cluster_count, neighbours);
    const Sums survivors = sum_over_workgroup(survives(index, cluster_count, mate));
    if (thread_index() == 0) {
        counts[workgroup_index()] = survivors.total;
    }
}

KERNEL(WORKGROUP_SIZE)
void merge_clusters(const u32* clusters, u32 cluster_count, const u32* neighbours, const u32* starts,
                    BinaryNode* nodes, u32* node_count, u32* next_clusters) {
    const u32 index = global_index();
    const u32 mate = mate_of(index, cluster_count, neighbours);
    const bool survivor = survives(index, cluster_count, mate);
    const bool merges = survivor && mate != NONE;
    const u32 node = take_number(node_count, merges);
    const u32 place = starts[workgroup_index()] + sum_over_workgroup(survivor).before;
    if (merges) {
        const u32 left = clusters[index];
        const u32 right = clusters[mate];
        nodes[node] = {merge(nodes[left].box, nodes[right].box), left, right};
    }
    if (survivor) {
        next_clusters[place] = merges ? node : clusters[index];
    }
}
