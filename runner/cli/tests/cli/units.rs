//! Rules on instructions, and the ladder of the ray unit.

use crate::project::{Project, assert_has};

/// Only targets before gfx12 get the dot product, and `outer` has it only in a function that it calls.
const SOURCE: &str = r#"
__attribute__((device, noinline)) static unsigned dot(unsigned a, unsigned b) {
#ifdef __GFX12__
    return (a & 255) * (b & 255);
#else
    return __builtin_amdgcn_udot4(a, b, 0, false);
#endif
}
extern "C" __attribute__((global)) void outer(unsigned* out) { *out = dot(*out, out[1]); }
extern "C" __attribute__((global)) void plain(unsigned* out) { *out = 6; }
"#;
const RUNS: &str = "[[case]]\nname = 'runs'\nbuffers.out = { type = 'u32', expect = [6] }\n\
                    launch = { kernel = 'plain', grid = 1, block = 1, arguments = 'out' }\n";

fn rule(name: &str, keys: &str) -> String {
    format!("[[case]]\nname = '{name}'\ninstructions = {{ {keys} }}\n")
}

fn kernel_suite(targets: &[&str], cases: &str) -> Project {
    let project = Project::commands(targets, "", "");
    project.write("demo/suite.toml", &format!("name = 'demo'\nkind = 'kernel'\nsource = 'k.hip'\n{cases}"));
    project.write("demo/k.hip", SOURCE);
    project
}

#[test]
fn a_silent_fallback_fails_its_rule() {
    let cases = rule("dot", "kernel = 'outer', require = 'v_dot4_u32_u8'");
    let run = kernel_suite(&["gfx90a", "gfx1201"], &(cases + RUNS)).run("", 1);
    assert_eq!(
        run.rows(&["case", "verdict", "evidence"]),
        ["dot pass compiled", "runs pass emulated", "dot fail compiled", "runs pass emulated"]
    );
    assert_has(&run.printed, "`outer` lacks the required v_dot4_u32_u8");
}

#[test]
fn rules_choose_their_kernels_and_targets() {
    let cases = rule("every", "forbid = 'v_dot*'")
        + &rule("one", "kernel = 'pl*', forbid = 'V_DOT*', target = 'gfx1100'")
        + &rule("stray", "kernel = 'outr', forbid = 'v_dot*'")
        + &rule("elsewhere", "target = 'gfx9*', require = 'v_mfma*'");
    let run = kernel_suite(&["gfx1100:wave64"], &cases).run("", 1);
    assert_eq!(
        run.rows(&["verdict", "message"]),
        [
            "fail `outer` holds the forbidden v_dot4_u32_u8",
            "pass `plain` has no v_dot*",
            "fail no kernel matches `outr`: did you mean `outer`?",
            "skip no instruction rule covers gfx1100:wave64",
        ]
    );
}

#[test]
fn a_forbidden_instruction_cannot_hide_behind_a_call() {
    let kernels = ["adds", "loops", "calls", "points", "chooses"];
    let cases = kernels.map(|it| rule(it, &format!("kernel = '{it}', forbid = 'v_sin*'")));
    let project = kernel_suite(&["gfx942", "gfx1100", "gfx1250"], &cases.concat());
    let levels = "[toolchain.o2]\n[toolchain.o0]\nflags = '-O0'\n";
    project.write("matrix.toml", &(project.read("matrix.toml") + levels));
    let source =
        "__device__ __attribute__((noinline)) float sine(float x) { return __builtin_amdgcn_sinf(x); }
        __device__ __attribute__((noinline)) float next(float x) { return x + 1; }
        __device__ float (*table[])(float) = {sine, next};
        extern \"C\" __global__ void adds(float* p) { *p = next(*p); }
        __device__ __attribute__((noinline)) float twice(float x) { return 2 * next(next(x)); }
        extern \"C\" __global__ void loops(float* p, int n) { while (n--) if (p[n]) p[n] = twice(next(p[n])); }
        extern \"C\" __global__ void chooses(float* p, int i) { *p = (i ? table[i - 1] : next)(*p); }
        extern \"C\" __global__ void calls(float* p) { *p = sine(*p); }
        extern \"C\" __global__ void points(float* p, int i) { *p = table[i](*p); }";
    project.write("demo/k.hip", source);
    let run = project.run("", 1);
    assert_eq!(run.column("verdict"), ["pass", "pass", "fail", "fail", "fail"].repeat(6));
    assert_has(run.column("message")[12], "holds the forbidden v_sin_f32");
}

