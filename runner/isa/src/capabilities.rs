//! What each instruction set can do. Only the decoder's bit positions go by generation.

/// Processors of one generation share their instruction formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

macro_rules! instruction_sets {
    ($($variant:ident => $capabilities:ident,)*) => {
        /// An instruction set, named after the processor that stands for its siblings.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Isa {
            $($variant),*
        }

        impl Isa {
            pub const ALL: [Self; [$(Self::$variant),*].len()] = [$(Self::$variant),*];

            #[inline]
            pub fn capabilities(self) -> &'static Capabilities {
                match self {
                    $(Self::$variant => &$capabilities),*
                }
            }
        }
    };
}

instruction_sets! {
    Gfx900 => GFX900,
    Gfx906 => GFX906,
    Gfx908 => GFX908,
    Gfx90a => GFX90A,
    Gfx942 => GFX942,
    Gfx950 => GFX950,
    Gfx1010 => GFX1010,
    Gfx1030 => GFX1030,
    Gfx1100 => GFX1100,
    Gfx1151 => GFX1151,
    Gfx1201 => GFX1201,
    Gfx1250 => GFX1250,
}

impl Isa {
    pub fn name(self) -> &'static str {
        self.capabilities().name
    }

    pub fn generation(self) -> Generation {
        self.capabilities().generation
    }

    pub fn has_unified_registers(self) -> bool {
        self.capabilities().unified_registers
    }
}

/// Which bits of a memory instruction take it past the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheControl {
    /// `glc` skips every cache that is not coherent.
    Glc,
    /// `glc` skips the compute unit's cache, and `dlc` the shader array's.
    GlcAndDlc,
    /// `sc0`, `sc1` and `nt`.
    ScopeBits,
    /// The `scope` field.
    ScopeField,
}

/// Where a buffer descriptor keeps its fields, and how it numbers formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferLayout {
    Gfx9,
    /// One field for the format, and `OOB_SELECT` chooses the range check.
    Gfx10,
    /// Fewer formats, and two sizes of swizzled element.
    Gfx11,
    /// A base of 57 bits and a size of 45, and no format.
    Wide,
}

/// Where an image descriptor keeps its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageLayout {
    Gfx9,
    /// It has no pitch.
    Gfx1010,
    Gfx1030,
    Gfx11,
    /// Samples have a wait counter of their own.
    Gfx12,
}

/// The version of the ray-tracing unit, as AMD numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RayTracing {
    None,
    V1_1,
    V2_0,
    V3_1,
}

/// How dot products and matrix units add and round, and how they lay out small floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arithmetic {
    /// Up to gfx908, and gfx10.
    Early,
    Cdna2,
    Cdna3,
    Gfx11,
    Gfx12,
    Gfx1250,
}

#[derive(Debug)]
pub struct Capabilities {
    pub name: &'static str,
    pub generation: Generation,
    /// The file in `opcodes`, without its `.txt`.
    pub opcode_table: &'static str,
    /// The generic processor whose code it also runs.
    pub generic: Option<&'static str>,

    // Launches
    /// It has waves of 32 lanes, and prefers them.
    pub wave32: bool,
    pub wave64: bool,
    /// Compute units come in pairs.
    pub workgroup_processors: bool,
    /// The width of the field that counts a wave's scratch memory.
    pub scratch_size_bits: u32,
    /// Hardware, not the kernel's prologue, sets each wave's scratch base.
    pub preset_scratch: bool,
    /// Work-item ids arrive as three 10-bit fields of `v0`.
    pub packed_work_item_ids: bool,
    /// Workgroup ids arrive in trap temporaries, with 16 bits each for y and z.
    pub workgroup_ids_in_temporaries: bool,
    /// A kernel with preloaded arguments starts with code for firmware that does not preload them.
    pub preload_prologue: bool,
    /// Workgroups may be launched in clusters.
    pub clusters: bool,

    // Scalar and vector ALU
    /// Memory instructions can name accumulation registers directly.
    pub unified_registers: bool,
    pub sdwa: bool,
    /// DPP can shift and broadcast across rows. Without this, it has `row_xmask`, DPP8 and `fi`.
    pub dpp_across_rows: bool,
    /// VOP3 and VOP3P take DPP too.
    pub vop3_dpp: bool,
    /// A permute of 64 lanes runs as two separate halves.
    pub permutes_in_halves: bool,
    /// Every 16-bit result leaves the other half of its register alone.
    pub keeps_high_halves: bool,
    /// MODE has bits that index every vector instruction, and that skip them all.
    pub index_and_skip_modes: bool,
    /// MODE has the `IEEE` and `DX10_CLAMP` bits, and decides whether `omod` acts.
    pub ieee_mode_bits: bool,
    /// Message 3 frees the wave's vector registers.
    pub deallocation_message: bool,
    /// MODE says in which bank of 256 vector registers each operand lies.
    pub register_banks: bool,
    pub wide_literals: bool,
    /// VOPD3, and an eighth bit in the opcodes of VOP3P.
    pub three_source_dual_issue: bool,
    /// Both halves of a packed f32 instruction read the first register of a scalar pair.
    pub packed_f32_reads_one_sgpr: bool,

