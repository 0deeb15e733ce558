//! `--shard`, `merge` and `plan`.

use std::fs;

use serde_json::{Value, json};

use super::{counting, ran, with_gtest};
use crate::project::{Project, assert_has, finish};

const FIELDS: [&str; 4] = ["case", "target", "verdict", "evidence"];

fn project(body: &str) -> Project {
    let floors = "[target.gfx942]\nevidence = 'compiled'\n[target.gfx1100]\nevidence = 'compiled'";
    Project::commands(&["gfx942", "gfx1100"], floors, &counting(5, body))
}

fn run_shards(project: &Project, count: usize, flags: &str) {
    for index in 1..=count {
        project.call(&format!("run --shard {index}/{count} --out s{index} {flags}"), 0);
    }
}

#[test]
fn merged_shards_equal_one_run_and_need_no_matrix() {
    let project = project("[ $0 != 3 ]");
    let whole = project.run("", 1);
    for (index, code) in [(1, 1), (2, 0), (3, 1)] {
        project.call(&format!("run --shard {index}/3 --out s{index}"), code);
    }
    assert_eq!(project.stored("s2").rows(&["case", "target"]), ["1 gfx942", "4 gfx942", "2 gfx1100"]);
    assert_eq!(project.stored("s2").json["run"]["shard"], json!({ "index": 2, "count": 3 }));
    fs::remove_file(project.path("matrix.toml")).unwrap();
    project.call("merge --out all s3 s1 s2", 1);
    fs::remove_dir_all(project.path("s1")).unwrap();
    project.call("report all", 1);
    let merged = project.stored("all");
    assert_eq!(merged.rows(&FIELDS), whole.rows(&FIELDS));
    assert!(merged.json["run"]["shard"].is_null());
    assert_eq!(merged.json["builds"].as_array().unwrap().len(), 2);
    for (log, case) in merged.column("log").iter().zip(merged.column("case")) {
        assert_eq!(project.read(&format!("all/{log}")), format!("case {case}\n"));
    }
}

#[test]
fn a_missing_shard_is_a_gap_and_the_others_are_still_reported() {
    let project = project("");
    run_shards(&project, 3, "");
    project.write("broken/journal.jsonl", "{}\n");
    for (out, runs) in [("a", "s1 s3"), ("b", "s1 offline s3"), ("c", "s1 broken s3")] {
        assert_has(&project.call(&format!("merge --out {out} {runs}"), 3), "shard 2/3 is missing");
        let verdicts = project.stored(out).column("verdict").join(" ");
        assert_eq!(verdicts, "pass not-run pass pass not-run pass pass not-run pass pass");
    }
    assert_has(&project.call("merge --out d offline", 2), "holds no run");
}

#[test]
fn runs_that_overlap_or_differ_are_not_merged() {
    let project = project("");
    run_shards(&project, 2, "");
    project.call("run --shard 1/3 --out third", 0);
    project.call("run --shard 2/2 --seed 1 --out seeded", 0);
    project.write("demo/suite.toml", &(project.read("demo/suite.toml") + "# edited"));
    project.call("run --shard 2/2 --out edited", 0);
    for (runs, cause) in [
        ("s1 s2 s1", "overlap"),
        ("s1 s2 third", "overlap"),
        ("s1 seeded", "--seed is 0 and 1"),
        ("s1 edited", "demo/suite.toml differs"),
    ] {
        assert_has(&project.call(&format!("merge --out all {runs}"), 2), cause);
        assert!(!project.path("all").exists());
    }
    assert_has(&project.call("merge --out s1 s1 s2", 2), "already holds a run");
}

#[test]
fn shards_of_other_kernel_sources_are_not_merged() {
    let project = Project::new(&["gfx942", "gfx1100"], "", &crate::project::cases(&["correct"], 8));
    project.call("run --shard 1/2 --out s1", 0);
    project.write("demo/late/factor.h", "#define FACTOR 3 // edited\n");
    project.call("run --shard 2/2 --out s2", 0);
    assert_has(&project.call("merge --out all s1 s2", 2), "demo/late/factor.h differs");
}

