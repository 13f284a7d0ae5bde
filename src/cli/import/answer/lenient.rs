//! What Hadoop's releases write in more than one way.

use std::fmt;

use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// A list, which may be bare if it has one item.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected an entry with its usual fields, or a list of them")]
pub(crate) enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

/// A number or a flag, quoted or not, or any other text.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub(crate) struct Scalar(pub(crate) String);

/// A map of numbers. Its key `entry` has a list, or else is repeated for each entry.
#[derive(Default)]
pub(super) struct Entries(pub(super) Vec<(String, i64)>);

/// For a key that tells what an answer is, even if an empty list is written as `null`.
pub(super) fn present<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Ok(Some(Option::deserialize(deserializer)?.unwrap_or_default()))
}

impl<T> OneOrMany<T> {
    pub(crate) fn items(&self) -> &[T] {
        match self {
            Self::Many(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

impl From<Value> for Scalar {
    fn from(value: Value) -> Self {
        match value {
            Value::String(text) => Self(text),
            other => Self(other.to_string()),
        }
    }
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of entries")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        struct Entry {
            key: String,
            value: Scalar,
        }
        while let Some((IgnoredAny, entries)) = map.next_entry::<_, OneOrMany<Entry>>()? {
            for Entry { key, value } in entries.items() {
                let wrong = |_| A::Error::custom(format!("the amount of {key} is no whole number"));
                self.0.push((key.clone(), value.0.parse().map_err(wrong)?));
            }
        }
        Ok(self)
    }
}
