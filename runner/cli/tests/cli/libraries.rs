//! Library versions, stacks, and the rules that prune a matrix.

use std::process::Command;

use crate::programs::run_line;
use crate::project::{Project, assert_has, script};

const USES_LIBRARY: &str = "library = 'x'\n";

pub fn shell(project: &Project, line: &str) {
    let mut command = Command::new("sh");
    let setup = "git() { command git -c user.name=test -c user.email=test@localhost \"$@\"; }";
    gfxmatrix_testing::run(command.args(["-ec", &format!("{setup}; {line}")]).current_dir(project.path("")));
}

/// A repository whose file `value` holds 1 at the tag `old`, and 2 on the branch `new`.
fn with_repository(matrix: &str) -> Project {
    let suite = USES_LIBRARY.to_owned() + &script("c", "cat \"{include}/value\"; false");
    let project = Project::commands(&["gfx90a", "gfx942"], matrix, &suite);
    project.write("x/value", "1");
    shell(
        &project,
        "cd x; git init -qb new; git add .; git commit -qm one; git tag old; echo 2 > value; git commit -qam two",
    );
    project
}

fn values(project: &Project) -> String {
    project.run("", 1).column("message").iter().map(|message| message.lines().last().unwrap()).collect()
}

#[test]
fn git_revisions_are_built_once_and_branches_are_followed() {
    let build = r#"['sh', '-c', 'mkdir "$1/include"; cp value "$1/include"; echo >> "$2/builds"', '-', '{prefix}', '{root}']"#;
    let new = "[library.x.new]\ninherits = 'old'\nrev = 'new'";
    let project =
        with_repository(&format!("[library.x.old]\ngit = 'x'\nrev = 'old'\nbuild = {build}\n{new}"));
    assert_has(&project.run("", 1).printed, "2 compiled, 0 from the cache");
    assert_has(&project.run("", 1).printed, "0 compiled, 2 from the cache");
    assert_eq!(values(&project), "1122");
    assert_eq!(project.read("builds").len(), 2);
    shell(&project, "cd x; echo 3 > value; git commit -qam three");
    assert_eq!((values(&project).as_str(), project.read("builds").len()), ("1133", 3));
}

#[test]
fn a_version_inherits_only_what_suits_it() {
    let old = "[library.x.old]\ngit = 'x'\nrev = 'old'\nbuild = 'false'\ncanary = true\n";
    assert_eq!(
        values(&with_repository(&format!("{old}[library.x.here]\ninherits = 'old'\nprefix = 'x'"))),
        "22"
    );
    let circle = with_repository("[library.x.a]\ninherits = 'a'");
    assert_has(&circle.call("list", 2), "no version `a` comes before this one");
}

#[test]
fn a_missing_revision_is_named() {
    assert_has(
        &with_repository("[library.x.v]\ngit = 'x'\nrev = 'nope'").run("", 1).printed,
        "has no revision `nope`",
    );
}

#[test]
fn a_working_tree_is_marked_once_it_is_edited() {
    let project = with_repository(
        "[library.x.dev]\npath = 'x'\nbuild = ['cp', 'value', '{build}']\ninclude = '{build}'",
    );
    assert_eq!(project.run("", 1).json["builds"][0]["library_source"]["edited"], false);
    project.write("x/value", "7");
    assert_eq!(values(&project), "77");
    assert_has(&project.run("", 1).printed, "x@dev has local edits");
}

#[test]
fn each_version_and_target_has_its_own_folders() {
    let case = script("c", r#"mkdir "$XDG_CACHE_HOME/a" "{build}/a" "{work}/a" && test "$C" = "{cache}""#);
    let matrix = "[library.x.a]\nenv = { C = '{cache}' }\n[library.x.b]\nenv = { C = '{cache}' }";
    let run = Project::commands(&["gfx90a", "gfx942"], matrix, &(USES_LIBRARY.to_owned() + &case)).run("", 3);
    assert_eq!(run.column("verdict"), ["pass"; 4]);
}

#[test]
fn another_copy_of_the_library_is_the_machines_fault() {
    let case = |name, library| {
        format!(
            "[[case]]\nname = '{name}'\nenv = {{ LD_PRELOAD = '{library}' }}\n{}",
            run_line("Device.Correct")
        )
    };
    let suite = USES_LIBRARY.to_owned() + &case("planned", "libx.so") + &case("stray", "../other/libx.so");
    let project = Project::commands(&["gfx942"], "timeout = '5m'\n[library.x.v]\nprefix = 'x'", &suite);
    shell(
        &project,
        "mkdir -p x/lib other; echo 'int x() { return 1; }' | cc -shared -xc - -o other/libx.so; cp other/* x/lib",
    );
    let run = project.run("", 3);
    assert_eq!(run.column("verdict"), ["pass", "infra-error"]);
    assert_has(&run.results()[0]["loaded"]["libraries"].to_string(), "x/lib/libx.so");
    assert_has(run.column("message")[1], "other/libx.so was loaded in place of that of x@v");
}

#[test]
fn kernels_of_another_wave_width_do_not_count() {
    let case = "[[case]]\nname = 'c'\n".to_owned() + &run_line("Wide.Waves");
    let run = Project::commands(&["gfx1100", "gfx1100:wave64"], "timeout = '5m'", &case).run("", 3);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["infra-error compiled", "pass emulated"]);
}

