//! The JSON Schemas of `matrix.toml` and `suite.toml`, from the types that read them.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::suite::{DriverKeys, KernelKeys, SuiteFile};
use super::{MatrixFile, cases, command, instructions, kernel};

pub fn matrix_schema() -> Schema {
    as_read(SchemaSettings::draft07().into_generator().into_root_schema_for::<MatrixFile>())
}

pub fn suite_schema() -> Schema {
    let generator = &mut SchemaSettings::draft07().into_generator();
    let is_kind = |kind| json!({"properties": {"kind": {"const": kind}}});
    as_read(json_schema!({
        "$schema": generator.settings().meta_schema,
        "title": "suite.toml",
        "if": is_kind("command"),
        "then": suite::<command::SuiteKeys, command::CaseKeys>(generator),
        "else": {
            "if": is_kind("kernel"),
            "then": suite::<KernelKeys, kernel::CaseKeys>(generator),
            "else": suite::<DriverKeys, cases::CaseKeys>(generator),
        },
        "definitions": generator.take_definitions(true),
    }))
}

fn suite<Own: JsonSchema, Case: JsonSchema>(generator: &mut SchemaGenerator) -> Value {
    let rules = json!({"type": ["object", "array"], "contains": {"type": "object"}});
    let mut suite = SuiteFile::<Own>::json_schema(generator).to_value();
    suite["properties"]["case"]["items"] = json!({
        "type": "object",
        "if": {"required": ["instructions"], "properties": {"instructions": rules}},
        "then": generator.subschema_for::<instructions::CaseKeys>(),
        "else": generator.subschema_for::<Case>(),
    });
    suite
}

/// Adds what our deserializer does for every type: it refuses unknown keys, and takes one value for a list.
fn as_read(mut schema: Schema) -> Schema {
    RecursiveTransform(|schema: &mut Schema| {
        let types = schema.get("type").map(|it| it.as_array().cloned().unwrap_or_else(|| vec![it.clone()]));
        let has_type = |name: &str| types.iter().flatten().any(|it| it == name);
        if has_type("object") && schema.get("properties").is_some() {
            schema.ensure_object().entry("additionalProperties").or_insert(false.into());
        } else if let Some(item) = schema.get("items").cloned().filter(|_| has_type("array")) {
            schema.remove("type");
            schema.insert("anyOf".to_owned(), json!([{"type": "array"}, item]));
        }
    })
    .transform(&mut schema);
    schema
}
