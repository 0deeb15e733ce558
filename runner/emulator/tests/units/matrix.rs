//! Every matrix instruction, against products of matrices.

use std::collections::BTreeSet;

use gfxmatrix_emulator::{Error, FindingKind, Launch};
use gfxmatrix_isa::{Isa, Target, mnemonics};
use gfxmatrix_testing::{Gpu, Random, compile, families, target};

use crate::layouts::{Coordinates, Form, Matrix, Unit, pack};

impl Form<'_> {
    /// The registers of the sparse index, or of each scale.
    pub fn extra_words(&self) -> usize {
        let has_wide_index = self.is_sparse() && self.unit == Unit::Gfx1250 && self.depth == 128;
        1 + usize::from(has_wide_index || self.name.contains("scale16"))
    }

    /// `classes` are the constraints of A, B and C. D takes the place of C.
    pub fn kernel(&self, number: usize, classes: [char; 3], modifiers: &str) -> String {
        let ([a_words, b_words, sum], [a, b, c], name) = (self.words(), classes, self.name);
        let rest =
            if name.contains("scale") { "%0, %3, %4" } else { ["%0", "%3"][usize::from(self.is_sparse())] };
        let extra = self.extra_words();
        format!(
            "KERNEL MOST_THREADS(64) product_{number}(Words<{a_words}>* a, Words<{b_words}>* b, Words<{sum}>* c,
                                                     Words<{extra}>* x, Words<{extra}>* y) {{
                auto sums = c[THREAD];
                asm volatile(\"{name} %0, %1, %2, {rest} {modifiers}\" : \"+{c}\"(sums)
                             : \"{a}\"(a[THREAD]), \"{b}\"(b[THREAD]), \"v\"(x[THREAD]), \"v\"(y[THREAD]));
                c[THREAD] = sums;
            }}\n"
        )
    }

    /// `extras` are the index, or the two scales.
    pub fn run(
        &self,
        gpu: &mut Gpu,
        number: usize,
        operands: [Vec<u32>; 3],
        extras: &[Vec<u32>],
    ) -> Vec<u32> {
        let unused = vec![0; 2 * self.lanes];
        let all = operands.iter().chain(extras).chain([&unused; 2]).take(5);
        let buffers = Vec::from_iter(all.map(|words| gpu.upload("operand", words)));
        gpu.run(&format!("product_{number}"), Launch::new(1, self.lanes as u32), &buffers);
        gpu.download(buffers[2], operands[2].len())
    }

    /// Gives matrices of small whole numbers to the kernel. `term` is what k adds to an element of D, and `start`
    /// is C's part.
    fn check(
        &self,
        (gpu, number): (&mut Gpu, usize),
        extras: &[Vec<u32>],
        term: impl Fn(&[Matrix; 3], Coordinates, usize) -> f64,
        start: impl Fn(f64) -> f64,
    ) {
        // On gfx11, terms of both signs leave an error in the last bits.
        let is_inexact = self.unit == Unit::Gfx11 && self.types[2] != "i32";
        let values = &[-3.0, -1.0, 1.0, 2.0, 3.0][if is_inexact && self.types[2] != "f32" { 2 } else { 0 }..];
        let (mut random, mut matrices) = (Random(number as u64), <[Matrix; 3]>::default());
        let operands = [0, 1, 2].map(|operand| {
            self.registers(operand, |at| *matrices[operand].entry(at).or_insert_with(|| random.pick(values)))
        });
        let expected = self.registers(2, |at| match at.0 < self.blocks() {
            true => (0..self.stored()).fold(start(matrices[2][&at]), |sum, k| sum + term(&matrices, at, k)),
            false => matrices[2][&at],
        });
        let agrees = |(actual, expected): (&u32, &u32)| match is_inexact && self.types[2] == "f32" {
            true => (f32::from_bits(*actual) - f32::from_bits(*expected)).abs() < 1e-4,
            false => actual == expected,
        };
        let actual = self.run(gpu, number, operands, extras);
        assert!(actual.iter().zip(&expected).all(agrees), "{} {:?} on {}", self.name, self.types, gpu.target);
    }

    /// Gives a sparse form random indices in set number `set`, and other bits in the other sets.
    fn check_sparse(&self, kernel: (&mut Gpu, usize), set: usize) {
        const PAIRS: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];
        let index = |row: usize, k: usize| Random((row * 64 + k / 2) as u64).pick(&PAIRS)[k % 2];
        let per_lane = 32 * self.words()[0] / crate::layouts::bits_of(self.types[0]);
        let indices = pack(self.lanes, self.extra_words(), 2, |lane, slot| match self.unit {
            _ if slot / per_lane != set => 3,
            Unit::Gfx1250 => index(lane % 16, lane / 16 * per_lane + slot) as u64,
            _ => {
                let (_, row, k) = self.factor_at(0, lane, slot % per_lane);
                index(row, k) as u64
            }
        });
        let term = |[a, b, _]: &[Matrix; 3], (_, row, column): Coordinates, k: usize| {
            a[&(0, row, k)] * b[&(0, column, k / 2 * 4 + index(row, k))]
        };
        self.check(kernel, &[indices], term, |c| c);
    }
}