#[test]
fn shards_share_a_programs_tests_and_lose_none_to_an_outer_layer_of_sharding() {
    let project = with_gtest("", "");
    for index in 1..=3 {
        let mut run = project.command(&format!("run --shard {index}/3 --out s{index}"));
        finish(run.env("GTEST_TOTAL_SHARDS", "8").env("GTEST_SHARD_INDEX", "1").spawn().unwrap(), 0);
        assert!(project.stored(&format!("s{index}")).results().len() < 10);
    }
    let tests: Vec<_> = (0..10).map(|n| format!("T.t{n}")).collect();
    assert_eq!(ran(&project), tests);
    project.call("merge --out all s1 s2 s3", 0);
    assert_eq!(project.stored("all").column("verdict"), ["pass"; 10]);
    assert_has(&project.call("merge --out some s1 s2", 3), "shard 3/3 is missing");
}

#[test]
fn a_program_that_cannot_list_its_tests_fails_once() {
    let project = with_gtest("", "");
    project.write("demo/unit.sh", "exit 1");
    (1..=2).for_each(|index| drop(project.call(&format!("run --shard {index}/2 --out s{index}"), 1)));
    project.call("merge --out all s1 s2", 1);
    assert_eq!(project.stored("all").rows(&["case", "verdict"]), ["unit fail"]);
}

#[test]
fn a_shard_may_be_empty_and_may_share_out_a_selection() {
    let project = project("");
    run_shards(&project, 3, "--case 4");
    assert!(project.stored("s3").results().is_empty());
    project.call("merge --out all s1 s2 s3", 0);
    assert_eq!(project.stored("all").json["run"]["selection"], json!({ "case": ["4"] }));
    for shard in ["0/2", "3/2", "1", "1/0", "a/b"] {
        assert_has(&project.call(&format!("list --shard {shard}"), 2), "write I/N");
    }
}

#[test]
fn filtered_runs_are_held_against_their_matrix() {
    let project = project("");
    for target in ["gfx942", "gfx1100"] {
        project.call(&format!("run --target {target} --out {target}"), 0);
    }
    project.call("merge --out all gfx942 gfx1100", 0);
    assert_eq!(project.stored("all").json["run"]["selection"], json!({}));
    assert_has(&project.call("merge --out half gfx942", 3), "no run covers this part of gfx1100");

    let project = with_gtest("", "");
    (0..2).for_each(|n| drop(project.call(&format!("run --case unit/T.t{n} --out t{n}"), 0)));
    assert_has(&project.call("merge --out all t0 t1", 3), "only some tests");
}

#[test]
fn only_a_gpu_shard_is_excused_its_canaries() {
    let matrix = "[library.own.fixed]\n[library.own.faulty]\ncanary = true\n\
                  [[expect]]\nlibrary = 'own@faulty'\nverdict = 'pass'\nreason = 'a test'";
    let project =
        Project::commands(&["gfx942", "gfx1100"], matrix, &format!("library = 'own'\n{}", counting(1, "")));
    project.call("run --shard 1/1 --shard-target gfx942 --device hardware --out gpu", 3);
    project.call("run --shard 1/2 --shard-target gfx1100 --out cpu", 3);
    project.call("merge --out all gpu cpu", 3);
    let rows = ["own@fixed gfx942 built", "own@fixed gfx1100 pass", "own@faulty gfx1100 not-run"];
    assert_eq!(project.stored("all").rows(&["library", "target", "verdict"]), rows);
}

