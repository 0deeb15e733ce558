//! The asynchronous device, and the checks on what happens between launches.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use gfxmatrix_testing::{llvm_tool, run};
use serde_json::Value;

use super::{ABORTED, FIXTURES, findings};
use crate::project::{Project, assert_has, finish};

const HIP: &str = "-x hip -nogpuinc -nogpulib -fhip-new-launch-api -O1 -gline-tables-only -fPIC -w -c";

/// Holds `parts`, and `unawaited`, which speaks as gtest does.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("streams");
    fs::create_dir_all(&folder).unwrap();
    let source = format!("{FIXTURES}/streams.hip");
    run(llvm_tool("clang++")
        .current_dir(&folder)
        .args(HIP.split(' '))
        .args(["--offload-arch=gfx90a,gfx942", &source]));
    let link = "cc streams.o -o parts -lamdhip64 -pthread && \
                cc streams.o \"$0/unawaited.c\" -o unawaited -lamdhip64 -pthread";
    let mut command = Command::new(env!("CARGO_BIN_EXE_gfxmatrix"));
    command.current_dir(&folder).env("GFXMATRIX_CACHE", folder.join("cache"));
    run(command.args(["exec", "--target", "gfx90a", "--", "sh", "-c", link, FIXTURES]));
    folder
});

/// `script` can call `parts`. Gives what was printed, and the findings.
#[track_caller]
fn exec(flags: &str, script: &str, code: i32) -> (String, Vec<Value>) {
    let project = Project::empty();
    let target = if flags.contains("--target") { "" } else { "--target gfx90a" };
    let mut command = project.command(&format!("exec --findings found.json {target} {flags} -- sh -ec"));
    command.arg(format!("PATH={:?}:$PATH; {script}", *BUILT)).env("GFXMATRIX_CACHE", BUILT.join("cache"));
    (finish(command.spawn().unwrap(), code), findings(&project))
}

/// One `exec` serves all the seeds, since starting it takes longer than a part does.
fn under_seeds(line: &str) -> String {
    let settings = r#"$(echo "$GFXMATRIX_HIP_SETTINGS" | sed "s/\"seed\":0/\"seed\":$seed/")"#;
    format!("for seed in 0 1 2 3; do GFXMATRIX_HIP_SETTINGS={settings} {line}; done")
}

fn line_of(text: &str) -> usize {
    include_str!("../fixture/hip/streams.hip").lines().position(|line| line.contains(text)).unwrap() + 1
}

/// Each part, with words from both sides of its race.
const RACES: [(&str, [&str; 2]); 14] = [
    ("ignored_query", ["on stream 2) reads offset", "on stream 1) writes it"]),
    ("early_event", ["on stream 2) reads offset", "on stream 1) writes it"]),
    ("null_stream", ["kernel `reverse`", "a fill (hipMemset at streams.hip:"]),
    ("thread_stream", ["on stream 3", "on its thread's stream"]),
    ("graph_edge", ["kernel `reverse` (hipGraphLaunch", "kernel `number` (hipGraphLaunch"]),
    ("cleared_counter", ["atomically updates", "a fill (hipMemsetAsync"]),
    ("two_writers", ["on stream 2) writes", "on stream 1) writes it"]),
    ("freed_in_use", ["a free (hipFreeAsync", "kernel `number`"]),
    ("threads", ["on stream 2) reads", "on stream 1) writes it"]),
    ("peer_copy", ["on the null stream of device 1) reads", "on stream 1 of device 0) writes it"]),
    ("refilled_source", ["the host writes offset 12 of `hipHostMalloc", "a copy (hipMemcpyAsync"]),
    ("managed_write", ["the host writes offset 20 of `hipMallocManaged", "kernel `reverse`"]),
    ("early_read", ["the host reads", "a copy (hipMemcpyAsync"]),
    ("managed_read", ["the host reads", "kernel `number`"]),
];

#[test]
fn a_race_names_both_sides_under_every_seed() {
    for (part, sides) in RACES {
        let flags = if part == "peer_copy" { "--devices 2" } else { "" };
        let (printed, found) = exec(flags, &under_seeds(&format!("parts {part} bad")), 1);
        assert!(found.iter().all(|it| it["kind"] == "stream-race" && it["level"] == "error"), "{printed}");
        let names_both =
            |it: &&Value| sides.iter().all(|side| it["message"].as_str().unwrap().contains(side));
        let count = found.iter().find(names_both).and_then(|it| it["count"].as_u64());
        assert!(count >= Some(4), "{part}: {printed}");
    }
}

#[test]
fn a_read_that_may_be_too_early_is_mentioned_if_the_program_fails() {
    assert_has(
        &exec("", "parts partial_read bad", 99).0,
        "the host may have read offset 0 of `hipHostMalloc",
    );
}

