//! Every MFMA and WMMA instruction, against products of matrices.

use std::collections::BTreeSet;

use gfxmatrix_emulator::{Error, Launch};
use gfxmatrix_isa::{Isa, Target, mnemonics};
use gfxmatrix_testing::{Gpu, Random, compile, families, target};

use crate::layouts::{Coordinates, Form, Matrix};

impl Form<'_> {
    /// `classes` are the constraints of A, B and C. D takes the place of C.
    fn kernel(&self, number: usize, classes: [char; 3], modifiers: &str) -> String {
        let ([factor, sum], [a, b, c], name) = (self.words(), classes, self.name);
        format!(
            "KERNEL MOST_THREADS(64) product_{number}(Words<{factor}>* a, Words<{factor}>* b, Words<{sum}>* c) {{
                auto sums = c[THREAD];
                asm volatile(\"{name} %0, %1, %2, %0 {modifiers}\" : \"+{c}\"(sums) : \"{a}\"(a[THREAD]), \"{b}\"(b[THREAD]));
                c[THREAD] = sums;
            }}\n"
        )
    }

    fn run(&self, gpu: &mut Gpu, number: usize, operands: [Vec<u32>; 3]) -> Vec<u32> {
        let buffers = operands.each_ref().map(|words| gpu.upload("operand", words));
        gpu.run(&format!("product_{number}"), Launch::new(1, self.lanes as u32), &buffers);
        gpu.download(buffers[2], operands[2].len())
    }

    /// Gives random matrices to the kernel. `term` is what k adds to an element of D, and `start` is C's part.
    fn check(
        &self,
        gpu: &mut Gpu,
        number: usize,
        term: impl Fn(&[Matrix; 3], Coordinates, usize) -> f64,
        start: impl Fn(f64) -> f64,
    ) {
        let (mut random, mut matrices) = (Random(number as u64), <[Matrix; 3]>::default());
        let operands = [0, 1, 2].map(|operand| {
            self.registers(operand, |at| {
                *matrices[operand].entry(at).or_insert_with(|| random.pick(&[-3.0, -1.0, 1.0, 2.0, 3.0]))
            })
        });
        let expected = self.registers(2, |at| match at.0 < self.blocks() {
            true => (0..self.depth).fold(start(matrices[2][&at]), |sum, k| sum + term(&matrices, at, k)),
            false => matrices[2][&at],
        });
        assert!(self.run(gpu, number, operands) == expected, "{} on {}", self.name, gpu.target);
    }
}

fn load(target: &Target, kernels: impl IntoIterator<Item = String>) -> Gpu {
    let words = "template <int N> struct Of { using type = u32 __attribute__((ext_vector_type(N))); };
        template <> struct Of<1> { using type = u32; };
        template <int N> using Words = typename Of<N>::type;\n";
    Gpu::new(target, &compile(&(words.to_owned() + &String::from_iter(kernels)), target, &[]))
}

fn plain([a, b, _]: &[Matrix; 3], (block, row, column): Coordinates, k: usize) -> f64 {
    a[&(block, row, k)] * b[&(block, column, k)]
}

/// The form, and a device that holds it as kernel 0.
fn single<'a>(processor: &str, name: &'a str, modifiers: &str) -> (Form<'a>, Gpu) {
    let form = Form::new(name, &target(processor));
    let gpu = load(&target(processor), [form.kernel(0, ['v'; 3], modifiers)]);
    (form, gpu)
}

