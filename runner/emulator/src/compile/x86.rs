//! Encodes the few x86-64 instructions that compiled code is made of.

/// General registers, by their numbers.
pub const RAX: u8 = 0;
pub const RCX: u8 = 1;
pub const RDX: u8 = 2;
pub const RBX: u8 = 3;
pub const RSP: u8 = 4;
pub const RBP: u8 = 5;
pub const RSI: u8 = 6;
pub const RDI: u8 = 7;
pub const R8: u8 = 8;
pub const R12: u8 = 12;

/// A register or memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    Memory {
        base: u8,
        index: Option<u8>,
        offset: i32,
    },
    /// One of the assembler's constants.
    Constant(usize),
}

impl Operand {
    pub const fn at(base: u8, offset: usize) -> Self {
        Self::Memory { base, index: None, offset: offset as i32 }
    }

    /// The fourth bits of its index and of its base, which go in a prefix.
    fn extension(self) -> u8 {
        match self {
            Self::Register(number) => number >> 3,
            Self::Memory { base, index, .. } => index.unwrap_or(0) >> 3 << 1 | base >> 3,
            Self::Constant(_) => 0,
        }
    }
}

/// An AVX instruction, as Intel's manual lists it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Vex {
    /// 1, 2 and 3 stand for `0F`, `0F38` and `0F3A`.
    map: u8,
    /// The W and L bits, and the prefix: none, `66`, `F3` or `F2`.
    bits: u8,
    opcode: u8,
    immediate: Option<u8>,
}

impl Vex {
    const fn new(prefix: u8, map: u8, opcode: u8) -> Self {
        Self { map, bits: 4 | prefix, opcode, immediate: None }
    }

    pub const fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    /// The same operation on doubles.
    pub const fn doubled(self) -> Self {
        Self { bits: self.bits | if self.map == 1 { 1 } else { 0x80 }, ..self }
    }
}

macro_rules! instructions {
    ($($name:ident $prefix:literal $map:literal $opcode:literal,)*) => {
        $(pub const $name: Vex = Vex::new($prefix, $map, $opcode);)*
    };
}

instructions! {
    LOAD 0 1 0x10, STORE 0 1 0x11, BROADCAST 1 2 0x18, BROADCAST_BYTE 1 2 0x78, MOVMSKPS 0 1 0x50, TESTPS 1 2 0x0e,
    PADDD 1 1 0xfe, PSUBD 1 1 0xfa, PMULLD 1 2 0x40, PMULUDQ 1 1 0xf4, PMULDQ 1 2 0x28,
    PAND 1 1 0xdb, PANDN 1 1 0xdf, POR 1 1 0xeb, PXOR 1 1 0xef,
    PSLLVD 1 2 0x47, PSRLVD 1 2 0x45, PSRAVD 1 2 0x46, PSHIFTD 1 1 0x72,
    PCMPEQD 1 1 0x76, PCMPGTD 1 1 0x66, PMINSD 1 2 0x39, PMINUD 1 2 0x3b, PMAXSD 1 2 0x3d, PMAXUD 1 2 0x3f,
    ADDPS 0 1 0x58, MULPS 0 1 0x59, SUBPS 0 1 0x5c, DIVPS 0 1 0x5e, MINPS 0 1 0x5d, MAXPS 0 1 0x5f,
    SQRTPS 0 1 0x51, FMADD231PS 1 2 0xb8, CMPPS 0 1 0xc2, ROUNDPS 1 3 0x08,
    CVTDQ2PS 0 1 0x5b, CVTTPS2DQ 2 1 0x5b, CVTPH2PS 1 2 0x13, CVTPS2PH 1 3 0x1d,
    BLENDVPS 1 3 0x4a, PBLENDD 1 3 0x02, PSHUFD 1 1 0x70, SHUFPS 0 1 0xc6, UNPCKLPS 0 1 0x14, UNPCKHPS 0 1 0x15,
    CVTPS2PD 0 1 0x5a, CVTPD2PS 1 1 0x5a, CVTDQ2PD 2 1 0xe6, CVTTPD2DQ 1 1 0xe6, ROUNDPD 1 3 0x09,
    PERM2F128 1 3 0x06, PERMD 1 2 0x36, PACKUSDW 1 2 0x2b, PMOVZXWD 1 2 0x33,
}
pub const PERMQ: Vex = Vex::new(1, 3, 0x00).doubled();
pub const MOVD: Vex = Vex { bits: 1, ..Vex::new(1, 1, 0x6e) };