#[test]
fn stacks_bind_versions_and_rules_prune() {
    let matrix = "[library.x.a]\n[library.x.b]\n[stack.one]\nlibraries = 'x@a'\n[stack.two]\n\
                  [[include]]\ntarget = 'gfx9*'\n[[exclude]]\nstack = 'two'\ntarget = 'gfx942'";
    let project = Project::commands(
        &["gfx90a", "gfx942", "gfx1100"],
        matrix,
        &(USES_LIBRARY.to_owned() + &script("c", "true")),
    );
    let rows = project.run("", 3).rows(&["library", "toolchain", "target"]);
    assert_eq!(rows, ["x@a one gfx90a", "x@a one gfx942", "x@a two gfx90a", "x@b two gfx90a"]);
    project.write("matrix.toml", &(project.read("matrix.toml") + "[[exclude]]\ntarget = 'gfx906'"));
    assert_has(&project.call("list", 0), "in this rule, no target matches `gfx906`");
    project.write("matrix.toml", &project.read("matrix.toml").replace("'x@a'", "'x@c'"));
    assert_has(&project.call("list", 2), "there is no library `x@c`");
}

#[test]
fn the_environment_reaches_a_command_through_a_launcher_that_clears_it() {
    let matrix = "timeout = '5m'\n[stack.s]\nenv = { A = \"it's\" }\n\
                  launcher = 'env -i -C / PATH=/usr/bin:/bin LD_LIBRARY_PATH=/module'";
    let checks = "test \"$A\" = \"it's\" -a -f suite.toml -a \"${LD_LIBRARY_PATH##*:}\" = /module";
    let cases = script("c", checks)
        + "[[case]]\nname = 'd'\njunit = '{work}/out.xml'\n"
        + &run_line("Device.Correct");
    let run = Project::commands(&["gfx942"], matrix, &cases).run("--stack s", 3);
    assert_eq!(run.rows(&["verdict", "evidence"]), ["pass compiled", "pass emulated"]);
}

#[test]
fn the_stand_in_packages_have_the_version_of_the_headers() {
    let suite = "build = ['cmake', '-S', '.', '-B', '{build}', '-DCMAKE_PREFIX_PATH={rocm}']\n".to_owned()
        + &script("c", "cat \"{build}/found\"; false");
    let project = Project::host_commands("[stack.s]\nruntime = 'rocm'", &suite);
    let version =
        "#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 4\n#define HIP_VERSION_PATCH 43484\n";
    project.write("rocm/include/hip/hip_version.h", version);
    let lists = r#"
        cmake_minimum_required(VERSION 3.21)
        project(demo NONE)
        foreach(name hip HIP hip-lang hiprtc)
          foreach(wanted 5.7 6 6.0 6.4.43484 6.5 7.0 6.0...6.3 6.0...<7 6.0...7)
            find_package(${name} ${wanted} QUIET CONFIG NO_CMAKE_SYSTEM_PATH NO_SYSTEM_ENVIRONMENT_PATH)
            if(${name}_FOUND)
              string(APPEND found "${wanted} ")
            endif()
          endforeach()
          find_package(${name} 6.4.43484 EXACT REQUIRED)
          string(APPEND found "${${name}_VERSION} ${${name}_VERSION_MINOR}\n")
        endforeach()
        file(WRITE "${CMAKE_BINARY_DIR}/found" "${found}")"#;
    project.write("demo/CMakeLists.txt", lists);
    let run = project.run("", 1);
    assert_eq!(run.column("verdict"), ["fail"]);
    let log = project.read(&format!("{}/{}", run.folder, run.column("log")[0]));
    assert_eq!(log, "6 6.0 6.4.43484 6.0...<7 6.4.43484 4\n".repeat(4));
}
