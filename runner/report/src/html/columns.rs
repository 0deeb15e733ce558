//! Rows as columns that hold each distinct value once.
//!
//! Results repeat nearly all of their fields, so this keeps the page small, and lets its filters test each
//! distinct value once instead of each row.

use std::collections::{BTreeMap, HashMap};

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

/// JavaScript's numbers lose the last digits of anything larger.
const LARGEST_EXACT: u64 = 1 << 53;

#[derive(Default, Serialize)]
pub(super) struct Columns {
    length: usize,
    columns: BTreeMap<&'static str, Column>,
}

/// Code 0 stands for null, or for a row without this field.
#[derive(Default)]
struct Column {
    /// By their JSON text, which is a tenth the size of a `Value` that is an object.
    known: HashMap<Box<str>, usize>,
    codes: Vec<usize>,
}

impl Columns {
    pub fn push(&mut self, row: impl IntoIterator<Item = (&'static str, Value)>) {
        for (name, mut value) in row.into_iter().filter(|(_, value)| !value.is_null()) {
            keep_digits(&mut value);
            let Column { known, codes } = self.columns.entry(name).or_default();
            let next = known.len() + 1;
            codes.resize(self.length, 0);
            codes.push(*known.entry(value.to_string().into()).or_insert(next));
        }
        self.length += 1;
    }
}

impl Serialize for Column {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Stored<'a> {
            values: Vec<&'a RawValue>,
            codes: &'a [usize],
        }
        let mut values = vec![RawValue::NULL; self.known.len() + 1];
        for (text, code) in &self.known {
            values[*code] = serde_json::from_str(text).map_err(serde::ser::Error::custom)?;
        }
        Stored { values, codes: &self.codes }.serialize(serializer)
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
