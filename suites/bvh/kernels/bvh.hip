// The bvh suite: every kernel of the library, in the order in which a build runs them.

// Leaves, sorted along a Morton curve.
#include <bvh/pairing.h>
#include <bvh/morton.h>
#include <bvh/scan.h>
#include <bvh/sort.h>

// A binary tree, by either of these.
#include <bvh/lbvh.h>
#include <bvh/ploc.h>

// The four-wide tree.
#include <bvh/collapse.h>
#include <bvh/pack.h>
#include <bvh/fit.h>

// Rays through it.
#include <bvh/trace.h>
