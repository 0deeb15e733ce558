// Collapses the binary tree to four children a node, in one persistent launch.
// Task i is the binary node that becomes node i. Each group of four lanes draws a ticket, waits for that
// task, and turns it into a node, which queues more tasks. Leaves are appended, one for each pair.
#pragma once

#include <bvh/collapse_exit.h>
#include <bvh/wave.h>

struct CollapseCounters {
    u32 tickets, nodes, leaves;
};

// The binary node that one lane holds as a child.
struct Child {
    u32 index, left, right;
    // Negative unless the child can be opened.
    float area;
};

DEVICE bool can_open(Child child) {
    return child.right != NONE;
}

DEVICE Child load_child(const BinaryNode* binary, u32 index) {
    if (index == NONE) {
        return {NONE, NONE, NONE, -1.0f};
    }
    const BinaryNode node = binary[index];
    return {index, node.left, node.right, node.right != NONE ? half_area(node.box) : -1.0f};
}

// Replaces the group's largest child by its two children, of which the second goes to `free_slot`.
DEVICE Child open_largest(const BinaryNode* binary, Child child, u32 free_slot) {
    const float largest_area = group_max(child.area);
    // Several children may be as large. The ballot lets the whole group agree on the first.
    const u64 largest = group_ballot(can_open(child) && child.area == largest_area);
    const bool opens = largest_area >= 0.0f && largest != 0;
    const u32 opened = opens ? lowest_lane(largest) : lane_index();
    const u32 left = shuffle(child.left, opened);
    const u32 right = shuffle(child.right, opened);
    if (opens && (slot_index() == free_slot || slot_index() == opened % BRANCHING)) {
        return load_child(binary, slot_index() == free_slot ? right : left);
    }
    return child;
}

// This lane's child of the task's node. A group without a task gets no children.
DEVICE Child choose_child(const BinaryNode* binary, u32 task) {
    const Child parent = load_child(binary, task);
    Child child = load_child(binary, slot_index() == 0   ? parent.left
                                     : slot_index() == 1 ? parent.right
                                                         : NONE);
    for (u32 free_slot = 2; free_slot < BRANCHING; ++free_slot) {
        child = open_largest(binary, child, free_slot);
    }
    return child;
}

DEVICE u32 draw_ticket(CollapseCounters* counters, bool wanted) {
    return from_group_leader(take_number(&counters->tickets, wanted && slot_index() == 0));
}

// The ticket's task, or NONE while it is not queued. There are never more tasks than pairs.
DEVICE u32 poll_task(const u32* tasks, u32 ticket, u32 pair_count) {
    return from_group_leader(ticket < pair_count ? load_bypassing(&tasks[ticket]) : NONE);
}

// A task refers only to what earlier launches wrote, so the queue needs no fences.
KERNEL(WORKGROUP_SIZE)
void collapse(const BinaryNode* binary, const SortKey* sorted, u32 pair_count, u32* tasks,
              CollapseCounters* counters, Node* nodes, u32* leaves) {
    u32 ticket = draw_ticket(counters, true);
    while (!collapse_is_done(broadcast(load_bypassing(&counters->leaves), 0), pair_count)) {
        const u32 task = poll_task(tasks, ticket, pair_count);
        if (ballot(task != NONE) == 0) {
            continue;
        }
        const Child child = choose_child(binary, task);
        const bool makes_leaf = child.index != NONE && !can_open(child);
        const u32 node = take_number(&counters->nodes, can_open(child));
        const u32 leaf = take_number(&counters->leaves, makes_leaf);
        u32 link = NONE;
        if (can_open(child)) {
            link = node;
            nodes[node].parent_slot = ticket * BRANCHING + slot_index();
            store_bypassing(&tasks[node], child.index);
        } else if (makes_leaf) {
            link = leaf | LEAF_BIT;
            leaves[leaf] = sorted[child.index].pair;
        }
        if (task != NONE) {
            nodes[ticket].children[slot_index()] = link;
        }
        const u32 next_ticket = draw_ticket(counters, task != NONE);
        ticket = task != NONE ? next_ticket : ticket;
    }
}
