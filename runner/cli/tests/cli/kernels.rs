//! Kernel suites: no host code, and expected data or agreement for an oracle.

use std::fs;

use crate::project::{Project, assert_has, files_in};

const SOURCE: &str = r#"
extern "C" __global__ void scale(char negate, const float* in, float* out, double by) {
    out[threadIdx.x] = in[threadIdx.x] * (negate ? -by : by);
}
extern "C" __global__ void bits(unsigned long* out) { out[threadIdx.x] = 1u << __lane_id(); }
"#;
const SCALE: &str = "launch = { kernel = 'scale', grid = 1, block = 4, \
                     arguments = [{ i8 = 1 }, 'in', 'out', { f64 = 2 }] }\n";

fn project(targets: &[&str], cases: &str) -> Project {
    let project = Project::commands(targets, "", "");
    project.write("demo/suite.toml", &format!("name = 'demo'\nkind = 'kernel'\nsource = 'k.hip'\n{cases}"));
    project.write("demo/k.hip", SOURCE);
    project
}

fn scaling(name: &str, input: &str, output: &str) -> String {
    format!("[[case]]\nname = '{name}'\n{SCALE}buffers.in = {{ {input} }}\nbuffers.out = {{ {output} }}\n")
}

const INDICES: &str = "type = 'f32', count = 4, data = 'index'";

fn npy(kind: &str, shape: &str, fortran: &str, values: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{kind}', 'fortran_order': {fortran}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), values].concat()
}

#[test]
fn output_is_held_against_expected_data() {
    let cases = scaling("right", INDICES, "type = 'f32', expect = [0, -2, -4, -6]")
        + &scaling("wrong", INDICES, "type = 'f32', expect = [0, -2, -4.01, -6]")
        + &scaling("near", INDICES, "type = 'f32', expect = [0, -2, -4.01, -6], tolerance = 0.01")
        + &scaling("files", "data = 'in.npy'", "expect = 'out.npy'")
        + &scaling("short", INDICES, "type = 'f32', expect = [0, -2]");
    let project = project(&["gfx1100"], &cases);
    let (input, output) =
        ([1_f32, 2., 3., 4.].map(f32::to_le_bytes), [-2_f32, -4., -6., -8.].map(f32::to_be_bytes));
    fs::write(project.path("demo/in.npy"), npy("<f4", "(2, 2)", "False", input.as_flattened())).unwrap();
    fs::write(project.path("demo/out.npy"), npy(">f4", "(4,)", "False", output.as_flattened())).unwrap();
    let run = project.run("", 1);
    assert_eq!(run.column("verdict"), ["pass", "fail", "pass", "pass", "fail"]);
    assert_eq!(run.column("message")[1], "1 of 4 values wrong; out[2] is -4.0, not -4.01");
    assert_eq!(run.findings()[4], "out-of-bounds:3");
}

#[test]
fn agreement_finds_a_wave_width_fault_without_a_reference() {
    let bits = "[[case]]\nname = 'bits'\nbuffers.out = { type = 'u64', count = 64, expect = 'agree' }\n\
                launch = { kernel = 'bits', grid = 1, block = 64, arguments = 'out' }\n";
    let fine = scaling(
        "fine",
        "type = 'f32', count = 4, data = 'random'",
        "type = 'f32', count = 4, expect = 'agree'",
    );
    let project = project(&["gfx942", "gfx1100"], &(fine.clone() + bits));
    project.write("demo/k.hip", &SOURCE.replace("1u << __lane_id()", "__ballot(1) + (1u << __lane_id())"));
    assert_eq!(project.run("", 1).column("verdict"), ["pass", "fail", "pass", "fail"]);
    let run = project.run("--target gfx942 --case bits", 1);
    assert_has(&run.printed, "out[0] is 0 on this target; 4294967296 on gfx1100");
    assert_eq!(run.findings(), ["shift:5"]);
    assert_eq!(self::project(&["gfx942"], &fine).run("", 3).column("verdict"), ["skip"]);
}

#[test]
fn output_that_was_never_written_fails() {
    // The kernel writes four zeros, so only the last two values are in question.
    let case =
        |name, output| scaling(name, "type = 'f32', count = 4, data = 0", &format!("count = 6, {output}"));
    let cases = case("zero", "type = 'f32', expect = 0")
        + &case("agree", "type = 'f32', expect = 'agree'")
        + &case("given", "type = 'f32', expect = 0, data = 0");
    let project = project(&["gfx942", "gfx1100"], &cases);
    let run = project.run("--target gfx942", 1);
    assert_eq!(run.column("verdict"), ["fail", "fail", "pass"]);
    assert_eq!(run.column("message")[..2], ["2 of 6 values were never written; the first is out[4]"; 2]);
    let run = project.run("--target gfx942 --checks none", 1);
    assert_eq!(run.column("verdict"), ["fail", "fail", "pass"]);
    run.column("message")[..2].iter().for_each(|message| assert_has(message, "out[4] is "));
}

