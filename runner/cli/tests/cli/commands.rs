//! Command suites: builds, placeholders, exit codes and result files.

use crate::project::{Project, assert_has, finish, script, wait_for};

#[test]
fn exit_codes_give_verdicts_and_need_no_compiler() {
    let cases = [
        script("yes", "true"),
        script("no", "echo why; exit 3"),
        script("skip", "exit 77"),
        script("dies", "kill -SEGV $$"),
    ];
    let project = Project::host_commands("", &(cases.concat() + "[[case]]\nname = 'gone'\nrun = './gone'"));
    std::fs::create_dir(project.path("bin")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", project.path("bin/sh")).unwrap();
    finish(
        project
            .command("run --out out")
            .env("PATH", project.path("bin"))
            .env("ROCM_PATH", "/none")
            .spawn()
            .unwrap(),
        1,
    );
    let run = project.stored("out");
    assert_eq!(run.column("verdict"), ["pass", "fail", "skip", "crash", "fail"]);
    assert_eq!(run.column("evidence"), ["compiled"; 5]);
    assert_eq!(run.column("message")[1], "exit code 3\nwhy");
}

#[test]
fn placeholders_and_variables_describe_the_cell() {
    let suite =
        "env = { A = '{processor}' }\nbuild = ['sh', '-c', 'echo $GFXMATRIX_TARGET > \"{build}/made\"']\n"
            .to_owned()
            + &script(
                "c-{n}",
                "echo {n} {arch} {wave} $A ${B} $(cat \"{build}/made\") $(ls \"{work}\") $(ls); exit 1",
            )
            + "n = 7\nenv = { B = 2 }";
    let run = Project::commands(&["gfx942:xnack-", "gfx1100:wave64"], "", &suite).run("", 1);
    let said: Vec<_> = run.column("message").iter().map(|message| message.lines().last().unwrap()).collect();
    assert_eq!(
        said,
        [
            "7 gfx942:xnack- 64 gfx942 2 gfx942:xnack- suite.toml",
            "7 gfx1100 64 gfx1100 2 gfx1100:wave64 suite.toml"
        ]
    );
}

#[test]
fn steps_are_spared_while_their_inputs_stay_the_same() {
    let suite = "inputs = 'source'\nbuild = [['sh', 'source'], ['sh', '-c', 'echo >> ../builds']]\n";
    let project = Project::host_commands("", &(suite.to_owned() + &script("c", "true")));
    project.write("demo/source", "true");
    assert_eq!([0, 0].map(|code| project.run("", code).compilations()), [1, 0]);
    project.write("demo/source", "echo 'x.c:1: error: broken'; false");
    assert_eq!(project.run("", 1).rows(&["verdict", "message"]), ["build-error x.c:1: error: broken"]);
    project.write("demo/source", "true");
    project.run("", 0);
    assert_eq!(project.read("builds"), "\n\n");
}

#[test]
fn runs_at_the_same_time_do_not_share_a_build_folder() {
    let build = r#"build = ['sh', '-c', 'echo $WHO > "{build}/owner"']"#;
    let case = r#"touch $WHO; until test -f second; do sleep 0.02; done; test $(cat "{build}/owner") = $WHO"#;
    let project = Project::host_commands("timeout = '5m'", &format!("{build}\n{}", script("c", case)));
    let start = |who| project.command("run").env("WHO", who).spawn().unwrap();
    let first = start("first");
    wait_for(|| project.path("demo/first").exists().then_some(()));
    finish(start("second"), 0);
    finish(first, 0);
}

#[test]
fn mistakes_in_a_case_are_named() {
    for (keys, message) in [
        ("run = 'a {wrok}'", "did you mean `work`"),
        ("run = 'a'\ntimeuot = 1", "did you mean `timeout`"),
        ("run = []", "names no program"),
        ("", "nothing to run"),
        ("run = 'a'\ngtest = 'b'", "cannot go together"),
        ("gtest = 'a'\n[case.hardware]\nlabels = 'b'", "goes only with `ctest`"),
        ("run = 'a'\nscene = 'surfles'\ncount = 1", "did you mean `surfels`"),
    ] {
        assert_has(
            &Project::host_commands("", &format!("[[case]]\nname = 'c'\n{keys}")).call("list", 2),
            message,
        );
    }
}

#[test]
fn a_case_may_be_kept_off_the_emulator() {
    let cases = script("small", "true") + &script("large", "false") + "emulator = { skip = 'too slow' }";
    assert_eq!(Project::host_commands("", &cases).run("", 0).column("verdict"), ["pass", "skip"]);
}

#[test]
fn a_lock_holds_across_targets() {
    let case = script("c", "mkdir held && sleep 0.2 && rmdir held") + "locks = 'port'";
    let run = Project::commands(&["gfx90a", "gfx942", "gfx1100"], "", &case).run("--jobs 3", 3);
    assert_eq!(run.column("verdict"), ["pass"; 3]);
}

#[test]
fn a_scene_file_shrinks_to_what_matters() {
    let case = script("c", "test $(grep -c ^f \"{scene}\") -lt 3")
        + "scene = 'surfels'\ncount = 20\nenv = { A = 1 }";
    let project = Project::host_commands("", &case);
    let run = project.run("", 1);
    assert_has(&project.call(&format!("shrink {}", run.folder), 0), "Shrank 20 triangles to 3 triangles");
    assert_eq!(project.run("", 1).rows(&["case", "verdict"]), ["c fail", "shrunk/c fail"]);
}

fn with_result_file(contents: &str, code: i32) -> Project {
    let case =
        script("c", &format!("cp file \"{{work}}/out.xml\"; exit {code}")) + "junit = '{work}/out.xml'";
    let project = Project::host_commands("", &case);
    project.write("demo/file", contents);
    project
}

#[test]
fn exit_code_and_result_file_must_agree() {
    let passing = "<testsuite><testcase classname='k' name='t'/></testsuite>";
    let failing = "<testsuite><testcase name='t'><failure message='no'/></testcase></testsuite>";
    assert_eq!(with_result_file(passing, 0).run("", 0).rows(&["case", "verdict"]), ["c/k.t pass"]);
    assert_eq!(with_result_file(failing, 1).run("", 1).rows(&["case", "message"]), ["c/t no"]);
    for (file, code, message) in [
        (passing, 1, "has no failure: the two disagree"),
        (failing, 0, "has this failure: the two disagree"),
        ("<testsuite/>", 0, "it holds no tests"),
        (&passing[..45], 0, "it ends before"),
    ] {
        assert_has(&with_result_file(file, code).run("", 1).printed, message);
    }
}

#[test]
fn an_old_result_file_does_not_count() {
    let project = Project::host_commands("", &(script("c", "true") + "junit = 'old.xml'"));
    project.write("demo/old.xml", "<testcase name='t'/>");
    assert_has(&project.run("", 1).printed, "the command did not write it");
}

#[test]
#[ignore = "needs GFXMATRIX_SAMPLES"]
fn other_tools_result_files_are_read() {
    let folder = gfxmatrix_testing::sample("junit");
    for (name, counts) in [
        ("gtest-old-a", [1, 2, 1]),
        ("pytest-fail", [3, 1, 1]),
        ("multiresult", [1, 2, 1]),
        ("catch2", [0, 1, 0]),
        ("nextest", [2, 1, 0]),
        ("ctest", [2, 3, 2]),
    ] {
        let file = std::fs::read_to_string(folder.join(name).with_extension("xml")).unwrap();
        let run = with_result_file(&file, 1).run("", 1);
        let count = |verdict| run.column("verdict").into_iter().filter(|found| *found == verdict).count();
        assert_eq!(["pass", "fail", "skip"].map(count), counts, "{name}");
    }
}
