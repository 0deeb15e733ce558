//! The schemas name the very keys and words that the reader accepts. Given an unknown one, it lists those.

use serde_json::Value;

use super::{names_in, schema, sorted};
use crate::project::Project;

const UNKNOWN: &str = "qqqqqqqq";
const COMMAND: &str = "kind = 'command'\n[[case]]\nname = 'c'\nrun = 'true'";
const KERNEL: &str = "kind = 'kernel'\nsource = 'suite.toml'\n[[case]]\nname = 'c'";

/// `text` has `?` in place of a key or word, which the schema lists at `definition`.
#[track_caller]
fn assert_same_names(schema: &Value, definition: &str, project: &Project, file: &str, text: &str) {
    project.write(file, &text.replace('?', UNKNOWN));
    let printed = project.call("list", 2);
    let listed = printed.split_once("choose from ").unwrap_or_else(|| panic!("{text}\n{printed}")).1;
    assert!(!listed.contains("..."), "the reader's list is cut short: {listed}");
    let accepted = sorted(listed.split('`').skip(1).step_by(2));
    assert_eq!(names_in(schema.pointer(definition).unwrap()), accepted, "at `{definition}`");
}

/// The places of all tables and enumerations in a schema.
fn closed_lists(schema: &Value, place: String) -> Vec<String> {
    let is_table = schema.get("properties").is_some() && schema.get("additionalProperties").is_some();
    let children = schema.as_object().into_iter().flatten();
    let inner = children.flat_map(|(key, child)| closed_lists(child, format!("{place}/{key}")));
    inner.chain((is_table || schema.get("enum").is_some()).then(|| place.clone())).collect()
}

#[test]
fn the_matrix_schema_has_the_readers_keys() {
    let probes = [
        ("", "? = 1"),
        ("/properties/target/additionalProperties", "target.gfx942.? = 1"),
        ("/properties/checks", "checks.? = 1"),
        ("/definitions/version", "library.l.v.? = 1"),
        ("/definitions/evidence", "target.gfx942.evidence = '?'"),
        ("/definitions/level", "checks.race = '?'"),
        ("/definitions/finding", "suppress.kind = '?'"),
        ("/definitions/verdict", "expect.verdict = '?'"),
        ("/definitions/rule", "gate.waiver.rule = '?'"),
        ("/definitions/toolchain", "toolchain.t.? = 1"),
        ("/definitions/stack", "stack.s.? = 1"),
        ("/definitions/expect", "expect.? = 1"),
        ("/definitions/suppress", "suppress.? = 1"),
        ("/definitions/selection", "exclude.? = 1"),
        ("/definitions/gate", "gate.? = 1"),
        ("/definitions/requirement", "gate.require.? = 1"),
        ("/definitions/budget", "gate.budget.? = 1"),
        ("/definitions/waiver", "gate.waiver.? = 1"),
        ("/definitions/history", "history.? = 1"),
        ("/definitions/slurm", "slurm.? = 1"),
        ("/definitions/request", "slurm.emulator.? = 1"),
        ("/definitions/devices", "devices.? = 1"),
        ("/definitions/inventory", "devices.expect.? = 1"),
    ];
    let (schema, project) = (schema("matrix"), Project::empty());
    project.write("suite.toml", &format!("name = 's'\nlibrary = 'l'\nversions.v = {{}}\n{COMMAND}"));
    for (definition, line) in probes {
        let text = format!("targets = 'gfx942'\nsuites = '.'\n{line}");
        assert_same_names(&schema, definition, &project, "matrix.toml", &text);
    }
    assert_eq!(sorted(closed_lists(&schema, String::new())), sorted(probes.map(|(place, _)| place)));
}

#[test]
fn the_suite_schema_has_the_readers_keys() {
    let probes = [
        ("driver_suite", "kind = 'bvh'\n? = 1".to_owned()),
        ("command_suite", "kind = 'command'\n? = 1".to_owned()),
        ("kernel_suite", "kind = 'kernel'\n? = 1".to_owned()),
        ("version", format!("library = 'l'\nversions.v.? = 1\n{COMMAND}")),
        ("command_case", format!("{COMMAND}\n? = 1")),
        ("command_case/properties/emulator", format!("{COMMAND}\nemulator.? = 1")),
        ("command_case/properties/hardware", format!("{COMMAND}\nhardware.? = 1")),
        ("kernel_case", format!("{KERNEL}\n? = 1")),
        ("buffer", format!("{KERNEL}\nbuffers.b.? = 1")),
        ("element", format!("{KERNEL}\nbuffers.b.type = '?'")),
        ("launch", format!("{KERNEL}\nlaunch.? = 1")),
        ("instruction_rule", format!("{KERNEL}\ninstructions.? = 1")),
    ];
    // In these, any other key is a parameter, so the reader has no list.
    let open = ["driver_case", "instruction_case"];
    let (schema, project) = (schema("suite"), Project::empty());
    let place = |name: &str| format!("/definitions/{name}");
    project.write("matrix.toml", "targets = 'gfx942'\nsuites = '.'");
    for (name, text) in &probes {
        assert_same_names(&schema, &place(name), &project, "suite.toml", &format!("name = 's'\n{text}"));
    }
    let covered = probes.iter().map(|(name, _)| *name).chain(open).map(place);
    assert_eq!(sorted(closed_lists(&schema, String::new())), sorted(covered));
}
