//! Files as people save them, the limits on them, and the schemas and pages that describe them.

mod forms;
mod generated;
mod keys;
mod limits;
mod schemas;
mod stored_fields;

use serde_json::Value;

use crate::project::Project;

fn schema(name: &str) -> Value {
    serde_json::from_str(&Project::empty().call(&format!("schema {name}"), 0)).unwrap()
}

/// The keys of an object's schema, or the words of an enumeration, sorted.
fn names_in(schema: &Value) -> Vec<&str> {
    let keys = schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let words = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str);
    sorted(keys.chain(words))
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
