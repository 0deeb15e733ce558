//! Past each limit, input is refused before it is read or expanded. A cap on memory would show if it were not.

use std::fs::File;
use std::process::Command;

use crate::project::{Project, assert_has, finish, script};

const MOST_MEMORY_KIB: u32 = 200 << 10;

#[track_caller]
fn assert_refused(project: &Project, cause: &str) {
    let limited = format!("ulimit -d {MOST_MEMORY_KIB} && exec \"$0\" list 2>&1");
    let mut shell = Command::new("sh");
    shell.args(["-c", &limited, env!("CARGO_BIN_EXE_gfxmatrix")]).current_dir(project.path(""));
    assert_has(&finish(shell.stdout(std::process::Stdio::piped()).spawn().unwrap(), 2), cause);
}

fn make_sparse(project: &Project, name: &str, bytes: u64) {
    File::create(project.path(name)).unwrap().set_len(bytes).unwrap();
}

#[test]
fn oversized_and_endless_files_are_not_read() {
    let project = Project::host_commands("", "[[case]]\nname = 'c'\nscene = 'a.obj'\nrun = 'cat {scene}'");
    make_sparse(&project, "demo/a.obj", (2 << 30) + 1);
    assert_refused(&project, "at most 2 GiB");
    make_sparse(&project, "demo/suite.toml", (64 << 20) + 1);
    assert_refused(&project, "suite.toml: it is larger than 64 MiB");
    project.write("matrix.toml", "targets = 'gfx942'\nsuites = '/dev/zero'");
    assert_refused(&project, "not a regular file");
}

#[test]
fn an_oversized_junit_file_fails_its_case() {
    let suite = "[[case]]\nname = 'c'\nrun = 'truncate -s 33M big.xml'\njunit = 'big.xml'";
    assert_has(Project::host_commands("", suite).run("", 1).column("message")[0], "larger than 32 MiB");
}

#[test]
fn deep_nesting_is_refused() {
    for (open, close) in [("[", "]"), ("{ a = ", " }")] {
        let nested = format!("bundle = {}1{}", open.repeat(100_000), close.repeat(100_000));
        assert_refused(&Project::host_commands(&nested, &script("c", "true")), "nested more than 80 deep");
    }
    let dotted = format!("{}a = 1", "a.".repeat(100_000));
    assert_refused(&Project::host_commands(&dotted, &script("c", "true")), "nested more than 80 deep");
}

#[test]
fn an_oversized_matrix_is_not_expanded() {
    let case = |axes: &str| format!("[[case]]\nname = '{{n}}'\nrun = 'true'\n{axes}");
    let wide: String = (0..100).map(|axis| format!("a{axis} = '1..1000000'\n")).collect();
    let uses: String = (0..100).map(|axis| format!("{{a{axis}}}")).collect();
    let many_axes = format!("[[case]]\nname = '{uses}'\nrun = 'true'\n{wide}");
    for suite in [case("n = '0..1000000'"), many_axes] {
        assert_refused(&Project::host_commands("", &suite), "a suite may have at most 1000000 cases");
    }
    let project = Project::commands(
        &["gfx90a", "gfx942", "gfx1100"],
        "[toolchain.a]\n[toolchain.b]",
        &case("n = '1..833334'"),
    );
    assert_refused(&project, "a matrix may have at most 5000000 cells");

    // This suite would just fit, were it alone.
    let project = Project::commands(&["gfx90a"], "", &case("n = '1..1000000'"));
    project.write("first.toml", &format!("name = 'first'\nkind = 'command'\n{}", case("n = 1")));
    let targets = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"];
    project.write("matrix.toml", &format!("targets = {targets:?}\nsuites = ['first.toml', 'demo']"));
    assert_refused(&project, "a matrix may have at most 5000000 cells");
}
