//! Emits a graph as a loop over a wave's lanes, and gives its values host registers.

use smallvec::SmallVec;

use super::graph::{Node, Value};
use super::rare;
use super::schedule::{Schedule, Task};
use super::vector::Target;
use super::x86::integer::{ADD, CMP, LEA, LOAD as MOVE, OR, STORE as SAVE};
use super::x86::*;
use super::{ROWS, SCALARS_AT, WAVE, scalar_at};
use crate::lanes::Row;
use crate::wave::{DPP_REGISTER, row_of};

/// The number of the eight lanes, and where they lie in row 0.
const OCTET: u8 = RCX;
const LANES: u8 = RDX;
/// Masks are gathered in the registers from R8 on.
pub const MOST_MASKS: usize = 4;

const VECTOR_BYTES: usize = 32;
/// Values that find no register go to the rows that the interpreter prepares its sources in.
const SPILL_SLOTS: usize = row_of(DPP_REGISTER, 1) * size_of::<Row>() / VECTOR_BYTES;

/// A jump to the interpreter: where it starts, where it comes back, and its `rare::request`.
pub type Detour = (Label, Label, u64);

#[derive(Clone, Default)]
struct State {
    /// The tasks that still read it, the next one last.
    uses: SmallVec<[u32; 4]>,
    register: Option<u8>,
    memory: Option<Operand>,
}

struct LaneLoop<'a> {
    code: &'a mut Assembler,
    detours: &'a mut Vec<Detour>,
    /// Each with its octet, counted from the first of the loop's pass.
    nodes: &'a [(Node, usize)],
    states: Vec<State>,
    holders: [Option<Value>; 16],
    /// The registers that the current task needs.
    pinned: u16,
    free_slots: Vec<usize>,
    /// Free once the current task has read them.
    released_slots: Vec<usize>,
}

/// Gives how many rows the wave must have. `None` if too many values are alive at once.
pub fn emit(
    code: &mut Assembler,
    detours: &mut Vec<Detour>,
    (nodes, writes): (Vec<Node>, Vec<(Target, Value)>),
    halves: usize,
) -> Option<usize> {
    let Schedule { nodes, tasks, octets } = Schedule::new(&nodes, &writes);
    let mut states = vec![State::default(); nodes.len()];
    for (time, task) in tasks.iter().enumerate().rev() {
        task.reads(&nodes).iter().for_each(|value| states[usize::from(*value)].uses.push(time as u32));
    }
    let mut rows = row_of(0, halves);
    for ((node, octet), state) in nodes.iter().zip(&mut states).filter(|(_, state)| !state.uses.is_empty()) {
        state.memory = match *node {
            Node::Constant(words) => Some(code.constant(words)),
            Node::Lanes(row, octet) => Some(Operand::at(ROWS, row * size_of::<Row>() + octet * VECTOR_BYTES)),
            Node::Row(row) => {
                rows = rows.max(row + halves);
                Some(row_at(row, *octet))
            }
            _ => None,
        };
    }
    let (top, is_wide, mut masks) = (code.label(), halves == 2, Vec::new());
    code.set(OCTET, 0);
    code.integer(MOVE, true, LANES, Operand::Register(ROWS));
    code.bind(top);
    let (free_slots, released_slots) = ((0..SPILL_SLOTS).collect(), Vec::new());
    let mut this = LaneLoop {
        code,
        detours,
        nodes: &nodes,
        states,
        holders: [None; 16],
        pinned: 0,
        free_slots,
        released_slots,
    };
    for task in &tasks {
        match *task {
            Task::Compute(value) => this.compute(value)?,
            Task::Write(Target::Row(row), octet, value) => {
                rows = rows.max(row + halves);
                this.store(row_at(row, octet), value)?
            }
            Task::Write(Target::Mask(register), octet, value) => {
                masks.extend((octet == 0).then_some((register, R8 + masks.len() as u8)));
                let (flags, sum) = (this.register(value)?, masks.last()?.1);
                this.release(&[value]);
                // The first lanes enter at the top, and have moved to the bottom by the end.
                this.code.vex(MOVMSKPS, RAX, 0, Operand::Register(flags));
                this.code.shift(Shift::Left, is_wide, RAX, Some(32 * halves as u8 - 8));
                this.code.shift(Shift::Right, is_wide, sum, Some(8));
                this.code.integer(OR, is_wide, sum, Operand::Register(RAX));
            }
        }
        this.pinned = 0;
        this.free_slots.append(&mut this.released_slots);
    }
    code.with_number(ADD, true, Operand::Register(LANES), (octets * VECTOR_BYTES) as i32);
    code.with_number(ADD, false, Operand::Register(OCTET), octets as i32);
    code.with_number(CMP, false, Operand::Register(OCTET), 4 * halves as i32);
    code.jump(Some(Condition::NotEqual), top);
    masks.iter().for_each(|(register, sum)| code.integer(SAVE, is_wide, *sum, scalar_at(*register, is_wide)));
    (masks.len() <= MOST_MASKS).then_some(rows)
}

