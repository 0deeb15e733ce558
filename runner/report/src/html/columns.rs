//! Rows as columns that hold each distinct value once.
//!
//! Results repeat nearly all of their fields, so this keeps the page small, and lets its filters test each
//! distinct value once instead of each row.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

/// JavaScript's numbers lose the last digits of anything larger.
const LARGEST_EXACT: u64 = 1 << 53;

#[derive(Default)]
pub(super) struct Columns {
    length: usize,
    columns: BTreeMap<&'static str, Column>,
}

/// Code 0 stands for null, or for a row without this field.
#[derive(Default)]
struct Column {
    known: HashMap<Value, usize>,
    codes: Vec<usize>,
}

impl Columns {
    pub fn push(&mut self, row: impl IntoIterator<Item = (&'static str, Value)>) {
        for (name, value) in row.into_iter().filter(|(_, value)| !value.is_null()) {
            let Column { known, codes } = self.columns.entry(name).or_default();
            let next = known.len() + 1;
            codes.resize(self.length, 0);
            codes.push(*known.entry(value).or_insert(next));
        }
        self.length += 1;
    }

    pub fn into_json(self) -> Value {
        let column = |(name, Column { known, codes }): (&str, Column)| {
            let mut values = vec![Value::Null; known.len() + 1];
            known.into_iter().for_each(|(value, code)| values[code] = value);
            values.iter_mut().for_each(keep_digits);
            (name.to_owned(), Value::from_iter([("values", Value::from(values)), ("codes", codes.into())]))
        };
        let mut table = json!({ "length": self.length });
        table["columns"] = Value::Object(self.columns.into_iter().map(column).collect());
        table
    }
}

/// Turns whole numbers that JavaScript would round, such as seeds, into text.
pub(super) fn keep_digits(value: &mut Value) {
    match value {
        Value::Number(number) if number.as_i128().is_some_and(|it| it.abs() > LARGEST_EXACT.into()) => {
            *value = number.to_string().into();
        }
        Value::Array(items) => items.iter_mut().for_each(keep_digits),
        Value::Object(fields) => fields.values_mut().for_each(keep_digits),
        _ => {}
    }
}
