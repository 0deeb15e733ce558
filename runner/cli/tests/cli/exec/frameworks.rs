//! What frameworks need beside HIP's own calls: one version, HSA and SMI, hiprtc's header, and hipcc.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use gfxmatrix_testing::{llvm_tool, run};

use super::{FIXTURES, rocm_flag};
use crate::libraries::shell;
use crate::project::{Project, assert_has, finish, script};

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
    let all = lines.map(|(line, _)| format!("$0/{line}; echo")).join("; ");
    let printed = exec(&Project::empty(), "--target gfx90a", &all, 0);
    assert_has(&printed, &lines.map(|(_, versions)| versions).join("\n"));
    assert_has(&printed, "ran under HIP 5 and 6 and 7");
    assert_has(&exec(&Project::empty(), "--target gfx90a --hip-version 6", "$0/linked '?'", 0), "<604>");
}

#[test]
fn a_stack_chooses_the_version_and_a_suite_its_allocator() {
    let line = format!(
        "{}/linked '?' && test $XLA_PYTHON_CLIENT_ALLOCATOR$ROCBLAS_STREAM_ORDER_ALLOC = bfc1",
        BUILT.display()
    );
    let suite = format!(
        "env.XLA_PYTHON_CLIENT_ALLOCATOR = 'bfc'\n{}",
        script("version", &(line + " && $0/built-in ''"))
    );
    let suite = suite.replace("$0", &BUILT.display().to_string());
    let run =
        Project::commands(&["gfx90a"], "[stack.linked]\n[stack.chosen]\nhip_version = 6", &suite).run("", 0);
    let versions = run.results().iter().map(|result| result["loaded"]["hip_versions"].to_string());
    assert_eq!(versions.collect::<Vec<_>>(), ["[5,7]", "[6]"]);
}

#[test]
fn compiling_does_not_count_against_a_timeout() {
    let program = format!("{}/built-in ''", BUILT.display());
    let cases = script("compiles", &program) + &script("then-hangs", &format!("{program}; sleep 600"));
    let project = Project::commands(&["gfx90a"], "timeout = 5\ntoolchain.slow.compiler = './clang'", &cases);
    write_compiler(&project, "sleep 6");
    assert_eq!(project.run("--jobs 2", 1).column("verdict"), ["pass", "timeout"]);
}

#[test]
#[ignore = "needs `make vendor`"]
fn hipcc_builds_for_the_target_and_links_the_version_of_its_headers() {
    let project = Project::commands(&["gfx1100"], "", "");
    let kernel = "#include <hip/hip_runtime.h>\n__global__ void k(int* p) { *p = warpSize; }\n\
                  extern \"C\" int lanes() { int* p; (void)hipMallocManaged(&p, 4); k<<<1, 1>>>(p);\n\
                  (void)hipDeviceSynchronize(); return *p; }";
    project.write("demo/my kernel.cpp", kernel);
    project.write("demo/main.c", "int lanes(void); int main() { int class = lanes(); return class != 32; }");
    let line = "cd demo; hipcc --version; rocm_agent_enumerator; hipcc -Werror -c 'my kernel.cpp' -o k.o && \
                hipcc -Werror main.c k.o -o program && ./program";
    let printed = exec(&project, &format!("--target gfx1100 --compiler-flag={}", rocm_flag("13")), line, 0);
    for text in ["HIP version: 5.7.", "\ngfx1100\n", "ran under HIP 5\n", "1 launch emulated"] {
        assert_has(&printed, text);
    }

    let rocm = rocm_flag("unstable").replace("--rocm-path", "stack.hip.runtime");
    project.write("matrix.toml", &format!("targets = 'gfx1100'\nsuites = 'demo'\n{rocm}"));
    let build = "build = ['{rocm}/bin/hipcc', 'my kernel.cpp', 'main.c', '-o', '{build}/program']";
    let case = "[[case]]\nname = 'lanes'\nrun = '{build}/program'";
    project.write("demo/suite.toml", &format!("name = 'demo'\nkind = 'command'\n{build}\n{case}"));
    assert_eq!(project.run("", 0).column("evidence"), ["emulated"]);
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
fn cupy_loses_its_pool_however_python_is_started() {
    let program = "import sys; sys.path.append('site'); import cupy; print('<', cupy.cuda.allocator, '>')";
    let case = format!("[[case]]\nname = 'c'\nrun = ['python3', '-IBc', \"{program}; exit(1)\"]");
    let project = Project::host_commands("[stack.direct]\n[stack.behind]\nlauncher = 'env'", &case);
    project.write("demo/site/cupy/__init__.py", "from cupy import cuda\ncuda.set_allocator('pool')");
    let cuda = "from cupy.cuda import memory\ndef set_allocator(it): globals().update(allocator=it)";
    project.write("demo/site/cupy/cuda/__init__.py", cuda);
    let module = "void *definition[13] = {(void*)1, [5] = \"memory\"}, *PyModuleDef_Init(void*);\n\
                  void* PyInit_memory(void) { return PyModuleDef_Init(definition); }";
    project.write("memory.c", module);
    shell(&project, "cc -shared -fPIC memory.c -o demo/site/cupy/cuda/memory.so");
    let run = project.run("", 1);
    [0, 1].iter().for_each(|at| assert_has(run.column("message")[*at], "< None >"));
    for (name, allocator) in [("OTHER", "< None >"), ("GFXMATRIX_KEEP_CUPY_POOL", "< pool >")] {
        let mut command = project.command("exec --target gfx90a -- env PYTHONPATH=other python3 -Bc");
        command.arg(program).env(name, "1").env("GFXMATRIX_CACHE", "../.gfxmatrix-cache");
        assert_has(&finish(command.current_dir(project.path("demo")).spawn().unwrap(), 0), allocator);
    }
}

#[test]
fn the_built_in_header_has_what_kernels_use() {
    let project = Project::empty();
    assert_has(&exec(&project, "--target gfx1100", "$0/built-in", 0), "2 launches emulated");
    let printed = exec(&project, "--target gfx1100", "$0/built-in 'j0(1)'", 99);
    assert_has(&printed, "undeclared identifier 'j0' (without ROCM_PATH, so with only the built-in header)");
    let printed = exec(&project, "--target gfx1100", "$0/built-in 'atomicAdd(out - 1, 1)'", 1);
    assert_has(&printed, "source.hip:2 (no such file where it ran): ");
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
    assert_has(&project.call("doctor host --target gfx906", 3), "in `by_hand`");
    let printed = project.call("doctor host --target gfx942", 3);
    assert!(printed.contains("no code; the file has: gfx906") && !printed.contains("lacks"), "{printed}");
}
