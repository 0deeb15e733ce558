//! Candidate encodings of every opcode, with a marker register in each field that it might use.

use gfxmatrix_isa::Generation::{self, Gfx9, Gfx10, Gfx11, Gfx12};

/// Register numbers that show which field an operand was printed from.
pub const MARKERS: [(&str, u32); 5] =
    [("dst", DST), ("mask", MASK), ("src0", SRC0), ("src1", SRC1), ("src2", SRC2)];
const DST: u32 = 16;
const MASK: u32 = 32;
const SRC0: u32 = 48;
const SRC1: u32 = 64;
const SRC2: u32 = 80;
const VGPR: u32 = 256;
const EXEC: u32 = 126;

/// The sources that three-source instructions have: vector, scalar or absent.
const SOURCE_SHAPES: [&[u8; 3]; 9] = [b"---", b"v--", b"-v-", b"vv-", b"vs-", b"ss-", b"vvv", b"vvs", b"vss"];

fn source_fields(shape: &[u8; 3]) -> u32 {
    let code = |(class, marker): (&u8, u32)| match class {
        b'v' => VGPR + marker,
        b's' => marker,
        _ => 0,
    };
    shape.iter().zip([SRC0, SRC1, SRC2]).map(code).rfold(0, |fields, code| fields << 9 | code)
}

pub struct Probe {
    pub encoding: &'static str,
    pub opcode: u32,
    /// LLVM rejects an encoding whose unused fields are not zero, so each choice of fields is tried.
    pub candidates: Vec<Vec<u32>>,
}

/// A field: its lowest bit and the values to try.
type Field<'a> = (u32, &'a [u32]);

struct Probes(Vec<Probe>);

impl Probes {
    fn add(
        &mut self,
        encoding: &'static str,
        words: usize,
        prefix: u32,
        opcodes: (u32, u32),
        fields: &[Field],
    ) {
        let (shift, count) = opcodes;
        for opcode in 0..count {
            let mut choices = vec![u128::from(prefix) | u128::from(opcode) << shift];
            for (low, values) in fields {
                let with = |bits: u128| values.iter().map(move |value| bits | u128::from(*value) << low);
                choices = choices.into_iter().flat_map(with).collect();
            }
            let split = |bits: u128| (0..words).map(|word| (bits >> (32 * word)) as u32).collect();
            self.0.push(Probe { encoding, opcode, candidates: choices.into_iter().map(split).collect() });
        }
    }

    fn scalar(&mut self) {
        self.add("sop2", 1, 0x8000_0000, (23, 96), &[(16, &[0, DST]), (0, &[SRC0]), (8, &[SRC1])]);
        self.add("sopk", 1, 0xb000_0000, (23, 29), &[(16, &[0, DST])]);
        self.add("sop1", 1, 0xbe80_0000, (8, 256), &[(16, &[0, DST]), (0, &[0, SRC0])]);
        self.add("sopc", 1, 0xbf00_0000, (16, 128), &[(0, &[SRC0]), (8, &[0, SRC1])]);
        self.add("sopp", 1, 0xbf80_0000, (16, 128), &[]);
    }

    fn vector(&mut self, generation: Generation) {
        let src0 = [0, VGPR + SRC0, SRC0];
        self.add("vop2", 1, 0, (25, 62), &[(17, &[DST]), (0, &src0), (9, &[SRC1])]);
        self.add("vopc", 1, 0x7c00_0000, (17, 256), &[(0, &[VGPR + SRC0]), (9, &[SRC1])]);
        self.add("vop1", 1, 0x7e00_0000, (9, 128), &[(17, &[0, DST]), (0, &src0)]);
        let sources = SOURCE_SHAPES.map(source_fields);
        let (vop3, count, packed) = if generation == Gfx9 {
            (0xd000_0000, 896, 0xd380_0000)
        } else {
            (0xd400_0000, 1024, 0xcc00_0000)
        };
        let results = [EXEC, DST, DST | MASK << 8, 0];
        self.add("vop3", 2, vop3, (16, count), &[(0, &results), (32, &sources)]);
        let fields = [(0, &[DST][..]), (14, &[0, 1]), (59, &[0, 3]), (32, &sources)];
        self.add("vop3p", 2, packed, (16, if generation == Gfx12 { 256 } else { 128 }), &fields);
        if generation >= Gfx11 {
            // The first half is `v_dual_mov_b32 v1, s0`. The second half's destination is stored halved.
            let fields = [(56, &[1][..]), (49, &[DST / 2]), (32, &[VGPR + SRC0]), (41, &[0, SRC1])];
            self.add("vopd", 2, 0xc800_0000 | 8 << 22, (17, 32), &fields);
        }
    }

