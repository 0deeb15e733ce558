//! The rule from what the device saw to a verdict, under `run` and `exec` alike.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use gfxmatrix_testing::{llvm_tool, run};

use crate::project::{Project, assert_has, finish, script};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixture/hip");
const HIP: &str = "-x hip -nogpuinc -nogpulib -fhip-new-launch-api -O1 -fPIC --offload-arch=gfx90a -w -c";

/// Holds `parts` and `deaths` for HIP 6, `parts7`, `small`, and the parents `static` and `go`.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("verdicts");
    fs::create_dir_all(&folder).unwrap();
    run(llvm_tool("clang++")
        .current_dir(&folder)
        .args(HIP.split(' '))
        .arg(format!("{FIXTURES}/verdicts.hip")));
    let link = "link() { g++ verdicts.o \"$@\" -ldl -pthread; }; link -o parts -lamdhip64 && \
                link -o parts7 -Wl,--no-as-needed -l:libamdhip64.so.7 -lamdhip64 && \
                link -o deaths \"$0/deaths.cpp\" -lgtest -lamdhip64 && \
                cc -Wl,-z,now -o small \"$0/small_stack.c\" -lamdhip64 && \
                cc -static -o static \"$0/parent.c\" && cc -DGO -o go \"$0/parent.c\"";
    let mut command = Command::new(env!("CARGO_BIN_EXE_gfxmatrix"));
    command.current_dir(&folder).env("GFXMATRIX_CACHE", folder.join("cache"));
    run(command.args(["exec", "--target", "gfx90a", "--", "sh", "-c", link, FIXTURES]));
    folder
});

#[track_caller]
fn exec_on(target: &str, line: &str, code: i32) -> String {
    let mut command = Project::empty().command(&format!("exec --target {target} -- sh -c"));
    command.arg(line).current_dir(&*BUILT).env("GFXMATRIX_CACHE", BUILT.join("cache"));
    finish(command.spawn().unwrap(), code)
}

#[track_caller]
fn exec(line: &str, code: i32) -> String {
    exec_on("gfx90a", line, code)
}

/// Each row has a shell line that exits with 0, its verdict, and words that both summaries must hold.
#[track_caller]
fn assert_judged(rows: &[(&str, &str, &str)]) {
    let case = |(at, (line, ..)): (usize, &(&str, _, _))| {
        script(&at.to_string(), &format!("cd {:?}; {line}", *BUILT))
    };
    let cases: String = rows.iter().enumerate().map(case).collect();
    let code_of = |verdict| match verdict {
        "pass" => 0,
        "unsupported" | "infra-error" => 3,
        _ => 1,
    };
    let codes: Vec<_> = rows.iter().map(|(_, verdict, _)| code_of(*verdict)).collect();
    let code = [1, 3].into_iter().find(|code| codes.contains(code)).unwrap_or(0);
    let run = Project::commands(&["gfx90a"], "timeout = '5m'", &cases).run("", code);
    for (((line, verdict, words), result), code) in rows.iter().zip(run.results()).zip(codes) {
        assert_eq!(result["verdict"], *verdict, "{line}: {result}");
        assert_has(&format!("{} {}", result["message"], result["notes"]), words);
        assert_has(&exec(line, code), words);
    }
}

#[test]
fn a_launch_that_could_not_be_emulated_is_never_a_pass_or_a_skip() {
    assert_judged(&[
        ("./parts instruction", "unsupported", "s_sendmsg"),
        ("./parts cooperative", "unsupported", "hipLaunchCooperativeKernel"),
        ("./parts split-off", "unsupported", "reference to a .kpack archive is damaged"),
        ("./parts child-give-up", "unsupported", "hipImportExternalMemory"),
    ]);
    assert_has(&exec_on("gfx942", "./parts fine", 3), "no code for gfx942");
    let skipping = script("skips", &format!("{:?} cooperative; exit 77", BUILT.join("parts")));
    assert_eq!(Project::commands(&["gfx90a"], "", &skipping).run("", 3).column("verdict"), ["unsupported"]);
}

#[test]
fn a_program_may_cope_and_the_summary_names_what_failed() {
    assert_judged(&[
        ("./parts probe", "pass", "does not support hipImportExternalMemory"),
        ("./parts bad-call", "pass", "hipSetDevice failed with hipErrorInvalidDevice"),
        ("./parts bad-source", "pass", "hiprtc could not compile bad.hip: bad.hip:1:1: error"),
    ]);
}

#[test]
fn a_refused_launch_fails_unless_the_program_got_its_error() {
    let (unseen, seen) = ("never asked for the error", "hipLaunchKernel failed with hipErrorInvalidValue");
    assert_judged(&[
        ("./parts refused", "fail", unseen),
        ("./parts refused-asked-once", "fail", unseen),
        // Before HIP 7, the call in between clears the error.
        ("./parts refused-asked-late", "fail", unseen),
        ("./parts7 refused-asked-late", "pass", seen),
        ("./parts refused-asked", "pass", seen),
        ("./parts refused-peeked", "pass", seen),
        ("./parts refused-directly", "pass", seen),
    ]);
}

