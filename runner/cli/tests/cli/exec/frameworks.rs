//! What frameworks need beside HIP's own calls: one version, HSA and SMI, hiprtc's header, and hipcc.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use gfxmatrix_testing::{llvm_tool, run};

use super::FIXTURES;
use crate::project::{Project, assert_has, finish};

/// Holds `identify`, `linked` (the same, linked with HIP 5 and then 7) and `built-in`.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("frameworks");
    fs::create_dir_all(&folder).unwrap();
    let link = "g++ -w -c \"$0/identify.cpp\" && g++ identify.o -o identify -ldl && \
                g++ identify.o -o linked -ldl -Wl,--no-as-needed -l:libamdhip64.so.5 -l:libamdhip64.so.7 && \
                g++ -w \"$0/built_in.cpp\" -o built-in -l:libamdhip64.so.7";
    let mut command = Command::new(env!("CARGO_BIN_EXE_gfxmatrix"));
    command.current_dir(&folder).env("GFXMATRIX_CACHE", folder.join("cache"));
    run(command.args(["exec", "--target", "gfx90a", "--", "sh", "-c", link, FIXTURES]));
    folder
});

/// In `line`, `$0` is the folder of the programs.
#[track_caller]
fn exec(project: &Project, flags: &str, line: &str, code: i32) -> String {
    let mut command = project.command(&format!("exec {flags} -- sh -c"));
    command.arg(line).arg(&*BUILT).env("GFXMATRIX_CACHE", BUILT.join("cache")).env_remove("ROCM_PATH");
    finish(command.spawn().unwrap(), code)
}

/// Writes `./clang`, which runs `action` whenever hiprtc has it make code. Its new path gives new cache keys.
fn write_compiler(project: &Project, action: &str) {
    let clang = llvm_tool("clang");
    let clang = clang.get_program().display();
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *' -E '*) ;; *.program.hip*) {action} ;; esac\nexec {clang} \"$@\"\n"
    );
    // Another test's fork could inherit a file that we have open for writing, which makes it unrunnable.
    project.write("clang.txt", &script);
    run(Command::new("cp").args([project.path("clang.txt"), project.path("clang")]));
    fs::set_permissions(project.path("clang"), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn hsa_and_smi_identify_the_gpu() {
    let project = Project::empty();
    let printed = exec(&project, "--target gfx942", "$0/identify", 0);
    assert_has(&printed, "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-|gfx942|64 lanes|304 units|8 dies|1 at 0");
    assert_has(&printed, "the runtime does not support hsa_queue_create");
    let printed = exec(&project, "--target gfx1201", "$0/identify", 0);
    assert_has(&printed, "amdgcn-amd-amdhsa--gfx1201|gfx1201|32 lanes|64 units|1 dies|");
}

#[test]
fn a_process_has_one_version() {
    let lines = [
        ("identify libamdhip64.so '?' libamdhip64.so.6 '?'", "<702><702>"),
        ("identify libamdhip64.so libamdhip64.so.6 '?' libamdhip64.so.5 '?'", "<604><604>"),
        ("identify libamdhip64.so.7 '?' libamdhip64.so '?'", "<702><702>"),
        ("identify libhiprtc.so.5 libamdhip64.so.7 '?'", "<507>"),
        ("linked '?'", "<507>"),
    ];
    let script = lines.map(|(line, _)| format!("$0/{line}; echo")).join("; ");
    let printed = exec(&Project::empty(), "--target gfx90a", &script, 0);
    assert_has(&printed, &lines.map(|(_, versions)| versions).join("\n"));
}

#[test]
fn caching_allocators_are_off_under_checks_unless_the_user_has_chosen() {
    let project = Project::empty();
    let show = "echo \"<$PYTORCH_NO_HIP_MEMORY_CACHING $PYTORCH_NO_CUDA_MEMORY_CACHING $XLA_PYTHON_CLIENT_ALLOCATOR>\"";
    assert_has(&exec(&project, "--target gfx90a", show, 0), "<1 1 platform>");
    assert_has(&exec(&project, "--target gfx90a --checks none", show, 0), "<  >");
    let mut command = project.command("exec --target gfx90a -- sh -c");
    command.arg(show).env("PYTORCH_NO_CUDA_MEMORY_CACHING", "0").env("GFXMATRIX_CACHE", BUILT.join("cache"));
    assert_has(&finish(command.spawn().unwrap(), 0), "< 0 platform>");
}

#[test]
fn the_built_in_header_has_what_kernels_use() {
    let project = Project::empty();
    assert_has(&exec(&project, "--target gfx1100", "$0/built-in", 0), "2 launches emulated");
    let printed = exec(&project, "--target gfx1100", "$0/built-in 'j0(1)'", 99);
    assert_has(&printed, "undeclared identifier 'j0' (without ROCM_PATH, so with only the built-in header)");
    let printed = exec(&project, "--target gfx1100", "$0/built-in 'atomicAdd(out - 1, 1)'", 1);
    assert_has(&printed, "source.hip:2: ");
}

#[test]
fn a_compilation_outlives_its_program_and_serves_every_folder() {
    let project = Project::empty();
    write_compiler(&project, "echo compiled >> \"${0%/*}/log\"; kill -KILL $PPID");
    let line = "$0/built-in '*out = 1'; mkdir other && cd other && $0/built-in '*out = 1'";
    assert_has(&exec(&project, "--target gfx90a --compiler ./clang", line, 0), "1 launch emulated");
    assert_eq!(project.read("log"), "compiled\n");
}

#[test]
fn doctor_finds_unsized_kernels_in_a_programs_data() {
    let project = Project::empty();
    let assemble =
        ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx906", "-nogpulib", &format!("{FIXTURES}/unsized.s")];
    run(llvm_tool("clang").args(assemble).arg("-o").arg(project.path("kernel.hsaco")));
    let data = r#"asm(".section .rodata\n.ascii \"CCOB \\177ELF\"\n.incbin \"kernel.hsaco\"\n.text"); int main() {}"#;
    project.write("host.c", data);
    run(Command::new("cc").current_dir(project.path("")).args(["host.c", "-o", "host"]));
    let printed = project.call("doctor host", 3);
    assert_has(&printed, "gfx906     1 kernel");
    assert_has(&printed, "in `by_hand`");
}
