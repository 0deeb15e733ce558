//! Toolchains, library versions, build errors and the cache.

use std::fs;

use crate::project::{Project, assert_has, cases, files_in, finish};

fn project() -> Project {
    Project::new(&["gfx942"], "", &cases(&["correct"], 8))
}

#[test]
fn a_build_error_marks_only_its_own_cells() {
    let project = Project::new(&["gfx942", "gfx1100"], "", &cases(&["correct"], 8));
    project
        .write("demo/late/factor.h", "#ifdef __gfx942__\n#error no factor here\n#endif\n#define FACTOR 3\n");
    let run = project.run("", 1);
    assert_eq!(run.column("verdict"), ["build-error", "pass"]);
    assert_has(run.column("message")[0], "demo/late/factor.h:2:2: error: no factor here");
    assert_has(&project.read("run-0/logs/build-0.log"), "1 error generated");
    assert_has(&project.call("build", 1), "demo does not build for gfx942");
    assert_has(&project.call("build --target gfx1100", 0), "VGPR spills");
}

#[test]
fn versions_and_toolchains_are_axes() {
    let matrix = r#"
        [library.lib."1.0"]
        defines = { FACTOR = 3 }
        [library.lib."2.0"]
        defines = ["FACTOR=4"]
        [toolchain.quick]
        flags = "-O1 -Wall"
        [toolchain.best]
        flags = ["-O3"]"#;
    let run = Project::new(&["gfx942"], matrix, &format!("library = \"lib\"\n{}", cases(&["correct"], 8)))
        .run("", 1);
    assert_eq!(run.column("library"), ["lib@1.0", "lib@1.0", "lib@2.0", "lib@2.0"]);
    assert_eq!(run.column("toolchain"), ["quick", "best", "quick", "best"]);
    assert_eq!(run.column("verdict"), ["pass", "pass", "fail", "fail"]);
    assert_has(&run.printed, "failures split exactly by library version");
}

#[test]
fn a_warm_run_starts_no_compilation() {
    let project = Project::new(&["gfx942"], "[toolchain.own]\ncompiler = \"./cc\"", &cases(&["correct"], 8));
    project.wrap_compiler("echo >> calls");
    assert_eq!([project.run("", 0).compilations(), project.run("", 0).compilations()], [1, 0]);
    assert_eq!(project.read("calls"), "\n");

    project.wrap_compiler("echo changed >> calls");
    assert_eq!(project.run("", 0).compilations(), 1);
}

#[test]
fn an_edited_header_or_flag_is_noticed() {
    let project = project();
    project.run("", 0);
    project.write("demo/late/factor.h", "#ifndef FACTOR\n#define FACTOR 4\n#endif\n");
    project.run("", 1);
    project
        .write("matrix.toml", &(project.read("matrix.toml") + "[toolchain.own]\nflags = [\"-DFACTOR=3\"]"));
    project.run("", 0);
}

#[test]
fn a_new_header_that_shadows_an_old_one_is_noticed() {
    let project = project();
    project.run("", 0);
    project.write("demo/early/factor.h", "#define FACTOR 4\n");
    project.run("", 1);
    fs::remove_file(project.path("demo/early/factor.h")).unwrap();
    project.run("", 0);
}

#[test]
fn a_header_that_was_looked_for_in_vain_is_noticed() {
    let project = project();
    project.write(
        "demo/late/factor.h",
        "#if __has_include(\"new/on.h\")\n#define FACTOR 4\n#else\n#define FACTOR 3\n#endif",
    );
    project.run("", 0);
    project.write("demo/late/new/on.h", "");
    project.run("", 1);
}

#[test]
fn a_header_saved_during_its_compilation_is_not_trusted() {
    let project = Project::new(&["gfx942"], "[toolchain.own]\ncompiler = \"./cc\"", &cases(&["correct"], 8));
    project.wrap_compiler(
        "[ -e done ] || { touch done; \"$0\" \"$@\"; echo '#define FACTOR 4' > demo/late/factor.h; exit; }",
    );
    project.run("", 0);
    project.run("", 1);
}

#[test]
fn a_corrupt_cache_costs_only_a_rebuild() {
    let project = project();
    project.run("", 0);
    for extension in ["hsaco", "json"] {
        let file = &files_in(&project.path(".gfxmatrix-cache"), extension)[0];
        let mut contents = fs::read(file).unwrap();
        let middle = contents.len() / 2;
        contents[middle..].fill(0);
        fs::write(file, contents).unwrap();
        assert_eq!([project.run("", 0).compilations(), project.run("", 0).compilations()], [1, 0]);
    }
}