    // Hardware registers
    pub aperture_register: bool,
    pub scratch_base_registers: bool,
    /// How many registers count shader cycles.
    pub cycle_registers: u32,
    /// It has `HW_ID1` and `HW_ID2` in place of `HW_ID`.
    pub split_hardware_id: bool,
    /// `XCC_ID` says which die a wave is on.
    pub die_register: bool,
    /// A message, and not `HW_ID1`, says which shader engine a wave is on.
    pub engine_message: bool,
    pub scheduling_register: bool,

    // Matrix units and small floats
    /// 8-bit floats are in the FNUZ formats, not OCP's.
    pub fnuz_float8: bool,
    pub arithmetic: Arithmetic,
    /// In f64 MFMA, the `blgp` field negates sources.
    pub mfma_f64_negates: bool,
    /// Every 16 lanes hold a whole copy of WMMA's factors.
    pub wmma_repeats_factors: bool,

    // Memory
    pub cache_control: CacheControl,
    /// Each shader array has a cache between its compute units and L2.
    pub shader_array_cache: bool,
    pub buffer_layout: BufferLayout,
    /// `None` if there is no texture unit.
    pub images: Option<ImageLayout>,
    pub filters_volumes: bool,
    /// Buffer loads have an `lds` bit.
    pub buffer_loads_to_lds: bool,
    /// Loads into LDS may be three or four words wide.
    pub wide_loads_to_lds: bool,
    /// How many bits of M0 count where it holds an LDS address.
    pub lds_address_bits: u32,
    /// `ds_append` and `ds_consume` add M0 to their offset.
    pub counters_add_m0: bool,
    pub named_barriers: bool,
    /// The vector offset from a scalar base is signed and may count elements, and flat accesses take one too.
    pub scaled_offsets: bool,
    /// A flat pointer to private memory names its wave and its lane.
    pub addressable_scratch: bool,

    // Wait counters
    /// Stores have a counter of their own.
    pub store_counter: bool,
    pub ray_counter: bool,
    /// XCNT counts the accesses that a page fault may replay.
    pub replay_counter: bool,
    /// Its float atomics also work on fine-grained memory.
    pub fine_grained_float_atomics: bool,
    /// In `s_waitcnt`, the lowest bit and the width of each part of the counts, from the low part up.
    pub vmcnt_fields: &'static [(u32, u32)],
    pub lgkmcnt_fields: &'static [(u32, u32)],

    pub ray_tracing: RayTracing,
}

const GFX900: Capabilities = Capabilities {
    name: "gfx900",
    generation: Generation::Gfx9,
    opcode_table: "gfx9",
    generic: Some("gfx9-generic"),

    wave32: false,
    wave64: true,
    workgroup_processors: false,
    scratch_size_bits: 15,
    preset_scratch: false,
    packed_work_item_ids: false,
    workgroup_ids_in_temporaries: false,
    preload_prologue: true,
    clusters: false,

    unified_registers: false,
    sdwa: true,
    dpp_across_rows: true,
    vop3_dpp: false,
    permutes_in_halves: false,
    keeps_high_halves: false,
    index_and_skip_modes: true,
    ieee_mode_bits: true,
    deallocation_message: false,
    register_banks: false,
    wide_literals: false,
    three_source_dual_issue: false,
    packed_f32_reads_one_sgpr: false,

    aperture_register: true,
    scratch_base_registers: false,
    cycle_registers: 0,
    split_hardware_id: false,
    die_register: false,
    engine_message: false,
    scheduling_register: false,

    fnuz_float8: false,
    arithmetic: Arithmetic::Early,
    mfma_f64_negates: false,
    wmma_repeats_factors: false,

    cache_control: CacheControl::Glc,
    shader_array_cache: false,
    buffer_layout: BufferLayout::Gfx9,
    images: Some(ImageLayout::Gfx9),
    filters_volumes: true,
    buffer_loads_to_lds: true,
    wide_loads_to_lds: false,
    lds_address_bits: 16,
    counters_add_m0: true,
    named_barriers: false,
    scaled_offsets: false,
    addressable_scratch: false,

    store_counter: false,
    ray_counter: false,
    replay_counter: false,
    fine_grained_float_atomics: false,
    vmcnt_fields: &[(0, 4), (14, 2)],
    lgkmcnt_fields: &[(8, 4)],

    ray_tracing: RayTracing::None,
};

