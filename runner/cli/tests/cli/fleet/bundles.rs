//! Building in one place and running in another.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::project::{Project, Run, assert_has, cases, finish, script};

/// Another machine: the project and its cache are gone, and the bundle has lost its permissions on the way.
struct Elsewhere(Project);

impl Elsewhere {
    /// `tools` are all the programs that it has.
    fn with_bundle_of(project: Project, flags: &str, tools: &[&str]) -> Self {
        project.call(&format!("build --bundle made {flags}"), 0);
        let there = Project::empty();
        fs::rename(project.path("made"), there.path("bundle")).unwrap();
        for object in there.path("bundle/objects").read_dir().unwrap() {
            fs::set_permissions(object.unwrap().path(), fs::Permissions::from_mode(0o444)).unwrap();
        }
        fs::create_dir(there.path("bin")).unwrap();
        for tool in tools {
            let found = Command::new("sh").args(["-c", &format!("command -v {tool}")]).output().unwrap();
            symlink(str::from_utf8(&found.stdout).unwrap().trim(), there.path("bin").join(tool)).unwrap();
        }
        Self(there)
    }

    #[track_caller]
    fn call(&self, line: &str, code: i32) -> String {
        let template = self.0.command(line);
        let mut command = Command::new(self.0.path("bundle/gfxmatrix"));
        command.args(template.get_args()).current_dir(self.0.path("")).env_clear();
        command.env("PATH", self.0.path("bin")).env("ROCM_PATH", self.0.path("bin"));
        let output = || std::process::Stdio::piped();
        finish(command.stdout(output()).stderr(output()).spawn().unwrap(), code)
    }

    #[track_caller]
    fn run(&self, folder: &str, code: i32) -> Run {
        self.call(&format!("run --bundle bundle --out {folder}"), code);
        self.0.stored(folder)
    }
}

#[test]
fn a_bundle_gives_the_same_results_with_no_compiler_and_no_project() {
    let matrix = "[toolchain.own]\ncompiler = './cc'";
    let project = Project::new(&["gfx942", "gfx1100"], matrix, &cases(&["correct", "overshifts"], 40));
    project.wrap_compiler(":");
    let here = project.run("", 1);
    assert!(here.findings().iter().any(|found| found.starts_with("shift:")));
    let elsewhere = Elsewhere::with_bundle_of(project, "", &[]);
    let there = elsewhere.run("out", 1);
    let fields = ["case", "target", "toolchain", "verdict", "evidence", "message"];
    assert_eq!(there.rows(&fields), here.rows(&fields));
    let findings = |run: &Run| run.results().iter().map(|it| it["findings"].clone()).collect::<Vec<_>>();
    let mut without_sources = findings(&here);
    for found in without_sources.iter_mut().flat_map(|all| all.as_array_mut().unwrap()) {
        let frame = found["stack"][0].as_object_mut().unwrap();
        assert_has(frame.remove("text").unwrap().as_str().unwrap(), "// too far");
        frame.insert("is_missing".into(), true.into());
    }
    assert_eq!(findings(&there), without_sources);
    assert_eq!(there.json["run"]["sources"]["files"], here.json["run"]["sources"]["files"]);
    assert_eq!(there.json["run"]["toolchains"], here.json["run"]["toolchains"]);
    assert_has(&elsewhere.call("replay out", 1), "Reproduced exactly");
}

#[test]
fn a_bundle_offers_what_was_selected_and_refuses_the_rest() {
    let project = Project::new(&["gfx942", "gfx1100"], "", &cases(&["correct"], 8));
    let toolchain = project.run("--target gfx942", 0).column("toolchain")[0].to_owned();
    let elsewhere = Elsewhere::with_bundle_of(project, "--target gfx942", &[]);
    let run = elsewhere.run("out", 0);
    assert_eq!(run.rows(&["target", "toolchain"]), [format!("gfx942 {toolchain}")]);
    assert_eq!(run.json["run"]["selection"]["target"][0], "gfx942");
    assert_has(&elsewhere.call("run --bundle bundle --target gfx1100", 2), "no build of demo for gfx1100");
}

