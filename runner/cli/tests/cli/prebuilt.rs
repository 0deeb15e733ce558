//! Programs that the user has built, and that no step builds again.

use crate::libraries::shell;
use crate::project::{Project, assert_has, script};

#[test]
fn a_program_that_nothing_rebuilds_cannot_pass_once_its_source_is_newer() {
    for (build, flags) in [("", ""), ("", "-static"), ("build = 'make'", "")] {
        let cases = script("uses", "./t; true") + &script("other", "./tool");
        let project = Project::host_commands("", &format!("{build}\n{cases}"));
        project.write("demo/Makefile", "all:\n");
        project.write("demo/t.c", "int main(void) { return 0; }");
        shell(&project, &format!("cd demo; cc {flags} t.c -o t; cp /bin/true tool"));
        if build.is_empty() {
            project.run("", 0);
        }
        shell(&project, "touch -d 2020-01-01 demo/t demo/tool");
        let run = project.run("", 3);
        assert_eq!(run.column("verdict"), ["infra-error", "pass"]);
        assert_has(&run.printed, "`t`, which is older than its sources");
        if !build.is_empty() {
            project.call("build --bundle bundle", 0);
            project.run("--bundle bundle", 3);
            project.write("demo/suite.toml", &format!("inputs = 't'\n{}", project.read("demo/suite.toml")));
            project.run("", 0);
        }
    }
}

#[test]
fn a_cmake_folder_that_nothing_rebuilds_cannot_pass_once_a_source_is_newer() {
    for case in ["ctest = '../build'", "run = '{root}/build/t'"] {
        let project = Project::host_commands("", &format!("[[case]]\nname = 'c'\n{case}"));
        project.write("demo/t.c", "int main(void) { return 0; }");
        project.write("build/CTestTestfile.cmake", "add_test(t ./t)");
        shell(&project, ": > build/CMakeCache.txt; cc demo/t.c -o build/t");
        project.run("", 0);
        shell(&project, "touch -d 2020-01-01 build/t");
        assert_has(&project.run("", 3).printed, "`t`, which is older than its sources");
        project
            .write("demo/suite.toml", &format!("inputs = '../build'\n{}", project.read("demo/suite.toml")));
        project.run("", 0);
    }
}

#[test]
fn a_program_is_fresh_again_within_the_same_second() {
    let project = Project::host_commands("", &script("c", "touch -d @1600000000.9 t; ./t"));
    project.write("demo/t.c", "int main(void) { return 0; }");
    shell(&project, "cd demo; cc t.c -o t; touch -d @1600000000.1 t; touch -d @1600000000.5 t.c");
    project.run("", 0);
}

const MAIN: &str = "#include \"t.h\"\nint main(void) { return CODE; }\n";

/// All its files are dated back, the programs least, so that what is written next is newer than they are.
fn built(body: &str, files: &[(&str, &str)], build: &str) -> Project {
    let project = Project::host_commands("", &script("c", body));
    files.iter().for_each(|(name, text)| project.write(name, text));
    let dates = "find . -type f -exec touch -d 2020-01-01 {} +; find . -type f -executable -exec touch -d 2021-01-01 {} +";
    shell(&project, &format!("{build} && {dates}"));
    project
}

#[track_caller]
fn after(project: &Project, edit: &str, code: i32) {
    shell(project, edit);
    assert_eq!(project.run("", code).printed.contains("older than its sources"), code != 0);
}

#[test]
fn an_edited_header_counts_but_not_one_that_was_only_touched() {
    let files = [
        ("demo/t.c", MAIN),
        ("demo/t.h", "# include <x/code.h>"),
        ("demo/include/x/code.h", "#define CODE 0"),
        ("demo/code.h", ""),
    ];
    for flags in ["", "-s"] {
        let project = built("./t", &files, &format!("cc {flags} -Idemo/include demo/t.c -o demo/t"));
        after(&project, "echo // >> demo/code.h", 0);
        after(&project, "touch demo/t.c demo/include/x/code.h", 0);
        after(&project, "sed -i s/0/1/ demo/include/x/code.h; touch -d 2019-01-01 demo/include/x/code.h", 3);
        after(
            &project,
            "rm -r .gfxmatrix-cache; touch -d 2020-01-01 demo/t.c; touch demo/include/x/code.h",
            3,
        );
    }
}

#[test]
fn line_tables_vouch_for_a_source_that_no_run_has_seen() {
    let clang = gfxmatrix_testing::llvm_tool("clang");
    let build = format!("{} -g demo/t.c -o demo/t", clang.get_program().display());
    let project = built("./t", &[("demo/t.c", "int main(void) {}")], &build);
    after(&project, "touch demo/t.c", 0);
    after(&project, "rm -r .gfxmatrix-cache; echo >> demo/t.c", 3);
}