#[test]
fn every_dense_form_multiplies_in_its_published_layout() {
    let mut count = 0;
    for target in families() {
        let isa = target.model().unwrap().isa;
        let is_dense = |name: &&str| name.starts_with("v_mfma_") || name.starts_with("v_wmma_");
        let is_modelled = |name: &&str| !["xf32", "f8f6f4", "scale"].iter().any(|part| name.contains(part));
        let names: BTreeSet<_> = mnemonics(isa).filter(is_dense).filter(is_modelled).collect();
        let forms: Vec<_> = names.iter().map(|name| Form::new(name, &target)).collect();
        let kernels = forms.iter().enumerate().map(|(number, form)| {
            let class = |bit: usize| if isa <= Isa::Gfx950 && number >> bit & 1 != 0 { 'a' } else { 'v' };
            let classes = [class(0), class(1), if isa == Isa::Gfx908 { 'a' } else { class(2) }];
            form.kernel(number, classes, if form.name.contains("_iu") { "neg_lo:[1,1,0]" } else { "" })
        });
        if !forms.is_empty() {
            let mut gpu = load(&target, kernels);
            forms.iter().enumerate().for_each(|(number, form)| form.check(&mut gpu, number, plain, |c| c));
        }
        count += forms.len();
    }
    assert!(count > 150, "only {count} forms were tried");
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
            &mut gpu,
            0,
            |[a, b, _], (block, row, column), k| a[&(from_a[block], row, k)] * b[&(from_b[block], column, k)],
            |c| c,
        );
    }
    let (_, mut gpu) = single("gfx90a", "v_mfma_f32_16x16x4f16", "cbsz:3");
    let buffer = gpu.upload("operand", &[0u32; 1024]);
    assert!(matches!(
        gpu.launch("product_0", Launch::new(1, 64), &[buffer; 3]),
        Err(Error::Unsupported { .. })
    ));
}

#[test]
fn modifiers_negate_and_choose_signedness() {
    let (form, mut gpu) = single("gfx942", "v_mfma_f64_16x16x4_f64", "neg:[0,1,1]");
    form.check(&mut gpu, 0, |all, at, k| -plain(all, at, k), |c| -c);
    for processor in ["gfx1100", "gfx1201"] {
        let (form, mut gpu) = single(processor, "v_wmma_f32_16x16x16_f16", "neg_lo:[1,0,1] neg_hi:[0,0,1]");
        form.check(&mut gpu, 0, |all, at, k| plain(all, at, k) * [-1.0, 1.0][k % 2], |c| -c.abs());
        let (form, mut gpu) = single(processor, "v_wmma_i32_16x16x16_iu8", "neg_lo:[0,1,0]");
        form.check(
            &mut gpu,
            0,
            |[a, b, _], (_, row, column), k| a[&(0, row, k)].rem_euclid(256.0) * b[&(0, column, k)],
            |c| c,
        );
    }
}

/// The first word of D, for matrices that each hold one value throughout.
fn uniform(processor: &str, name: &str, modifiers: &str, values: [f64; 3]) -> u32 {
    let (form, mut gpu) = single(processor, name, modifiers);
    form.run(&mut gpu, 0, [0, 1, 2].map(|operand| form.registers(operand, |_| values[operand])))[0]
}

#[test]
fn sums_wrap_or_clamp_fill_one_half_and_flush_only_on_gfx90a() {
    let near_the_top = [1.0, 1.0, f64::from(i32::MAX - 3)];
    assert_eq!(uniform("gfx1201", "v_wmma_i32_16x16x16_iu8", "", near_the_top), 0x8000_000c);
    assert_eq!(uniform("gfx1201", "v_wmma_i32_16x16x16_iu8", "clamp", near_the_top), 0x7fff_ffff);
    assert_eq!(uniform("gfx1100", "v_wmma_f16_16x16x16_f16", "op_sel:[0,0,1]", [1.0; 3]), 0x4c40_3c00);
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
        let mut gpu = Gpu::new(&target("gfx942"), &compile(source, &target("gfx942"), flags));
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
    let mut gpu = Gpu::new(&target("gfx942"), &compile(source, &target("gfx942"), &[]));
    let out = gpu.allocate::<f32>("out", 256);
    gpu.run("product", Launch::new(1, 64), &[out]);
    assert_eq!(gpu.download::<f32>(out, 256), [34.0; 256]);
}
