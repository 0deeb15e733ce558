//! The one table of facts about processors.

mod siblings;

use std::fmt;

use crate::{Isa, Kernel};

/// In each SIMD of gfx9, where waves get them in blocks. Later families have enough for every wave.
const SCALAR_REGISTERS: u32 = 800;
const SCALAR_BLOCK: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Gcn,
    Cdna,
    Rdna,
    /// Processors whose family AMD has not published, or that are newer than this table.
    Other,
    Nvidia,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gcn => "GCN",
            Self::Cdna => "CDNA",
            Self::Rdna => "RDNA",
            Self::Other => "other",
            Self::Nvidia => "NVIDIA",
        })
    }
}

/// The device that the emulator presents for a processor: the largest common product with that chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    pub isa: Isa,
    pub compute_units: u32,
    pub waves_per_compute_unit: u32,
    /// The most that one workgroup may use.
    pub lds_bytes: u32,
    pub l1_line_bytes: u32,
    pub l2_count: u32,
    /// Those of one SIMD for each lane of a native wave, and how many a wave is given at a time.
    vector_registers: (u32, u32),
}

impl Model {
    /// From gfx10 on, HIP calls a pair of compute units a multiprocessor.
    pub fn units_per_multiprocessor(&self) -> u32 {
        if self.isa.capabilities().workgroup_processors { 2 } else { 1 }
    }

    pub fn multiprocessors(&self) -> u32 {
        self.compute_units / self.units_per_multiprocessor()
    }

    /// What the device reports, whichever width a kernel is built for.
    pub fn native_wave_size(&self) -> u32 {
        if self.isa.capabilities().wave32 { 32 } else { 64 }
    }

    /// For each lane. The hardware's size field counts 256 bytes of a whole wave.
    pub fn most_scratch_bytes(&self) -> u32 {
        ((1 << self.isa.capabilities().scratch_size_bits) - 1) * 256 / self.native_wave_size()
    }

    /// The compute units over which one of the kernel's workgroups may spread.
    pub fn units_per_workgroup(&self, kernel: &Kernel) -> u32 {
        if kernel.descriptor.uses_wgp_mode() { self.units_per_multiprocessor() } else { 1 }
    }

    /// How many of the kernel's waves one compute unit has slots and registers for.
    pub fn resident_waves(&self, kernel: &Kernel) -> u32 {
        let (used, is_paired) = (&kernel.resources, self.units_per_multiprocessor() > 1);
        let (simds, (count, block)) = (if is_paired { 2 } else { 4 }, self.vector_registers);
        let widening = (kernel.descriptor.wave_size() / self.native_wave_size()).max(1);
        let by_vectors = count / block / used.vgprs.div_ceil(block / widening).max(1);
        let by_scalars = SCALAR_REGISTERS / SCALAR_BLOCK / used.sgprs.div_ceil(SCALAR_BLOCK).max(1);
        self.waves_per_compute_unit
            .min(simds * if is_paired { by_vectors } else { by_vectors.min(by_scalars) })
    }

    /// How many workgroups of so many waves the device holds at once, by wave slots, registers and LDS.
    pub fn resident_workgroups(&self, kernel: &Kernel, waves: usize, lds_bytes: usize) -> usize {
        let units = self.units_per_workgroup(kernel) as usize;
        let by_waves = self.resident_waves(kernel) as usize * units / waves.max(1);
        let by_lds = self.lds_bytes as usize / lds_bytes.max(1) * units;
        (self.compute_units as usize / units).max(1) * by_waves.min(by_lds).max(1)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Processor {
    pub name: &'static str,
    /// The low byte of a code object's `e_flags`.
    pub mach: u8,
    pub family: Family,
    /// The default width first.
    pub wave_sizes: &'static [u32],
    /// The target-id features that it accepts.
    pub features: &'static [&'static str],
    /// `None` where code can be built but not emulated.
    pub model: Option<Model>,
}

impl Processor {
    pub fn all() -> &'static [Self] {
        PROCESSORS
    }

    pub fn by_name(name: &str) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    /// The generic processor whose code this one also runs.
    pub(crate) fn generic(&self) -> Option<&'static str> {
        let Some(model) = self.model else {
            let generics = [("gfx117", "gfx11-7-generic"), ("gfx13", "gfx13-generic")];
            return generics
                .into_iter()
                .find(|(prefix, _)| self.name.starts_with(prefix))
                .map(|(_, name)| name);
        };
        model.isa.capabilities().generic
    }

    pub fn by_mach(mach: u8) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.mach == mach)
    }
}