fn row_at(row: usize, octet: usize) -> Operand {
    Operand::at(LANES, row * size_of::<Row>() + octet * VECTOR_BYTES)
}

impl LaneLoop<'_> {
    fn state(&mut self, value: Value) -> &mut State {
        &mut self.states[usize::from(value)]
    }

    /// Takes a free register, or else that of the value which is needed last.
    fn allocate(&mut self, value: Value) -> Option<u8> {
        let next_use = |holder: Value| self.states[usize::from(holder)].uses.last().copied();
        let register =
            (0..16u8).filter(|register| self.pinned >> register & 1 == 0).max_by_key(|register| {
                self.holders[usize::from(*register)].and_then(next_use).unwrap_or(u32::MAX)
            })?;
        if let Some(evicted) = self.holders[usize::from(register)] {
            let (node, _) = self.nodes[usize::from(evicted)];
            let can_be_made_again = node.inputs().is_empty() && !matches!(node, Node::Row(_));
            if self.state(evicted).memory.is_none() && !can_be_made_again {
                let slot = Operand::at(ROWS, VECTOR_BYTES * self.free_slots.pop()?);
                self.code.vex(STORE, register, 0, slot);
                self.state(evicted).memory = Some(slot);
            }
            self.state(evicted).register = None;
        }
        Some(self.hold(register, value))
    }

    fn hold(&mut self, register: u8, value: Value) -> u8 {
        self.holders[usize::from(register)] = Some(value);
        self.state(value).register = Some(register);
        self.pinned |= 1 << register;
        register
    }

    fn register(&mut self, value: Value) -> Option<u8> {
        if let Some(register) = self.state(value).register {
            return Some(self.hold(register, value));
        }
        let register = self.allocate(value)?;
        let (vex, from) = match self.nodes[usize::from(value)] {
            (Node::Scalar(number), _) => (BROADCAST, scalar_at(number, false)),
            (Node::MaskByte(number), octet) => {
                let offset = (SCALARS_AT + 4 * usize::from(number) + octet) as i32;
                (BROADCAST_BYTE, Operand::Memory { base: WAVE, index: Some(OCTET), offset })
            }
            (Node::Octet, octet) => {
                self.code.integer(LEA, false, RAX, Operand::at(OCTET, octet));
                self.code.vex(MOVD, register, 0, Operand::Register(RAX));
                (BROADCAST, Operand::Register(register))
            }
            _ => (LOAD, self.state(value).memory?),
        };
        self.code.vex(vex, register, 0, from);
        Some(register)
    }

    /// Memory serves if that saves a register.
    fn operand(&mut self, value: Value) -> Option<Operand> {
        match self.state(value) {
            State { register: None, memory: Some(memory), uses } if uses.len() <= 2 => Some(*memory),
            _ => self.register(value).map(Operand::Register),
        }
    }

    /// The current task has read these. A register that nothing needs any more may take its result.
    fn release(&mut self, values: &[Value]) {
        for &value in values {
            let state = &mut self.states[usize::from(value)];
            state.uses.pop();
            if !state.uses.is_empty() {
                continue;
            }
            if let Some(Operand::Memory { base: ROWS, offset, .. }) = state.memory.take()
                && (offset as usize) < SPILL_SLOTS * VECTOR_BYTES
            {
                self.released_slots.push(offset as usize / VECTOR_BYTES);
            }
            if let Some(register) = state.register.take() {
                self.holders[usize::from(register)] = None;
                self.pinned &= !(1 << register);
            }
        }
    }

    /// Gives the result a register that starts out with `first`, and that no other input is in.
    fn overwrite(&mut self, value: Value, first: Value) -> Option<u8> {
        if let State { register: Some(register), uses, .. } = self.state(first)
            && uses.len() == 1
        {
            let register = *register;
            self.release(&[first]);
            return Some(self.hold(register, value));
        }
        let (from, register) = (self.operand(first)?, self.allocate(value)?);
        self.code.vex(LOAD, register, 0, from);
        self.release(&[first]);
        Some(register)
    }

    fn compute(&mut self, value: Value) -> Option<()> {
        let (node, _) = self.nodes[usize::from(value)];
        let result = |this: &mut Self| {
            this.release(node.inputs());
            this.allocate(value)
        };
        match node {
            Node::Unary(vex, a) => {
                let (a, result) = (self.operand(a)?, result(self)?);
                self.code.vex(vex, result, 0, a);
            }
            Node::Binary(vex, [a, b]) => {
                let (a, b, result) = (self.register(a)?, self.operand(b)?, result(self)?);
                self.code.vex(vex, result, a, b);
            }
            Node::Shift(shift, a, count) => {
                let (a, result) = (self.register(a)?, result(self)?);
                let kind = match shift {
                    Shift::Left => 6,
                    Shift::Right => 2,
                    Shift::Arithmetic => 4,
                };
                self.code.vex(PSHIFTD.with(count), kind, result, Operand::Register(a));
            }
            Node::Narrow(a) => {
                let (a, result) = (self.register(a)?, result(self)?);
                self.code.vex(CVTPS2PH.with(0), a, 0, Operand::Register(result));
            }
            Node::Blend([a, b, flags]) => {
                let (a, flags, b) = (self.register(a)?, self.register(flags)?, self.operand(b)?);
                let result = result(self)?;
                self.code.vex(BLENDVPS.with(flags << 4), result, a, b);
            }
            Node::Fma(vex, [a, b, c]) => {
                let (first, second, result) =
                    (self.register(a)?, self.operand(b)?, self.overwrite(value, c)?);
                self.code.vex(vex, result, first, second);
                self.release(&[a, b]);
            }
            Node::Guarded(opcode, [usual, is_rare, a, b, c, d]) => {
                let sources = [self.register(a)?, self.register(b)?, self.register(c)?, self.register(d)?];
                let (flags, result) = (self.register(is_rare)?, self.overwrite(value, usual)?);
                let (detour, back) = (self.code.label(), self.code.label());
                self.code.vex(TESTPS, flags, 0, Operand::Register(flags));
                self.code.jump(Some(Condition::NotEqual), detour);
                self.code.bind(back);
                self.detours.push((detour, back, rare::request(opcode, result, sources)));
                self.release(&[is_rare, a, b, c, d]);
            }
            _ => {}
        }
        Some(())
    }

    fn store(&mut self, row: Operand, value: Value) -> Option<()> {
        let register = self.register(value)?;
        // What the row held may still be needed.
        if let Some(old) = self.states.iter().position(|state| state.memory == Some(row)) {
            self.register(old as Value)?;
            self.states[old].memory = None;
        }
        self.code.vex(STORE, register, 0, row);
        self.release(&[value]);
        Some(())
    }
}