#[test]
fn the_planned_jobs_cover_the_matrix() {
    let project = project("");
    let matrix: Value = serde_json::from_str(&project.call("plan --gpu 'gfx9*' --shards 2", 0)).unwrap();
    let mut names = Vec::new();
    for job in matrix["include"].as_array().unwrap() {
        let [name, runner, shard, targets, device] =
            ["name", "runner", "shard", "targets", "device"].map(|key| job[key].as_str().unwrap());
        assert_eq!(
            [runner, device],
            if targets == "gfx942" { ["gfx942", "gpu"] } else { ["cpu", "emulator"] }
        );
        // This host has no GPU.
        project
            .call(&format!("run --shard {shard} --shard-target {targets} --device emulator --out {name}"), 0);
        names.push(name);
    }
    assert_eq!(names, ["gfx942-1", "gfx942-2", "cpu-1", "cpu-2"]);
    project.call(&format!("merge --out all {}", names.join(" ")), 0);
    assert_eq!(project.stored("all").results().len(), 10);
    assert_has(&project.call("merge --out cpu cpu-1 cpu-2", 3), "no run covers this part of gfx942");

    let gitlab = "\
.gfxmatrix-jobs:
  parallel:
    matrix:
      - JOB_NAME: \"cpu-1\"
        JOB_RUNNER: \"cpu\"
        JOB_SHARD: \"1/1\"
        JOB_TARGETS: \"gfx942,gfx1100\"
        JOB_DEVICE: \"emulator\"
";
    assert_eq!(project.call("plan --format gitlab", 0), gitlab);
    assert_has(&project.call("plan --gpu gfx943", 2), "no target matches");
}

#[test]
fn many_targets_do_not_make_a_gitlab_job_name_too_long() {
    let processors = ["gfx906", "gfx908", "gfx90a", "gfx942", "gfx950"];
    let modes = ["sramecc+:xnack+", "sramecc+:xnack-", "sramecc-:xnack+"];
    let targets = processors.map(|processor| modes.map(|mode| format!("{processor}:{mode}"))).concat();
    let project =
        Project::commands(&Vec::from_iter(targets.iter().map(String::as_str)), "", &counting(1, ""));
    let printed = project.call("plan --format gitlab", 0);
    let (variables, matrix) = printed.split_once("parallel:").unwrap();
    assert_has(variables, &format!("variables: {}", json!({ "JOB_TARGETS_CPU": targets.join(",") })));
    assert_has(matrix, "JOB_TARGETS: \"$JOB_TARGETS_CPU\"");
    assert!(matrix.len() < 255, "{matrix}");
}

#[test]
fn a_bundle_with_times_balances_its_shards() {
    let project = with_gtest("", &counting(4, ""));
    project.call("run --out timed", 0);
    // Case 2 takes as long as the test t7 does, and as all the rest together.
    let slow = |(number, line): (usize, &str)| {
        let mut event: serde_json::Value = serde_json::from_str(line).unwrap();
        if let Some(result) = event.get_mut("result").filter(|_| number > 0) {
            let is_slow = [3, 12].contains(&result["cell"].as_u64().unwrap());
            result["outcome"]["seconds"] = if is_slow { 12.0 } else { 1.0 }.into();
        }
        format!("{event}\n")
    };
    let journal = String::from_iter(project.read("timed/journal.jsonl").lines().enumerate().map(slow));
    project.write("timed/journal.jsonl", &journal);
    let summary = project.call("report timed", 0);
    assert_has(&summary, "12.0 s  demo unit/T.t7 on gfx942");
    assert!(!summary.contains(" 1.0 s  "), "{summary}");
    project.write("demo/unit.sh", &project.read("demo/unit.sh").replace(" 9;", " 9 new;"));
    project.call("build --bundle even --times timed", 0);
    let shards = [1, 2, 3].map(|index| project.run(&format!("--bundle even --shard {index}/3"), 0));
    let known =
        |run: &crate::project::Run| run.column("case").into_iter().filter(|it| !it.ends_with("new")).count();
    assert_eq!(shards.each_ref().map(known), [1, 1, 12]);
    project.call("merge --out all run-0 run-1 run-2", 0);
    assert_eq!(project.stored("all").results().len(), 15);

    // Shards that were dealt otherwise need not overlap, and may still leave a test out.
    let journal = project.read("run-2/journal.jsonl").replace(r#""balance":""#, r#""balance":"other"#);
    project.write("run-2/journal.jsonl", &journal);
    assert_has(&project.call("merge --out mixed run-0 run-1 run-2", 3), "balanced by different times");
}