pub fn load(target: &Target, kernels: impl IntoIterator<Item = String>) -> Gpu {
    let words = "template <int N> struct Of { using type = u32 __attribute__((ext_vector_type(N))); };
        template <> struct Of<1> { using type = u32; };
        template <int N> using Words = typename Of<N>::type;\n";
    Gpu::for_values(target, &compile(&(words.to_owned() + &String::from_iter(kernels)), target, &[]))
}

fn plain([a, b, _]: &[Matrix; 3], (block, row, column): Coordinates, k: usize) -> f64 {
    a[&(block, row, k)] * b[&(block, column, k)]
}

/// The form, and a device that holds it as kernel 0.
pub fn single<'a>(processor: &str, name: &'a str, modifiers: &str) -> (Form<'a>, Gpu) {
    let form = Form::new(name, &target(processor));
    let gpu = load(
        &target(processor),
        [form.kernel(0, ['v', 'v', if processor == "gfx908" { 'a' } else { 'v' }], modifiers)],
    );
    (form, gpu)
}

#[test]
fn every_form_multiplies_in_its_published_layout() {
    let mut count = 0;
    for target in families() {
        let isa = target.model().unwrap().isa;
        let is_product = |name: &&str| name.contains("mfma") || name.contains("wmma");
        // `bf16f32` and the scaled forms have tests of their own, and gfx1250 lacks the short forms of gfx12.
        let is_plain = |name: &&str| !name.contains("scale") && !name.contains("bf16f32");
        let names: BTreeSet<_> = mnemonics(isa).filter(is_product).filter(is_plain).collect();
        let forms: Vec<_> = names
            .iter()
            .map(|name| Form::new(name, &target))
            .filter(|form| form.unit != Unit::Gfx1250 || form.words()[0] >= 8 || form.depth == 4)
            .collect();
        let kernels = forms.iter().enumerate().map(|(number, form)| {
            let class = |bit: usize| if isa <= Isa::Gfx950 && number >> bit & 1 != 0 { 'a' } else { 'v' };
            let classes = [class(0), class(1), if isa == Isa::Gfx908 { 'a' } else { class(2) }];
            form.kernel(number, classes, if form.name.contains("_iu") { "neg_lo:[1,1,0]" } else { "" })
        });
        if !forms.is_empty() {
            let mut gpu = load(&target, kernels);
            forms.iter().enumerate().for_each(|(number, form)| match form.is_sparse() {
                true => form.check_sparse((&mut gpu, number), 0),
                false => form.check((&mut gpu, number), &[], plain, |c| c),
            });
        }
        count += forms.len();
    }
    assert!(count > 220, "only {count} forms were tried");
}

#[test]
fn mfma_broadcasts_blocks_of_a_and_lanes_of_b() {
    let b_blocks = [[0, 1, 2, 3], [0, 1, 0, 1], [2, 3, 2, 3], [1, 2, 3, 0], [0; 4], [1; 4], [2; 4], [3; 4]];
    let a_blocks = [(1, 1, [1, 1, 3, 3]), (2, 2, [2; 4]), (1, 0, [0, 0, 2, 2])];
    for (blgp, from_b) in b_blocks.into_iter().enumerate() {
        let (cbsz, abid, from_a) = a_blocks[blgp % 3];
        let (form, mut gpu) =
            single("gfx90a", "v_mfma_f32_16x16x4f16", &format!("cbsz:{cbsz} abid:{abid} blgp:{blgp}"));
        form.check(
            (&mut gpu, 0),
            &[],
            |[a, b, _], (block, row, column), k| a[&(from_a[block], row, k)] * b[&(from_b[block], column, k)],
            |c| c,
        );
    }
    let (_, mut gpu) = single("gfx90a", "v_mfma_f32_16x16x4f16", "cbsz:3");
    let buffer = gpu.upload("operand", &[0u32; 1024]);
    assert!(matches!(
        gpu.launch("product_0", Launch::new(1, 64), &[buffer; 5]),
        Err(Error::Unsupported { .. })
    ));
}