#[test]
fn runs_can_share_a_cache() {
    let project = Project::new(&["gfx90a", "gfx942", "gfx1100"], "", &cases(&["correct"], 8));
    let start =
        |out| project.command(&format!("run --out {out}")).env("GFXMATRIX_CACHE", "common").spawn().unwrap();
    for child in ["a", "b", "c"].map(start) {
        finish(child, 0);
    }
    finish(start("warm"), 0);
    assert_eq!(project.stored("warm").compilations(), 0);
    assert!(!project.path(".gfxmatrix-cache").exists());
}

#[test]
fn cases_run_while_another_suite_builds_and_progress_counts_only_them() {
    let project = Project::host_commands("", "[[case]]\nname = '{n}'\nn = '1..2'\nrun = 'touch ../ran-{n}'");
    project.write("matrix.toml", &project.read("matrix.toml").replace("'demo'", "['demo', 'slow']"));
    let build = "build = ['sh', '-c', 'until test -e ../ran-1 -a -e ../ran-2; do sleep 0.1; done']";
    project.write(
        "slow/suite.toml",
        &format!("name = 'slow'\nkind = 'command'\n{build}\n[[case]]\nname = 'a'\nrun = 'true'"),
    );
    let printed = project.call("run --jobs 2", 0);
    let counts: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("running: ")).collect();
    assert_eq!(counts, ["1 of 3 done", "2 of 3 done", "3 of 3 done"]);
}

#[test]
fn without_a_compiler_it_says_how_to_get_one() {
    let project = project();
    let bare =
        |line| project.command(line).env("PATH", "").env("ROCM_PATH", project.path("demo")).spawn().unwrap();
    for line in ["run", "build", "doctor"] {
        let printed = finish(bare(line), 3);
        assert_has(&printed, "apt-get install clang-22 lld-22");
        assert_has(&printed, "conda-forge");
    }
    assert_has(&finish(bare("list"), 0), "correct");
    assert!(!project.path("reports").exists());
}

#[test]
fn doctor_finds_what_would_spoil_a_run() {
    assert_has(&project().call("doctor", 0), "compiles and links");
    let suite = cases(&["correct"], 8);
    assert_has(&Project::new(&["gfx803"], "", &suite).call("doctor", 3), "emulated is required");
    let flags = "[toolchain.odd]\nflags = [\"--no-such-flag\"]";
    assert_has(&Project::new(&["gfx942"], flags, &suite).call("doctor", 3), "--no-such-flag");
}

#[test]
#[ignore = "needs root"]
fn two_users_can_share_a_cache() {
    use std::os::unix::process::CommandExt;
    let project = Project::empty();
    project.call("init", 0);
    project.write(
        "demo/suite.toml",
        "name = 'demo'\nkind = 'command'\nbuild = 'true'\n[[case]]\nname = 'c'\nrun = 'true'",
    );
    project.write("matrix.toml", "targets = 'gfx942'\nsuites = ['demo', 'suites/stream-k']");
    let copy = format!("cp '{}' program; mkdir -m 1777 cache; chmod 755 .", env!("CARGO_BIN_EXE_gfxmatrix"));
    crate::libraries::shell(&project, &copy);
    for (user, counts) in [(60001, "2 compiled, 0 from"), (60002, "1 compiled, 1 from")] {
        let mut command = std::process::Command::new(project.path("program"));
        command
            .args(["build"])
            .current_dir(project.path(""))
            .env("GFXMATRIX_CACHE", "cache")
            .uid(user)
            .gid(user);
        assert_has(&String::from_utf8_lossy(&command.output().unwrap().stdout), counts);
    }
}

#[test]
fn doctor_notices_a_missing_bundler() {
    let suite = format!("build = '{{compiler}} --version'\n{}", crate::project::script("c", "true"));
    let project = Project::commands(&["gfx942"], "[toolchain.own]\ncompiler = './cc'", &suite);
    project.wrap_compiler(":");
    assert_has(&project.call("doctor", 0), "compiles and links");
    crate::libraries::shell(
        &project,
        r#"sed -i 's/\*kernels.hip\*) :/*\\ --gpu-bundle-output*) exit 1/' cc"#,
    );
    assert_has(&project.call("doctor", 3), "install clang-offload-bundler");
}
