//! One case's parameters, after the runner has expanded lists and ranges.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

const MOST_TYPOS: usize = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    Boolean(bool),
    Integer(i64),
    Float(f64),
    Text(String),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters(pub BTreeMap<String, Value>);

/// The runner points at `key` in `suite.toml`, or at the case if the key is missing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParameterError {
    pub key: String,
    pub message: String,
}

impl ParameterError {
    pub fn new(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.to_owned(), message: message.into() }
    }

    pub fn missing(key: &str) -> Self {
        Self::new(key, format!("this case needs the parameter `{key}`"))
    }

    /// `key` has the value `name`, which is none of `known`.
    pub fn unknown_value(key: &str, name: &str, known: &[&str]) -> Self {
        Self::new(key, format!("unknown {key} `{name}`; {}", advice(name, known)))
    }
}

impl From<u32> for Value {
    fn from(value: u32) -> Self {
        Self::Integer(value.into())
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.to_owned())
    }
}

impl Parameters {
    /// A copy in which `key` has this value.
    pub fn with(&self, key: &str, value: impl Into<Value>) -> Self {
        let mut changed = self.clone();
        changed.0.insert(key.to_owned(), value.into());
        changed
    }

    /// Call it before the getters, so that a misspelt key is not reported as a missing one.
    pub fn allow_only(&self, known: &[&str]) -> Result<(), ParameterError> {
        match self.0.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => {
                Err(ParameterError::new(key, format!("unknown parameter `{key}`; {}", advice(key, known))))
            }
            None => Ok(()),
        }
    }

    pub fn optional_integer(
        &self,
        key: &str,
        range: RangeInclusive<u32>,
    ) -> Result<Option<u32>, ParameterError> {
        let Some(value) = self.0.get(key) else { return Ok(None) };
        let integer = match value {
            Value::Integer(integer) => u32::try_from(*integer).ok().filter(|integer| range.contains(integer)),
            _ => None,
        };
        let wanted = || format!("a whole number from {} to {}", range.start(), range.end());
        integer.map(Some).ok_or_else(|| mismatch(key, &wanted(), value))
    }

    pub fn integer(&self, key: &str, range: RangeInclusive<u32>) -> Result<u32, ParameterError> {
        self.optional_integer(key, range)?.ok_or_else(|| ParameterError::missing(key))
    }

    pub fn text(&self, key: &str) -> Result<&str, ParameterError> {
        match self.0.get(key) {
            Some(Value::Text(text)) => Ok(text),
            Some(value) => Err(mismatch(key, "a string", value)),
            None => Err(ParameterError::missing(key)),
        }
    }

    /// The choice that `key` names, in any letter case.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T, ParameterError> {
        let text = self.text(key)?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            ParameterError::unknown_value(key, text, &names)
        })
    }
}

fn mismatch(key: &str, wanted: &str, value: &Value) -> ParameterError {
    let shown = match value {
        Value::Text(text) => format!("{text:?}"),
        Value::Float(float) => format!("{float:?}"),
        _ => value.to_string(),
    };
    ParameterError::new(key, format!("`{key}` must be {wanted}, not {shown}"))
}

fn advice(name: &str, known: &[&str]) -> String {
    let name = name.to_lowercase();
    let closest = known.iter().map(|known| (strsim::osa_distance(&name, known), *known)).min();
    match closest.filter(|(typos, known)| *typos <= MOST_TYPOS && *typos < known.len()) {
        Some((_, known)) => format!("did you mean `{known}`?"),
        None => format!("expected one of `{}`", known.join("`, `")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn one(key: &str, value: impl Into<Value>) -> Parameters {
        Parameters::default().with(key, value)
    }

    #[test]
    fn an_unknown_key_gets_the_closest_known_one_or_the_list() {
        let error = |key| one(key, 1).allow_only(&["count", "m"]).unwrap_err();
        assert_eq!(
            error("cuont"),
            ParameterError::new("cuont", "unknown parameter `cuont`; did you mean `count`?")
        );
        assert_eq!(error("M").message, "unknown parameter `M`; did you mean `m`?");
        assert_eq!(error("x").message, "unknown parameter `x`; expected one of `count`, `m`");
        assert_eq!(one("m", 1).allow_only(&["count", "m"]), Ok(()));
    }

    #[test]
    fn integers_are_checked_for_type_and_range() {
        let error = |value: Value| one("n", value).integer("n", 1..=9).unwrap_err().message;
        assert_eq!(one("n", 9).integer("n", 1..=9), Ok(9));
        assert_eq!(one("n", 9).optional_integer("k", 1..=9), Ok(None));
        assert_eq!(one("n", 9).integer("k", 1..=9), Err(ParameterError::missing("k")));
        assert_eq!(error(Value::Integer(-1)), "`n` must be a whole number from 1 to 9, not -1");
        assert!(error(10.into()).ends_with("not 10"));
        assert!(error(Value::Float(2.0)).ends_with("not 2.0"));
        assert!(error("2".into()).ends_with("not \"2\""));
    }

    #[test]
    fn choices_ignore_case_and_suggest() {
        let choose = |value: Value| one("builder", value).choice("builder", &[("lbvh", 1), ("ploc", 2)]);
        assert_eq!(choose("PLOC".into()), Ok(2));
        assert_eq!(
            choose("lbhv".into()).unwrap_err().message,
            "unknown builder `lbhv`; did you mean `lbvh`?"
        );
        assert_eq!(choose(3.into()).unwrap_err().message, "`builder` must be a string, not 3");
    }
}