const GFX906: Capabilities = Capabilities { name: "gfx906", ..GFX900 };

const GFX908: Capabilities = Capabilities { name: "gfx908", generic: None, ..GFX906 };

const GFX90A: Capabilities = Capabilities {
    name: "gfx90a",
    packed_work_item_ids: true,
    unified_registers: true,
    arithmetic: Arithmetic::Cdna2,
    filters_volumes: false,
    ..GFX908
};

const GFX942: Capabilities = Capabilities {
    name: "gfx942",
    generic: Some("gfx9-4-generic"),
    preset_scratch: true,
    die_register: true,
    fnuz_float8: true,
    arithmetic: Arithmetic::Cdna3,
    mfma_f64_negates: true,
    cache_control: CacheControl::ScopeBits,
    images: None,
    fine_grained_float_atomics: true,
    ..GFX90A
};

const GFX950: Capabilities = Capabilities {
    name: "gfx950",
    wide_loads_to_lds: true,
    lds_address_bits: 18,
    fnuz_float8: false,
    ..GFX942
};

const GFX1010: Capabilities = Capabilities {
    name: "gfx1010",
    generation: Generation::Gfx10,
    opcode_table: "gfx10",
    generic: Some("gfx10-1-generic"),
    wave32: true,
    workgroup_processors: true,
    dpp_across_rows: false,
    permutes_in_halves: true,
    keeps_high_halves: true,
    index_and_skip_modes: false,
    scratch_base_registers: true,
    cycle_registers: 1,
    split_hardware_id: true,
    cache_control: CacheControl::GlcAndDlc,
    shader_array_cache: true,
    buffer_layout: BufferLayout::Gfx10,
    store_counter: true,
    lgkmcnt_fields: &[(8, 6)],
    images: Some(ImageLayout::Gfx1010),
    ..GFX900
};

const GFX1030: Capabilities = Capabilities {
    name: "gfx1030",
    generic: Some("gfx10-3-generic"),
    ray_tracing: RayTracing::V1_1,
    images: Some(ImageLayout::Gfx1030),
    ..GFX1010
};

const GFX1100: Capabilities = Capabilities {
    name: "gfx1100",
    generation: Generation::Gfx11,
    opcode_table: "gfx11",
    generic: Some("gfx11-generic"),
    preset_scratch: true,
    packed_work_item_ids: true,
    sdwa: false,
    vop3_dpp: true,
    deallocation_message: true,
    scratch_base_registers: false,
    arithmetic: Arithmetic::Gfx11,
    wmma_repeats_factors: true,
    cache_control: CacheControl::Glc,
    buffer_layout: BufferLayout::Gfx11,
    buffer_loads_to_lds: false,
    vmcnt_fields: &[(10, 6)],
    lgkmcnt_fields: &[(4, 6)],
    ray_tracing: RayTracing::V2_0,
    images: Some(ImageLayout::Gfx11),
    ..GFX1030
};

const GFX1151: Capabilities = Capabilities { name: "gfx1151", ..GFX1100 };

const GFX1201: Capabilities = Capabilities {
    name: "gfx1201",
    generation: Generation::Gfx12,
    opcode_table: "gfx12",
    generic: Some("gfx12-generic"),
    scratch_size_bits: 18,
    workgroup_ids_in_temporaries: true,
    permutes_in_halves: false,
    aperture_register: false,
    cycle_registers: 2,
    ieee_mode_bits: false,
    arithmetic: Arithmetic::Gfx12,
    engine_message: true,
    scheduling_register: true,
    wmma_repeats_factors: false,
    cache_control: CacheControl::ScopeField,
    shader_array_cache: false,
    counters_add_m0: false,
    ray_counter: true,
    ray_tracing: RayTracing::V3_1,
    images: Some(ImageLayout::Gfx12),
    fine_grained_float_atomics: true,
    ..GFX1151
};

const GFX1250: Capabilities = Capabilities {
    name: "gfx1250",
    opcode_table: "gfx125",
    generic: Some("gfx12-5-generic"),
    wave64: false,
    workgroup_processors: false,
    preload_prologue: false,
    clusters: true,
    register_banks: true,
    wide_literals: true,
    three_source_dual_issue: true,
    packed_f32_reads_one_sgpr: true,
    scaled_offsets: true,
    buffer_layout: BufferLayout::Wide,
    lds_address_bits: 20,
    named_barriers: true,
    addressable_scratch: true,
    ray_counter: false,
    replay_counter: true,
    arithmetic: Arithmetic::Gfx1250,
    ray_tracing: RayTracing::None,
    images: None,
    ..GFX1201
};
