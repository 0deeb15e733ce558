//! The slab test, and the order of a box node's children.

use super::query::{NONE, Query, Vector, unsupported};
use crate::execute::Stop;

/// Sorting networks, which decide the order of equal keys.
const SORT_FOUR: [(usize, usize); 5] = [(0, 2), (1, 3), (0, 1), (2, 3), (1, 2)];
const MERGE_FOURS: [(usize, usize); 9] =
    [(0, 4), (1, 5), (2, 6), (3, 7), (2, 4), (3, 5), (1, 2), (3, 4), (5, 6)];

#[derive(Clone, Copy)]
pub struct Child {
    pub pointer: u32,
    key: f32,
}

impl Child {
    pub const MISSED: Self = Self { pointer: NONE, key: 0.0 };
}

impl Query<'_> {
    /// `contents` are the child's culling flags.
    pub fn enter(&self, pointer: u32, [low, high]: [Vector; 2], contents: u32) -> Child {
        let ray = &self.ray;
        let has_nan = [low, high, ray.origin, ray.inverse].as_flattened().iter().any(|value| value.is_nan());
        // A ray within a face gives 0 × infinity. `max` and `min` drop that NaN, so the face is inside.
        let (mut entry, mut exit) = (f32::NAN, f32::NAN);
        for axis in 0..3 {
            let distance = |plane: Vector| (plane[axis] - ray.origin[axis]) * ray.inverse[axis];
            let (first, last) = if ray.inverse[axis] >= 0.0 { (low, high) } else { (high, low) };
            (entry, exit) = (entry.max(distance(first)), exit.min(distance(last)));
        }
        let (near, far) = (entry.max(0.0), exit.min(ray.extent));
        let is_hit = !(has_nan || entry.is_nan() || exit.is_nan()) && near <= far * self.descriptor.growth;
        if !is_hit || self.flags.is_some_and(|flags| flags.culls_subtree(contents)) {
            return Child::MISSED;
        }
        let key = match self.descriptor.sort_key {
            1 => near - far,
            2 => entry + exit,
            _ => near,
        };
        Child { pointer, key }
    }

    /// Takes four or eight children. Without sorting, misses stay in their places.
    ///
    /// `pairs_first` puts type 1, which in a four-wide tree is a node of two triangles, before the other leaves.
    pub fn sort(&self, children: &mut [Child], pairs_first: bool) -> Result<(), Stop> {
        let descriptor = self.descriptor;
        if !descriptor.sorts {
            return Ok(());
        } else if descriptor.sort_key == 3 {
            return unsupported("a box node under the reserved sort key 3");
        }
        let rank = |Child { pointer, key }: Child| {
            let class = match pointer & 7 {
                _ if pointer == NONE => 3,
                _ if !descriptor.triangles_first => 0,
                1 if pairs_first => 0,
                0..4 => 1,
                _ => 2,
            };
            (class, key)
        };
        let run = |children: &mut [Child], network: &[(usize, usize)]| {
            for &(first, second) in network {
                if rank(children[second]) < rank(children[first]) {
                    children.swap(first, second);
                }
            }
        };
        children.chunks_mut(4).for_each(|four| run(four, &SORT_FOUR));
        if children.len() == 8 && descriptor.sorts_eight {
            run(children, &MERGE_FOURS);
        }
        Ok(())
    }
}
