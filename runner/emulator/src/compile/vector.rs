//! Turns vector instructions in a row into one graph, whose values pass from one to the next in host registers.

use gfxmatrix_isa::sgpr;

use super::graph::{Graph, Node, Value};
use super::integers::{Outcome, Pair};
use super::x86::PERMD;
use super::{floats, integers};
use crate::execute::cross_lane::Shuffle;
use crate::execute::operand::Uniform;
use crate::execute::vector::{Destination, Field, Input, Origin, Output, Part, Source, VectorOp};
use crate::lanes::ROW_LANES;
use crate::semantics::{self, Type, Variant};
use crate::wave::{DISCARD, ZERO, row_of};

/// Where a value ends up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Target {
    Row(usize),
    Mask(u8),
}

pub struct Translation {
    graph: Graph,
    halves: usize,
    /// Flags the lanes that EXEC has.
    active: Value,
    /// The last write to each register, in their order. Only the active lanes of a row's value count.
    writes: Vec<(Target, Value)>,
}

impl Translation {
    /// With `is_full`, it holds only if every lane is active.
    pub fn new(halves: usize, is_full: bool) -> Self {
        let graph = Graph::default();
        let active = if is_full { graph.constant(u32::MAX) } else { graph.flags_in(sgpr::EXEC) };
        Self { graph, halves, active, writes: Vec::new() }
    }

    pub fn masks_written(&self) -> impl Iterator<Item = u8> {
        self.writes
            .iter()
            .filter_map(|write| if let Target::Mask(register) = write.0 { Some(register) } else { None })
    }

    /// It changes nothing if the instruction cannot be compiled.
    pub fn add(&mut self, op: &VectorOp) -> Option<()> {
        let (mut writes, mut flags) = (Vec::new(), self.graph.constant(0));
        for part in &op.parts {
            let (value, flag) = self.compute(part).filter(|_| op.dpp.is_none())?;
            flags = flag.map_or(flags, |flag| self.graph.or(flags, flag));
            match part.dst {
                Destination::None => {}
                Destination::Word { row, bits } => writes.push((row, value[0], bits)),
                Destination::Pair { row } => {
                    writes.extend([(row, value[0], !0), (row + self.halves, value[1], !0)])
                }
                Destination::Scalar(_) => return None,
            }
        }
        for (row, value, bits) in writes {
            let g = &self.graph;
            self.write(Target::Row(row), g.or(g.keep(value, bits), g.keep(self.row(row), !bits)));
        }
        for register in op.mask_dst.into_iter().chain(op.writes_exec.then_some(sgpr::EXEC)) {
            if register != DISCARD {
                self.write(Target::Mask(register), self.graph.and(flags, self.active));
            }
        }
        Some(())
    }

    /// The first half of a shuffle: its source goes to a spare register, with zeros for the inactive lanes.
    pub fn offer(&mut self, shuffle: &Shuffle, spare: i32) {
        let values = self.graph.and(self.row(row_of(shuffle.source, self.halves)), self.active);
        self.write(Target::Row(row_of(spare, self.halves)), values);
    }

