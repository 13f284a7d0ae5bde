//! Fills serde's types from lenient JSON.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::value::CowStrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::Json;

const DEEPEST: u8 = 128;
/// What the lists and maps of one value may take in memory, since `{}` can stand for a large struct.
const ROOM_MIB: usize = 128;

impl Json<'_> {
    /// The error names the field that is wrong.
    pub(crate) fn read<T: DeserializeOwned>(self) -> Result<T, String> {
        let room = &Cell::new(ROOM_MIB << 20);
        T::deserialize(Reader { json: self, depth: 0, room }).map_err(|it| it.to_string())
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    json: Json<'a>,
    depth: u8,
    room: &'a Cell<usize>,
}

/// The items of a list, or the members of an object with the one whose key has been read.
struct Parts<'a, I> {
    parent: Reader<'a>,
    rest: I,
    member: Option<(Cow<'a, str>, Json<'a>)>,
}

#[derive(Debug, thiserror::Error)]
#[error("{} {complaint}", if .path.is_empty() { "the value" } else { .path })]
struct Wrong {
    path: String,
    complaint: String,
}

impl de::Error for Wrong {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(format!("is not as expected: {cause}"))
    }
}

impl Wrong {
    fn new(complaint: String) -> Self {
        Self { path: String::new(), complaint }
    }

    /// Of a long path, only the end is kept.
    fn below(self, key: &str) -> Self {
        match self.path.len() {
            0 => Self { path: key.chars().take(60).collect(), ..self },
            1..60 => Self { path: format!("{key}.{}", self.path), ..self },
            _ => self,
        }
    }
}

impl<'a> Reader<'a> {
    fn scalar<T>(self, kind: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, Wrong> {
        let parsed = self.json.text().and_then(|text| parse(&text));
        parsed.ok_or_else(|| Wrong::new(format!("has {}, which is no {kind}", self.json)))
    }

    fn parts<I>(self, rest: I) -> Result<Parts<'a, I>, Wrong> {
        match self.depth {
            DEEPEST => Err(Wrong::new(format!("is nested more than {DEEPEST} deep"))),
            depth => Ok(Parts { parent: Self { depth: depth + 1, ..self }, rest, member: None }),
        }
    }

    fn charge(self, bytes: usize) -> Result<(), Wrong> {
        let left = self.room.get().checked_sub(bytes);
        let full = || Wrong::new(format!("takes more than the limit of {ROOM_MIB} MiB"));
        left.map(|left| self.room.set(left)).ok_or_else(full)
    }
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Wrong;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wrong> {
        let text = self.scalar("single value", |text| Some(text.to_owned()))?;
        self.charge(text.len())?;
        visitor.visit_string(text)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wrong> {
        visitor.visit_bool(self.scalar("flag", |it| it.trim().to_lowercase().parse().ok())?)
    }

    fn deserialize_i32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wrong> {
        self.deserialize_i64(visitor)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wrong> {
        // Tools that have passed a file through doubles write `1.7e12`.
        let exact = |text: &str| text.parse().ok().filter(|it: &f64| it.fract() == 0.0);
        let whole = |text: &str| text.parse().ok().or_else(|| Some(exact(text)? as i64));
        visitor.visit_i64(self.scalar("whole number", |text| whole(text.trim()))?)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wrong> {
        visitor.visit_f64(self.scalar("number", |text| text.trim().parse().ok())?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wrong> {
        if self.json.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wrong> {
        visitor.visit_seq(self.parts(self.json.items().filter(|it| !it.is_null()))?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Wrong> {
        visitor.visit_map(self.parts(self.json.entries())?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Wrong> {
        let json = self.json.single();
        // Some releases write an empty element as an empty string.
        if !json.is_object() && !json.is_null() && json.text().is_none_or(|it| !it.is_empty()) {
            return Err(Wrong::new(format!("has {json}, which is no object")));
        }
        visitor.visit_map(self.parts(json.members().filter(|it| fields.contains(&&*it.0)))?)
    }

    forward_to_deserialize_any! {
        i8 i16 u8 u16 u32 u64 f32 char str string bytes byte_buf unit unit_struct newtype_struct
        tuple tuple_struct enum identifier ignored_any
    }
}

impl<'de, 'a, I: Iterator<Item = Json<'a>>> SeqAccess<'de> for Parts<'a, I> {
    type Error = Wrong;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Wrong> {
        let Some(json) = self.rest.next() else { return Ok(None) };
        self.parent.charge(size_of::<T::Value>())?;
        seed.deserialize(Reader { json, ..self.parent }).map(Some)
    }
}

impl<'de, 'a, I: Iterator<Item = (Cow<'a, str>, Json<'a>)>> MapAccess<'de> for Parts<'a, I> {
    type Error = Wrong;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Wrong> {
        self.member = self.rest.find(|(_, value)| !value.is_null());
        let Some((key, _)) = &self.member else { return Ok(None) };
        self.parent.charge(size_of::<K::Value>())?;
        seed.deserialize(CowStrDeserializer::new(key.clone())).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Wrong> {
        let (key, json) = self.member.take().expect("serde reads a key before its value");
        seed.deserialize(Reader { json, ..self.parent }).map_err(|wrong| wrong.below(&key))
    }
}