#[test]
fn a_rule_alone_is_not_evidence_that_anything_runs() {
    let project = kernel_suite(&["gfx942"], &(rule("dot", "kernel = 'outer', require = 'v_dot4*'") + RUNS));
    project.run("", 0);
    assert_has(&project.run("--case dot", 3).printed, "no case ran on it");
}

#[test]
fn a_command_suite_names_the_file_to_read() {
    let build = "build = [['{compiler}', '{flags}', '-xhip', '-O2', '-nogpuinc', '-nogpulib', \
                 '--offload-device-only', 'k.hip', '-o', '{build}/k.bundle']]\n";
    let case = |name: &str| {
        rule(name, "kernel = 'outer', require = 'v_dot4*'") + &format!("file = '{{build}}/{name}'\n")
    };
    let project = Project::host_commands("", &(build.to_owned() + &case("k.bundle") + &case("absent")));
    project.write("demo/k.hip", SOURCE);
    let run = project.run("", 1);
    assert_eq!(run.column("verdict"), ["pass", "fail"]);
    assert_has(run.column("message")[1], "cannot read absent");
}

#[test]
fn mistakes_in_rules_are_refused() {
    for (case, complaint) in [
        (rule("a", "forbid = 'v_dot4_u32_u9'"), "did you mean `v_dot4_u32_u8`?"),
        (rule("a", "kernel = 'outer'"), "this rule checks nothing"),
        (rule("a", "requires = 'v_dot*'"), "did you mean `require`?"),
        (rule("a", "require = 'v_dot*'") + "file = 'k.co'", "only a command suite needs `file`"),
        (rule("a", "require = 'v_dot*'") + "target = 'gfx90a'", "`target` belongs in a rule"),
        (RUNS.to_owned() + "instructions = { require = 'v_dot*' }", "runs nothing"),
    ] {
        assert_has(&kernel_suite(&["gfx942"], &case).call("list", 2), complaint);
    }
}

#[test]
fn both_canaries_pass_the_first_rung_and_fail_the_second_and_cdna_skips_the_ladder() {
    let project = Project::empty();
    project.call("init", 0);
    let run = project.run("--target gfx942 --target gfx1100 --case 'ladder/[12]*' --case box/axial", 0);
    let mut rows = run.rows(&["target", "library", "case", "verdict", "evidence"]);
    rows.retain(|row| row.contains("ladder"));
    rows.sort();
    assert_eq!(
        rows,
        [
            "gfx1100 intersection@aliased-ray ladder/1-instruction pass compiled",
            "gfx1100 intersection@aliased-ray ladder/2-box-node fail emulated",
            "gfx1100 intersection@empty-descriptor ladder/1-instruction pass compiled",
            "gfx1100 intersection@empty-descriptor ladder/2-box-node fail emulated",
            "gfx1100 intersection@fixed ladder/1-instruction pass compiled",
            "gfx1100 intersection@fixed ladder/2-box-node pass emulated",
            "gfx942 intersection@fixed ladder/1-instruction skip compiled",
            "gfx942 intersection@fixed ladder/2-box-node skip compiled",
        ]
    );
    let mut skips = run.rows(&["verdict", "message"]).into_iter().filter(|row| row.starts_with("skip"));
    assert!(skips.all(|row| row == "skip this target has no AMD ray-tracing unit"));
}
