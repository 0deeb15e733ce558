//! The one form that instructions of every family decode into.

use crate::{Form, Opcode};

/// Scalar register numbers. Decoders renumber `M0` and `NULL` where a family swaps them.
pub mod sgpr {
    pub const VCC: u8 = 106;
    pub const TTMP0: u8 = 108;
    pub const M0: u8 = 124;
    pub const NULL: u8 = 125;
    pub const EXEC: u8 = 126;
}

/// Accumulation registers are numbered after the ordinary vector registers. No family has both them and banks.
pub const FIRST_AGPR: u16 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    None,
    Sgpr(u8),
    Vgpr(u16),
    InlineInteger(i8),
    InlineFloat(f64),
    Literal(u32),
    WideLiteral(u64),
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    /// The low or the high word of the flat address of the wave's private memory.
    ScratchBase {
        high: bool,
    },
    Scc,
    /// A source code that means nothing to compute kernels, or nothing at all.
    Reserved(u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Operand {
    pub value: Value,
    /// How many consecutive registers it covers.
    pub words: u8,
}

impl Operand {
    pub const NONE: Self = Self { value: Value::None, words: 0 };

    pub fn is_some(&self) -> bool {
        self.value != Value::None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// SOP1, SOP2, SOPC, SOPK and SOPP.
    Scalar,
    /// VOP1, VOP2, VOPC, VOP3 and VOPD.
    Vector,
    /// VOP3P.
    Packed,
    /// Sources: base, data, offset register.
    ScalarMemory,
    /// Sources: address, first data, second data.
    Lds,
    /// Sources: vector address, data, scalar base.
    Flat,
    Global,
    Scratch,
    /// Sources: vector index and offset, data, descriptor, scalar offset.
    Buffer,
    /// Ray queries have `ray`, and the descriptor as the third source. A tensor's sources are its descriptor's groups.
    /// Texel accesses have `texels`, and as sources: none, data, descriptor, sampler.
    Image,
}

/// In each mask, bit `n` belongs to source `n`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub neg: u8,
    /// In packed instructions this is `neg_hi`, except in the `mix` ones.
    pub abs: u8,
    /// Selects high halves. Bit 3 is the destination's.
    pub op_sel: u8,
    pub op_sel_hi: u8,
    pub clamp: bool,
    /// 1, 2 and 3 multiply the result by 2, 4 and 0.5.
    pub omod: u8,
}

/// Sub-dword addressing. Selectors 0 to 3 are bytes, 4 and 5 are halves, and 6 is the whole word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sdwa {
    pub src_sel: [u8; 2],
    pub sign_extend: [bool; 2],
    pub dst_sel: u8,
    /// What happens to the destination's other bits: 0 zeroed, 1 sign-extended, 2 preserved.
    pub dst_unused: u8,
}

/// The first source comes from another lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    pub control: DppControl,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// A missing source lane reads as zero, where otherwise the write is dropped.
    pub bound_control: bool,
    pub fetch_inactive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DppControl {
    /// The `dpp_ctrl` field.
    Row(u16),
    /// Eight 3-bit lane numbers.
    Eight(u32),
}

/// A value of `CacheBits::scope`.
pub const DEVICE_SCOPE: u8 = 2;

/// The cache bits of a memory instruction. gfx942 and gfx950 call `glc`, `slc` and `scc` `sc0`, `nt` and `sc1`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheBits {
    pub glc: bool,
    pub slc: bool,
    pub dlc: bool,
    pub scc: bool,
    /// gfx12: 0 compute unit, 1 shader engine, 2 device, 3 system.
    pub scope: u8,
    /// gfx12: the `th` field.
    pub temporal_hint: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryFlags {
    pub cache: CacheBits,
    pub has_offset: bool,
    pub has_index: bool,
    /// The data goes to LDS instead of registers.
    pub to_lds: bool,
    /// Only a typed buffer instruction has one.
    pub format: Option<u8>,
    pub gds: bool,
    pub texel_fault: bool,
    /// The offset register counts elements of the access's size, not bytes.
    pub scales_offset: bool,
}

/// How an MFMA instruction shares its inputs among blocks and lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Broadcast {
    /// Groups of `1 << cbsz` blocks all use the A of their block number `abid`.
    pub cbsz: u8,
    pub abid: u8,
    /// The pattern by which B's lanes move.
    pub blgp: u8,
}