#[test]
fn a_lone_large_launch_without_checks_is_shared_among_the_job_slots() {
    // Each host thread has its own clock, so a reading occurs at most once on each. No workgroup ends before
    // all have started, so that a quick thread cannot take another's share.
    const COUNT_THREADS: &str = r#"
        extern "C" __global__ void count(unsigned* threads, unsigned* tally, unsigned workgroups) {
            unsigned long clock = __builtin_readcyclecounter();
            if (clock < 256) {
                __atomic_fetch_max(threads, __atomic_add_fetch(tally + clock, 1, __ATOMIC_RELAXED), __ATOMIC_RELAXED);
            }
            __atomic_fetch_add(tally + 256, 1, __ATOMIC_RELAXED);
            while (__atomic_load_n(tally + 256, __ATOMIC_RELAXED) != workgroups) {}
        }"#;
    let case = |groups: u32| {
        format!(
            "[[case]]\nname = '{groups}'\nbuffers.threads = {{ type = 'u32', data = [0], expect = [0] }}\n\
             buffers.tally = {{ type = 'u32', data = {:?} }}\n\
             launch = {{ kernel = 'count', grid = {groups}, block = 1, arguments = ['threads', 'tally', {{ u32 = {groups} }}] }}\n",
            [0; 257]
        )
    };
    let project = project(&["gfx942"], &(case(64) + &case(512)));
    project.write("demo/k.hip", COUNT_THREADS);
    for (flags, threads) in [
        ("--case 512 --checks none --jobs 4", 4),
        ("--case 512 --checks none --jobs 1", 1),
        ("--case 512 --jobs 4", 1),
        ("--case 512 --checks none --jobs 4 --repeat 4", 1),
        ("--case 64 --checks none --jobs 4", 1),
    ] {
        assert_has(project.run(flags, 1).column("message")[0], &format!(" is {threads},"));
    }
}

#[test]
fn prebuilt_code_runs_where_there_is_some() {
    let project = project(
        &["gfx942", "gfx90a", "gfx950"],
        &scaling("c", INDICES, "type = 'f32', expect = [0, -2, -4, -6]"),
    );
    project.call("build --target gfx942", 0);
    for name in ["gfx942", "gfx90a"] {
        fs::copy(
            &files_in(&project.path(".gfxmatrix-cache"), "hsaco")[0],
            project.path(&format!("demo/{name}.co")),
        )
        .unwrap();
    }
    project.write(
        "demo/suite.toml",
        &project.read("demo/suite.toml").replace("source = 'k.hip'", "code = '{processor}.co'"),
    );
    let rows = project.run("", 3).rows(&["verdict", "message"]);
    assert_eq!(
        rows,
        ["pass ", "unsupported demo/gfx90a.co is for gfx942", "unsupported there is no demo/gfx950.co"]
    );
}

#[test]
fn mistakes_in_buffers_are_named() {
    for (output, file, message) in [
        ("type = 'f32', count = 4", vec![], "nothing checks"),
        ("type = 'u8', expect = [256]", vec![], "`expect` has a value that is no u8"),
        ("type = 'f32', count = 4, expect = [1]", vec![], "has 1 values, but the buffer has 4"),
        ("expect = 'a.npy'", b"1, 2".to_vec(), "no .npy file"),
        ("expect = 'a.npy'", npy("<f4", "(4,)", "False", &[0; 8]), "promises 16 bytes"),
        ("expect = 'a.npy'", npy("<f4", "(2, 2)", "True", &[0; 16]), "Fortran order"),
        (
            "expect = 'a.npy'",
            npy("<f4", &["[".repeat(30), "]".repeat(30)].concat(), "False", &[]),
            "too many brackets",
        ),
        ("expect = 'a.npy'", npy("<c8", "(1,)", "False", &[0; 8]), "no buffer can hold"),
        ("type = 'f32', expect = 'a.npy'", npy("<f8", "(1,)", "False", &[0; 8]), "it holds f64"),
    ] {
        let project = project(&["gfx942"], &scaling("c", INDICES, output));
        fs::write(project.path("demo/a.npy"), file).unwrap();
        assert_has(&project.call("list", 2), message);
    }
}

#[test]
fn launches_suit_generated_code_and_errors_say_what_it_has() {
    let case = |name: &str, launch: &str| {
        format!(
            "[[case]]\nname = '{name}'\nbuffers.out = {{ type = 'u64', count = 64, expect = 0, tolerance = 1e30 }}\n\
             launch = {{ {launch} }}\n"
        )
    };
    let cases = [
        case("waves", "kernel = 'bi*', grid = 1, waves = { 'GFX9*' = 1, '*' = 2 }, arguments = 'out'"),
        case("tables", "kernel = 'bits', grid = { '*' = 1 }, block = { gfx942 = [64] }, arguments = 'out'"),
        case("none", "kernel = 'bit', grid = 1, block = 64"),
        case("several", "kernel = '*s*', grid = 1, block = 64"),
        case("arguments", "kernel = 'scale', grid = 1, block = 1, arguments = [{ i8 = 0 }, 'out']"),
    ];
    let project = project(&["gfx942", "gfx1100"], &cases.concat());
    let rows = project.run("", 1).rows(&["case", "target", "verdict", "message"]).join("\n");
    for row in [
        "waves gfx942 pass",
        "waves gfx1100 pass",
        "tables gfx942 pass",
        "tables gfx1100 fail `block` has no entry for gfx1100",
        "the code object has no kernel `bit`; it has `scale`, `bits`",
        "`*s*` matches more than one kernel: `scale`, `bits`",
        "`scale` takes (8-bit value, pointer, pointer, 64-bit value), but the launch gives (8-bit value, `out`)",
    ] {
        assert_has(&rows, row);
    }
    project.write("demo/cases/both.toml", &case("both", "kernel = 'bits', grid = 1, block = 64, waves = 1"));
    assert_has(&project.call("list", 2), "`block` and `waves` cannot go together");
}

#[test]
fn shrink_says_which_cases_it_can_cut() {
    let project = project(&["gfx942"], &scaling("wrong", INDICES, "type = 'f32', count = 4, expect = 7"));
    let run = project.run("", 1);
    assert_has(
        &project.call(&format!("shrink {}", run.folder), 2),
        "cannot be shrunk: only a driver's cases",
    );
}
