//! Checks a finished tree against the scene, in time linear in its size. It knows nothing of the builders.

use gfxmatrix_suites_common::{Bounds, Corners, Held, NONE, Selection};

use crate::tree::{BRANCHING, LEAF_BIT, Packet, Tree};

/// How many triangles a message lists.
const MOST_LISTED: usize = 32;

pub fn check(tree: &Tree, triangles: &[Corners]) -> Result<(), String> {
    let links = walk(tree)?;
    let packets: Vec<_> = links.iter().filter_map(|link| link.packet(tree)).collect();
    check_coverage(&packets, triangles.len())?;
    packets.iter().try_for_each(|packet| check_corners(packet, triangles))?;
    links.iter().try_for_each(|link| check_box(tree, link))
}

/// What the leaves below the root hold. `None` if the links form no tree.
pub fn held_triangles(tree: &Tree) -> Option<Vec<Held>> {
    let (mut held, mut is_below_wrong_box) = (Vec::new(), vec![false; tree.nodes.len()]);
    // The link to a node comes before those from it.
    for link in walk(tree).ok()? {
        let is_in_wrong_box = is_below_wrong_box[link.node] || check_box(tree, &link).is_err();
        match link.packet(tree) {
            Some(packet) => held.extend(triangles_in(packet).map(|(number, corners)| Held {
                number,
                corners,
                is_in_wrong_box,
            })),
            None => is_below_wrong_box[link.child as usize] = is_in_wrong_box,
        }
    }
    Some(held)
}

/// A used slot of a node that the root leads to.
struct Link {
    node: usize,
    slot: usize,
    child: u32,
}

impl Link {
    fn packet<'a>(&self, tree: &'a Tree) -> Option<&'a Packet> {
        tree.packets.get(self.child.checked_sub(LEAF_BIT)? as usize)
    }
}

/// Requires that the links from the root form a tree.
fn walk(tree: &Tree) -> Result<Vec<Link>, String> {
    let mut links = Vec::new();
    // A node has one parent link, so it can be entered only once, and the walk ends.
    let mut pending = if tree.nodes.is_empty() { vec![] } else { vec![(0, NONE)] };
    while let Some((node, parent_slot)) = pending.pop() {
        if tree.nodes[node].parent_slot != parent_slot {
            return Err(format!("node {node} is reached from a slot that is not its parent link"));
        }
        for (slot, child) in
            tree.nodes[node].children.into_iter().enumerate().filter(|(_, child)| *child != NONE)
        {
            let link = Link { node, slot, child };
            if (child as usize) < tree.nodes.len() {
                pending.push((child as usize, (node * BRANCHING + slot) as u32));
            } else if link.packet(tree).is_none() {
                return Err(format!("child {slot} of node {node} is {child:#x}, which does not exist"));
            }
            links.push(link);
        }
    }
    Ok(links)
}

fn triangles_in(packet: &Packet) -> impl Iterator<Item = (u32, Corners)> {
    let halves = [[0, 1, 2], [1, 3, 2]].map(|half| half.map(|corner| packet.corners[corner]));
    packet.triangles.into_iter().zip(halves).filter(|(triangle, _)| *triangle != NONE)
}

fn check_coverage(packets: &[&Packet], total: usize) -> Result<(), String> {
    let mut uses = vec![0_u32; total];
    for (triangle, _) in packets.iter().flat_map(|packet| triangles_in(packet)) {
        let unknown = || format!("a leaf holds triangle {triangle}, but the scene has only {total}");
        *uses.get_mut(triangle as usize).ok_or_else(unknown)? += 1;
    }
    let describe = |fault: &str, has_fault: fn(u32) -> bool| {
        let faulty: Vec<_> =
            (0..total as u32).filter(|triangle| has_fault(uses[*triangle as usize])).collect();
        let listed: Selection = faulty.iter().copied().take(MOST_LISTED).collect();
        let more = if faulty.len() > MOST_LISTED { ", ..." } else { "" };
        let verb = if faulty.len() == 1 { "is" } else { "are" };
        (!faulty.is_empty())
            .then(|| format!("{} of {total} primitives {verb} {fault} ({listed}{more})", faulty.len()))
    };
    let missing = describe("missing from the tree", |uses| uses == 0);
    let repeated = describe("in the tree more than once", |uses| uses > 1);
    let faults: Vec<_> = missing.into_iter().chain(repeated).collect();
    if !faults.is_empty() {
        Err(faults.join("; "))
    } else if packets.iter().any(|packet| packet.triangles[0] == NONE) {
        Err("a leaf has no first triangle".to_owned())
    } else {
        Ok(())
    }
}

/// A packet may start a triangle at any corner, but must keep its winding.
fn check_corners(packet: &Packet, triangles: &[Corners]) -> Result<(), String> {
    triangles_in(packet).try_for_each(|(triangle, stored)| {
        let [a, b, c] = triangles[triangle as usize];
        match [[a, b, c], [b, c, a], [c, a, b]].contains(&stored) {
            true => Ok(()),
            false => Err(format!("the leaf of triangle {triangle} has the wrong corners")),
        }
    })
}

