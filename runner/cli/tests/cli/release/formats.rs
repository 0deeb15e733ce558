//! Runs, a bundle and a history in format 1, which every later version must open. Never rewrite these fixtures.

use serde_json::Value;

use super::{json, shell};
use crate::damage::damaged;
use crate::project::{Project, assert_has};

/// Each with the exit code of its run, and the rule by which the gate refuses it.
const RUNS: [(&str, i32, Option<&str>); 4] = [
    ("canaries", 0, None),
    ("flaky", 0, None),
    ("commands", 1, Some("failure")),
    ("interrupted", 3, Some("incomplete")),
];

fn with_fixtures() -> Project {
    let project = Project::empty().with_quick_clang();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/release/format-1");
    shell(&project, &format!("cp -r {}/. .", shlex::try_quote(fixtures).unwrap()));
    project
}

/// Objects may have gained keys. Nothing else may differ.
#[track_caller]
fn assert_kept(then: &Value, now: &Value, path: &str) {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => then.iter().for_each(|(key, then)| {
            assert_kept(
                then,
                now.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone")),
                &format!("{path}.{key}"),
            );
        }),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).for_each(|(then, now)| assert_kept(then, now, &format!("{path}[]")));
        }
        _ => assert_eq!(then, now, "{path}"),
    }
}

#[test]
fn report_gives_back_every_stored_field() {
    let project = with_fixtures();
    for (run, code, _) in RUNS {
        let then = project.stored(run).json;
        std::fs::remove_file(project.path(run).join("results.json")).unwrap();
        project.call(&format!("report {run}"), code);
        assert_kept(&then, &project.stored(run).json, run);
    }
    assert_has(&project.read("commands/index.html"), "running 3 tests");
}

#[test]
fn gate_and_compare_see_every_stored_result() {
    let project = with_fixtures();
    for (run, code, rule) in RUNS {
        let decision = json(&project, &format!("gate {run} --baseline {run} --partial"), code.min(1));
        assert_eq!(decision["refusals"][0]["rule"].as_str(), rule);
        let answer = json(&project, &format!("compare {run} {run}"), if code == 3 { 3 } else { 0 });
        let cells: u64 = answer["counts"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
        assert_eq!(cells as usize, project.stored(run).results().len());
    }
    let printed = project.call("compare canaries --library bvh@fixed --library bvh@pair-mask", 1);
    assert_has(&printed, "regressed on wave64 targets only: gfx942");
    assert_has(&printed, "Left out: 1 cell");
    project.call("compare flaky --library stream-k@fixed --library stream-k@unaligned", 1);
}

#[test]
fn a_stored_bundle_runs_whichever_version_wrote_it() {
    let project = with_fixtures();
    let manifest = project.read("bundle/bundle.json");
    let rewrite = |key: &str, value: Value| {
        let mut manifest: Value = serde_json::from_str(&manifest).unwrap();
        manifest[key] = value;
        project.write("bundle/bundle.json", &manifest.to_string());
    };
    let rows = || project.run("--bundle bundle", 0).rows(&["suite", "target", "verdict", "evidence"]);
    let stored = ["squares gfx942 pass emulated", "greeting gfx942 pass compiled"];
    assert_eq!(rows(), stored);
    rewrite("version", "0.0.1".into());
    assert_eq!(rows(), stored);
    rewrite("format", 99.into());
    assert_has(&project.call("run --bundle bundle", 2), "is in format 99");
}

#[test]
fn a_damaged_manifest_gives_a_run_or_an_error_and_never_a_panic() {
    let project = with_fixtures();
    // Without the space, `damaged` finds the numbers.
    let manifest = project.read("bundle/bundle.json").replace("\": ", "\":");
    let is_accepted = |seed: &u64| {
        std::fs::write(project.path("bundle/bundle.json"), damaged(&manifest, *seed)).unwrap();
        let output = project.command(&format!("run --bundle bundle --out out-{seed}")).output().unwrap();
        let (code, errors) = (output.status.code(), String::from_utf8_lossy(&output.stderr));
        assert!(matches!(code, Some(0..=3)) && !errors.contains("panicked"), "seed {seed}: {errors}");
        code == Some(0)
    };
    let (accepted, refused): (Vec<_>, Vec<_>) = (0..200).partition(is_accepted);
    assert!(!accepted.is_empty() && !refused.is_empty(), "the damage is too heavy or too light");
}

#[test]
fn a_stored_history_holds_what_its_runs_do_and_can_grow() {
    let project = with_fixtures();
    let stored = json(&project, "history --file history.sqlite", 0);
    for result in RUNS.iter().flat_map(|(run, ..)| project.stored(run).results().to_vec()) {
        let is_it = |cell: &&Value| {
            ["suite", "case", "target", "library", "toolchain"].iter().all(|key| cell[key] == result[key])
        };
        let point = &stored["cells"].as_array().unwrap().iter().find(is_it).unwrap()["points"][0];
        for key in ["verdict", "expected", "evidence", "runs", "failures", "instructions"] {
            assert_eq!(point[key], result[key], "{key} of {result}");
        }
    }
    assert_has(&project.call("history add . --file history.sqlite", 0), "0 added, 4 there already");
    assert_has(&project.call("history add . --file new.sqlite", 0), "4 added");
    let [old, new] =
        ["history", "new"].map(|name| json(&project, &format!("history --file {name}.sqlite"), 0));
    assert_eq!(old, new);
}
