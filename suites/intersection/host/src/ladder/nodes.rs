//! Writes a problem's nodes in the formats of `include/bvh_nodes.h`.

use std::fmt;

use gfxmatrix_suites_common::{Bounds, NONE};
use glam::Vec3;
use half::f16;

use super::forms::Format;
use super::problems::{GRID_ORIGIN, GRID_STEP, Problem};

const HALF_BOX_TYPE: u32 = 4;
const BOX_TYPE: u32 = 5;
/// From one node's pointer to the next one's.
const STRIDE: u32 = 16;
/// What a packet calls its two triangles.
pub const PRIMITIVES: [u32; 2] = [70_001, 9];

type Node = [u32; 32];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Question {
    Boxes,
    HalfBoxes,
    /// Triangles, in the return mode that gives barycentrics.
    Weights,
    /// Triangles, in the other mode.
    HitFlags,
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boxes => "boxes",
            Self::HalfBoxes => "fp16 boxes",
            Self::Weights => "triangles",
            Self::HitFlags => "triangles without barycentrics",
        })
    }
}

/// The pointer that every box node holds in this slot. Nothing follows it.
pub fn child_pointer(slot: usize) -> u32 {
    (slot as u32 + 1) * STRIDE + BOX_TYPE
}

/// All the nodes, and the two pointers that each problem's ray is given.
pub fn write(problems: &[Problem], format: Format, question: Question) -> (Vec<Node>, Vec<[u32; 2]>) {
    let mut nodes = Vec::new();
    let mut add = |node: Node, kind: u32| {
        nodes.push(node);
        (nodes.len() as u32 - 1) * STRIDE + kind
    };
    let (is_half, has_boxes) =
        (question == Question::HalfBoxes, matches!(question, Question::Boxes | Question::HalfBoxes));
    let kind = if is_half { HALF_BOX_TYPE } else { BOX_TYPE };
    let pointers = problems.iter().map(|Problem { boxes, corners, .. }| match (format, has_boxes) {
        (Format::FourWide, true) => [add(four_boxes(boxes, 0, is_half), kind), NONE],
        (Format::Dual, true) => [0, 4].map(|first| add(four_boxes(boxes, first, is_half), kind)),
        (Format::EightWide, true) => [add(eight_boxes(boxes), BOX_TYPE), NONE],
        (Format::EightWide, false) => [add(packet(corners), 0), NONE],
        (_, false) => {
            let first = add(two_triangles(corners), 0);
            [first, first + 1]
        }
    });
    let pointers = pointers.collect();
    (nodes, pointers)
}

/// Appends bit fields, lowest first.
#[derive(Default)]
struct Writer {
    node: Node,
    at: u32,
}

impl Writer {
    fn put(&mut self, bits: u32, values: impl IntoIterator<Item = u32>) -> &mut Self {
        for value in values {
            let (word, shifted) = (self.at as usize / 32, u64::from(value) << (self.at % 32));
            self.node[word] |= shifted as u32;
            self.node.iter_mut().skip(word + 1).take(1).for_each(|next| *next |= (shifted >> 32) as u32);
            self.at += bits;
        }
        self
    }

    fn points(&mut self, points: &[Vec3]) -> &mut Self {
        self.put(32, bytemuck::cast_slice::<_, u32>(points).iter().copied())
    }

    fn skip_to(&mut self, bit: u32) -> &mut Self {
        self.at = bit;
        self
    }
}

fn four_boxes(boxes: &[Bounds; 8], first: usize, is_half: bool) -> Node {
    let mut writer = Writer::default();
    writer.put(32, (first..first + 4).map(child_pointer));
    let planes: &[f32] = bytemuck::cast_slice(&boxes[first..first + 4]);
    match is_half {
        true => writer.put(16, planes.iter().map(|plane| f16::from_f32(*plane).to_bits().into())).node,
        false => writer.put(32, planes.iter().map(|plane| plane.to_bits())).node,
    }
}

fn two_triangles(corners: &[Vec3; 4]) -> Node {
    const PLAIN_WEIGHTS: u32 = 0x0909;
    Writer::default().points(corners).skip_to(480).put(32, [PLAIN_WEIGHTS]).node
}

fn eight_boxes(boxes: &[Bounds; 8]) -> Node {
    const NO_ORIENTATION: u32 = 0x7f;
    let exponent = (GRID_STEP.to_bits() >> 23) + 12;
    let mut writer = Writer::default();
    writer.put(32, [STRIDE, 0, NONE]).points(&[Vec3::splat(GRID_ORIGIN)]);
    writer.put(8, [exponent; 3]).put(4, [0, 7]).put(32, [NO_ORIENTATION]);
    for bounds in boxes {
        let [low, high] = [bounds.low, bounds.high - GRID_STEP]
            .map(|corner| corner.to_array().map(|plane| ((plane - GRID_ORIGIN) / GRID_STEP) as u32));
        writer.put(12, [low[0], low[1]]).put(8, [0]).put(12, [low[2], high[0]]).put(8, [0xff]);
        writer.put(12, [high[1], high[2]]).put(4, [BOX_TYPE, 1]);
    }
    writer.node
}

/// One pair, with whole coordinates and indices.
fn packet(corners: &[Vec3; 4]) -> Node {
    const INDICES_AT: u32 = 500;
    let mut writer = Writer::default();
    writer.put(5, [31; 3]).skip_to(32).put(5, [20; 2]).put(10, [INDICES_AT]).points(corners);
    writer.skip_to(INDICES_AT).put(20, PRIMITIVES);
    writer.skip_to(1024 - 29).put(1, [1, 0, 0]).put(4, [1, 3, 2]).put(1, [0, 0]).put(4, [0, 1, 2]).node
}