#[test]
fn a_declared_finding_does_not_cover_a_refused_launch() {
    for (part, code) in [("fine", 0), ("refused", 1)] {
        let case = script("c", &format!("cd {:?}; ./parts overrun; ./parts {part}", *BUILT));
        let expect = "[[expect]]\ncase = 'c'\nfinding = 'out-of-bounds'\nreason = 'known'";
        Project::commands(&["gfx90a"], expect, &case).run("", code);
    }
}

#[test]
fn a_crash_in_any_process_counts() {
    assert_judged(&[
        ("./parts child-wild", "crash", "wild"),
        ("./parts child-spin", "hang", "spin"),
        ("./parts child-segfault", "crash", "a child process of `parts` was killed by SIGSEGV"),
        ("./parts abort; true", "crash", "a child process of `sh` was killed by SIGABRT"),
        ("./parts shell", "crash", "SIGSEGV"),
        ("./parts abandon-child", "crash", "SIGSEGV"),
        ("./parts leave-kernel-running", "timeout", "never ended"),
        ("./parts kill-kernel", "timeout", "never ended"),
        ("./parts fork-in-launch", "timeout", "never ended"),
        ("./parts ignored-segfault", "crash", "SIGSEGV"),
        ("./parts ignored-program", "crash", "SIGABRT"),
        ("./parts unwaited-abort", "crash", "SIGABRT"),
        ("./parts unwaited-spawn", "crash", "SIGABRT"),
        ("./parts ignored-late", "crash", "SIGSEGV"),
        ("./parts ignored-fine", "pass", ""),
        ("./static ./parts abort", "crash", "SIGABRT"),
        ("./go ./parts abort", "crash", "SIGABRT"),
        ("./static ./parts fine", "pass", ""),
        ("./parts waitid", "crash", "SIGSEGV"),
        ("./parts child-bad-pointer", "crash", "SIGSEGV"),
        ("./parts7 outlive-fault", "crash", "wild"),
        ("./parts kill-child", "pass", ""),
        ("./parts child-broken-pipe", "pass", ""),
    ]);
}

#[test]
fn a_crash_that_no_handler_reports_counts_where_linux_keeps_the_status() {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let is_kept =
        Vec::from_iter(release.split(['.', '-']).map_while(|it| it.parse::<u32>().ok())) >= vec![6, 16];
    let (verdict, words) = if is_kept { ("crash", "SIGABRT") } else { ("pass", "") };
    assert_judged(&[
        ("./parts fine; ./static ./go", verdict, words),
        ("./parts fine; ./go ./go", verdict, words),
        ("./parts ignored-static", verdict, words),
        ("./parts unwaited-program", verdict, words),
        ("./parts unwaited-late", verdict, words),
        ("./parts unwaited-late-static", verdict, words),
        ("./static ./deaths --gtest_filter='Expected.*'", "pass", ""),
    ]);
    assert_has(&exec("./parts ignored-many", is_kept.into()), words);
}

#[test]
fn what_outlives_the_command_still_counts() {
    assert_judged(&[("./parts late-segfault", "crash", "SIGSEGV"), ("./parts late-fine", "pass", "")]);
    // `exec` returns only once nothing holds its output open.
    assert_has(&exec("./parts late-endless", 1), "killed while at work");
    assert_has(&exec("LD_PRELOAD=libamdhip64.so.6 sleep 600 &", 3), "killed while at rest");
}

#[test]
fn an_exec_within_a_command_hides_nothing() {
    let inner = |part| {
        format!(
            "{:?} exec --target gfx90a -- ./parts {part} >/dev/null 2>&1; true",
            env!("CARGO_BIN_EXE_gfxmatrix")
        )
    };
    assert_has(&exec(&inner("child-bad-pointer"), 1), "SIGSEGV");
    assert_has(&exec(&inner("fine"), 0), "no kernel was launched");
}

#[test]
fn what_the_setup_of_a_fixture_leaves_running_counts_for_it() {
    let project = Project::commands(&["gfx90a"], "timeout = '5m'", "[[case]]\nname = 'c'\nctest = '.'");
    let group = |part: &str| {
        format!(
            "add_test({part} sh -c \"'{}/parts' {part} >/dev/null 2>&1\")\nadd_test(after-{part} true)\n\
             set_tests_properties({part} PROPERTIES FIXTURES_SETUP {part})\n\
             set_tests_properties(after-{part} PROPERTIES FIXTURES_REQUIRED {part})\n",
            BUILT.display()
        )
    };
    project.write(
        "demo/CTestTestfile.cmake",
        &["late-fine", "late-segfault", "late-endless"].map(group).concat(),
    );
    let run = project.run("", 1);
    assert_eq!([0, 2, 4].map(|setup| run.column("verdict")[setup]), ["pass", "crash", "timeout"]);
}