/// NVIDIA's processors, each with the first version of PTX that clang accepts for it.
pub(crate) const NVIDIA_PROCESSORS: &[(&str, u32)] = &[
    ("sm_70", 70),
    ("sm_72", 70),
    ("sm_75", 70),
    ("sm_80", 70),
    ("sm_86", 71),
    ("sm_87", 74),
    ("sm_89", 78),
    ("sm_90", 80),
    ("sm_90a", 80),
    ("sm_100", 86),
    ("sm_100a", 86),
    ("sm_103", 88),
    ("sm_103a", 88),
    ("sm_110", 90),
    ("sm_110a", 90),
    ("sm_120", 87),
    ("sm_120a", 87),
    ("sm_121", 88),
    ("sm_121a", 88),
];

const SMALL_REGISTER_FILE: (u32, u32) = (1024, 16);

const fn model(isa: Isa, units: u32, waves: u32, lds_kib: u32, line: u32, l2_count: u32) -> Option<Model> {
    Some(Model {
        isa,
        compute_units: units,
        waves_per_compute_unit: waves,
        lds_bytes: lds_kib * 1024,
        l1_line_bytes: line,
        l2_count,
        vector_registers: match isa {
            Isa::Gfx900 | Isa::Gfx906 | Isa::Gfx908 => (256, 4),
            Isa::Gfx90a | Isa::Gfx942 | Isa::Gfx950 => (512, 8),
            Isa::Gfx1010 => (1024, 8),
            Isa::Gfx1030 | Isa::Gfx1250 => SMALL_REGISTER_FILE,
            Isa::Gfx1100 | Isa::Gfx1151 | Isa::Gfx1201 => (1536, 24),
        },
    })
}

const VEGA10: Option<Model> = model(Isa::Gfx900, 64, 40, 64, 64, 1);
const VEGA20: Option<Model> = model(Isa::Gfx906, 60, 40, 64, 64, 1);
const CDNA1: Option<Model> = model(Isa::Gfx908, 120, 40, 64, 64, 1);
const CDNA2: Option<Model> = model(Isa::Gfx90a, 110, 32, 64, 64, 1);
const CDNA3: Option<Model> = model(Isa::Gfx942, 304, 32, 64, 128, 8);
const CDNA4: Option<Model> = model(Isa::Gfx950, 256, 32, 160, 128, 8);
const CDNA5: Option<Model> = model(Isa::Gfx1250, 256, 64, 320, 128, 8);
const RDNA1: Option<Model> = model(Isa::Gfx1010, 40, 40, 64, 128, 1);
const RDNA2: Option<Model> = model(Isa::Gfx1030, 80, 32, 64, 128, 1);
const RDNA3: Option<Model> = model(Isa::Gfx1100, 96, 32, 64, 128, 1);
const RDNA3_5: Option<Model> = model(Isa::Gfx1151, 40, 32, 64, 128, 1);
const RDNA4: Option<Model> = model(Isa::Gfx1201, 64, 32, 64, 128, 1);

/// A smaller chip of the same line.
const fn with_units(line: Option<Model>, compute_units: u32) -> Option<Model> {
    match line {
        Some(model) => Some(Model { compute_units, ..model }),
        None => None,
    }
}

/// One that also has fewer vector registers.
const fn with_small_file(line: Option<Model>, compute_units: u32) -> Option<Model> {
    match line {
        Some(model) => Some(Model { compute_units, vector_registers: SMALL_REGISTER_FILE, ..model }),
        None => None,
    }
}

const NONE: &[&str] = &[];
const XNACK: &[&str] = &["xnack"];
const BOTH: &[&str] = &["sramecc", "xnack"];

type Features = &'static [&'static str];

const fn gcn(name: &'static str, mach: u8, features: Features, model: Option<Model>) -> Processor {
    Processor { name, mach, family: Family::Gcn, wave_sizes: &[64], features, model }
}

const fn cdna(name: &'static str, mach: u8, model: Option<Model>) -> Processor {
    Processor { name, mach, family: Family::Cdna, wave_sizes: &[64], features: BOTH, model }
}

const fn rdna(name: &'static str, mach: u8, features: Features, model: Option<Model>) -> Processor {
    Processor { name, mach, family: Family::Rdna, wave_sizes: &[32, 64], features, model }
}

const fn gfx125(name: &'static str, mach: u8) -> Processor {
    Processor { name, mach, family: Family::Cdna, wave_sizes: &[32], features: NONE, model: CDNA5 }
}

