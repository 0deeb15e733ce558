//! The kinds of value that many keys take, each with its schema.

use std::fmt::Display;
use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use gfxmatrix_isa::Target;
use gfxmatrix_kernel_suite::Element;
use gfxmatrix_results::gate::Rule;
use gfxmatrix_results::{Evidence, FindingKind, Level, Verdict};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::document::{Node, Result, Value};
use crate::globs::Globs;
use crate::suggest::advice;

const LONGEST_TIME: Duration = Duration::from_hours(365 * 24);

/// Makes a type readable by a function of its node, and gives it a schema: as JSON, or as that of another type.
macro_rules! readable {
    ($(<$($generic:ident: $bound:path),*>)? for $type:ty, $read:expr, $($schema:tt)*) => {
        readable!([$($($generic: $bound),*)?] $type, $read, $($schema)*);
    };
    ([$($generics:tt)*] $type:ty, $read:expr, as $like:ty) => {
        readable!([$($generics)*] $type, $read, |generator| generator.subschema_for::<$like>());
    };
    ([$($generics:tt)*] $type:ty, $read:expr, { $($json:tt)* }) => {
        readable!([$($generics)*] $type, $read, |_generator| schemars::json_schema!({ $($json)* }));
    };
    ([$($generics:tt)*] $type:ty, $read:expr, |$generator:ident| $schema:expr) => {
        impl<'de, $($generics)*> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                $crate::document::read_node(from, $read)
            }
        }

        impl<$($generics)*> schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema
            }
        }
    };
}
pub(crate) use readable;

pub trait Readable: DeserializeOwned + JsonSchema {}
impl<T: DeserializeOwned + JsonSchema> Readable for T {}

// It is read later, when more is known.
readable!(for Node, |node| Ok(node.clone()), {});

/// A value with its node, for mistakes that only other values show.
#[derive(Clone)]
pub struct At<T> {
    pub value: T,
    pub node: Node,
}
readable!(<T: Readable> for At<T>, |node| Ok(At { value: node.read()?, node: node.clone() }), |generator| T::json_schema(generator));

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

/// A table whose keys the user chooses, in the order written.
#[derive(Clone)]
pub struct Table<T, Key = String>(pub Vec<(At<Key>, T)>);
readable!(<T: Readable, Key: Readable> for Table<T, Key>, |node| {
    node.entries()?.map(|(key, value)| Ok((key.read()?, value.read()?))).collect::<Result<_>>().map(Table)
}, |generator| schemars::json_schema!({
    "type": "object", "propertyNames": Key::json_schema(generator), "additionalProperties": generator.subschema_for::<T>()
}));

impl<T, Key> Default for Table<T, Key> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

/// A list that may not be written as `[]`. That would read as "nothing", while a missing key means "everything".
#[derive(Clone)]
pub struct List<T>(pub Vec<T>);
readable!(<T: Readable> for List<T>, |node| {
    if node.items().is_empty() { Err(node.error("this list is empty")) } else { node.read().map(List) }
}, |generator| schemars::json_schema!({"type": "array", "items": generator.subschema_for::<T>(), "minItems": 1}));

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

#[derive(Clone, Default)]
pub struct Patterns(pub Vec<String>);
readable!(for Patterns, |node| {
    Ok(Patterns(node.read::<List<String>>()?.0.iter().map(|text| text.trim().to_owned()).collect()))
}, as List<String>);

readable!(for Globs, |node| Ok(Globs::new(node.read::<Patterns>()?.0)), as Patterns);

/// A string that says something.
#[derive(Clone)]
pub struct Name(pub String);
readable!(for Name, |node| match node.text()?.trim() {
    "" => Err(node.error("this must not be empty")),
    text => Ok(Name(text.to_owned())),
}, {"type": "string", "pattern": r"\S"});

/// A list of words, or one string that is split as a shell would.
#[derive(Clone, Default)]
pub struct Words(pub Vec<At<String>>);
readable!(for Words, |node| {
    let Some(line) = node.as_str() else { return node.read().map(Words) };
    let words = shlex::split(line).ok_or_else(|| node.error("a quotation mark is not closed"))?;
    Ok(Words(words.into_iter().map(|value| At { value, node: node.clone() }).collect()))
}, as Vec<String>);

