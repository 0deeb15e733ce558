//! Fills serde types from a document.
//!
//! Unlike the TOML crate's deserializer, this one takes a single value for a list of one, refuses unknown keys
//! with a suggestion, and lets a type see its `Node`. A field that is renamed to `..` is filled from the table's
//! other keys. That stands in for `flatten`, whose buffer would lose each value's place.

use std::cell::Cell;
use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor};

use super::{Mistake, Node, Result, Value};

const REST: &str = "..";

thread_local! {
    /// Carries a node across one call of serde's, whose signatures have no room for it.
    static PASSED: Cell<Option<Node>> = const { Cell::new(None) };
}

type Reader<T> = fn(&Node) -> Result<T>;

/// Implements `Deserialize` by a function of the node.
pub fn read_node<'de, D: Deserializer<'de>, T>(from: D, read: Reader<T>) -> crate::Result<T, D::Error> {
    de::IgnoredAny::deserialize(from)?;
    let node = PASSED.take().ok_or_else(|| de::Error::custom("this type is read only from a document"))?;
    read(&node).map_err(|mistake| {
        PASSED.set(mistake.node);
        de::Error::custom(mistake.message)
    })
}

impl de::Error for Mistake {
    fn custom<T: Display>(message: T) -> Self {
        Self { node: PASSED.take(), ..Self::new(message) }
    }

    /// `deserialize_any` says the rest.
    fn invalid_type(_: Unexpected, wanted: &dyn Expected) -> Self {
        Self::new(wanted)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::missing(key)
    }
}

impl IntoDeserializer<'_, Mistake> for Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Node {
    type Error = Mistake;

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct map enum identifier
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let read = match self.value() {
            Value::Text(text) => visitor.visit_str(text),
            Value::Integer(whole) if let Ok(whole) = (*whole).try_into() => visitor.visit_i64(whole),
            Value::Integer(_) => Err(self.out_of_range("is too large")),
            Value::Float(real) => visitor.visit_f64(*real),
            Value::Boolean(value) => visitor.visit_bool(*value),
            Value::Array(_) => self.clone().deserialize_seq(visitor),
            Value::Table(entries) => visitor.visit_map(MapDeserializer::new(entries.iter().cloned())),
        };
        read.map_err(|mistake| if mistake.node.is_some() { mistake } else { self.mismatch(&mistake.message) })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        PASSED.set(Some(self));
        visitor.visit_unit()
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_seq(SeqDeserializer::new(self.items().iter().cloned()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&str],
        visitor: V,
    ) -> Result<V::Value> {
        let own: Vec<_> = fields.iter().copied().filter(|field| *field != REST).collect();
        let rest = Self { taken: [&self.taken[..], &own].concat(), ..self.clone() };
        let stray = rest.entries()?.next().map(|(key, _)| rest.unknown(key, &[]));
        // The rest comes first, so that a misspelt key is named before the one that is missing.
        let rest = if fields.contains(&REST) { Some((REST, rest)) } else { stray.map_or(Ok(None), Err)? };
        let entries = own.iter().filter_map(|key| Some((*key, self.get(key)?.clone())));
        let read = visitor.visit_map(MapDeserializer::new(rest.into_iter().chain(entries)));
        read.map_err(|mistake: Mistake| Mistake { node: mistake.node.or(Some(self.clone())), ..mistake })
    }
}