/// A box must be exactly the bounds of what it holds: taking minima and maxima rounds nothing.
fn check_box(tree: &Tree, link: &Link) -> Result<(), String> {
    let contents: Vec<Bounds> = match link.packet(tree) {
        Some(packet) => triangles_in(packet).map(|(_, corners)| Bounds::around(corners)).collect(),
        None => {
            let child = &tree.nodes[link.child as usize];
            child
                .children
                .iter()
                .zip(child.boxes)
                .filter(|(child, _)| **child != NONE)
                .map(|(_, inner)| inner)
                .collect()
        }
    };
    let outer = tree.nodes[link.node].boxes[link.slot];
    let fault = if !contents.iter().all(|inner| outer.contains(inner)) {
        "does not contain its children"
    } else if outer != Bounds::around(contents.iter().flat_map(|inner| [inner.low, inner.high])) {
        "is larger than its children"
    } else {
        return Ok(());
    };
    Err(format!("box {} of node {} {fault}", link.slot, link.node))
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;
    use crate::tree::Node;

    /// The root holds a single triangle and a node; that node holds a pair and another single.
    fn sample() -> (Tree, Vec<Corners>) {
        let quad = |x: f32| [Vec3::ZERO, Vec3::X, Vec3::Y, Vec3::ONE].map(|corner| corner + Vec3::X * x);
        let packets = vec![
            Packet { corners: quad(0.0), triangles: [0, NONE] },
            Packet { corners: quad(2.0), triangles: [1, 2] },
            Packet { corners: quad(4.0), triangles: [3, NONE] },
        ];
        let triangles: Vec<_> =
            packets.iter().flat_map(triangles_in).map(|(_, [a, b, c])| [b, c, a]).collect();
        let node = |children: [u32; 2], runs: [std::ops::Range<usize>; 2], parent_slot| {
            let [first, second] = runs.map(|run| Bounds::around(triangles[run].iter().flatten().copied()));
            let unused = Bounds::around([]);
            Node {
                children: [children[0], children[1], NONE, NONE],
                boxes: [first, second, unused, unused],
                parent_slot,
            }
        };
        let nodes = vec![
            node([LEAF_BIT, 1], [0..1, 1..4], NONE),
            node([LEAF_BIT + 1, LEAF_BIT + 2], [1..3, 3..4], 1),
        ];
        (Tree { nodes, packets }, triangles)
    }

    fn rejection(corrupt: impl FnOnce(&mut Tree)) -> String {
        let (mut tree, triangles) = sample();
        corrupt(&mut tree);
        check(&tree, &triangles).unwrap_err()
    }

    #[test]
    fn right_trees_pass() {
        let (tree, triangles) = sample();
        assert_eq!(check(&tree, &triangles), Ok(()));
        assert_eq!(check(&Tree { nodes: vec![], packets: vec![] }, &[]), Ok(()));
    }

    #[test]
    fn missing_and_repeated_primitives_are_counted() {
        assert_eq!(
            rejection(|tree| tree.nodes[0].children[1] = NONE),
            "3 of 4 primitives are missing from the tree (1-3)"
        );
        assert_eq!(rejection(|tree| tree.nodes.clear()), "4 of 4 primitives are missing from the tree (0-3)");
        assert_eq!(
            rejection(|tree| tree.nodes[1].children[1] = LEAF_BIT),
            "1 of 4 primitives is missing from the tree (3); \
             1 of 4 primitives is in the tree more than once (0)"
        );
        assert!(rejection(|tree| tree.packets[0].triangles[1] = 4).contains("only 4"));
    }

    #[test]
    fn broken_links_are_rejected() {
        assert!(rejection(|tree| tree.nodes[1].children[2] = 2).contains("does not exist"));
        assert!(rejection(|tree| tree.nodes[1].children[2] = LEAF_BIT + 3).contains("does not exist"));
        assert!(rejection(|tree| tree.nodes[1].children[2] = 0).contains("parent link"), "a cycle");
        assert!(rejection(|tree| tree.nodes[0].children[2] = 1).contains("parent link"), "a shared subtree");
        assert!(rejection(|tree| tree.nodes[1].parent_slot = 0).contains("parent link"));
    }

    #[test]
    fn wrong_packets_are_rejected() {
        assert!(
            rejection(|tree| tree.packets[1].corners[3].z = 0.5).contains("triangle 2 has the wrong corners")
        );
        assert!(
            rejection(|tree| tree.packets[0].corners.swap(0, 1)).contains("wrong corners"),
            "the winding"
        );
        assert_eq!(rejection(|tree| tree.packets[0].triangles.swap(0, 1)), "a leaf has no first triangle");
    }

    #[test]
    fn a_wrong_box_marks_all_that_lies_below_it() {
        let (mut tree, _) = sample();
        tree.nodes[0].boxes[1].high.x = 9.0;
        let held = held_triangles(&tree).unwrap();
        let marks: Vec<_> = held.iter().map(|it| (it.number, it.is_in_wrong_box)).collect();
        assert_eq!(marks, [(0, false), (1, true), (2, true), (3, true)]);
    }

    #[test]
    fn boxes_must_fit_to_the_last_bit() {
        let with_high = |node: usize, x: f32| rejection(|tree| tree.nodes[node].boxes[1].high.x = x);
        assert_eq!(with_high(0, 5.0_f32.next_down()), "box 1 of node 0 does not contain its children");
        assert_eq!(with_high(0, f32::NAN), "box 1 of node 0 does not contain its children");
        assert_eq!(with_high(0, 5.0_f32.next_up()), "box 1 of node 0 is larger than its children");
        assert_eq!(
            rejection(|tree| tree.nodes[0].boxes[0].low.y = 0.1),
            "box 0 of node 0 does not contain its children"
        );
    }
}