/// The block scales of a matrix product, for A and for B.
#[derive(Clone, Debug, PartialEq)]
pub struct Scales {
    pub sources: [Operand; 2],
    /// In MFMA a byte of the register, and in WMMA a half of the wave.
    pub selects: [u8; 2],
    /// 0 is a bare exponent, 1 is E5M3 and 2 is E4M3.
    pub formats: [u8; 2],
}

#[derive(Clone, Debug, PartialEq)]
pub struct RayOperands {
    /// The registers that hold the node and the ray, in assembly order.
    pub address: Vec<Operand>,
    /// The direction and its inverse are f16.
    pub a16: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TexelOperands {
    /// The register of each word that an address can have. The operation and the image decide how many count.
    pub address: [u16; 12],
    /// The `dim` field. gfx9 has none, and goes by the image.
    pub dimension: Option<u8>,
    /// gfx9's `da`: the address names a layer.
    pub has_layer: bool,
    /// A bit for each component.
    pub mask: u8,
    pub is_unnormalized: bool,
    /// One of `a16`, `d16`, `r128`, `tfe`, `lwe` and `acc`.
    pub has_options: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub opcode: Opcode,
    pub form: Form,
    /// As LLVM spells it for this family, without an encoding suffix. It is for people, and decides nothing.
    pub mnemonic: &'static str,
    pub format: Format,
    pub bytes: u8,
    pub dst: Operand,
    /// Receives one bit for each lane: a comparison's result, or a carry.
    pub mask_dst: Operand,
    /// ALU instructions fill these from the front, in assembly order.
    pub src: [Operand; 4],
    /// A memory offset, or the sign-extended 16 bits of SOPK and SOPP.
    pub immediate: i32,
    pub modifiers: Modifiers,
    pub sdwa: Option<Sdwa>,
    pub dpp: Option<Dpp>,
    pub memory: MemoryFlags,
    pub broadcast: Broadcast,
    /// Of A and B, where the instruction chooses them: 0 to 4 are fp8, bf8, fp6, bf6 and fp4.
    pub matrix_formats: Option<[u8; 2]>,
    pub scales: Option<Box<Scales>>,
    pub ray: Option<Box<RayOperands>>,
    pub texels: Option<Box<TexelOperands>>,
    /// The second half of a dual-issue instruction.
    pub paired: Option<Box<Instruction>>,
}

impl Instruction {
    pub(crate) fn new(opcode: Opcode, form: Form, mnemonic: &'static str, format: Format) -> Self {
        Self {
            opcode,
            form,
            mnemonic,
            format,
            bytes: 0,
            dst: Operand::NONE,
            mask_dst: Operand::NONE,
            src: [Operand::NONE; 4],
            immediate: 0,
            modifiers: Modifiers::default(),
            sdwa: None,
            dpp: None,
            memory: MemoryFlags::default(),
            broadcast: Broadcast::default(),
            matrix_formats: None,
            scales: None,
            ray: None,
            texels: None,
            paired: None,
        }
    }

    pub fn source_count(&self) -> usize {
        self.src.iter().take_while(|source| source.is_some()).count()
    }

    pub fn is_memory(&self) -> bool {
        !matches!(self.format, Format::Scalar | Format::Vector | Format::Packed)
    }

    /// The sources of a memory instruction that make up its address.
    pub fn address_operands(&self) -> impl Iterator<Item = &Operand> {
        let others = if self.format == Format::Lds { &[] } else { &self.src[2..] };
        std::iter::once(&self.src[0]).chain(others)
    }

    /// Moves the vector registers to the banks that `s_set_vgpr_msb` names: two bits for each of three sources,
    /// and then two for the destination.
    pub fn select_banks(&mut self, banks: u8) {
        const DESTINATION: usize = 3;
        let select = |operand: &mut Operand, field: usize| {
            if let Value::Vgpr(register) = &mut operand.value {
                *register += u16::from(banks >> (2 * field) & 3) << 8;
            }
        };
        select(&mut self.dst, DESTINATION);
        for (position, source) in self.src.iter_mut().enumerate().take(3) {
            // A buffer instruction keeps its data in the destination's field, even to store it.
            select(
                source,
                if self.format == Format::Buffer && position == 1 { DESTINATION } else { position },
            );
        }
        self.paired.iter_mut().for_each(|paired| paired.select_banks(banks));
    }

    pub(crate) fn push_source(&mut self, source: Operand) {
        self.src[self.source_count()] = source;
    }
}
