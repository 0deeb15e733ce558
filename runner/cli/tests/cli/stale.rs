//! A run never tests yesterday's program, nor repeats yesterday's results.

use crate::libraries::shell;
use crate::project::{Project, assert_has, finish, script, wait_for};

/// `one` is made from `one.h` and from the library's `v.h`, and `two` from `two.h`. Each build is noted in `made`.
const MAKEFILE: &str = "\
all: one two
one: ../suite/one.h ../v.h
\tcat $^ > $@; echo $(CXXFLAGS) >> $@; printf 1 >> ../made
two: ../suite/two.h
\techo half > $@; sh $< && cp $< $@ && printf 2 >> ../made
";

/// Make cannot bear the space in the project's path, so it finds the files through links.
const BUILD: &str = r#"cd "$GFXMATRIX_BUILD"; ln -sfn "$GFXMATRIX_SUITE" ../suite
ln -sf "$GFXMATRIX_INCLUDE/v.h" ../v.h; ln -sf "$GFXMATRIX_ROOT/made" ../made; make -f ../suite/Makefile"#;

fn with_make(version: &str, suite: &str) -> Project {
    let case = script("c", "cd \"{build}\"; echo $(cat one two); false");
    let suite = format!("library = 'x'\nbuild = 'sh build'\n{suite}\n{case}");
    let project = Project::host_commands(&format!("[library.x.v]\n{version}"), &suite);
    project.write("demo/Makefile", MAKEFILE);
    project.write("demo/build", BUILD);
    shell(&project, "mkdir -p x/include; echo a > demo/one.h; echo b > x/include/v.h; echo : > demo/two.h");
    project
}

/// After `edit`, what the case saw and what was built.
#[track_caller]
fn after(project: &Project, edit: &str) -> [String; 2] {
    shell(project, &format!(": > made; {edit}"));
    let run = project.run("", 1);
    [run.column("message")[0].lines().last().unwrap().to_owned(), project.read("made")]
}

#[test]
fn without_dependency_files_any_change_is_built_anew() {
    let project = with_make("path = 'x'", "");
    assert_eq!(after(&project, ":"), ["a b :", "12"]);
    assert_eq!(after(&project, "echo notes > demo/notes.md; echo '#' >> demo/suite.toml"), ["a b :", ""]);
    assert_eq!(after(&project, "echo c > demo/one.h"), ["c b :", "12"]);
    assert_eq!(after(&project, "echo d > x/include/v.h"), ["c d :", "12"]);
    assert_eq!(after(&project, "echo e > demo/one.h; touch -d 2020-01-01 demo/one.h"), ["e d :", "12"]);
    assert_eq!(after(&project, "echo f > x/include/v.h; touch -d 2020-01-01 x/include/v.h"), ["e f :", "12"]);
    assert_eq!(after(&project, "sed -i 's/$(CXXFLAGS)/g/' demo/Makefile"), ["e f g :", "12"]);
}

#[test]
fn a_prefix_that_is_replaced_in_place_is_noticed() {
    let project = with_make("prefix = 'x'", "inputs = 'one.h'");
    let install = |value| format!("echo {value} > x/include/v.h; touch -d 2020-01-01 x/include/v.h");
    assert_eq!(after(&project, &install("b")), ["a b :", "12"]);
    assert_eq!(after(&project, &install("c")), ["a c :", "12"]);
    assert_eq!(project.run("", 1).compilations(), 0);
    // Neither of these is among the inputs.
    assert_eq!(after(&project, "echo true > demo/two.h"), ["a c true", "12"]);
    assert_eq!(after(&project, "(echo; echo 'echo d > two') >> demo/build"), ["a c d", "12"]);
}

#[test]
fn what_a_failed_or_timed_out_step_wrote_is_not_trusted() {
    let project = with_make("path = 'x'", "");
    let suite = project.read("demo/suite.toml");
    for (ending, limit) in [("test -e ../suite/../go", "1h"), ("test -e ../suite/../go || sleep 600", "1s")] {
        shell(&project, &format!("rm -f go; echo '{ending}' > demo/two.h"));
        project.write("demo/suite.toml", &format!("build_timeout = '{limit}'\n{suite}"));
        assert_eq!(project.run("", 1).column("verdict"), ["build-error"]);
        project.write("demo/suite.toml", &suite);
        assert_eq!(after(&project, "touch go")[0], format!("a b {ending}"));
    }
    shell(&project, "echo false > demo/two.h");
    project.run("", 1);
    assert_eq!(after(&project, "echo : > demo/two.h"), ["a b :", "12"]);
}

