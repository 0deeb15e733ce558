//! `exec` and `doctor FILE`. Most of these programs declare HIP themselves, and need no ROCm.

mod code;
mod diagnosis;
mod explained;
mod frameworks;
mod hip_7;
mod streams;
mod verdicts;

use std::fs;
use std::process::Command;

use gfxmatrix_testing::{llvm_tool, run};
use serde_json::Value;

use crate::project::{Project, finish};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixture/hip");
const HIP: &str = "-x hip -nogpuinc -nogpulib -no-hip-rt -fhip-new-launch-api -O2 -gline-tables-only";
const WITH_ROCM: &str = "-x hip -O2 --offload-arch=gfx942 -D__AMDGCN_WAVEFRONT_SIZE=64";
const ABORTED: i32 = 128 + 6;

#[track_caller]
fn exec(project: &Project, line: &str, code: i32) -> String {
    let mut command = project.command(&format!("exec --findings found.json {line}"));
    command.env("GFXMATRIX_CACHE", project.path("cache")).env_remove("ROCM_PATH");
    finish(command.spawn().unwrap(), code)
}

fn findings(project: &Project) -> Vec<Value> {
    serde_json::from_str(&project.read("found.json")).unwrap()
}

/// Without the warnings, such as those for calls that fail on purpose.
fn errors(project: &Project) -> Vec<Value> {
    findings(project).into_iter().filter(|finding| finding["level"] == "error").collect()
}

/// Builds `./program` under `exec`, where the linker finds the drop-in libraries.
fn build(source: &str, flags: &str, libraries: &str) -> Project {
    let (project, clang) = (Project::empty(), llvm_tool("clang++"));
    let clang = clang.get_program().display();
    exec(
        &project,
        &format!("--target gfx90a -- {clang} {flags} '{FIXTURES}/{source}' -o program {libraries}"),
        0,
    );
    project
}

#[track_caller]
fn assert_says(printed: &str, text: &str) {
    assert!(printed.contains(text), "`{text}` is not in:\n{printed}");
}

#[test]
fn the_api_works_from_a_compressed_fat_binary() {
    let targets = "--offload-arch=gfx90a:xnack-,gfx11-generic --offload-compress";
    let project = build("program.hip", &format!("{HIP} {targets}"), "-lamdhip64");
    for target in ["gfx90a", "gfx1100"] {
        for (part, launches) in [("memory", 5), ("streams", 4)] {
            let printed = exec(&project, &format!("--target {target} -- ./program {part}"), 0);
            assert_says(&printed, &format!("{launches} launches emulated on {target}, 0 findings"));
        }
    }
    let printed = exec(&project, "--target gfx90a -- ./program errors", 0);
    assert_says(&printed, "unsupported: the runtime does not support hipImportExternalMemory");
    assert_says(&printed, "no kernel was launched");
    let printed = exec(&project, "--target gfx90a -- ./program device", 0);
    assert_says(&printed, "gfxmatrix emulated gfx90a|gfx90a:sramecc+:xnack-|64|60400000");
    let printed = exec(&project, "--target gfx1100:wave64 -- ./program device", 0);
    assert_says(&printed, "gfxmatrix emulated gfx1100 wave64|gfx1100|32|");
    let printed = exec(&project, "--target gfx90a:xnack+ -- ./program launch-status", 3);
    assert_says(&printed, "status 98");
    assert_says(&printed, "program has no code for gfx90a:xnack+; it has: ");

    let printed = project.call("doctor program", 3);
    for text in ["gfx11-generic  5 kernels", "gfx90a:xnack-  5 kernels", "lacks hipImportExternalMemory"] {
        assert_says(&printed, text);
    }
    assert_eq!(printed.matches("lacks").count(), 1, "{printed}");
    let imports = run(llvm_tool("llvm-nm").arg("-D").arg(project.path("program")));
    for symbol in ["hipMalloc@hip_4.2", "hipGetDevicePropertiesR0600@hip_6.0"] {
        assert_says(&String::from_utf8_lossy(&imports), symbol);
    }
}

#[test]
fn faults_are_reported_however_the_program_ends() {
    let project = build("program.hip", &format!("{HIP} --offload-arch=gfx942"), "-l:libamdhip64.so.5");
    let source = fs::read_to_string(format!("{FIXTURES}/program.hip")).unwrap();
    let line_of = |text| source.lines().position(|line| line.contains(text)).unwrap() + 1;
    for (part, code, kind, line) in [
        ("overrun", 1, "out-of-bounds", line_of("+= amount")),
        ("copied-garbage", 1, "uninitialized", line_of("+= amount")),
        ("spin", ABORTED, "livelock", line_of("__atomic_load_n")),
        ("forked", 128 + 9, "out-of-bounds", line_of("+= amount")),
    ] {
        exec(&project, &format!("--target gfx942 -- ./program {part}"), code);
        let found = &findings(&project)[0];
        assert_eq!(
            (found["kind"].as_str(), found["line"].as_u64()),
            (Some(kind), Some(line as u64)),
            "{part}"
        );
    }
    assert_says(&exec(&project, "--target gfx942 -- ./program forked", 128 + 9), "2 launches emulated");
    exec(&project, "--target gfx942 --checks none -- ./program overrun", 0);
    assert!(findings(&project).is_empty());
    for (part, text) in [("trap", "__builtin_trap"), ("wild", "+= amount")] {
        let printed = exec(&project, &format!("--target gfx942 -- ./program {part}"), ABORTED);
        assert_says(&printed, &format!("program.hip:{} in kernel", line_of(text)));
    }
    assert_says(&exec(&project, "--target gfx942 -- ./program device", 0), "|50700000");
}

