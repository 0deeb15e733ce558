//! What some vector instructions compute in eight lanes, as a graph of host operations. Equal nodes are shared, and
//! constants are folded.

use rustc_hash::FxHashMap;

use super::x86::*;

pub const SIGN: u32 = 1 << 31;

/// Eight words. A flag is all ones or all zeros.
pub type Value = u16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Node {
    Constant([u32; 8]),
    /// A vector register as it was at the start, by its first row.
    Row(usize),
    /// Those eight lanes of a row, whichever are being computed.
    Lanes(usize, usize),
    Scalar(u8),
    /// In every byte: these eight lanes' bits of a mask register.
    MaskByte(u8),
    /// Counts the wave's lanes in eights.
    Octet,
    Unary(Vex, Value),
    Binary(Vex, [Value; 2]),
    Shift(Shift, Value, u8),
    /// To eight halves, in the low half of the register.
    Narrow(Value),
    Fma(Vex, [Value; 3]),
    /// The second value where the third has its sign bit set, and otherwise the first.
    Blend([Value; 3]),
    /// A result, a flag for the lanes in which that may be wrong, and the sources. If there is such a lane, the
    /// interpreter computes the result. The number is a place in `rare::OPCODES`.
    Guarded(u8, [Value; 6]),
}

impl Node {
    pub fn inputs(&self) -> &[Value] {
        match self {
            Self::Unary(_, input) | Self::Shift(_, input, _) | Self::Narrow(input) => {
                std::slice::from_ref(input)
            }
            Self::Binary(_, inputs) => inputs,
            Self::Fma(_, inputs) | Self::Blend(inputs) => inputs,
            Self::Guarded(_, inputs) => inputs,
            _ => &[],
        }
    }

    /// It is the same for all octets.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Scalar(_) | Self::Lanes(..))
    }

    pub fn with_inputs(self, change: impl Fn(Value) -> Value) -> Self {
        match self {
            Self::Unary(vex, input) => Self::Unary(vex, change(input)),
            Self::Shift(shift, input, count) => Self::Shift(shift, change(input), count),
            Self::Narrow(input) => Self::Narrow(change(input)),
            Self::Binary(vex, inputs) => Self::Binary(vex, inputs.map(change)),
            Self::Fma(vex, inputs) => Self::Fma(vex, inputs.map(change)),
            Self::Blend(inputs) => Self::Blend(inputs.map(change)),
            Self::Guarded(opcode, inputs) => Self::Guarded(opcode, inputs.map(change)),
            leaf => leaf,
        }
    }
}

/// Templates nest their calls, so the graph changes through a shared reference.
#[derive(Default)]
pub struct Graph(std::cell::RefCell<(Vec<Node>, FxHashMap<Node, Value>)>);

macro_rules! binary {
    ($($name:ident $vex:ident),*) => {$(
        pub fn $name(&self, a: Value, b: Value) -> Value {
            self.binary($vex, a, b)
        }
    )*};
}

impl Graph {
    pub fn node(&self, node: Node) -> Value {
        let (nodes, known) = &mut *self.0.borrow_mut();
        *known.entry(node).or_insert_with(|| {
            nodes.push(node);
            (nodes.len() - 1) as Value
        })
    }

    pub fn get(&self, value: Value) -> Node {
        self.0.borrow().0[usize::from(value)]
    }

    pub fn into_nodes(self) -> Vec<Node> {
        self.0.into_inner().0
    }

    pub fn constant(&self, word: u32) -> Value {
        self.node(Node::Constant([word; 8]))
    }

    pub fn known(&self, value: Value) -> Option<u32> {
        let Node::Constant(words) = self.get(value) else { return None };
        (words == [words[0]; 8]).then_some(words[0])
    }

    pub fn unary(&self, vex: Vex, a: Value) -> Value {
        self.node(Node::Unary(vex, a))
    }

