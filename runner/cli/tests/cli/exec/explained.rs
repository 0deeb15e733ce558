//! The stacks of findings, and the flags that repeat, trace and suppress.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;

use super::{FIXTURES, HIP, assert_says, build, errors, exec};
use crate::project::Project;

const SOURCE: &str = include_str!("../fixture/hip/explained.hip");

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = build("explained.hip", &format!("{HIP} --offload-arch=gfx942"), "-lamdhip64");
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("explained");
    // Another test's fork could inherit a file that we have open for writing, which makes it unrunnable.
    gfxmatrix_testing::run(std::process::Command::new("cp").arg(built.path("program")).arg(&program));
    program
});

#[track_caller]
fn parts(project: &Project, flags: &str, parts: &str, code: i32) -> String {
    exec(project, &format!("--target gfx942 {flags} -- '{}' {parts}", PROGRAM.display()), code)
}

/// The source line of each frame.
fn lines(stack: &Value) -> Vec<&'static str> {
    let line =
        |frame: &Value| SOURCE.lines().nth(frame["line"].as_u64().unwrap() as usize - 1).unwrap().trim();
    stack.as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn related(finding: &Value, what: &str) -> Vec<&'static str> {
    let mut all = finding["related"].as_array().unwrap().iter();
    let found = all.find(|it| it["what"].as_str().unwrap().starts_with(what));
    lines(&found.unwrap_or_else(|| panic!("`{what}` is not in {finding:#}"))["stack"])
}

#[test]
fn each_faulty_call_of_a_helper_is_one_finding() {
    let project = Project::empty();
    let printed = parts(&project, "", "ooo", 1);
    let [first, second] = &errors(&project)[..] else { panic!("{printed}") };
    assert_eq!(lines(&first["stack"]), ["return values[at];", "sum += fetch(in, THREAD + STEP);"]);
    assert_eq!(lines(&second["stack"])[1], "sum += fetch(in, THREAD + 2 * STEP);");
    assert_eq!((&first["short_kernel"], &first["count"]), (&"sum_of_three<int, 64>".into(), &3.into()));
    assert_eq!(related(first, "the launch")[0], "sum_of_three<int, 64><<<1, 64>>>(in, out);");
    assert_eq!(
        related(first, "the allocation of `hipMalloc #1`")[..2],
        ["hipMalloc(&values, count * sizeof(int));", "int *in = zeroed(64), *out = zeroed(128);"]
    );
    assert_says(
        &printed,
        &format!(
            "\n    from {FIXTURES}/explained.hip:14:12 in sum_of_three<int, 64>\
             \n      | sum += fetch(in, THREAD + STEP);\
             \n      |        ^\n"
        ),
    );
    assert!(!printed.contains("_Z"), "{printed}");
}

#[test]
fn a_finding_names_the_other_side_and_the_free() {
    let project = Project::empty();
    parts(&project, "", "rfs", 1);
    let [race, _, freed, streams] = &errors(&project)[..] else { panic!("{:#?}", errors(&project)) };
    let mut sides = [lines(&race["stack"])[1], lines(&race["related"][0]["stack"])[1]];
    sides.sort_unstable();
    assert_eq!(sides, ["out[THREAD] = fetch(tile, 127 - THREAD);", "put<int>(tile, THREAD, THREAD);"]);
    assert_eq!(related(freed, "the free")[0], "hipFree(in); // Too early.");
    assert_eq!(related(streams, "the launch")[0], "fill<<<1, 64, 0, streams[1]>>>(out, 2);");
    assert_eq!(related(streams, "the write by kernel `fill`")[1], "put(out, THREAD, value);");
    assert_eq!(related(streams, "the other launch")[0], "fill<<<1, 64, 0, streams[0]>>>(out, 1);");
}

#[test]
fn a_run_shows_the_same_stacks() {
    let case = format!("[[case]]\nname = 'sum'\nrun = [{:?}, 'o']", *PROGRAM);
    let run = Project::commands(&["gfx942"], "", &case).run("", 1);
    assert_says(&run.printed, "| sum += fetch(in, THREAD + STEP);");
    assert_eq!(lines(&run.results()[0]["findings"][1]["stack"])[1], "sum += fetch(in, THREAD + 2 * STEP);");
}

#[test]
fn a_matrix_gives_its_levels_and_suppressions() {
    let rules = "[checks]\nrace = 'warning'\n[[suppress]]\nkernel = 'sum_of_three<*'\nreason = 'known'";
    let project = Project::commands(&["gfx90a"], rules, "[[case]]\nname = 'unused'\nrun = 'true'");
    assert_says(
        &parts(&project, "--matrix matrix.toml", "or", 0),
        "0 findings and 2 warnings (2 suppressed)",
    );
    assert_says(&parts(&project, "--matrix . --check race=error", "or", 1), "2 findings (2 suppressed)");
    assert_says(&parts(&project, "--matrix absent.toml", "o", 2), "cannot open absent.toml");
}

#[test]
fn a_trace_has_the_calls_and_launches_with_their_errors() {
    let project = Project::empty();
    let printed = parts(&project, "--trace calls.log", "g", 0);
    let trace = project.read("calls.log");
    assert_says(&trace, "bytes=256) = hipSuccess\n");
    assert_says(&trace, "grid [1, 1, 1], block [64, 1, 1]");
    assert_says(&trace, "=7) = hipErrorInvalidDevice\n");
    let count = trace.split("ended `fill` after ").nth(1).unwrap().split(' ').next().unwrap();
    assert_says(&printed, &format!("gfxmatrix: {count} instructions executed"));
    let thrice = 3 * count.parse::<u64>().unwrap();
    assert_says(&parts(&project, "--repeat 3", "g", 0), &format!(": {thrice} instructions executed"));
    assert_says(&parts(&project, "--trace absent/calls.log", "g", 3), "absent/calls.log");
    assert_says(&parts(&project, "--trace /dev/full", "g", 3), "cannot write /dev/full");
}

#[test]
fn repeats_fail_if_any_run_does_and_name_its_seed() {
    let project = Project::empty();
    project.write("flaky", "echo \"$GFXMATRIX_HIP_SETTINGS\" >>seen; [ $(wc -l <seen) != 2 ] || exit 7");
    let printed = exec(&project, "--target gfx942 --seed 5 --repeat 3 -- sh flaky", 7);
    let seed = |line| serde_json::from_str::<Value>(line).unwrap()["seed"].as_u64().unwrap();
    let seen = project.read("seen");
    let [5, second, third] = seen.lines().map(seed).collect::<Vec<_>>()[..] else { panic!("{seen}") };
    assert!(second != 5 && second != third);
    assert_says(&printed, &format!("2 of 3 runs passed; --seed {second} repeats"));
    project.write("stops", "trap 'exit 0' TERM; kill $PPID; while :; do sleep 0.01; done");
    assert_says(&exec(&project, "--target gfx942 --repeat 9 -- sh stops", 3), "an interrupt left 8 undone");
}