#[test]
fn ordered_work_and_flags_are_no_race() {
    let waits = [
        "kernel_waits_for_stream",
        "kernels_overlap",
        "kernel_waits_for_host",
        "kernel_waits_for_thread",
        "stream_waits_for_value",
        "callback_fills_source",
        "polled_stream",
        "leak",
        "fine_grained",
        "query_in_capture",
    ];
    let parts = RACES.map(|(part, _)| part).into_iter().chain(waits);
    let lines = parts.map(|part| format!("echo {part}; {}; ", under_seeds(&format!("parts {part} good"))));
    let (printed, found) = exec(
        "--devices 2",
        &(lines.collect::<String>() + "parts host_spins good; parts grid_barrier good"),
        0,
    );
    assert!(found.is_empty(), "{printed}");
    let unchecked = "for part in kernel_waits_for_stream kernel_waits_for_host; do parts $part good; done";
    exec("--checks none", unchecked, 0);
}

#[test]
fn the_seed_chooses_how_late_work_runs() {
    let script = ["parts last_writer bad", "parts polled_stream good"].map(under_seeds).join("; ");
    let (printed, _) = exec("--checks none", &script, 0);
    let said: BTreeSet<_> = printed.lines().filter(|line| !line.starts_with("gfxmatrix")).collect();
    assert_eq!(Vec::from_iter(said), ["last 1", "last 2", "was busy", "was ready"]);
    assert_eq!(printed, exec("--checks none", &script, 0).0);
}

#[test]
fn a_hang_is_proved_over_all_queues_and_threads() {
    for (part, words) in [
        ("kernel_waits_for_stream", "hang: kernel `consume`"),
        ("kernel_waits_for_host", "hang: kernel `consume`"),
        ("kernel_waits_for_thread", "hang: kernel `consume`"),
        ("grid_barrier", "hang: kernel `meet`"),
        ("stream_waits_for_value", "waits for a value that nothing will write"),
    ] {
        assert_has(&exec("", &format!("exec parts {part} bad"), ABORTED).0, words);
    }
}

#[test]
fn queued_work_is_checked_however_the_process_ends() {
    for (ending, code) in [("", 1), ("_and_quit", 1), ("_and_exec", 1), ("_and_abort", ABORTED)] {
        let (printed, found) = exec("", &format!("exec parts overrun{ending} bad"), code);
        assert!(found.len() == 1 && found[0]["kind"] == "out-of-bounds", "{ending}: {printed}");
        assert!(!printed.contains("never ended"), "{printed}");
    }
}

#[test]
fn queued_work_and_leaks_count_for_the_test_that_left_them() {
    let case = format!("[[case]]\nname = 'unit'\ngtest = [{:?}]", BUILT.join("unawaited"));
    let run = Project::commands(&["gfx90a"], "timeout = '5m'", &case).run("", 1);
    assert_eq!(run.column("verdict"), ["fail", "pass"]);
    let leaks = run.results().iter().map(|result| result["findings"].to_string().contains("\"leak\""));
    assert_eq!(Vec::from_iter(leaks), [true, false]);
}

#[test]
fn a_kernel_needs_peer_access_to_another_device() {
    exec("--devices 2", "parts peer_access good", 0);
    let (printed, _) = exec("--devices 2", "exec parts peer_access bad", ABORTED);
    assert_has(&printed, "it ran on device 1, which has no peer access to `hipMalloc #1` on device 0");
    let case = format!(
        "[[case]]\nname = 'c'\ndevices = 2\nrun = [{:?}, 'peer_access', 'good']",
        BUILT.join("parts")
    );
    Project::commands(&["gfx90a"], "", &case).run("", 0);
}

#[test]
fn warnings_name_their_line_and_fail_only_if_asked_to() {
    for (part, kind, line, words) in [
        ("leak", "leak", "// The leak.", "3 buffers from hipMalloc, of 300 bytes in all"),
        ("fine_grained", "fine-grained-atomic", "atomic_fadd_f32", "`hipMallocManaged #3`"),
        ("query_in_capture", "api", "hipStreamQuery(second)", "hipErrorStreamCaptureUnsupported"),
    ] {
        let (printed, found) = exec("", &format!("parts {part} bad"), 0);
        assert!(found[0]["kind"] == kind && found[0]["line"] == line_of(line), "{printed}");
        assert_has(&printed, &format!("warning: {kind} at "));
        assert_has(&printed, words);
        exec(&format!("--check {kind}=error"), &format!("parts {part} bad"), 1);
        assert!(exec(&format!("--check {kind}=off"), &format!("parts {part} bad"), 0).1.is_empty());
    }
    assert!(exec("--target gfx942", "parts fine_grained bad", 0).1.is_empty());
}

#[test]
fn a_graph_that_was_refused_fails_unless_the_program_noticed() {
    assert_has(&exec("", "parts lost_graph bad", 1).0, "never asked for the error");
    exec("", "parts lost_graph good", 0);
}