    pub fn binary(&self, vex: Vex, a: Value, b: Value) -> Value {
        match (vex, self.known(a), self.known(b)) {
            (PADDD, Some(a), Some(b)) => self.constant(a.wrapping_add(b)),
            (PSUBD, Some(a), Some(b)) => self.constant(a.wrapping_sub(b)),
            (PAND, Some(a), Some(b)) => self.constant(a & b),
            (PXOR, Some(a), Some(b)) => self.constant(a ^ b),
            // Only the second operand can come from memory.
            (PADDD | PAND | POR | PXOR | PMULLD | PCMPEQD, Some(_), None) => self.binary(vex, b, a),
            (PADDD | PSUBD | POR | PXOR, _, Some(0)) | (PAND, _, Some(u32::MAX)) => a,
            (PAND | PMULLD, _, Some(0)) | (PANDN, Some(0), _) => b,
            (PMULLD, _, Some(factor)) if factor.is_power_of_two() => self.left(a, factor.ilog2()),
            _ => self.node(Node::Binary(vex, [a, b])),
        }
    }

    binary!(add PADDD, sub PSUBD, mul PMULLD, and PAND, or POR, xor PXOR, equal PCMPEQD, greater PCMPGTD);

    /// `a & !b`.
    pub fn without(&self, a: Value, b: Value) -> Value {
        self.binary(PANDN, b, a)
    }

    pub fn not(&self, a: Value) -> Value {
        self.flip(a, u32::MAX)
    }

    pub fn keep(&self, a: Value, bits: u32) -> Value {
        self.and(a, self.constant(bits))
    }

    pub fn flip(&self, a: Value, bits: u32) -> Value {
        self.xor(a, self.constant(bits))
    }

    pub fn is(&self, a: Value, word: u32) -> Value {
        self.equal(a, self.constant(word))
    }

    /// As signed numbers.
    pub fn exceeds(&self, a: Value, bound: i32) -> Value {
        self.greater(a, self.constant(bound as u32))
    }

    /// As unsigned numbers.
    pub fn above(&self, a: Value, b: Value) -> Value {
        self.greater(self.flip(a, SIGN), self.flip(b, SIGN))
    }

    /// A count of 32 or more shifts every bit out.
    pub fn shift(&self, shift: Shift, a: Value, count: Value) -> Value {
        match (shift, self.known(a), self.known(count)) {
            (_, Some(0), _) | (_, _, Some(0)) => a,
            (Shift::Left | Shift::Right, _, Some(32..)) => self.constant(0),
            (_, _, Some(count)) => self.node(Node::Shift(shift, a, count.min(31) as u8)),
            (Shift::Left, ..) => self.binary(PSLLVD, a, count),
            (Shift::Right, ..) => self.binary(PSRLVD, a, count),
            (Shift::Arithmetic, ..) => self.binary(PSRAVD, a, count),
        }
    }

    pub fn left(&self, a: Value, count: u32) -> Value {
        self.shift(Shift::Left, a, self.constant(count))
    }

    pub fn right(&self, a: Value, count: u32) -> Value {
        self.shift(Shift::Right, a, self.constant(count))
    }

    /// The sign bit, as a flag.
    pub fn sign(&self, a: Value) -> Value {
        self.shift(Shift::Arithmetic, a, self.constant(31))
    }

    /// Bits `low..low + bits`, extended to a word.
    pub fn field(&self, a: Value, low: u32, bits: u32, signed: bool) -> Value {
        match signed {
            true => self.shift(Shift::Arithmetic, self.left(a, 32 - low - bits), self.constant(32 - bits)),
            false if low + bits == 32 => self.right(a, low),
            false => self.keep(self.right(a, low), (1 << bits) - 1),
        }
    }

    pub fn select(&self, flag: Value, if_set: Value, otherwise: Value) -> Value {
        match (self.known(flag), self.known(if_set), self.known(otherwise)) {
            (Some(flag), ..) => [otherwise, if_set][usize::from(flag != 0)],
            (_, Some(0), _) => self.without(otherwise, flag),
            (_, _, Some(0)) => self.and(flag, if_set),
            _ => self.node(Node::Blend([otherwise, if_set, flag])),
        }
    }

    /// Each lane's bit of a mask register, as a flag.
    pub fn flags_in(&self, register: u8) -> Value {
        let bits = self.node(Node::Constant(std::array::from_fn(|lane| 1 << lane)));
        self.equal(self.and(self.node(Node::MaskByte(register)), bits), bits)
    }

    pub fn lane_number(&self) -> Value {
        let within = self.node(Node::Constant(std::array::from_fn(|lane| lane as u32)));
        self.add(self.left(self.node(Node::Octet), 3), within)
    }
}
