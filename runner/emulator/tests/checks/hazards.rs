//! Missing wait states, and values from lanes that are switched off.

use std::fmt::Write;

use gfxmatrix_emulator::{FindingKind, Launch, possible_hazards};
use gfxmatrix_testing::{Gpu, compile, target};

use crate::{Kernels, line};

/// The targets, two instructions, and how many wait states must lie between them.
const PAIRS: &[(&str, &str, &str, u32)] = &[
    ("gfx906 gfx942", "v_mov_b32 v1, 0", "v_mov_b32_dpp v2, v1 row_shr:1", 2),
    ("gfx906", "v_cmpx_eq_u32 vcc, v1, v1", "v_mov_b32_dpp v2, v1 row_shr:1", 5),
    ("gfx906", "v_readfirstlane_b32 s20, v1", "v_readlane_b32 s21, v1, s20", 4),
    ("gfx906", "v_cmp_eq_u32 vcc, v1, v1", "v_div_fmas_f32 v2, v1, v1, v1", 4),
    ("gfx906 gfx942", "v_readfirstlane_b32 s20, v1", "buffer_store_dword v1, off, s[24:27], s20", 5),
    ("gfx906", "s_mov_b32 m0, 0", "s_movrels_b32 s20, s21", 1),
    ("gfx906", "s_setreg_imm32_b32 hwreg(1, 0, 2), 0", "s_getreg_b32 s20, hwreg(1)", 2),
    ("gfx906", "buffer_store_dwordx4 v[4:7], off, s[24:27], 0", "v_mov_b32 v5, 0", 1),
    ("gfx942", "buffer_store_dwordx4 v[4:7], off, s[24:27], 0", "v_mov_b32 v5, 0", 2),
    ("gfx906", "buffer_store_dwordx4 v[4:7], off, s[24:27], s24", "v_mov_b32 v5, 0", 0),
    ("gfx942", "v_rcp_f32 v1, v2", "v_add_f32 v2, v1, v1", 1),
    ("gfx90a", "v_rcp_f32 v1, v2", "v_add_f32 v2, v1, v1", 0),
    ("gfx942", "v_readfirstlane_b32 s20, v1", "v_add_u32 v2, s20, v1", 2),
    ("gfx942", "v_mov_b32 v1, 0", "v_readlane_b32 s20, v1, 0", 1),
    ("gfx942", "v_mov_b32_sdwa v1, v2 dst_sel:WORD_1", "v_mov_b32 v2, v1", 1),
    ("gfx950", "v_mov_b32 v1, 0", "v_permlane32_swap_b32 v1, v2", 2),
    ("gfx90a gfx942", "v_dot4_i32_i8 v1, v2, v2, v1", "v_mov_b32 v2, v1", 3),
    ("gfx90a", "v_dot4_i32_i8 v1, v2, v2, v1", "v_dot4_i32_i8 v1, v2, v2, v1", 0),
    ("gfx906", "v_dot4_i32_i8 v1, v2, v2, v1", "v_mov_b32 v2, v1", 0),
    ("gfx908 gfx942", "v_mov_b32 v1, 0", "v_mfma_f32_4x4x1f32 a[0:3], v1, v2, a[0:3]", 2),
    ("gfx908", "v_accvgpr_write_b32 a0, v1", "v_accvgpr_read_b32 v2, a0", 3),
    ("gfx908", "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[4:5], a[0:3]", "v_accvgpr_read_b32 v2, a1", 10),
    ("gfx90a", "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[4:5], 0", "v_accvgpr_read_b32 v2, a1", 11),
    ("gfx942", "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[4:5], 0", "v_accvgpr_read_b32 v2, a1", 7),
    ("gfx950", "v_mfma_f32_16x16x16f16 a[0:3], v[4:5], v[4:5], 0", "v_accvgpr_read_b32 v2, a1", 8),
    ("gfx942", "v_mfma_f32_16x16x4f32 v[4:7], v1, v1, 0", "buffer_store_dword v5, off, s[24:27], 0", 10),
    ("gfx90a", "v_mfma_f32_16x16x4f32 a[0:3], v1, v1, a[4:7]", "v_accvgpr_write_b32 a4, 0", 7),
    ("gfx90a", "v_mfma_f32_16x16x4f32 a[0:3], v1, v1, 0", "v_mfma_f32_16x16x4f32 a[0:3], v1, v1, a[0:3]", 0),
    ("gfx90a", "v_mfma_f32_16x16x4f32 a[0:3], v1, v1, 0", "v_mfma_f32_16x16x4f32 a[4:7], v1, v1, a[2:5]", 8),
    ("gfx90a", "v_mfma_f64_4x4x4f64 v[4:5], v[2:3], v[2:3], 0", "v_mov_b32 v1, v4", 6),
    ("gfx1100 gfx1201", "v_cmpx_eq_u32 v1, v1", "v_permlanex16_b32 v2, v1, 0, 0", 1),
    ("gfx1100", "v_mov_b32 v1, 0", "v_mov_b32_dpp v2, v1 row_shr:1", 0),
    (
        "gfx1100",
        "v_wmma_f32_16x16x16_f16 v[8:15], v[0:7], v[0:7], v[8:15]",
        "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[8:15], v[0:7]",
        1,
    ),
];

