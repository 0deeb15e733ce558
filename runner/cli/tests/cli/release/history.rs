//! `history`.

use super::{backdate, json, shell, with_exit_codes};
use crate::project::{Project, assert_has, finish};

/// Four nights under `reports/`, made in another order. The case `a` fails from the third on.
fn with_nights() -> Project {
    let project = with_exit_codes("", &["a", "b"]);
    for night in [3, 1, 4, 2] {
        let code = i32::from(night >= 3);
        project.write("demo/a", &code.to_string());
        let folder = format!("reports/night-{}", 5 - night);
        project.call(&format!("run --repeat 2 --out {folder}"), code);
        backdate(&project, &folder, &format!("2020-01-0{night}"));
    }
    project
}

fn run_count(project: &Project) -> usize {
    json(project, "history", 0)["runs"].as_array().unwrap().len()
}

#[test]
fn it_says_when_a_cell_first_failed_and_how_often_it_does() {
    let project = with_nights();
    let unstored = json(&project, "history", 0);
    assert_has(&project.call("history add reports", 0), "4 added");
    assert_eq!(json(&project, "history", 0), unstored);

    let cell = &json(&project, "history --case a", 0)["cells"][0];
    assert_eq!((&cell["trend"], &cell["rate"]["estimate"]), (&"broke".into(), &0.5.into()));
    assert_has(cell["first_failure"]["started"].as_str().unwrap(), "2020-01-03");
    let printed = project.call("history", 0);
    for part in ["..FF", "4 of 8", "failed in every run since 2020-01-03", "1 cell never failed"] {
        assert_has(&printed, part);
    }
    assert_eq!(json(&project, "history --last 2", 0)["cells"][0]["trend"], "failing");
    assert_has(&project.call("history --case \"'; DROP TABLE runs; --\"", 2), "matches no cell");
}

#[test]
fn a_resumed_run_and_its_copies_count_once_as_the_furthest() {
    let project = with_exit_codes("", &["a", "b"]);
    project.call("run --jobs 1 --out reports/night", 0);
    shell(&project, "sed -i '4,$d' reports/night/journal.jsonl; cp -r reports/night killed");
    project.call("run --out reports/night --resume", 0);
    assert_has(&project.call("history add killed reports killed", 0), "1 added, 2 there already");
    assert_eq!(json(&project, "history --case b", 0)["cells"][0]["trend"], "passing");
}

#[test]
fn a_run_counts_once_and_old_runs_can_be_pruned() {
    let project = with_nights();
    shell(&project, "cp -r reports/night-1 copy");
    assert_has(&project.call("history add reports copy reports/night-2", 0), "4 added, 2 there already");
    project.run("", 0);
    project.call("history add run-0", 0);
    for unclear in ["", "--max-age 90", "--max-age 3M"] {
        project.call(&format!("history prune {unclear}"), 2);
    }
    assert_has(&project.call("history prune --keep 3", 0), "2 pruned");
    assert_has(json(&project, "history", 0)["runs"][0].as_str().unwrap(), "2020-01-03");
    assert_has(&project.call("history prune --max-age 30d", 0), "2 pruned");
    assert_eq!(run_count(&project), 1);
    assert!(project.path("reports/night-4/journal.jsonl").exists());
}

#[test]
fn a_damaged_history_is_set_aside_and_rebuilt_from_the_runs() {
    let project = with_nights();
    project.call("history add reports", 0);
    let before = json(&project, "history", 0);
    project.call("history rebuild nowhere", 2);
    assert_eq!(run_count(&project), 4);

    let damage = "not a database ".repeat(100);
    project.write("reports/history.sqlite", &damage);
    assert_has(&project.call("history", 3), "history rebuild");
    project.write("reports/torn/journal.jsonl", "{\n");
    assert_has(&project.call("history rebuild", 3), "torn/journal.jsonl:1");
    assert_eq!(json(&project, "history", 0), before);
    assert_eq!(project.read("reports/history.sqlite.damaged-1"), damage);
}

#[test]
fn rebuilding_drops_a_run_only_when_asked_to() {
    let project = with_nights();
    project.call("history add reports", 0);
    let before = json(&project, "history", 0);
    shell(&project, "rm -r reports/night-2; echo '{' > reports/night-3/journal.jsonl");
    project.call("history rebuild", 3);
    project.call("history rebuild reports/night-1", 0);
    assert_has(&project.call("history rebuild --drop-others", 3), "none was dropped");
    assert_eq!(json(&project, "history", 0), before);
    project.call("history rebuild reports/night-1 --drop-others", 0);
    assert_eq!(run_count(&project), 1);
}

#[test]
fn runs_that_end_together_are_all_remembered() {
    let project = with_exit_codes("[history]\nfile = 'kept/nights.sqlite'\nkeep = 6", &["a"]);
    let runs: Vec<_> =
        (0..6).map(|number| project.command(&format!("run --out run-{number}")).spawn().unwrap()).collect();
    for run in runs {
        assert!(!finish(run, 0).contains("not in the history"));
    }
    assert_eq!(run_count(&project), 6);
    project.call("run --out seventh", 0);
    assert_eq!(run_count(&project), 6);
    project.write("kept/nights.sqlite", &"damage ".repeat(200));
    assert_has(&project.call("run --out eighth", 0), "the run is not in the history");
}