impl Words {
    pub fn texts(&self) -> Vec<String> {
        self.0.iter().map(|word| word.value.clone()).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Count<const LEAST: u32 = 1, const MOST: u32 = { u32::MAX }>(pub u32);
readable!([const LEAST: u32, const MOST: u32] Count<LEAST, MOST>, |node| match *node.value() {
    Value::Integer(count) if (LEAST.into()..=MOST.into()).contains(&count) => Ok(Count(count as u32)),
    Value::Integer(..0) if (LEAST, MOST) == (0, u32::MAX) => Err(node.out_of_range("must not be negative")),
    Value::Integer(_) => Err(node.out_of_range(format!("must be between {LEAST} and {MOST}"))),
    _ => Err(node.mismatch("an integer")),
}, {"type": "integer", "minimum": LEAST, "maximum": MOST});

/// A finite number.
#[derive(Clone, Copy, Default)]
pub struct Real(pub f64);
readable!(for Real, |node| match *node.value() {
    Value::Integer(whole) => Ok(Real(whole as f64)),
    Value::Float(real) if real.is_finite() => Ok(Real(real)),
    Value::Float(_) => Err(node.out_of_range("must be finite")),
    _ => Err(node.mismatch("a number")),
}, as f64);

#[derive(Clone)]
pub struct Scalar(pub gfxmatrix_suite::Value);
readable!(for Scalar, |node| Ok(Scalar(match node.value() {
    Value::Float(_) => gfxmatrix_suite::Value::Float(node.read::<Real>()?.0),
    Value::Array(_) | Value::Table(_) => return Err(node.mismatch("a string, a number or a boolean")),
    _ => node.read()?,
})), {"type": ["string", "number", "boolean"]});

#[derive(Clone, Copy)]
pub struct Time(pub Duration);
readable!(for Time, |node| {
    let written = node.as_str().map(str::to_owned).or_else(|| Some(node.read::<Real>().ok()?.0.to_string()));
    written.and_then(|text| parse_time(&text)).filter(|time| *time <= LONGEST_TIME).map(Time).ok_or_else(|| {
        node.out_of_range("must be a duration above zero and up to a year").help(r#"write `30`, `"30s"` or `"1m 30s"`"#)
    })
}, {"type": ["number", "string"], "exclusiveMinimum": 0, "pattern": r"^\s*\+?[0-9.]", "examples": [30, "1m 30s"]});

/// A time above zero, such as `1m 30s`. A bare number is in seconds.
pub fn parse_time(text: &str) -> Option<Duration> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    // humantime reads a capital M as months.
    seconds.or_else(|| humantime::parse_duration(&text.trim().to_lowercase()).ok()).filter(|it| !it.is_zero())
}

/// The canonical form of a path that exists.
pub struct Existing(pub PathBuf);
readable!(for Existing, |node| node.path().map(Existing), as String);

pub struct Folder(pub PathBuf);
readable!(for Folder, |node| node.folder().map(Folder), as String);

/// Any target, also one that our table lacks.
#[derive(Clone)]
pub struct AnyTarget(pub Target);
readable!(for AnyTarget, |node| Target::parse_unlisted(node.text()?).map(AnyTarget).map_err(|error| node.error(error)), as String);

/// One of a type's words, in any letter case.
#[derive(Clone, Copy)]
pub struct Word<T>(pub T);

pub fn words_in<T>(list: impl IntoIterator<Item = Word<T>>) -> Vec<T> {
    list.into_iter().map(|word| word.0).collect()
}

pub fn choose<T: Display>(node: &Node, what: &str, choices: impl Iterator<Item = T> + Clone) -> Result<T> {
    let word = node.text().map_err(|mistake| mistake.help(advice("", choices.clone())))?;
    let is_it = |choice: &T| choice.to_string().eq_ignore_ascii_case(&word.trim().replace('_', "-"));
    let found = choices.clone().find(is_it);
    found.ok_or_else(|| node.error(format!("unknown {what} `{word}`")).help(advice(word, choices)))
}

/// Makes a `Word` of a type, with its name in messages and the test for the values that a file may use.
macro_rules! vocabulary {
    ($type:ty, $name:literal, $is_allowed:expr) => {
        readable!(for Word<$type>, |node| choose(node, $name, <$type>::ALL.iter().copied().filter($is_allowed)).map(Word), {
            "enum": <$type>::ALL.iter().copied().filter($is_allowed).map(|it| it.to_string()).collect_vec()
        });
    };
}

vocabulary!(Element, "type", |_| true);
vocabulary!(Evidence, "evidence", |it| *it != Evidence::None);
vocabulary!(FindingKind, "kind of finding", |_| true);
vocabulary!(Level, "level", |_| true);
vocabulary!(Rule, "rule", |it| it.can_be_waived());
vocabulary!(Verdict, "verdict", |it| !matches!(it, Verdict::InfraError | Verdict::NotRun));