#[test]
fn a_header_that_the_rules_forget_or_that_lies_elsewhere_is_noticed() {
    for flag in ["", "-MD"] {
        let build = format!(r#"cd "{{build}}"; [ -e t ] || cc {flag} "{{suite}}/t.c" -o t"#);
        let suite = format!("build = ['sh', '-c', {build:?}]\n[[case]]\nname = 't'\nrun = ['{{build}}/t']");
        let project = Project::host_commands("", &suite);
        let (header, date) = if flag.is_empty() { ("demo/v.h", "now") } else { ("other/v.h", "2020-01-01") };
        project.write("demo/t.c", &format!("#include \"../{header}\"\nint main(void) {{ return V; }}"));
        project.write(header, "#define V 0");
        project.run("", 0);
        shell(&project, &format!("echo '#define V 1' > {header}; touch -d {date} {header}"));
        assert_eq!(project.run("", 1).column("verdict"), ["fail"]);
    }
}

#[test]
fn a_librarys_links_hidden_files_and_named_files_are_watched() {
    let build = r#"['sh', '-c', 'echo $(cat linked/a .b "$0") $HIPFLAGS > "{prefix}/all"', '{root}/c']"#;
    let suite = "library = 'x'\n".to_owned() + &script("c", "cat \"{prefix}/all\"; false");
    let project = Project::host_commands(&format!("[library.x.v]\npath = 'x'\nbuild = {build}"), &suite);
    let first = "mkdir x far; ln -s ../far x/linked; for it in far/a x/.b c; do echo 0 > $it; done";
    for (edit, seen) in
        [(first, "0 0 0"), ("echo 1 > far/a", "1 0 0"), ("echo 2 > x/.b", "1 2 0"), ("echo 3 > c", "1 2 3")]
    {
        assert_eq!(after(&project, edit)[0], seen);
    }
    assert_has(&finish(project.command("run").env("HIPFLAGS", "-DX").spawn().unwrap(), 1), "1 2 3 -DX");
}

#[test]
fn the_compilers_variables_are_noticed() {
    let project = with_make("path = 'x'", "");
    for flags in ["-O1", "-O2"] {
        let printed = finish(project.command("run").env("CXXFLAGS", flags).spawn().unwrap(), 1);
        assert_has(&printed, &format!("a b {flags} :"));
    }
    let other = project.command("run --out out --resume").env("CXXFLAGS", "-O1").spawn().unwrap();
    finish(other, 1);
    assert_has(&project.call("run --out out --resume", 2), "$CXXFLAGS differs");
}

#[test]
fn resume_notices_sources_and_a_branch_that_moved() {
    let matrix = "[library.x.dev]\ngit = 'x'\nrev = 'develop'\n[library.x.installed]\nprefix = 'prefix'";
    let project = Project::host_commands(matrix, &("library = 'x'\n".to_owned() + &script("c", "true")));
    let commit = "cd x; git add .; git commit -q --allow-empty -m next";
    shell(&project, &format!("mkdir prefix; echo 1 > demo/data; git init -qb develop x; {commit}"));
    let resume = |code| project.call("run --out out --resume", code);
    project.call("run --out out", 0);
    for (edit, cause, undo) in [
        ("echo 2 > demo/data", "demo/data differs", "echo 1 > demo/data"),
        ("rm demo/data", "demo/data differs", "echo 1 > demo/data"),
        ("touch demo/new.h", "demo/new.h differs", "rm demo/new.h"),
        ("touch prefix/v.h", "prefix differs", "rm prefix/v.h"),
        (commit, "x@dev has moved", "git -C x reset -q HEAD~"),
    ] {
        shell(&project, edit);
        assert_has(&resume(2), cause);
        shell(&project, undo);
        resume(0);
    }
}

#[test]
fn what_runs_write_is_no_source() {
    let body = "echo $$ >> $0; echo $$ > dump.cpp; [ -e ../go ] || { sleep 1; echo $$ | tee dump.cpp > late; exec sleep 600; }";
    let project =
        Project::host_commands("", &format!("[[case]]\nname = 'c'\nrun = ['sh', '-c', {body:?}, 'count']"));
    shell(&project, "git init -q; git add .; git commit -qm one");
    let mut runner = project.command("run --out demo/out").spawn().unwrap();
    wait_for(|| project.path("demo/late").metadata().ok().filter(|late| late.len() > 0));
    runner.kill().unwrap();
    runner.wait().unwrap();
    project.write("go", "");
    for edit in [":", "rm demo/late demo/count"] {
        shell(&project, edit);
        project.call("run --out demo/out --resume", 0);
    }
    project.call("build --bundle demo/bundle", 0);
    project.call("gate demo/out --revision HEAD --json demo/gate.json", 0);
    for _ in 0..2 {
        project.call(&format!("gate {} --revision HEAD", project.run("", 0).folder), 0);
    }
}

#[test]
fn the_gate_notices_untracked_sources_and_a_branch_that_moved() {
    let suite = "library = 'x'\n".to_owned() + &script("c", "true");
    let project = Project::host_commands("[library.x.dev]\ngit = 'x'\nrev = 'develop'", &suite);
    let commit = "git -C x commit -q --allow-empty -m next";
    shell(
        &project,
        &format!(
            "echo '*.gen' > .gitignore; git init -q; git add .; git commit -qm one; git init -qb develop x; {commit}"
        ),
    );
    let gate = |code| project.call(&format!("gate {} --revision HEAD", project.run("", 0).folder), code);
    shell(&project, "echo 1 > demo/ignored.gen; echo 1 > notes");
    gate(0);
    for file in ["demo/data", "elsewhere/new.h"] {
        project.write(file, "1");
        assert_has(&gate(1), "was edited");
        shell(&project, &format!("rm {file}"));
    }
    shell(&project, commit);
    assert_has(&project.call("gate run-0 --revision HEAD", 1), "x@dev has moved");
    let tested = &project.stored("run-0").json["builds"][0]["library_source"]["revision"];
    project.call(&format!("gate run-0 --revision {tested}"), 0);
}

#[test]
fn a_folder_that_a_compiler_variable_names_is_watched() {
    let (project, far) = (with_make("path = 'x'", ""), Project::empty());
    let built = || {
        project.write("made", "");
        finish(project.command("run").env("CPATH", far.path("sdk/include")).spawn().unwrap(), 1);
        project.read("made")
    };
    far.write("sdk/include/a.h", "1");
    assert_eq!([built(), built()], ["12", ""]);
    far.write("sdk/include/a.h", "2");
    assert_eq!(built(), "12");
}

/// `t` exits with `V + g()`. `V` is in `v.h`, which only `f.c` includes, and `g` is in `vendor/libg.a`.
fn with_c(build: &str, run: &str, rules: &str) -> Project {
    let suite = format!("build = ['sh', '-c', {build:?}]\n[[case]]\nname = 't'\nrun = ['{run}']");
    let project = Project::host_commands("", &suite);
    let common = "t: main.o f.o\n\tcc $^ -L$(VPATH)/vendor -lg -o t\n%.o: %.c\n\tcc $(MD) -c $< -o $@; printf $* >> $(VPATH)/../made\n";
    project.write("demo/Makefile", &format!("{common}{rules}"));
    project.write("demo/main.c", "int f(void), g(void);\nint main(void) { return f() + g(); }\n");
    project.write("demo/f.c", "#include \"v.h\"\nint f(void) { return V; }\n");
    shell(&project, &format!("mkdir demo/vendor; {}; {}", define(0), archive(0)));
    project
}

fn define(value: u8) -> String {
    format!("echo '#define V {value}' > demo/v.h")
}

fn archive(value: u8) -> String {
    format!("echo 'int g(void) {{ return {value}; }}' | cc -xc -c - -o g.o; ar rc demo/vendor/libg.a g.o")
}

/// What was compiled after `edit`.
#[track_caller]
fn compiled(project: &Project, edit: &str, code: i32) -> String {
    shell(project, &format!(": > made; {edit}"));
    project.run("", code);
    project.read("made")
}

#[test]
fn a_folder_is_kept_only_if_dependency_files_prove_the_build() {
    // The files are reached through a link, as in `BUILD`.
    let build = r#"cd "{build}"; ln -sfn "{suite}" ../s; make -f ../s/Makefile VPATH=../s"#;
    for (rules, made) in [("", "mainf"), ("MD = -MMD", "mainmainf"), ("MD = -MMD\n-include *.d", "f")] {
        let project = with_c(build, "{build}/t", rules);
        // Dependency files name `../s/f.c`, which must also be found from the suite's folder.
        shell(&project, "ln -s demo s");
        assert_eq!(compiled(&project, ":", 0), "mainf");
        let also = if made == "f" { ":" } else { "echo >> demo/main.c" };
        assert_eq!(compiled(&project, &format!("{}; {also}", define(1)), 1), made);
        if made == "f" {
            assert_eq!(compiled(&project, &define(0), 0), "f");
            assert_eq!(compiled(&project, ":", 0), "");
            assert_eq!(compiled(&project, &archive(1), 1), "mainf");
        }
    }
}

#[test]
fn a_program_that_no_dependency_file_covers_is_built_anew() {
    let build = r#"cd "{build}"; ln -sfn "{suite}" ../s; make -f ../s/Makefile VPATH=../s t direct"#;
    let rules = "MD = -MMD\n-include *.d\ndirect: main.c f.c\n\tcc $^ -L$(VPATH)/vendor -lg -o $@";
    let project = with_c(build, "{build}/direct", rules);
    shell(&project, "ln -s demo s");
    compiled(&project, ":", 0);
    assert_eq!(compiled(&project, &define(1), 1), "fmainf");
}

#[test]
fn what_steps_build_beside_the_sources_is_replaced() {
    let project = with_c("make VPATH=.", "./t", "");
    assert_eq!([compiled(&project, ":", 0), compiled(&project, ":", 0)], ["mainf", ""]);
    assert_eq!(compiled(&project, &define(1), 1), "mainf");
    assert_eq!(compiled(&project, ":", 1), "");
}

#[test]
fn what_was_built_by_hand_beside_the_sources_is_replaced() {
    let project = with_c("make VPATH=.", "./t", "");
    // No rule names the header, so make alone would keep the program that passes.
    assert_eq!(compiled(&project, &format!("make -C demo VPATH=.; : > made; {}", define(1)), 1), "mainf");
}

#[test]
fn a_build_beside_the_sources_follows_variables_that_change_back() {
    let project = with_c("make VPATH=.", "./t", "");
    project.write("demo/v.h", "");
    for value in [1, 0, 1] {
        finish(
            project
                .command("run")
                .env("MD", format!("-DV={value}"))
                .env("CFLAGS", format!("-O{value}"))
                .spawn()
                .unwrap(),
            value,
        );
    }
}

#[test]
fn stamp_files_archives_and_hidden_objects_in_another_folder_are_replaced() {
    let project =
        Project::host_commands("", "build = 'make -C ../src'\n[[case]]\nname = 't'\nrun = '../src/t'");
    let rules =
        "done: f.a\n\tcc f.a -o t; touch $@\nf.a: .o/f.o\n\tar rc $@ $<\n.o/f.o: f.c\n\tcc -c $< -o $@\n";
    project.write("src/Makefile", rules);
    project.write("src/f.c", "#include \"v.h\"\nint main(void) { return V; }\n");
    for value in [0, 1] {
        shell(&project, &format!("mkdir -p src/.o; echo '#define V {value}' > src/v.h"));
        project.run("", value);
    }
}

#[test]
fn steps_without_rules_leave_the_dates_of_other_programs_alone() {
    let project = Project::host_commands("", &("build = 'true'\n".to_owned() + &script("c", "true")));
    shell(&project, "cp /bin/true demo/tool; touch -r demo/tool before");
    project.run("", 0);
    shell(&project, "test ! demo/tool -ot before");
}

#[test]
fn a_cmake_folder_outside_the_build_folder_is_refused() {
    for build in ["cmake -S . -B ../own", "sh build.sh"] {
        let project = Project::host_commands("", &format!("build = '{build}'\n{}", script("c", "true")));
        project.write("demo/CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n");
        project.write("demo/build.sh", "cmake -B own");
        for _ in 0..2 {
            assert_has(&project.run("", 1).printed, "own, a CMake folder");
        }
        // One that the steps leave alone is the user's own affair.
        project.write("demo/suite.toml", &project.read("demo/suite.toml").replace(build, "cmake -B {build}"));
        project.run("", 0);
    }
}

#[test]
fn builds_that_would_overwrite_each_others_programs_are_refused() {
    let project = with_c("make VPATH=.", "./t", "");
    project.run("", 0);
    let matrix = project.read("matrix.toml").replace(r#"["gfx942"]"#, "['gfx942', 'gfx90a']");
    project.write("matrix.toml", &matrix);
    let run = project.run("--jobs 1", 1);
    assert_eq!(run.column("verdict"), ["build-error"; 2]);
    assert_has(&run.printed, "which another build of this run would replace");
    project.run("--target gfx942", 0);
}

#[test]
fn a_program_beside_the_sources_that_the_steps_do_not_make_again_is_refused() {
    let project = with_c("make VPATH=.", "./t", "");
    project.run("", 0);
    project.write("demo/Makefile", "all:\n");
    assert_has(&project.run("", 1).printed, "have not made it again");
}

#[test]
fn a_library_that_builds_in_its_checkout_serves_one_target_at_a_time() {
    let matrix =
        "[library.x.v]\ngit = 'x'\nrev = 'HEAD'\nbuild = [['make', 'T={wave}'], ['cp', 't', '{prefix}']]";
    let suite = "library = 'x'\n".to_owned() + &script("c", "\"{prefix}/t\"; test $? = {wave}");
    let project = Project::commands(&["gfx942", "gfx1100"], matrix, &suite);
    project.write("x/Makefile", "t:\n\techo 'int main(void) { return $(T); }' | cc -xc - -o t\n");
    shell(&project, &format!("cd x; {COMMIT}"));
    for target in ["gfx942", "gfx1100"] {
        assert_eq!(project.run(&format!("--target {target}"), 3).column("verdict"), ["pass"]);
    }
    assert_eq!(project.run("--jobs 1", 1).column("verdict"), ["build-error"; 2]);
}

#[test]
fn what_a_build_reads_without_naming_it_is_watched() {
    let suite = "inputs = 'build.sh'\nbuild = 'sh build.sh'\n".to_owned()
        + &script("c", "cat \"{build}/all\"; false");
    let project = Project::host_commands("", &suite);
    let build = ". ./settings; echo $A $(cat ../common/b.h \"$(dirname \"$PWD\")\"/far/c.h link) > \"$GFXMATRIX_BUILD/all\"";
    project.write("demo/build.sh", build);
    let first =
        "mkdir common far; echo A=0 > demo/settings; echo 0 | tee common/b.h far/c.h zero; echo 4 > four
        touch -r zero zero four; ln -s ../zero demo/link; echo common > .gitignore; git init -q";
    for (edit, seen) in [
        (first, "0 0 0 0"),
        ("echo A=1 > demo/settings", "1 0 0 0"),
        ("echo 2 > common/b.h", "1 2 0 0"),
        ("echo 3 > far/c.h", "1 2 3 0"),
        ("ln -sf ../four demo/link", "1 2 3 4"),
    ] {
        assert_eq!(after(&project, edit)[0], seen);
    }
    assert_eq!(project.run("", 1).compilations(), 0);
}

#[test]
fn what_the_rules_take_from_outside_the_project_is_watched() {
    let far = tempfile::tempdir().unwrap();
    let (sdk, make) =
        (far.path().display(), r#"cd "{build}"; ln -sf "{suite}/t.c"; make -f "{suite}/rules.mk""#);
    let rules =
        format!("SDK = {sdk}\nW ?= 0\nt: t.c\n\tcc -DW=$(W) t.c -I$(SDK)/include -L$(SDK)/lib -lg -o t");
    let lists = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(t t.c)\n\
         set(W 0$ENV{{W}} CACHE STRING \"\")\nadd_compile_definitions(W=${{W}})\n\
         include_directories(SYSTEM {sdk}/include)\nfind_library(G g HINTS {sdk}/lib)\ntarget_link_libraries(t ${{G}})"
    );
    let cmake = r#"cmake -DCMAKE_C_COMPILER_FORCED=1 -B "{build}" && cmake --build "{build}""#;
    for (build, name, text) in [(make, "rules.mk", rules), (cmake, "CMakeLists.txt", lists)] {
        let case = script("c", "\"{build}/t\"; echo gave $?; false");
        let project =
            Project::host_commands("", &format!("inputs = 't.c'\nbuild = ['sh', '-c', {build:?}]\n{case}"));
        project.write(&format!("demo/{name}"), &text);
        project.write("demo/t.c", "#include <v.h>\nint g(void);\nint main(void) { return g() + V + W; }");
        let install = |value| {
            format!(
                "echo 'int g(void) {{ return {value}; }}' | cc -xc -c - -o g.o; ar rc lib/libg.a g.o
                 touch -d 2020-01-01 lib/* ?/*"
            )
        };
        let first =
            "mkdir -p lib 0 2; for v in 0 2; do echo \"#define V $v\" > $v/v.h; done; ln -sfn 0 include";
        let edits = [format!("{first}; {}", install(0)), install(1), "ln -sfn 2 include".to_owned()];
        for (edit, (sum, differing)) in edits.iter().zip([(0, ""), (1, "libg.a"), (3, "include")]) {
            shell(&project, &format!("cd {sdk}; {edit}"));
            if sum > 0 {
                let refusal = project.call(&format!("run --out out{} --resume", sum / 2), 2);
                assert_has(&refusal, differing);
            }
            assert_has(&project.call(&format!("run --out out{sum}"), 1), &format!("gave {sum}"));
        }
        assert_eq!(project.run("", 1).compilations(), 0);
        assert_has(&finish(project.command("run").env("W", "4").spawn().unwrap(), 1), "gave 7");
    }
}

#[test]
fn what_the_steps_find_by_asking_other_programs_is_watched() {
    let far = tempfile::tempdir().unwrap();
    let case = script("c", "\"{build}/t\"; echo gave $?; false");
    let project = Project::host_commands("", &format!("inputs = 't.c'\nbuild = 'make -s'\n{case}"));
    project.write("demo/Makefile", "all:\n\tcc t.c $(shell sdk-config) -o \"$$GFXMATRIX_BUILD/t\"");
    project.write("demo/t.c", "#include <v.h>\nint main(void) { return V + W + X; }");
    let sdk = far.path().display();
    let call = |line: &str, code| {
        let path = format!("{sdk}/new:{sdk}/bin:{}", std::env::var("PATH").unwrap());
        finish(project.command(line).env("PATH", path).spawn().unwrap(), code)
    };
    let tool = |file: &str, value| {
        let flags = format!("-I{sdk}/first -I{sdk}/second -DW={value} -DX=$(cat {sdk}/x)");
        format!("printf '#!/bin/sh\\necho {flags}' > {file}; chmod +x {file}")
    };
    let first = format!(
        "mkdir bin new first second; echo '#define V 0' > second/v.h; echo 0 > x; {}",
        tool("bin/sdk-config", 0)
    );
    let edits = [
        (first, 0, ""),
        ("echo '#define V 1' > second/v.h".to_owned(), 1, "second/v.h"),
        ("echo 2 > x".to_owned(), 3, "/x"),
        (tool("bin/sdk-config", 4), 7, "sdk-config"),
        (tool("new/sdk-config", 8), 11, "sdk-config"),
        ("echo '#define V 2' > first/v.h".to_owned(), 12, "first/v.h"),
    ];
    for (at, (edit, sum, differing)) in edits.iter().enumerate() {
        shell(&project, &format!("cd {sdk}; {edit}; touch -d 2020-01-01 x */*"));
        if at > 0 {
            assert_has(
                &call(&format!("run --out out{} --resume", at - 1), 2),
                &format!("{differing} differs"),
            );
        }
        assert_has(&call(&format!("run --out out{at}"), 1), &format!("gave {sum}"));
    }
    call("run --out again", 1);
    assert_eq!(project.stored("again").compilations(), 0);
}

#[test]
fn what_a_generator_lists_probes_or_asks_git_for_is_watched() {
    let case = script("c", "echo gave $(cat \"{build}/out\"); false");
    let project = Project::host_commands("", &format!("inputs = 'make.sh'\nbuild = 'sh make.sh'\n{case}"));
    let make = "exec > \"$GFXMATRIX_BUILD/out\"; git describe --tags; cd ..; cd data
                cat *.txt; env -i cat hidden; if [ -f extra ]; then echo e; fi";
    project.write("demo/make.sh", make);
    let commit = "git add demo; git commit -q --allow-empty -m next; git tag";
    shell(
        &project,
        &format!("mkdir data; echo a > data/a.txt; echo h > data/hidden; git init -q; {commit} v1"),
    );
    for (edit, gave, builds) in [
        (":", "v1 a h", 1),
        ("echo > data/notes.md; git status", "v1 a h", 0),
        ("echo b > data/b.txt", "v1 a b h", 1),
        ("echo i > data/hidden", "v1 a b i", 1),
        (": > data/extra", "v1 a b i e", 1),
        (&format!("{commit} v2"), "v2 a b i e", 1),
    ] {
        shell(&project, edit);
        let run = project.run("", 1);
        assert_has(&run.printed, &format!("gave {gave}"));
        assert_eq!(run.compilations(), builds, "{edit}");
    }
}

#[test]
fn a_variable_that_any_of_the_steps_scripts_uses_is_watched() {
    let suite = format!("inputs = '.'\nbuild = 'sh build'\n{}", script("c", "cat \"{build}/v\"; false"));
    let project = Project::host_commands("", &suite);
    project.write("demo/build", ": $CI_JOB_ID; echo gave $A $(sh inner.sh) > \"$GFXMATRIX_BUILD/v\"");
    project.write("demo/inner.sh", "echo $B; python3 tool.py");
    project.write("demo/tool.py", "import part");
    project.write("demo/part.py", "import os; print(os.environ.get('C', ''))");
    project.write("demo/unused.sh", "echo $D");
    let call = |line: &str, name, code| finish(project.command(line).env(name, name).spawn().unwrap(), code);
    for name in ["A", "B", "C"] {
        let resume = format!("run --out {name} --resume");
        project.call(&resume, 1);
        assert_has(&call(&resume, name, 2), &format!("${name} differs"));
        ["D", "CI_JOB_ID"].iter().for_each(|other| _ = call(&resume, other, 1));
        assert_has(&call("run", name, 1), &format!("gave {name}"));
    }
}

const COMMIT: &str = "git init -q; git add .; git commit -qm one";

/// Its case does what `../act` says, as a user might while it runs.
fn acting() -> Project {
    let project = Project::host_commands("bundle = 'act'", &script("c", "sh ../act"));
    shell(&project, &format!("echo act > .gitignore; : > act; echo 1 > demo/expected.log; {COMMIT}"));
    project
}

#[test]
fn the_gate_notices_what_was_edited_during_a_run() {
    let project = acting();
    project.write(
        "act",
        "echo 2 > expected.log; touch -d 2020-01-01 expected.log; git checkout -q expected.log",
    );
    project.call("run --out plain", 0);
    project.call("run --out resumed --resume", 0);
    project.call("run --out resumed --resume", 0);
    project.call("merge --out merged plain", 0);
    for run in ["plain", "resumed", "merged"] {
        assert_has(&project.call(&format!("gate {run} --revision HEAD"), 1), "was edited");
    }
    project.write("act", "echo true > helper.sh");
    project.run("", 0);
    project.write("act", "sh helper.sh");
    assert_has(
        &project.call(&format!("gate {} --revision HEAD", project.run("", 0).folder), 1),
        "was edited",
    );
}

#[test]
fn the_gate_notices_an_edit_that_was_undone_in_a_killed_run() {
    for (edit, code) in [(":", 0), ("echo 2 > demo/expected.log; git checkout -q demo", 1)] {
        let project = acting();
        project.call("run --out out", 0);
        // A kill leaves the journal without its last line.
        shell(&project, &format!("sed -i '$d' out/journal.jsonl; {edit}"));
        project.call("run --out out --resume", 0);
        project.call("gate out --revision HEAD", code);
    }
}

#[test]
fn a_tracked_log_is_a_source_but_what_runs_keep_rewriting_is_not() {
    let project = acting();
    shell(&project, "echo old > demo/perf.csv; echo 'echo $$ > perf.csv' > act");
    project.call("run --out first", 0);
    assert_has(&project.call("run --out first --resume", 2), "perf.csv differs");
    let (path, program) = (&project.search_path, env!("CARGO_BIN_EXE_gfxmatrix"));
    shell(&project, &format!("PATH='{path}' '{program}' run --out out 2>&1 | cat | tee demo/console.txt"));
    project.call("build --bundle demo/bundle", 0);
    shell(&project, "tar cf demo/bundle.tar demo/bundle/bundle.json");
    project.call("run --out out --resume", 0);
    project.call(&format!("gate {} --revision HEAD", project.run("", 0).folder), 0);
    project.write("demo/expected.log", "2");
    assert_has(&project.call("run --out out --resume", 2), "expected.log differs");
}

#[test]
fn a_file_that_appeared_during_a_run_is_a_source_once_a_run_reads_it() {
    let project = acting();
    let gate = |act, code| {
        project.write("act", act);
        let run = project.run("", 0).folder;
        project.call(&format!("gate {run} --revision HEAD"), code);
        run
    };
    gate("echo 1 > data", 0);
    gate(":", 0);
    gate("echo 2 > data; cat data", 0);
    gate("cat data", 1);
    project.call("build --bundle bundle", 0);
    project.call(&format!("gate {} --revision HEAD", project.run("--bundle bundle", 0).folder), 1);
    let edited = gate("cat data; echo 3 > data", 1);
    assert_has(&project.call(&format!("run --out {edited} --resume"), 2), "data differs");
}

#[test]
fn untracked_data_anywhere_in_the_repository_is_a_source_once_a_run_reads_it() {
    let project = acting();
    shell(&project, &format!("mkdir far; : > far/a.txt; {COMMIT}; echo 1 | tee far/data far/notes"));
    project.call("run --out unread", 0);
    project.call("gate unread --revision HEAD", 0);
    project.write("act", "cat ../far/data");
    project.call("run --out out", 0);
    assert_has(&project.call("gate out --revision HEAD", 1), "was edited");
    project.write("far/notes", "2");
    project.call("run --out out --resume", 0);
    project.write("far/b.txt", "1");
    assert_has(&project.call("run --out out --resume", 2), "far/b.txt differs");
    for edit in ["echo 2 > far/data", "rm far/data"] {
        shell(&project, edit);
        assert_has(&project.call("run --out out --resume", 2), "far/data differs");
    }
}

#[test]
fn a_source_that_runs_read_stays_one_however_often_it_is_edited_meanwhile() {
    let project = acting();
    shell(&project, "echo old > demo/data; echo 'cat data; echo $$ > data' > act");
    for run in ["first", "second"] {
        project.call(&format!("run --out {run}"), 0);
        assert_has(&project.call(&format!("run --out {run} --resume"), 2), "data differs");
    }
}

#[test]
fn the_gate_notices_code_that_a_bundle_took_from_an_earlier_run() {
    let project = acting();
    project.write("act", "echo true > helper.sh");
    project.run("", 0);
    project.write("act", ":");
    project.call("build --bundle bundle", 0);
    project.run("--bundle bundle", 0);
    assert_has(&project.call("gate run-1 --revision HEAD", 1), "was edited");
}

#[test]
fn the_gate_notices_data_that_a_bundle_took_from_an_earlier_run() {
    for (act, code) in [("echo 1 > data", 1), ("echo 1 > run.log; cp /bin/true .", 0)] {
        let project = acting();
        project.write("act", act);
        project.run("", 0);
        project.call("build --bundle bundle", 0);
        project.run("--bundle bundle", 0);
        project.call("gate run-1 --revision HEAD", code);
    }
}