#[test]
fn programs_libraries_and_data_travel_in_a_bundle() {
    let matrix = "bundle = 'extra'\n[library.own.one]\npath = 'own'\nbuild = ['sh', 'build.sh', '{prefix}']";
    let suite = r#"
        library = "own"
        build = [["cmake", "-S", ".", "-B", "{build}"], ["cmake", "--build", "{build}"]]
        [[case]]
        name = "ctest"
        ctest = "{build}"
        [[case]]
        name = "named"
        run = ["sh", "{root}/tools/check.sh"]
    "#;
    let listed = script("listed", "read word < ../extra/word; [ $word = extra ]");
    let project = Project::host_commands(matrix, &format!("{suite}{listed}"));
    project.write("own/build.sh", "mkdir -p \"$1/lib\" && cc -shared -fPIC own.c -o \"$1/lib/libown.so\"");
    project.write("own/own.c", "int own(void) { return 40; }");
    project.write("demo/inner.c", "int inner(void) { return 2; }");
    project.write(
        "demo/main.c",
        "#include <stdio.h>\nint own(void), inner(void);\n\
         int main(int count, char **words) { return !fopen(words[1], \"r\") || own() + inner() != 42; }",
    );
    project.write(
        "demo/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(demo C)\nenable_testing()\n\
         add_library(inner SHARED inner.c)\nadd_executable(main main.c)\ntarget_link_libraries(main inner own)\n\
         add_test(NAME reads COMMAND main ${CMAKE_SOURCE_DIR}/linked.txt)",
    );
    project.write("data/real.txt", "");
    symlink("../data/real.txt", project.path("demo/linked.txt")).unwrap();
    project.write("tools/check.sh", "exit 0");
    project.write("extra/word", "extra\n");
    let run = Elsewhere::with_bundle_of(project, "", &["sh", "ctest"]).run("out", 0);
    assert_eq!(run.rows(&["case", "verdict"]), ["ctest/reads pass", "named pass", "listed pass"]);
}

#[test]
fn a_linked_suite_its_data_and_the_targets_that_it_compares_with_travel_too() {
    let project = Project::empty();
    project.write("top/matrix.toml", "targets = ['gfx942', 'gfx1100']\nsuites = 'link'");
    symlink("../real", project.path("top/link")).unwrap();
    project.write("real/k.hip", "extern \"C\" __global__ void twice(int* data) { data[threadIdx.x] *= 2; }");
    project.write("data/in.bin", "abcdefgh");
    project.write(
        "real/suite.toml",
        "name = 'k'\nkind = 'kernel'\nsource = 'k.hip'\n[[case]]\nname = 'twice'\n\
         buffers.data = { type = 'i32', data = '../data/in.bin', expect = 'agree' }\n\
         launch = { kernel = 'twice', grid = 1, block = 2, arguments = 'data' }",
    );
    let run = Elsewhere::with_bundle_of(project, "--matrix top --target gfx942", &[]).run("out", 0);
    assert_eq!(run.rows(&["target", "verdict"]), ["gfx942 pass"]);
}

#[test]
fn an_unpacked_bundle_is_mended_and_a_damaged_one_is_refused() {
    let project =
        Project::host_commands("", &script("reads", "read word < word; echo no > word; [ $word = yes ]"));
    project.write("demo/word", "yes\n");
    let elsewhere = Elsewhere::with_bundle_of(project, "", &["sh"]);
    elsewhere.run("first", 0);
    elsewhere.run("second", 0);
    for object in elsewhere.0.path("bundle/objects").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if fs::read(&object).unwrap() == b"yes\n" {
            fs::remove_file(&object).unwrap();
            fs::write(&object, "yes \n").unwrap();
        }
    }
    assert_has(&elsewhere.call("run --bundle bundle", 3), "demo/word is lost or altered");
}

#[test]
fn a_bundle_replaces_a_bundle_but_no_other_files() {
    let project = Project::host_commands("", &script("passes", "true"));
    assert_has(&project.call("build --bundle demo", 2), "holds other files");
    let objects = || project.path("demo/made/objects").read_dir().unwrap().count();
    for word in ["old", "new"] {
        project.write("demo/word", word);
        project.call("build --bundle demo/made", 0);
        assert_eq!(objects(), 3);
    }
}