/// The opcodes of `operation register, operand`.
pub mod integer {
    pub const ADD: &[u8] = &[0x03];
    pub const OR: &[u8] = &[0x0b];
    pub const ADC: &[u8] = &[0x13];
    pub const SBB: &[u8] = &[0x1b];
    pub const AND: &[u8] = &[0x23];
    pub const SUB: &[u8] = &[0x2b];
    pub const XOR: &[u8] = &[0x33];
    pub const CMP: &[u8] = &[0x3b];
    pub const TEST: &[u8] = &[0x85];
    pub const STORE: &[u8] = &[0x89];
    pub const LOAD: &[u8] = &[0x8b];
    pub const LEA: &[u8] = &[0x8d];
    pub const IMUL: &[u8] = &[0x0f, 0xaf];
    /// For `count`.
    pub const POPCNT: &[u8] = &[0x0f, 0xb8];
    pub const TZCNT: &[u8] = &[0x0f, 0xbc];
}

/// What a jump, a `set` or a `cmov` tests.
#[derive(Clone, Copy)]
pub enum Condition {
    Overflow = 0,
    Below = 2,
    AboveOrEqual = 3,
    Equal = 4,
    NotEqual = 5,
    BelowOrEqual = 6,
    Above = 7,
    Less = 12,
    GreaterOrEqual = 13,
    LessOrEqual = 14,
    Greater = 15,
}

/// Numbered as for general registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shift {
    Left = 4,
    Right = 5,
    Arithmetic = 7,
}

#[derive(Clone, Copy)]
pub struct Label(usize);

#[derive(Default)]
pub struct Assembler {
    code: Vec<u8>,
    labels: Vec<usize>,
    constants: Vec<([u32; 8], Label)>,
    /// Where a distance is to go, the end of its instruction, and its goal.
    references: Vec<(usize, usize, Label)>,
}

impl Assembler {
    pub fn label(&mut self) -> Label {
        self.labels.push(0);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = self.code.len();
    }

    pub fn constant(&mut self, words: [u32; 8]) -> Operand {
        let known = self.constants.iter().position(|(known, _)| *known == words);
        Operand::Constant(known.unwrap_or_else(|| {
            let label = self.label();
            self.constants.push((words, label));
            self.constants.len() - 1
        }))
    }

    /// `after` counts the instruction's bytes that follow the distance.
    fn refer(&mut self, label: Label, after: usize) {
        self.references.push((self.code.len(), self.code.len() + 4 + after, label));
        self.code.extend([0; 4]);
    }

    fn operands(&mut self, register: u8, operand: Operand, immediate: Option<u8>) {
        let register = (register & 7) << 3;
        match operand {
            Operand::Register(number) => self.code.push(0xc0 | register | number & 7),
            Operand::Constant(index) => {
                self.code.push(register | 5);
                self.refer(self.constants[index].1, immediate.is_some().into());
            }
            Operand::Memory { base, index, offset } => {
                let (mode, bytes) = if i8::try_from(offset).is_ok() { (0x40, 1) } else { (0x80, 4) };
                match index.or((base & 7 == RSP).then_some(RSP)) {
                    Some(index) => self.code.extend([mode | register | 4, (index & 7) << 3 | base & 7]),
                    None => self.code.push(mode | register | base & 7),
                }
                self.code.extend(&offset.to_le_bytes()[..bytes]);
            }
        }
        self.code.extend(immediate);
    }

    /// `middle` is 0 in an instruction of two operands.
    pub fn vex(&mut self, vex: Vex, register: u8, middle: u8, operand: Operand) {
        let extension = register >> 3 << 2 | operand.extension();
        self.code.extend([0xc4, !extension << 5 | vex.map, vex.bits | (!middle & 15) << 3, vex.opcode]);
        self.operands(register, operand, vex.immediate);
    }