#[test]
fn modifiers_negate_and_choose_signedness() {
    let (form, mut gpu) = single("gfx942", "v_mfma_f64_16x16x4_f64", "neg:[0,1,1]");
    form.check((&mut gpu, 0), &[], |all, at, k| -plain(all, at, k), |c| -c);
    // Tensile sets the third bit, which means nothing to integers.
    for (processor, signs) in [("gfx1100", "neg_lo:[0,1,1]"), ("gfx1201", "neg_lo:[0,1,0]")] {
        let (form, mut gpu) = single(processor, "v_wmma_f32_16x16x16_f16", "neg_lo:[1,0,1] neg_hi:[0,0,1]");
        form.check((&mut gpu, 0), &[], |all, at, k| plain(all, at, k) * [-1.0, 1.0][k % 2], |c| -c.abs());
        let (form, mut gpu) = single(processor, "v_wmma_i32_16x16x16_iu8", signs);
        form.check(
            (&mut gpu, 0),
            &[],
            |[a, b, _], (_, row, column), k| a[&(0, row, k)].rem_euclid(256.0) * b[&(0, column, k)],
            |c| c,
        );
    }
}

#[test]
fn a_sparse_product_chooses_its_set_of_indices() {
    for (processor, name, modifiers, set) in [
        ("gfx942", "v_smfmac_f32_16x16x32_f16", "abid:3", 3),
        ("gfx942", "v_smfmac_i32_32x32x32_i8", "abid:1", 1),
        ("gfx950", "v_smfmac_f32_32x32x32_f16", "cbsz:1 abid:1", 0),
        ("gfx1201", "v_swmmac_f32_16x16x32_f16", "index_key:1", 1),
        ("gfx1201:wave64", "v_swmmac_f32_16x16x32_fp8_bf8", "index_key:2", 2),
    ] {
        let (form, mut gpu) = single(processor, name, modifiers);
        form.check_sparse((&mut gpu, 0), set);
    }
}

/// For each block of each line of A or B, a power of two from ½ to 4.
fn scale_of(operand: usize, line: usize, block: usize) -> i32 {
    Random((operand << 16 | line << 8 | block) as u64).below(4) as i32 - 1
}

fn scaled(block: usize) -> impl Fn(&[Matrix; 3], Coordinates, usize) -> f64 {
    move |all, at, k| {
        plain(all, at, k) * 2f64.powi(scale_of(0, at.1, k / block) + scale_of(1, at.2, k / block))
    }
}

const FORMATS: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];

#[test]
fn mfma_mixes_small_formats_and_scales_blocks_of_them() {
    let target = target("gfx950");
    let names = ["v_mfma_scale_f32_16x16x128_f8f6f4", "v_mfma_scale_f32_32x32x64_f8f6f4"];
    let choices = Vec::from_iter((0..10).map(|number| {
        let (formats, bytes) = ([number % 5, (2 * number + number / 5) % 5], [number % 4, (number + 1) % 4]);
        let mut form = Form::new(names[number % 2], &target);
        form.types = [FORMATS[formats[0]], FORMATS[formats[1]], "f32"];
        (form, formats, bytes)
    }));
    let kernels = choices.iter().enumerate().map(|(number, (form, [a, b], [x, y]))| {
        let selects = format!("op_sel:[{},{},0] op_sel_hi:[{},{},0]", x % 2, y % 2, x / 2, y / 2);
        form.kernel(number, ['v'; 3], &format!("{selects} cbsz:{a} blgp:{b}"))
    });
    let mut gpu = load(&target, kernels);
    for (number, (form, _, bytes)) in choices.iter().enumerate() {
        let scales = [0, 1].map(|operand| {
            pack(64, 1, 8, |lane, byte| match byte == bytes[operand] {
                true => (127 + scale_of(operand, lane % form.side, lane / form.side)) as u64,
                false => 0xff,
            })
        });
        form.check((&mut gpu, number), &scales, scaled(32), |c| c);
    }
}

