//! `gate`, from the matrix to the exit code. Its rules are tested with `gfxmatrix-results`.

use super::{backdate, json, shell, with_exit_codes};
use crate::project::{Project, assert_has, cases, script};

#[test]
fn without_a_policy_a_failure_or_a_lost_test_stops_it() {
    let project = with_exit_codes("", &["a", "b", "c"]);
    project.run("", 0);
    assert_has(&project.call("gate run-0 --baseline run-0", 0), "PASSED");

    project.write("demo/a", "77");
    project.write("demo/suite.toml", &project.read("demo/suite.toml").replace("name = 'b'", "name = 'd'"));
    project.run("", 0);
    project.call("gate run-1", 0);
    let printed = project.call("gate run-1 --baseline run-0", 1);
    assert_has(&printed, "vanished: demo b on gfx942");
    assert_has(&printed, "turned from pass to skip; make it run again");

    project.write("demo/c", "1");
    project.run("", 1);
    let refusals = &json(&project, "gate run-2", 1)["refusals"];
    assert_eq!((refusals.as_array().unwrap().len(), &refusals[0]["rule"]), (1, &"failure".into()));
    project.call("gate run-0 --baseline nowhere", 2);
}

#[test]
fn the_stored_policy_applies_unless_a_matrix_is_given() {
    let project = with_exit_codes("[gate]\nmin_cases = 2", &["a"]);
    project.run("", 0);
    project.write("matrix.toml", &project.read("matrix.toml").replace("min_cases = 2", "min_cases = 1"));
    assert_has(&project.call("gate run-0", 1), "gfx942 executed 1 of the 2 cases");
    project.call("gate run-0 --matrix matrix.toml", 0);

    project.write("more/suite.toml", &project.read("demo/suite.toml").replace("'demo'", "'more'"));
    project.write("wider.toml", "targets = ['gfx942', 'gfx90a']\nsuites = ['demo', 'more']");
    let printed = project.call("gate run-0 --matrix wider.toml", 1);
    assert_has(&printed, "gfx90a is required");
    assert_has(&printed, "suite more is required");
    assert_has(&printed, "demo on gfx942 lacks emulated evidence");
}

#[test]
fn a_policy_holds_real_kernels_to_evidence_rates_and_budgets() {
    let policy = "[gate]\ntargets = ['GFX942', 'gfx11*']\nsuites = 'demo'\nevidence = 'emulated'\nmax_flake_rate = '50%'\n\
                  [[gate.require]]\ntarget = 'gfx942'\nevidence = 'hardware'\n\
                  [[gate.budget]]\nkernel = 'correct'\nvgprs = 1\nspills = 0\n\
                  [[gate.waiver]]\nrule = 'budget'\ntarget = 'gfx942'\nreason = 'being tuned'\nexpires = 2999-01-31";
    let project = Project::new(&["gfx942", "gfx1100"], policy, &cases(&["correct"], 8));
    project.run("--device emulator", 0);
    let printed = project.call("gate run-0", 1);
    assert_has(&printed, "for 3 reasons");
    assert_has(&printed, "demo on gfx942 was emulated, and needs hardware evidence; run it on such a GPU");
    assert_has(&printed, "above the limit of 50.0%, and 1 more (correct) on gfx1100; run with --repeat 5\n");
    assert_has(&printed, "\nbudget: kernel correct of demo on gfx1100 has");
    assert_has(&printed, "Waived until 2999-01-31 by matrix.toml:15 (being tuned): budget");
    project.run("--device emulator --repeat 5", 0);
    assert_has(&project.call("gate run-1", 1), "for 2 reasons");
}

#[test]
fn a_run_of_other_edited_or_old_sources_is_refused() {
    let project = with_exit_codes("", &["a"]);
    project.run("", 0);
    let first =
        shell(&project, "git init -q; git add matrix.toml demo; git commit -qm one; git rev-parse HEAD");
    assert_has(&project.call("gate run-0 --revision HEAD", 1), "the run is of no known commit");
    project.run("", 0);
    project.call(&format!("gate run-1 --revision {} --max-age 1d", &first[..8]), 0);

    project.write("matrix.toml", &(project.read("matrix.toml") + "# edited"));
    project.run("", 0);
    assert_has(&project.call("gate run-2 --revision HEAD", 1), "was edited; commit the changes");
    shell(&project, "git commit -qam two");
    assert_has(&project.call("gate run-1 --revision HEAD", 1), &format!("the run is of {}", &first[..12]));
    assert_has(&project.call("gate run-1 --revision nope", 2), "there is no commit `nope`");

    backdate(&project, "run-1", "2020-01-01");
    assert_has(&project.call("gate run-1 --max-age 36h", 1), "age: the run is");
}

#[test]
fn part_of_a_matrix_does_not_stand_for_the_whole() {
    let project = with_exit_codes("", &["a", "b"]);
    project.run("", 0);
    project.run("--case a", 0);
    let printed = project.call("gate run-1 --baseline run-0", 1);
    assert_has(&printed, "for 1 reason");
    assert_has(&printed, "the run was filtered to case a; run the whole matrix");
    project.call("gate run-1 --baseline run-0 --partial", 0);
    project.run("--shard 1/2", 0);
    assert_has(&project.call("gate run-2 --partial", 1), "only shard 1/2; merge all shards");
}

#[test]
fn mistakes_in_a_policy_are_pointed_at() {
    for (policy, complaint) in [
        ("[gate]\nmin_case = 1", "min_cases"),
        ("[gate]\nmax_flake_rate = 0", "above 0 and below 1"),
        ("[gate]\nevidence = 'none'", "unknown evidence"),
        ("[[gate.waiver]]\ncase = 'a'", "`reason` is missing"),
        ("[[gate.waiver]]\nreason = 'r'", "would waive everything"),
        ("[[gate.waiver]]\nrule = 'age'\nreason = 'r'", "unknown rule"),
        ("[[gate.waiver]]\ncase = 'a'\nreason = 'r'\nexpires = '2030-02-30'", "expected a day"),
        ("[[gate.budget]]\nkernel = 'k'", "limits nothing"),
        ("[[gate.budget]]\ncase = 'a'\nvgprs = 1", "do not depend on the case"),
        ("[[gate.budget]]\nvgprs = -1", "`vgprs` must not be negative"),
        ("[history]\nmax_age = 90", "`max_age` must be at least a day"),
        ("[history]\nkeep = 0", "`keep` must be between 1 and"),
    ] {
        assert_has(&Project::host_commands(policy, &script("a", "true")).call("list", 2), complaint);
    }
}

#[test]
fn one_library_version_can_be_judged_alone() {
    let matrix = "[library.x.good]\nenv.CODE = 0\n[library.x.bad]\nenv.CODE = 1";
    let project = Project::host_commands(
        matrix,
        &("library = 'x'\n".to_owned() + &crate::project::script("c", "exit $CODE")),
    );
    project.call("run --out all", 1);
    assert_has(
        &project.call("gate all --library x@good --baseline all --matrix .", 0),
        "Only x@good was judged",
    );
    assert_has(&project.call("gate all --library 'x@*'", 1), "x@bad");
    assert_has(&project.call("gate all --library x@good --library x@typo", 2), "matches `x@typo`");
    project.call("run --out one --library x@good", 0);
    project.call("gate one --library x@good", 0);
    assert_has(&project.call("gate one --library 'x@*'", 1), "filtered to library x@good");
}
