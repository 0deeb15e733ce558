//! Real files meet the schemas and wrong ones do not, as the `jsonschema` program judges it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::project::{Project, cases};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn schema(name: &str) -> String {
    Project::empty().call(&format!("schema {name}"), 0)
}

#[test]
fn the_files_in_schemas_are_those_that_the_types_give() {
    for name in ["matrix", "suite", "results"] {
        let file = format!("schemas/{name}.schema.json");
        let is_current = fs::read_to_string(format!("{ROOT}/{file}")).unwrap() == schema(name);
        assert!(is_current, "run `gfxmatrix schema {name} > {file}`");
    }
}

#[track_caller]
fn assert_judged(name: &str, documents: &[Value], are_valid: bool) {
    assert!(!documents.is_empty());
    let (project, mut validator) = (Project::empty(), Command::new("jsonschema"));
    project.write("schema.json", &schema(name));
    for (number, document) in documents.iter().enumerate() {
        project.write(&format!("{number}.json"), &document.to_string());
        validator.arg(format!("--instance={number}.json"));
    }
    validator.args(["--output=pretty", "schema.json"]).current_dir(project.path(""));
    let output = validator.output().expect("`jsonschema` comes with Debian's python3-jsonschema");
    let (passes, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    let causes: Vec<_> =
        errors.split("Failed validating").flat_map(|part| part.rfind("===[").map(|at| &part[at..])).collect();
    for (number, document) in documents.iter().enumerate() {
        let place = format!("===({number}.json)");
        let judged = (passes.contains(&place), errors.contains(&format!("[ValidationError]{place}")));
        assert_eq!(judged, (are_valid, !are_valid), "{document}\n{causes:#?}");
    }
}

/// As editors see TOML: a date is a string.
fn as_json(text: &str) -> Value {
    fn convert(value: toml::Value) -> Value {
        match value {
            toml::Value::Datetime(date) => date.to_string().into(),
            toml::Value::Array(items) => items.into_iter().map(convert).collect(),
            toml::Value::Table(table) => {
                table.into_iter().map(|(key, value)| (key, convert(value))).collect()
            }
            plain => json!(plain),
        }
    }
    convert(toml::Value::Table(text.parse().unwrap_or_else(|error| panic!("{error}\n{text}"))))
}

/// Some files and most examples are only a part of a matrix.
fn completed(part: Value) -> Value {
    let mut whole = json!({"targets": "gfx942", "suites": "."});
    whole.as_object_mut().unwrap().extend(part.as_object().unwrap().clone());
    whole
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let is_generated =
        |name: &str| name.starts_with('.') || ["target", "vendor", "reports", "node_modules"].contains(&name);
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let entries = entries.filter(|entry| !is_generated(&entry.file_name().to_string_lossy()));
    entries
        .flat_map(
            |it| if it.file_type().unwrap().is_dir() { files_below(&it.path()) } else { vec![it.path()] },
        )
        .collect()
}

fn texts(is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = String> {
    let files = files_below(ROOT.as_ref()).into_iter();
    files
        .filter(move |path| is_wanted(&path.file_name().unwrap().to_string_lossy()))
        .map(|path| fs::read_to_string(path).unwrap())
}

#[test]
fn the_repositorys_configurations_are_valid() {
    let own =
        texts(|name| name.ends_with(".toml") && !["Cargo.toml", "ruff.toml", "rustfmt.toml"].contains(&name));
    let (suites, matrices): (Vec<_>, Vec<_>) =
        own.map(|text| as_json(&text)).partition(|it| it.get("kind").is_some());
    assert_judged("suite", &suites, true);
    assert_judged("matrix", &matrices.into_iter().map(completed).collect::<Vec<_>>(), true);
}

#[test]
fn the_manuals_examples_are_valid() {
    let (mut matrices, mut suites) = (Vec::new(), Vec::new());
    for page in texts(|name| name.ends_with(".md")) {
        for example in page.split("```toml\n").skip(1).map(|rest| as_json(rest.split("```").next().unwrap()))
        {
            let has = |key| example.get(key).is_some();
            if has("kind") {
                suites.push(example);
            } else if !["case", "name", "build", "versions"].into_iter().any(has) {
                matrices.push(completed(example));
            }
        }
    }
    assert_judged("suite", &suites, true);
    assert_judged("matrix", &matrices, true);
}

#[test]
fn wrong_configurations_are_invalid_and_the_reader_agrees() {
    let matrices = [
        "timout = 3",
        "timeout = 0",
        "timeout = 'soon'",
        "target.gfx942.evidence = 'none'",
        "checks.race = false",
        "expect.case = 'c'",
        "expect = [{ reason = 'r', target = [] }]",
        "suppress.reason = 'r'",
        "gate.max_flake_rate = 1",
        "gate.waiver = { rule = 'age', reason = 'r' }",
        "history.keep = 0",
        "slurm.time = 30",
        "devices.retries = 17",
        "checks.rase = 'off'",
        "gate.require.targt = 'gfx942'",
        "slurm.emulator.poll = 1",
        "stack.s.flag = '-O1'",
    ]
    .map(|line| format!("targets = 'gfx942'\nsuites = '.'\n{line}"));
    let suites = [
        "case = { name = 'c', run = 'true' }",
        "kind = 'command'\nsource = 'suite.toml'",
        "kind = 'command'\ncase.name = 'c'",
        "kind = 'command'\ncase = { name = 'c', run = 'true', gtest = 'true' }",
        "kind = 'command'\ncase = { name = 'c', run = 'true', emulator.gpus = 2 }",
        "kind = 'bvh'",
        "kind = 'bvh'\nsource = 'suite.toml'\ncase = { name = 'c', count = [] }",
        "kind = 'bvh'\nsource = 'suite.toml'\ncase = { name = 'c', instructions.target = 'gfx9*' }",
        "kind = 'kernel'\nsource = 'suite.toml'\ncode = 'suite.toml'",
    ]
    .map(|text| format!("name = 's'\n{text}"));
    for (name, wrong) in [("matrix", &matrices[..]), ("suite", &suites)] {
        assert_judged(name, &wrong.iter().map(|text| as_json(text)).collect::<Vec<_>>(), false);
        let project = Project::empty();
        project.write("matrix.toml", "targets = 'gfx942'\nsuites = '.'");
        project.write("suite.toml", "name = 's'\nkind = 'command'\ncase = { name = 'c', run = 'true' }");
        project.call("list", 0);
        for text in wrong {
            project.write(&format!("{name}.toml"), text);
            project.call("list", 2);
        }
    }
}

#[test]
fn stored_and_fresh_results_are_valid_and_altered_ones_are_not() {
    let policy =
        "[gate]\nmin_cases = 1\n[[gate.budget]]\nvgprs = 99\n[[gate.waiver]]\ncase = 'x'\nreason = 'r'";
    let project = Project::new(&["gfx942", "gfx803"], policy, &cases(&["correct", "overruns"], 8));
    let fresh = project.run("--repeat 2", 1).json;
    let altered = [
        ("/format", json!(2)),
        ("/results/0/verdict", json!("passed")),
        ("/results/0/runs", json!(-1)),
        ("/results/0/rate", json!({"middle": 0})),
        ("/results/1/findings/0/kind", json!("typo")),
        ("/gaps/0/required", json!("some")),
        ("/run/gate/budgets/0/resources", json!({"registers": 1})),
        ("/results/0", json!({"suite": "s"})),
    ]
    .map(|(place, value)| {
        let mut copy = fresh.clone();
        *copy.pointer_mut(place).expect(place) = value;
        copy
    });
    assert_judged("results", &altered, false);
    let mut real: Vec<Value> =
        texts(|name| name == "results.json").map(|text| text.parse().unwrap()).collect();
    assert!(!real.is_empty());
    real.push(fresh);
    assert_judged("results", &real, true);
}