#[test]
fn wmma_mixes_small_formats_and_scales_blocks_of_them() {
    let target = target("gfx1250");
    // The formats of A and B, and for each the half of the wave and the format of its scales.
    let choices = [
        ("v_wmma_scale_f32_16x16x128_f8f6f4", [0, 2], [0, 1], ["E8", "E8"]),
        ("v_wmma_scale_f32_16x16x128_f8f6f4", [4, 1], [1, 0], ["E4M3", "E8"]),
        ("v_wmma_scale16_f32_16x16x128_f8f6f4", [3, 4], [1, 1], ["E8", "E5M3"]),
        ("v_wmma_scale_f32_32x16x128_f4", [4, 4], [0, 1], ["E8", "E8"]),
        ("v_wmma_scale16_f32_32x16x128_f4", [4, 4], [0, 0], ["E4M3", "E4M3"]),
    ];
    let form = |name, [a, b]: [usize; 2]| {
        let mut form = Form::new(name, &target);
        form.types = [FORMATS[a], FORMATS[b], "f32"];
        form
    };
    let kernels = choices.iter().enumerate().map(|(number, &(name, formats, [x, y], [of_a, of_b]))| {
        let [a, b] = formats.map(|format| FORMATS[format].to_uppercase());
        let formats_text = format!("matrix_a_fmt:MATRIX_FMT_{a} matrix_b_fmt:MATRIX_FMT_{b}");
        let modifiers = format!(
            "{} matrix_a_scale:MATRIX_SCALE_ROW{x} matrix_b_scale:MATRIX_SCALE_ROW{y} \
             matrix_a_scale_fmt:MATRIX_SCALE_FMT_{of_a} matrix_b_scale_fmt:MATRIX_SCALE_FMT_{of_b}",
            if name.ends_with("_f4") { "" } else { &formats_text }
        );
        form(name, formats).kernel(number, ['v'; 3], &modifiers)
    });
    let mut gpu = load(&target, kernels);
    for (number, (name, formats, halves, kinds)) in choices.into_iter().enumerate() {
        let form = form(name, formats);
        let scales = [0, 1].map(|operand| {
            let lines = [form.rows, 16][operand];
            pack(32, form.extra_words(), 8, |lane, block| {
                match (kinds[operand], scale_of(operand, lane % lines, block)) {
                    _ if lane / lines != halves[operand] => 0xff,
                    ("E8", power) => (127 + power) as u64,
                    ("E4M3", power) => 8 * (7 + power) as u64,
                    (_, power) => 8 * (15 + power) as u64,
                }
            })
        });
        form.check((&mut gpu, number), &scales, scaled(32 / form.extra_words()), |c| c);
    }
}

#[test]
fn a_bf16_result_may_come_from_an_f32_sum() {
    let source = "template <int N> using Words = u32 __attribute__((ext_vector_type(N)));
        KERNEL product(Words<4>* out) {
            asm(\"v_wmma_bf16f32_16x16x32_bf16 %0, %1, %1, %2\" : \"=&v\"(out[THREAD])
                : \"v\"(Words<8>(0x3f803f80)), \"v\"(Words<8>(__builtin_bit_cast(u32, -31.99609375f))));
        }";
    let mut gpu = Gpu::for_values(&target("gfx1250"), &compile(source, &target("gfx1250"), &[]));
    let out = gpu.allocate::<u32>("out", 128);
    gpu.run("product", Launch::new(1, 32), &[out]);
    assert_eq!(gpu.download::<u32>(out, 128), [0x3b80_3b80; 128]);
}

#[test]
fn the_checks_follow_scales_sparse_sums_and_partly_written_words() {
    let source = r#"
        #define SCALED "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[4:11], 0, v12, v13 op_sel_hi:[0,0,0]\n"
        #define LOAD(register) "global_load_dword " register ", %1, off\n"
        #define WAIT "s_waitcnt vmcnt(0)\n"
        #define CASE(name, code) KERNEL name(u32* unwritten, u32* out) { u32 result; \
            asm volatile(code "v_mov_b32 %0, v0" : "=v"(result) : "v"(unwritten) : "v0", "v1", "v2", "v3", "v4", "v5", \
                         "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13"); \
            if (result == 0x7fc00000 || result < 5) asm volatile("s_nop 1"); else *out = 1; }
        CASE(early_scale, LOAD("v13") SCALED WAIT "v_mov_b32 v0, 0\n")
        CASE(unwritten_scale, "v_mov_b32 v4, 0x38\n" LOAD("v13") WAIT SCALED)
        CASE(unwritten_sum, LOAD("v0") WAIT "v_smfmac_f32_16x16x32_f16 v[0:3], v[4:5], v[8:11], v12\n")
        CASE(one_half, LOAD("v0") WAIT "v_cvt_pk_fp8_f32 v0, 0, 0\n")
        CASE(both_halves, LOAD("v0") WAIT "v_cvt_pk_fp8_f32 v0, 0, 0\n v_cvt_pk_fp8_f32 v0, 0, 0 op_sel:[0,0,1]\n")"#;
    let mut gpu = Gpu::for_values(&target("gfx950"), &compile(source, &target("gfx950"), &[]));
    for (kernel, expected) in [
        ("early_scale", Some(FindingKind::MissingWait)),
        ("unwritten_scale", Some(FindingKind::Uninitialized)),
        ("unwritten_sum", Some(FindingKind::Uninitialized)),
        ("one_half", Some(FindingKind::Uninitialized)),
        ("both_halves", None),
    ] {
        let buffers = ["unwritten", "out"].map(|name| gpu.allocate::<u32>(name, 1));
        gpu.launch(kernel, Launch::new(1, 64), &buffers).unwrap();
        assert_eq!(gpu.emulator.take_findings().first().map(|finding| finding.kind), expected, "{kernel}");
    }
}