#[test]
fn hiprtc_compiles_links_and_caches() {
    let project = build("rtc.cpp", "-O1", "-l:libamdhip64.so.7 -l:libhiprtc.so.7");
    let entries = || {
        let files = fs::read_dir(project.path("cache")).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = files.filter(|path| path.is_file()).collect();
        files.sort();
        files.into_iter().map(|path| (path.metadata().unwrap().modified().unwrap(), path)).collect::<Vec<_>>()
    };
    let check = |target: &str| {
        assert_says(&exec(&project, &format!("--target {target} -- ./program"), 1), "3 launches emulated");
        let found = &findings(&project)[0];
        assert!(found["file"].as_str().unwrap().ends_with("own/put.h") && found["line"] == 2, "{found}");
        assert!(found["stack"][0]["is_missing"] == true && found["stack"][0]["text"].is_string(), "{found}");
    };
    check("gfx1201");
    let first = entries();
    check("gfx1201");
    assert_eq!((first.len(), &first), (5, &entries()));
    first.iter().for_each(|(_, path)| fs::write(path, "damaged").unwrap());
    check("gfx1201");
    let mended = entries().len();
    check("gfx950");
    assert_eq!(entries().len(), mended + first.len());
}

/// The flag for one Debian release's ROCm.
fn rocm_flag(release: &str) -> String {
    let path = format!("{}/../../vendor/debian-{release}/hip", env!("CARGO_MANIFEST_DIR"));
    assert!(fs::exists(&path).unwrap(), "run `make vendor`");
    format!("--rocm-path='{path}'")
}

#[test]
#[ignore = "needs `make vendor`"]
fn structures_match_the_headers_of_hip_5_and_6() {
    for (release, major) in [("13", 5), ("unstable", 6)] {
        let rocm = rocm_flag(release);
        let project =
            build("structures.hip", &format!("{WITH_ROCM} {rocm}"), &format!("-l:libamdhip64.so.{major}"));
        assert_says(&exec(&project, "--target gfx942 -- ./program", 0), "3 launches emulated");
    }
}

#[test]
#[ignore = "needs `make vendor`"]
fn rocms_headers_and_device_library_work() {
    let rocm = rocm_flag("unstable");
    let project = build("services.hip", &format!("{WITH_ROCM} {rocm}"), "-lamdhip64");
    let printed = exec(&project, "--target gfx942 -- ./program", ABORTED);
    assert_says(&printed, "a string that needs more than one packet to reach the host: 100 12.50\n");
    assert_says(&printed, "total 3209; 304 units, 65536 bytes of LDS, 1024 threads");
    assert_says(&printed, "assertion `value == 1' failed");
    assert!(findings(&project).is_empty());

    let project = build("rtc.cpp", "-O1", "-lamdhip64 -lhiprtc");
    let line = format!("--target gfx1100 --compiler-flag={rocm} -- ./program");
    assert_says(&exec(&project, &line, 1), "3 launches emulated on gfx1100, 1 finding");
}

#[test]
fn an_installed_rocm_does_not_win() {
    let project = Project::empty();
    let (folder, source) = (project.path("rocm"), format!("{FIXTURES}/installed.cpp"));
    let library = folder.join("libamdhip64.so.6");
    fs::create_dir(&folder).unwrap();
    let mock = ["-DMOCK", "-shared", "-fPIC", "-Wl,-soname,libamdhip64.so.6", &source, "-o"];
    run(llvm_tool("clang++").args(mock).arg(&library));
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", folder.display());
    run(llvm_tool("clang++").args([&source, &rpath, "-o"]).arg(project.path("program")).arg(&library));
    assert_eq!(run(Command::new(project.path("program")).arg(&library)), b"versions -1 -1\n");
    let printed = exec(&project, &format!("--target gfx90a -- ./program '{}'", library.display()), 0);
    assert_says(&printed, "versions 60400000 60400000");
}

#[test]
fn any_command_keeps_its_exit_code_and_mistakes_are_named() {
    let project = Project::empty();
    exec(&project, "--target gfx906 -- sh -c 'exit 7'", 7);
    assert!(findings(&project).is_empty());
    assert_says(&exec(&project, "--target gfx803 -- true", 2), "no model of gfx803");
    assert_says(&exec(&project, "--target gfx9a0 -- true", 2), "did you mean `gfx90a`");
    assert_says(&exec(&project, "--target gfx906 -- ./absent", 2), "cannot start ./absent");
    assert_says(&project.call("doctor found.json", 2), "neither an offload bundle nor");
    project.write("cut", "__CLANG_OFFLOAD_BUNDLE__\x7f\x7f\x7f\x7f\x7f\x7f\x7f\x7f");
    assert_says(&project.call("doctor cut", 2), "damaged offload bundle");
}