#[test]
fn exec_leaves_a_server_without_hip_alone() {
    let project = Project::empty();
    exec(&format!("sleep 600 >/dev/null 2>&1 & echo $! > {:?}", project.path("server")), 0);
    run(Command::new("sh").args(["-c", "kill $0", project.read("server").trim()]));
}

#[test]
fn managed_memory_holds_garbage_to_its_end() {
    exec("./parts managed-garbage", 0);
}

#[test]
fn a_passing_death_test_excuses_only_the_death_that_it_expects() {
    assert_judged(&[
        ("./deaths --gtest_filter='Expected.*'", "pass", ""),
        ("./deaths --gtest_filter='*SecondCrash'", "crash", "trap"),
        ("./deaths --gtest_filter='*WrongMessage'; true", "crash", "trap"),
    ]);
    let case = format!("[[case]]\nname = 'unit'\ngtest = [{:?}]", BUILT.join("deaths"));
    let run = Project::commands(&["gfx90a"], "timeout = '5m'", &case).run("", 1);
    assert_eq!(
        run.column("verdict"),
        ["crash", "crash", "hang", "unsupported", "fail", "pass", "pass", "pass"]
    );
}

#[test]
fn a_program_can_start_another_or_leave_on_a_small_stack() {
    exec("./small", 10);
}

#[test]
fn an_abort_in_the_emulator_is_our_fault() {
    assert_judged(&[
        ("./parts child-out-of-memory", "infra-error", "our fault"),
        ("./parts child-overflow", "infra-error", "our fault"),
    ]);
    assert_has(&exec("exec ./parts out-of-memory", 3), "our fault");
}

#[test]
fn a_process_that_escapes_the_checks_is_noticed() {
    let (library, source) = (BUILT.join("librenamed.so"), format!("{FIXTURES}/installed.cpp"));
    let flags = ["-DMOCK", "-shared", "-fPIC", "-Wl,-soname,libamdhip64.so.6", &source, "-o"];
    run(llvm_tool("clang++").args(flags).arg(library));
    let lost = "had lost GFXMATRIX_HIP_SETTINGS";
    assert_judged(&[
        ("./parts fine; env -i ./parts fine; true", "infra-error", lost),
        ("./parts fine; env -i /bin/sh -c './parts fine'; true", "infra-error", lost),
        ("./parts fine; GFXMATRIX_HIP_SETTINGS=x ./parts fine", "infra-error", lost),
        ("./parts child-execle", "infra-error", lost),
        ("./parts child-clearenv", "infra-error", lost),
        ("./parts spawn", "infra-error", lost),
        ("./parts fine; LD_PRELOAD=./librenamed.so /bin/true", "infra-error", "librenamed.so"),
        ("./parts fine; env -i /bin/true", "pass", ""),
        ("env -u LD_AUDIT -u LD_LIBRARY_PATH ./parts fine", "pass", ""),
    ]);
}

#[test]
fn a_driver_cannot_hide_a_launch_that_went_wrong() {
    let project = Project::new(
        &["gfx90a"],
        "",
        "[[case]]\nname = '{kernel}'\nkernel = ['traps', 'lacks']\ncareless = 1",
    );
    let kernels = "KERNEL(traps) { __builtin_trap(); }\nKERNEL(lacks) { asm volatile(\"s_sendmsg sendmsg(MSG_INTERRUPT)\"); }";
    let define =
        "#define KERNEL(name) extern \"C\" __attribute__((global)) void name(unsigned* out, unsigned count)";
    project.write("demo/kernels.hip", &format!("{define}\n{kernels}"));
    assert_eq!(project.run("", 1).column("verdict"), ["crash", "unsupported"]);
}

#[test]
fn error_codes_follow_the_version_of_hip() {
    assert_has(&exec("./parts codes", 0), "version 60400000");
    assert_has(&exec("./parts7 codes", 0), "version 70200000");
    assert_has(&exec("./parts7 outlive-fault", 1), "alive");
    exec("HIP_SKIP_ABORT_ON_GPU_ERROR=0 exec ./parts7 outlive-fault", 128 + 6);
}

#[test]
fn a_program_may_need_much_static_thread_local_storage() {
    let project = Project::empty();
    project.write("big.c", "__thread char big[1 << 20]; int touch(void) { return big[5]++; }");
    project.write(
        "main.c",
        "int touch(void); int main(int count, char** words) { return touch() + *words[1]; }",
    );
    for line in ["big.c -shared -fPIC -ftls-model=initial-exec -o libbig.so", "main.c ./libbig.so -o program"]
    {
        run(Command::new("cc").current_dir(project.path("")).args(line.split(' ')));
    }
    exec(&format!("cd '{}'; ./program A", project.path("").display()), i32::from(b'A'));
}