/// The first word of D, for matrices that each hold one value throughout.
fn uniform(processor: &str, name: &str, modifiers: &str, values: [f64; 3]) -> u32 {
    let (form, mut gpu) = single(processor, name, modifiers);
    form.run(&mut gpu, 0, [0, 1, 2].map(|operand| form.registers(operand, |_| values[operand])), &[])[0]
}

#[test]
fn sums_wrap_or_clamp_fill_one_half_and_flush_only_on_gfx90a() {
    let near_the_top = [1.0, 1.0, f64::from(i32::MAX - 3)];
    assert_eq!(uniform("gfx1201", "v_wmma_i32_16x16x16_iu8", "", near_the_top), 0x8000_000c);
    assert_eq!(uniform("gfx1201", "v_wmma_i32_16x16x16_iu8", "clamp", near_the_top), 0x7fff_ffff);
    assert_eq!(uniform("gfx1100", "v_wmma_f16_16x16x16_f16", "op_sel:[0,0,1]", [1.0; 3]), 0x4c40_3c00);
    // xf32 keeps 2^-10, and drops 2^-11.
    assert_eq!(uniform("gfx942", "v_mfma_f32_32x32x4_xf32", "", [1.5 + 1.5 / 1024.0, 1.0, 0.0]), 0x40c0_2000);
    let subnormal = [1.0 / 65536.0, 1.0, 0.0];
    assert_eq!(uniform("gfx90a", "v_mfma_f32_16x16x16f16", "", subnormal), 0);
    assert_eq!(uniform("gfx942", "v_mfma_f32_16x16x16_f16", "", subnormal), (1f32 / 4096.0).to_bits());
}

#[test]
fn f32_factors_heed_the_denormal_mode_and_c_does_not() {
    let source = "using f32x4 = float __attribute__((ext_vector_type(4)));
        KERNEL product(f32x4* sums) {
            const f32x4 c = sums[THREAD];
            sums[THREAD] = __builtin_amdgcn_mfma_f32_16x16x4f32(c.x, 1.0f, c, 0, 0, 0);
        }";
    for (flags, expected) in [(&[][..], 5), (&["-fgpu-flush-denormals-to-zero"], 1)] {
        let mut gpu = Gpu::for_values(&target("gfx942"), &compile(source, &target("gfx942"), flags));
        let sums = gpu.upload("sums", &[1u32; 256]);
        gpu.run("product", Launch::new(1, 64), &[sums]);
        assert_eq!(gpu.download::<u32>(sums, 256), [expected; 256]);
    }
}

#[test]
fn a_constant_may_stand_for_c() {
    let source = "using f32x4 = float __attribute__((ext_vector_type(4)));
        KERNEL product(f32x4* out) {
            asm(\"v_mfma_f32_16x16x4_f32 %0, %1, %1, -2.0\" : \"=&v\"(out[THREAD]) : \"v\"(3.0f));
        }";
    let mut gpu = Gpu::for_values(&target("gfx942"), &compile(source, &target("gfx942"), &[]));
    let out = gpu.allocate::<f32>("out", 256);
    gpu.run("product", Launch::new(1, 64), &[out]);
    assert_eq!(gpu.download::<f32>(out, 256), [34.0; 256]);
}
