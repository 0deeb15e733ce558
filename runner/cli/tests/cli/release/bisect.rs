//! `bisect`, on generated repositories.

use serde_json::Value;

use super::{json, shell};
use crate::project::{Project, assert_has, script};

const UNBUILDABLE: usize = 15;
const GROUP_MASK: usize = 18;
const UNALIGNED: usize = 7;

fn suspects(answer: &Value) -> Vec<&str> {
    let subjects =
        answer["suspects"].as_array().unwrap().iter().map(|it| it["description"].as_str().unwrap());
    subjects.map(|text| text.split(" (").next().unwrap()).collect()
}

/// The bundled libraries as a repository of 30 commits, checked out with work in progress.
fn with_thirty_commits() -> Project {
    let project = Project::empty();
    project.call("init", 0);
    let steps = format!(
        "mkdir lib; cp -r suites/bvh/library/* suites/stream-k/library/* lib; cd lib; git init -q
         for n in $(seq 30); do
             case $n in
                 {UNALIGNED}) cp -r ../suites/stream-k/canaries/unaligned/* .;;
                 {UNBUILDABLE}) sed -i '1i #error half-finished' bvh/types.h stream_k/tile.h;;
                 {}) sed -i 1d bvh/types.h stream_k/tile.h;;
                 {GROUP_MASK}) cp -r ../suites/bvh/canaries/group-mask/* .;;
             esac
             echo \"// step $n\" | tee -a bvh/types.h >> stream_k/tile.h
             git add .; git commit -qm \"step $n\"
         done
         echo '#error not committed' >> bvh/types.h; echo notes > untracked",
        UNBUILDABLE + 1
    );
    shell(&project, &steps);
    // Without its finding, the stale read fails only under the schedules that give a wrong sum.
    let libraries = "checks.stale-read = 'warning'\n[library.bvh.dev]\ngit = 'lib'\nrev = 'HEAD'\n[library.stream-k.dev]\npath = 'lib'";
    project.write(
        "matrix.toml",
        &format!("targets = 'gfx942'\nsuites = ['suites/bvh', 'suites/stream-k']\n{libraries}"),
    );
    project
}

#[test]
fn thirty_commits_give_up_the_group_mask_and_the_flaky_stream_k_fault() {
    let project = with_thirty_commits();
    let state =
        || shell(&project, "find lib -type f -exec cksum {} + | sort; find lib -printf '%p %T@\\n' | sort");
    let before = state();
    let find = |cell: &str, culprit: usize| {
        let answer = json(&project, &format!("bisect --device emulator --good HEAD~29 {cell}"), 0);
        assert_eq!(suspects(&answer), [format!("step {culprit}")]);
        let skipped = answer["tried"].as_array().unwrap().iter().filter_map(|it| it["skipped"].as_str());
        assert_has(&String::from_iter(skipped), "half-finished");
        answer
    };
    let hang = find("--library bvh@dev --case lbvh/surfels-42", GROUP_MASK);
    assert_has(hang["suspects"][0]["failure"].as_str().unwrap(), "hang");

    let flaky = find("--library stream-k@dev --case linear/one-tile-3", UNALIGNED);
    let count = |revision: &Value, what: &str| revision[what].as_u64().unwrap();
    assert!(count(&flaky["suspects"][0], "failures") < count(&flaky["suspects"][0], "runs"));
    assert!(count(&flaky["last_good"], "runs") > count(&hang["last_good"], "runs"));
    assert!(flaky["miss"].as_f64().unwrap() <= 0.001);
    assert_eq!(state(), before);
}

/// The case exits with the library's `code`, which the shell function `step SUBJECT CODE` commits.
fn with_steps(version: &str, steps: &str) -> Project {
    let suite = "library = 'x'\n".to_owned() + &script("c", "exit $(cat \"{include}/code\")");
    let project = Project::host_commands(&format!("[library.x.dev]\n{version}"), &suite);
    let step = "step() { echo $2 > src/code; touch $1; git add .; git commit -qm $1; }";
    shell(&project, &format!("mkdir -p x/src; cd x; git init -qb main; {step}; {steps}"));
    project
}

#[test]
fn a_merge_is_entered_to_find_the_commit_on_its_branch() {
    let steps =
        "step a 0; git checkout -qb side; step b 0; step c 1; step d 1; git checkout -q main; step e 0
                 git merge -q side -m merge; step f 1";
    let project = with_steps("include = 'x/src'", steps);
    assert_eq!(suspects(&json(&project, "bisect --out kept", 0)), ["c"]);
    assert_has(&shell(&project, "ls kept/01-*-1"), "journal.jsonl");
}

#[test]
fn what_cannot_be_decided_is_not_guessed() {
    let project =
        with_steps("path = 'x/src'", "step a 0; step b 0; step c 77; step d 1; step e 1; step f 77");
    assert_eq!(suspects(&json(&project, "bisect --bad HEAD~", 3)), ["c", "d"]);
    assert_has(&project.call("bisect", 3), "The bad end cannot be tested");
    assert_has(&project.call("bisect --good HEAD~2 --bad HEAD~", 1), "already fails at the good end");
    assert_has(&project.call("bisect --bad HEAD~4 --repeat 2", 1), "does not fail at the bad end");
    assert_has(&project.call("bisect --good HEAD --bad HEAD~", 2), "commits that the good end lacks");
    assert_has(&project.call("bisect --good nope", 2), "has no revision `nope`");
}

#[test]
fn listed_versions_are_searched_in_their_order() {
    let version = |(name, code): (&str, u8)| format!("[library.x.{name}]\nenv = {{ CODE = {code} }}\n");
    let versions =
        String::from_iter([("v9", 0), ("v10", 77), ("v11", 0), ("v12", 1), ("v13", 1)].map(version));
    let suite = "library = 'x'\n".to_owned() + &script("c", "exit $CODE") + &script("other", "true");
    let project = Project::host_commands(&versions, &suite);
    assert_has(&project.call("bisect", 2), "2 cells match");
    for ends in ["", "--good v10 --bad v12", "--good x@v9"] {
        assert_has(
            &project.call(&format!("bisect --case c {ends}"), 0),
            "version for c on gfx942 (compiled) is:\n  x@v12\n",
        );
    }
    assert_has(&project.call("bisect --case c --good HEAD", 2), "pick it with --library");
    assert_has(&project.call("bisect --case c --library x@v9", 2), "has no git history");
}

#[test]
fn one_test_of_a_command_is_followed_and_may_be_missing_at_first() {
    let body = "cp \"{include}/code\" \"{work}/out.xml\"; ! grep -q failure \"{work}/out.xml\"";
    let suite = "library = 'x'\n".to_owned() + &script("c", body) + "junit = '{work}/out.xml'";
    let file =
        |test: &str| format!("'<testsuite><testcase name=\"old\"><failure/></testcase>{test}</testsuite>'");
    let [absent, passing, failing] =
        ["", "<testcase name=\"t\"/>", "<testcase name=\"t\"><failure/></testcase>"].map(file);
    let project =
        with_steps("path = 'x/src'", &format!("step a {absent}; step b {passing}; step c {failing}"));
    project.write("demo/suite.toml", &format!("name = 'demo'\nkind = 'command'\n{suite}"));
    assert_has(&project.call("bisect", 2), "2 tests match");
    assert_eq!(suspects(&json(&project, "bisect --case 'c/*t'", 0)), ["c"]);
}

#[test]
fn a_commit_that_passes_without_running_a_kernel_is_skipped() {
    let project = with_steps("path = 'x/src'", "step a 0; step b 0; step c 1");
    project.write("matrix.toml", &project.read("matrix.toml").replace("'compiled'", "'emulated'"));
    assert_has(&project.call("bisect", 3), "it passes with compiled evidence, and gfx942 requires emulated");
}

#[test]
fn the_commit_that_cured_a_fault_is_found_too() {
    let steps =
        "step a 1; git checkout -qb side; step b 1; step c 0; step d 0; git checkout -q main; step e 1
                 git merge -q side -m merge; step f 1; step g 77; step h 0";
    let project = with_steps("path = 'x/src'", steps);
    let answer = json(&project, "bisect --fixed --repeat 1 --good HEAD~3", 0);
    assert_eq!(suspects(&answer), ["c"]);
    assert_has(answer["last_bad"]["description"].as_str().unwrap(), "b (");
    assert_eq!(suspects(&json(&project, "bisect --fixed --repeat 1 --bad HEAD~2", 3)), ["g", "h"]);
    assert_has(&project.call("bisect --fixed --repeat 1 --good HEAD~2", 1), "still fails at the good end");
    let versions =
        "[library.x.a]\ninclude = 'one'\n[library.x.b]\ninclude = 'x/src'\n[library.x.c]\ninherits = 'b'";
    project.write("one/code", "1");
    project.write(
        "matrix.toml",
        &project.read("matrix.toml").replace("[library.x.dev]\npath = 'x/src'", versions),
    );
    assert_has(
        &project.call("bisect --fixed --repeat 1", 0),
        "first good version for c on gfx942 (compiled) is:\n  x@b\n",
    );
}