/// A kernel with one statement of assembly on each line. s[24:27] is a descriptor that drops every access.
fn kernel(name: &str, statements: &[&str]) -> String {
    let clobbers: Vec<_> =
        (0..16).map(|n| format!("\"v{n}\"")).chain((20..28).map(|n| format!("\"s{n}\""))).collect();
    let start = "s_mov_b64 s[24:25], 0\\ns_mov_b64 s[26:27], 0";
    let mut source = format!("extern \"C\" __attribute__((global)) void {name}() {{ ");
    writeln!(source, "asm volatile(\"{start}\" ::: {});", clobbers.join(",")).unwrap();
    statements.iter().for_each(|statement| writeln!(source, "asm volatile(\"{statement}\");").unwrap());
    source + "}\n"
}

#[test]
fn each_rule_asks_for_exactly_its_wait_states() {
    for name in ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"] {
        let filler = if name.starts_with("gfx9") { "s_nop 0\\n" } else { "s_nop 0\\nv_nop\\n" };
        let pairs = PAIRS.iter().filter(|pair| pair.0.split(' ').any(|listed| listed == name));
        let cases =
            pairs.flat_map(|pair| (pair.3.saturating_sub(1)..=pair.3).map(move |given| (pair, given)));
        let cases: Vec<_> = cases.enumerate().map(|(index, case)| (format!("k{index}"), case)).collect();
        let source = cases.iter().map(|(kernel_name, ((_, first, next, _), given))| {
            kernel(kernel_name, &[&format!("{first}\\n{}{next}", filler.repeat(*given as usize))])
        });
        let mut gpu = Gpu::new(&target(name), &compile(&source.collect::<String>(), &target(name), &[]));
        for (kernel_name, (pair, given)) in cases {
            gpu.launch(&kernel_name, Launch::new(1, 64), &[]).unwrap();
            let kinds: Vec<_> = gpu.emulator.take_findings().iter().map(|finding| finding.kind).collect();
            assert_eq!(
                kinds,
                Vec::from_iter((given < pair.3).then_some(FindingKind::Hazard)),
                "{name} {pair:?} {given}"
            );
        }
    }
}

#[test]
fn only_the_path_that_a_wave_takes_counts() {
    let (dot, read) = ("v_dot4_i32_i8 v1, v2, v2, v1", "1: v_mov_b32 v2, v1");
    let source = [
        kernel("taken", &["s_cmp_eq_u32 0, 0", dot, "s_cbranch_scc1 1f", "s_nop 3", read]),
        kernel("not_taken", &["s_cmp_eq_u32 0, 1", dot, "s_cbranch_scc1 1f", "s_nop 3", read]),
        kernel("looped", &[read, "s_add_u32 s24, s24, 1\\ns_cmp_lt_u32 s24, 3", dot, "s_cbranch_scc1 1b"]),
    ];
    let code = compile(&source.concat(), &target("gfx90a"), &[]);
    assert_eq!(possible_hazards(&code).unwrap().len(), 3);
    let mut gpu = Gpu::new(&target("gfx90a"), &code);
    gpu.run("not_taken", Launch::new(1, 64), &[]);
    for name in ["taken", "looped"] {
        gpu.launch(name, Launch::new(1, 64), &[]).unwrap();
    }
    let findings = gpu.emulator.take_findings();
    assert_eq!(
        findings.iter().map(|finding| (line(finding), finding.count)).collect::<Vec<_>>(),
        [(6, 1), (16, 2)]
    );
    let message = "`v_mov_b32` uses v1 too soon after `v_dot4_i32_i8` at kernel.hip:3: \
                   3 wait states must lie between them, and the code has 1";
    assert_eq!(findings[0].message, message);
}

#[test]
fn a_value_from_an_inactive_lane_is_reported_once_it_matters() {
    for (name, level) in [("gfx90a", "-O2"), ("gfx942", "-O0"), ("gfx1100", "-O2")] {
        let kernels = Kernels::build("inactive.hip", name, &[level]);
        let numbers: Vec<_> = (0..64).collect();
        let run = |kernel| {
            kernels.run(kernel, Launch::new(1, 32), &[("in", Some(&numbers)), ("out", Some(&numbers))])
        };
        for kernel in [
            "own_lanes_only",
            "discarded_by_a_reduction",
            "whole_wave_atomic",
            "spills",
            "dropped_by_a_buffer",
        ] {
            run(kernel).clean();
        }
        // Unoptimised code keeps every value in memory, where it is not followed.
        let faulty = [
            "stored_in_a_buffer",
            "gathered",
            "scattered",
            "swizzled",
            "moved_by_dpp",
            "read_from_a_lane",
            "branches",
        ];
        for kernel in faulty.into_iter().filter(|_| level != "-O0") {
            let outcome = run(kernel);
            assert_eq!(line(outcome.only(FindingKind::InactiveLane)), kernels.line(&format!("// {kernel}")));
        }
    }
}