    pub fn integer(&mut self, opcode: &[u8], is_wide: bool, register: u8, operand: Operand) {
        let prefix = u8::from(is_wide) << 3 | register >> 3 << 2 | operand.extension();
        self.code.extend((prefix != 0).then_some(0x40 | prefix));
        self.code.extend(opcode);
        self.operands(register, operand, None);
    }

    /// It replaces the register by a count of its bits.
    pub fn count(&mut self, opcode: &[u8], is_wide: bool, register: u8) {
        self.code.push(0xf3);
        self.integer(opcode, is_wide, register, Operand::Register(register));
    }

    /// One of the operations from `ADD` to `CMP`, with a number for its second operand.
    pub fn with_number(&mut self, opcode: &[u8], is_wide: bool, operand: Operand, number: i32) {
        self.integer(&[0x81], is_wide, opcode[0] >> 3, operand);
        self.code.extend(number.to_le_bytes());
    }

    /// By CL, if there is no count.
    pub fn shift(&mut self, shift: Shift, is_wide: bool, register: u8, count: Option<u8>) {
        self.integer(
            &[if count.is_some() { 0xc1 } else { 0xd3 }],
            is_wide,
            shift as u8,
            Operand::Register(register),
        );
        self.code.extend(count);
    }

    /// It leaves the flags alone.
    pub fn set(&mut self, register: u8, value: u64) {
        let is_wide = value >> 32 != 0;
        self.code.extend([0x40 | u8::from(is_wide) << 3 | register >> 3, 0xb8 | register & 7]);
        self.code.extend(&value.to_le_bytes()[..if is_wide { 8 } else { 4 }]);
    }

    /// To 0 or 1. The register is one of the first four.
    pub fn set_if(&mut self, condition: Condition, register: u8) {
        self.integer(&[0x0f, 0x90 | condition as u8], false, 0, Operand::Register(register));
        self.integer(&[0x0f, 0xb6], false, register, Operand::Register(register));
    }

    pub fn move_if(&mut self, condition: Condition, is_wide: bool, to: u8, from: u8) {
        self.integer(&[0x0f, 0x40 | condition as u8], is_wide, to, Operand::Register(from));
    }

    pub fn jump(&mut self, condition: Option<Condition>, label: Label) {
        match condition {
            Some(condition) => self.code.extend([0x0f, 0x80 | condition as u8]),
            None => self.code.push(0xe9),
        }
        self.refer(label, 0);
    }

    pub fn call(&mut self, label: Label) {
        self.code.push(0xe8);
        self.refer(label, 0);
    }

    pub fn call_register(&mut self, register: u8) {
        self.integer(&[0xff], false, 2, Operand::Register(register));
    }

    pub fn jump_through(&mut self, operand: Operand) {
        self.integer(&[0xff], false, 4, operand);
    }

    pub fn len(&self) -> usize {
        self.code.len()
    }

    pub fn push(&mut self, register: u8) {
        self.code.extend([0x40 | register >> 3, 0x50 | register & 7]);
    }

    pub fn pop(&mut self, register: u8) {
        self.code.extend([0x40 | register >> 3, 0x58 | register & 7]);
    }

    /// Code without AVX is slow until this has run.
    pub fn clear_upper_halves(&mut self) {
        self.code.extend([0xc5, 0xf8, 0x77]);
    }

    pub fn ret(&mut self) {
        self.code.push(0xc3);
    }

    /// The code, and then its constants. It must be placed at a multiple of 32 bytes.
    pub fn finish(mut self) -> Vec<u8> {
        self.code.resize(self.code.len().next_multiple_of(32), 0xcc);
        for (words, label) in std::mem::take(&mut self.constants) {
            self.bind(label);
            self.code.extend(bytemuck::cast::<_, [u8; 32]>(words));
        }
        for (at, end, label) in self.references {
            let distance = self.labels[label.0] as i32 - end as i32;
            self.code[at..at + 4].copy_from_slice(&distance.to_le_bytes());
        }
        self.code
    }
}