#[test]
fn a_file_of_the_same_name_is_not_taken_for_the_source() {
    let tool = "static void usage(void) {}\nstatic void parse(void) {}\nint main(void) { usage(), parse(); }";
    let plain = "int main(void) {}";
    let files = [("demo/one/main.c", plain), ("demo/two/main.c", plain), ("main.c", tool)];
    let build = "mkdir demo/bin; cc demo/one/main.c -o demo/bin/one && cc main.c -o demo/tool && rm main.c";
    let project = built("bin/one && ./tool", &files, build);
    after(&project, "echo >> demo/two/main.c", 0);
    after(&project, "touch -d 2020-01-01 demo/two/main.c; echo >> demo/one/main.c", 3);
}

#[test]
fn a_cmake_folder_answers_by_its_own_records_however_a_script_reaches_it() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(t t.c)\n\
                 add_executable(stripped t.c)\ntarget_link_options(stripped PRIVATE -s)";
    let header = "#ifdef OTHER\n#include \"other.h\"\n#endif\n#define CODE 0\n";
    let files = [("src/CMakeLists.txt", lists), ("src/t.c", MAIN), ("src/t.h", header), ("src/other.h", "")];
    let project = built("true", &files, "cmake -S src -B out && cmake --build out");
    let cases = ["t", "stripped"].map(|name| script(name, &format!("cd ..; cd ou$(echo t); ./{name}")));
    project.write("demo/suite.toml", &format!("name = 'demo'\nkind = 'command'\n{}", cases.concat()));
    after(&project, "echo // >> src/other.h", 0);
    shell(&project, "echo // >> src/t.h");
    assert_eq!(project.run("", 3).column("verdict"), ["infra-error"; 2]);
    after(&project, "cmake --build out", 0);
    after(&project, "echo '\nadd_compile_definitions(NEW)' >> src/CMakeLists.txt", 3);
    after(&project, "cmake out", 3);
    after(&project, "cmake --build out", 0);
}

#[test]
fn a_stripped_program_of_cmakes_is_known_by_its_link_command() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(part part.c)\n\
                 add_executable(t t.c)\ntarget_link_libraries(t part -s)\nset_property(TARGET t PROPERTY OUTPUT_NAME all)";
    let files =
        [("CMakeLists.txt", lists), ("t.c", MAIN), ("t.h", "#define CODE 0\n"), ("part.c", "int part;\n")];
    let project = built("../out/all", &files, "cmake -B out && cmake --build out");
    after(&project, "echo // >> part.c", 3);
    after(&project, "cmake --build out", 0);
    after(&project, "echo // >> t.h", 3);
}

#[test]
fn a_list_of_tests_that_is_older_than_its_cmake_files_cannot_pass() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\nenable_testing()\nadd_test(a true)\n";
    let project = built("ctest --test-dir ../out", &[("CMakeLists.txt", lists)], "cmake -B out");
    after(&project, ":", 0);
    after(&project, "echo 'add_test(b true)' >> CMakeLists.txt", 3);
    project
        .write("demo/suite.toml", "name = 'demo'\nkind = 'command'\n[[case]]\nname = 'c'\nctest = '../out'");
    after(&project, ":", 3);
    after(&project, "cmake out", 0);
}

#[test]
fn a_code_object_that_a_program_reads_is_judged_too() {
    let clang = gfxmatrix_testing::llvm_tool("clang++");
    let flags = "-x hip --offload-device-only --offload-arch=gfx942 -nogpuinc -nogpulib";
    let build = format!("{} {flags} demo/k.hip -o demo/k.hsaco", clang.get_program().display());
    let project =
        built("cat k.hsaco >/dev/null", &[("demo/k.hip", "__attribute__((global)) void k() {}")], &build);
    after(&project, ":", 0);
    after(&project, "echo >> demo/k.hip", 3);
}

#[test]
fn a_stripped_program_is_known_by_its_kernels_and_its_assertions() {
    let asserts =
        "#include <assert.h>\n#include \"t.h\"\nint main(int count) { assert(count); return CODE; }";
    let files = [("src/t.c", asserts), ("src/t.h", "#define CODE 0\n"), ("src/other.c", "")];
    let project = built("../bin/tests", &files, "mkdir bin; cc -s src/t.c -o bin/tests; git init -q");
    after(&project, "echo // >> src/other.c", 0);
    after(&project, "echo // >> src/t.h", 3);

    let kernel = "__attribute__((global)) void scan(int*) {}\n// __global__ __launch_bounds__(64) void scan(";
    let files = [("demo/k.hip", kernel), ("demo/other.hip", "__global__ void sort(int*) {}")];
    let flags = "--offload-arch=gfx942 --offload-device-only -nogpulib -nogpuinc";
    let clang = gfxmatrix_testing::llvm_tool("clang++");
    let build = format!("{} {flags} demo/k.hip -o demo/all.co", clang.get_program().display());
    let project = built("cat all.co > /dev/null", &files, &build);
    after(&project, "echo // >> demo/other.hip", 0);
    after(&project, "echo // >> demo/k.hip", 3);
}