    /// The other half is `v_dual_mov_b32 v1, s0`. Only the first half has opcodes from 32 on.
    fn dual_of_three(&mut self) {
        let (first, second, third) = (&[VGPR + SRC0][..], &[0, SRC1][..], &[0, SRC2][..]);
        let fields = [(64, &[1][..]), (88, &[DST]), (32, first), (72, second), (80, third)];
        self.add("vopd3", 3, 0xcf00_0000 | 8 << 18, (12, 32), &fields);
        let start = self.0.len();
        let fields = [(88, &[1][..]), (64, &[DST]), (0, first), (48, second), (56, third)];
        self.add("vopd3", 3, 0xcf00_0000 | 32 << 18 | 8 << 12, (18, 32), &fields);
        self.0[start..].iter_mut().for_each(|probe| probe.opcode += 32);
    }

    fn scalar_memory_and_lds(&mut self, generation: Generation) {
        let registers = [(6, &[0, DST][..]), (0, &[0, SRC0 / 2])];
        match generation {
            Gfx9 => self.add("smem", 2, 0xc000_0000, (18, 256), &[registers[0], registers[1], (17, &[0, 1])]),
            Gfx10 | Gfx11 => self.add("smem", 2, 0xf400_0000, (18, 256), &registers),
            Gfx12 => self.add("smem", 2, 0xf400_0000, (13, 64), &registers),
        }
        let opcode = if generation == Gfx9 { 17 } else { 18 };
        // Some opcodes exist only with the `gds` bit.
        let gds = (opcode - 1, if generation == Gfx12 { &[0][..] } else { &[0, 1] });
        let fields = [gds, (56, &[0, DST]), (32, &[0, SRC0]), (40, &[0, SRC1]), (48, &[0, SRC2])];
        self.add("ds", 2, 0xd800_0000, (opcode, 256), &fields);
    }

    fn flat(&mut self, generation: Generation) {
        for (segment, encoding) in (0..).zip(["flat", "scratch", "global"]) {
            let (dst, address, data) = (&[0, DST][..], &[0, SRC0][..], &[0, SRC1][..]);
            let base = match (generation, encoding) {
                (Gfx9, "flat") => 0,
                (Gfx9, _) => 0x7f,
                (Gfx10, _) => 0x7d,
                _ => 0x7c,
            };
            let base = &[0, base][..];
            if generation == Gfx12 {
                let fields = [(32, dst), (64, address), (55, data), (0, base), (52, &[0, 1])];
                self.add(encoding, 3, 0xec00_0000 | segment << 24, (14, 256), &fields);
            } else {
                let (segment_bit, returns_bit) = if generation == Gfx11 { (16, 14) } else { (14, 16) };
                let fields = [(56, dst), (32, address), (40, data), (48, base), (returns_bit, &[0, 1])];
                self.add(encoding, 2, 0xdc00_0000 | segment << segment_bit, (18, 128), &fields);
            }
        }
    }

    fn buffer_and_image(&mut self, generation: Generation) {
        let channels = &[1, 3, 15][..];
        if generation == Gfx12 {
            self.add("buffer", 3, 0xc400_0000, (14, 256), &[(32, &[0, DST]), (55, &[0, 1])]);
            self.add("image", 3, 0xd000_0000, (14, 256), &[(22, channels), (4, &[0, 1])]);
            // Tensor instructions, with `null` for the registers that they leave out.
            for probe in self.0.iter_mut().rev().take(256) {
                probe.candidates.push(vec![0xd040_0001 | probe.opcode << 14, 0x7c00_0000, 0x7c7c_0800]);
            }
            self.add("sample", 3, 0xe400_0000, (14, 256), &[(22, channels)]);
        } else {
            let count = if generation == Gfx9 { 128 } else { 256 };
            self.add("buffer", 2, 0xe000_0000, (18, count), &[(40, &[0, DST])]);
            if generation == Gfx10 {
                // Bit 53 extends the opcode.
                for high in [0, 1] {
                    self.add("tbuffer", 2, 0xe808_0000, (16, 8), &[(40, &[DST]), (53, &[high])]);
                    self.0.iter_mut().rev().take(8).for_each(|probe| probe.opcode += 8 * high);
                }
            } else {
                self.add("tbuffer", 2, 0xe808_0000, (15, 16), &[(40, &[DST])]);
            }
            let unnormalized = if generation == Gfx11 { 7 } else { 12 };
            let mut fields = vec![(8, channels), (unnormalized, &[0, 1]), (15, &[0, 1])];
            self.add("image", 2, 0xf000_0000, (18, if generation == Gfx11 { 256 } else { 128 }), &fields);
            if generation == Gfx10 {
                // Bit 0 extends the opcode.
                fields.push((0, &[1]));
                let first = self.0.len();
                self.add("image", 2, 0xf000_0000, (18, 128), &fields);
                self.0[first..].iter_mut().for_each(|probe| probe.opcode += 128);
            }
        }
    }
}

pub fn for_generation(generation: Generation) -> Vec<Probe> {
    let mut probes = Probes(Vec::new());
    probes.scalar();
    probes.vector(generation);
    if generation == Gfx12 {
        probes.dual_of_three();
    }
    probes.scalar_memory_and_lds(generation);
    probes.flat(generation);
    probes.buffer_and_image(generation);
    probes.0
}