const fn gfx13(name: &'static str, mach: u8) -> Processor {
    Processor { family: Family::Other, ..rdna(name, mach, NONE, None) }
}

const PROCESSORS: &[Processor] = &[
    gcn("gfx700", 0x22, NONE, None),
    gcn("gfx701", 0x23, NONE, None),
    gcn("gfx702", 0x24, NONE, None),
    gcn("gfx703", 0x25, NONE, None),
    gcn("gfx704", 0x26, NONE, None),
    gcn("gfx705", 0x3b, NONE, None),
    gcn("gfx801", 0x28, XNACK, None),
    gcn("gfx802", 0x29, NONE, None),
    gcn("gfx803", 0x2a, NONE, None),
    gcn("gfx805", 0x3c, NONE, None),
    gcn("gfx810", 0x2b, XNACK, None),
    gcn("gfx900", 0x2c, XNACK, VEGA10),
    gcn("gfx902", 0x2d, XNACK, with_units(VEGA10, 11)),
    gcn("gfx904", 0x2e, XNACK, with_units(VEGA20, 20)),
    gcn("gfx906", 0x2f, BOTH, VEGA20),
    gcn("gfx909", 0x31, XNACK, with_units(VEGA10, 3)),
    gcn("gfx90c", 0x32, XNACK, with_units(VEGA10, 8)),
    gcn("gfx9-generic", 0x51, XNACK, VEGA10),
    cdna("gfx908", 0x30, CDNA1),
    cdna("gfx90a", 0x3f, CDNA2),
    cdna("gfx942", 0x4c, CDNA3),
    cdna("gfx950", 0x4f, CDNA4),
    cdna("gfx9-4-generic", 0x5f, CDNA3),
    rdna("gfx1010", 0x33, XNACK, RDNA1),
    rdna("gfx1011", 0x34, XNACK, RDNA1),
    rdna("gfx1012", 0x35, XNACK, with_units(RDNA1, 22)),
    rdna("gfx1013", 0x42, XNACK, with_units(RDNA1, 24)),
    rdna("gfx10-1-generic", 0x52, XNACK, RDNA1),
    rdna("gfx1030", 0x36, NONE, RDNA2),
    rdna("gfx1031", 0x37, NONE, with_units(RDNA2, 40)),
    rdna("gfx1032", 0x38, NONE, with_units(RDNA2, 32)),
    rdna("gfx1033", 0x39, NONE, with_units(RDNA2, 8)),
    rdna("gfx1034", 0x3e, NONE, with_units(RDNA2, 16)),
    rdna("gfx1035", 0x3d, NONE, with_units(RDNA2, 12)),
    rdna("gfx1036", 0x45, NONE, with_units(RDNA2, 2)),
    rdna("gfx10-3-generic", 0x53, NONE, RDNA2),
    rdna("gfx1100", 0x41, NONE, RDNA3),
    rdna("gfx1101", 0x46, NONE, with_units(RDNA3, 60)),
    rdna("gfx1102", 0x47, NONE, with_small_file(RDNA3, 32)),
    rdna("gfx1103", 0x44, NONE, with_small_file(RDNA3, 12)),
    rdna("gfx11-generic", 0x54, NONE, with_small_file(RDNA3, 96)),
    rdna("gfx1150", 0x43, NONE, with_small_file(RDNA3_5, 16)),
    rdna("gfx1151", 0x4a, NONE, RDNA3_5),
    rdna("gfx1152", 0x55, NONE, with_small_file(RDNA3_5, 8)),
    rdna("gfx1153", 0x58, NONE, with_small_file(RDNA3_5, 4)),
    // Its size is not published, so it is taken to be as small as gfx1153.
    rdna("gfx1154", 0x57, NONE, with_small_file(RDNA3_5, 4)),
    rdna("gfx1170", 0x5d, NONE, None),
    rdna("gfx1171", 0x5e, NONE, None),
    rdna("gfx1172", 0x5c, NONE, None),
    rdna("gfx11-7-generic", 0x62, NONE, None),
    rdna("gfx1200", 0x48, NONE, with_units(RDNA4, 32)),
    rdna("gfx1201", 0x4e, NONE, RDNA4),
    rdna("gfx12-generic", 0x59, NONE, RDNA4),
    gfx125("gfx1250", 0x49),
    gfx125("gfx1251", 0x5a),
    gfx125("gfx12-5-generic", 0x5b),
    gfx13("gfx1310", 0x50),
    gfx13("gfx13-generic", 0x63),
];