    /// The second half, for a later loop.
    pub fn take(&mut self, Shuffle { dst, address, .. }: &Shuffle, spare: i32) {
        let (g, span) = (&self.graph, address.span);
        let named =
            g.right(g.add(self.row(row_of(address.register, self.halves)), g.constant(address.offset)), 2);
        let lane = match span as usize == self.halves * ROW_LANES {
            true => named,
            false => g.or(g.keep(named, span - 1), g.keep(g.lane_number(), !(span - 1))),
        };
        // The host permutes within an octet, and the higher bits of the lane then choose among the octets.
        let within = |octet| g.binary(PERMD, lane, g.node(Node::Lanes(row_of(spare, self.halves), octet)));
        let mut choices = Vec::from_iter((0..4 * self.halves).map(within));
        for bit in 3..5 + self.halves as u32 - 1 {
            let flags = g.left(lane, 31 - bit);
            choices = choices.chunks(2).map(|pair| g.node(Node::Blend([pair[0], pair[1], flags]))).collect();
        }
        self.write(Target::Row(row_of(*dst, self.halves)), choices[0]);
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    pub fn finish(mut self) -> (Vec<Node>, Vec<(Target, Value)>) {
        for (target, value) in &mut self.writes {
            if let Target::Row(row) = *target
                && row >= row_of(0, self.halves)
            {
                *value = self.graph.select(self.active, *value, self.graph.node(Node::Row(row)));
            }
        }
        (self.graph.into_nodes(), self.writes)
    }

    fn write(&mut self, target: Target, value: Value) {
        self.writes.retain(|(other, _)| *other != target);
        self.writes.push((target, value));
    }

    fn written(&self, target: Target) -> Option<Value> {
        self.writes.iter().find(|(other, _)| *other == target).map(|(_, value)| *value)
    }

    fn row(&self, row: usize) -> Value {
        self.written(Target::Row(row)).unwrap_or_else(|| self.graph.node(Node::Row(row)))
    }

    fn source(&self, source: &Source) -> Option<Pair> {
        let (g, bits) = (&self.graph, source.kind.bits());
        let [mut low, mut high] = match source.origin {
            Origin::Rows(_) => source.rows(self.halves)?.map(|row| self.row(row)),
            Origin::Uniform(uniform) => [0, 1].map(|word| match uniform.words().word(word) {
                (ZERO, constant) => g.constant(constant),
                (register, _) => g.node(Node::Scalar(register)),
            }),
            Origin::Mask(Uniform::Constant(0)) => [g.constant(0); 2],
            Origin::Mask(mask) => {
                let register = mask_register(mask, self.halves)?;
                [self.written(Target::Mask(register)).unwrap_or_else(|| g.flags_in(register)); 2]
            }
            Origin::LaneNumber => [g.lane_number(); 2],
        };
        let Input { field, from_half, from_bf16, abs, neg } = source.input;
        if let Some(Field { low: first, bits, signed }) = field {
            low = g.field(low, first, bits, signed);
        }
        low = g.keep(low, if from_half || bits == 16 { 0xffff } else { u32::MAX });
        low = if from_half { floats::widen(g, low) } else { g.left(low, 16 * u32::from(from_bf16)) };
        let (top, sign) = (if bits == 64 { &mut high } else { &mut low }, 1 << ((bits - 1) % 32));
        *top = g.flip(g.keep(*top, !(sign * u32::from(abs))), sign * u32::from(neg));
        Some([low, high])
    }

    fn compute(&self, part: &Part) -> Option<Outcome> {
        let (g, Output { omod, clamp, to_half, to_bf16, field, .. }) = (&self.graph, part.output);
        if omod != 0
            || clamp
            || to_bf16
            || !std::ptr::eq(part.definition, semantics::vector(part.opcode, Variant::Plain)?)
        {
            return None;
        }
        let mut sources = [[g.constant(0); 2]; 4];
        for (value, source) in sources.iter_mut().zip(&part.sources) {
            *value = self.source(source)?;
        }
        let ([mut low, high], flag) = match semantics::comparison(part.opcode) {
            Some(comparison) => {
                let (truth, kind, sources) =
                    (comparison.truth, part.sources[0].kind, [sources[0], sources[1]]);
                let flag = match kind.is_float() {
                    true => floats::compare(g, truth, kind.bits(), sources),
                    false => integers::compare(g, truth, comparison.is_signed, kind.bits(), sources),
                };
                ([flag; 2], Some(flag))
            }
            None => integers::build(g, part.opcode, sources)
                .or_else(|| floats::build(g, part.opcode, sources, self.active))?,
        };
        if part.definition.signature.value == Some(Type::B16) {
            low = g.keep(low, 0xffff);
        }
        if to_half {
            low = floats::narrow(g, low);
        }
        if let Some(Field { low: first, bits, signed }) = field {
            low = g.left(g.field(low, 0, bits, signed), first);
        }
        Some(([low, high], flag))
    }
}

/// If the mask is a register that has a bit for every lane.
pub fn mask_register(mask: Uniform, halves: usize) -> Option<u8> {
    match (mask, halves) {
        (Uniform::Word(register), 1) | (Uniform::Pair(register), _) => Some(register),
        _ => None,
    }
}
