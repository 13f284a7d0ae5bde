//! Shows binary values to serde as Avro's JSON encoding has them, so that one type reads both.

use std::io::BufRead;
use std::rc::Rc;

use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, forward_to_deserialize_any};

use super::Type;
use super::wire::{Fault, Wire};

/// The next value in the bytes.
pub(in super::super) struct Datum<'a, R> {
    of: &'a Type,
    bytes: &'a mut R,
}

impl<'a, R> Datum<'a, R> {
    pub(in super::super) fn new(of: &'a Type, bytes: &'a mut R) -> Self {
        Self { of, bytes }
    }
}

impl<'de, R: BufRead> Deserializer<'de> for Datum<'_, R> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        let Self { of, bytes } = self;
        match of {
            Type::Null => visitor.visit_unit(),
            Type::Boolean => visitor.visit_bool(bytes.byte()? != 0),
            Type::Integer => visitor.visit_i64(bytes.integer()?),
            Type::Text => visitor.visit_string(bytes.text()?),
            Type::Enum(symbols) => {
                visitor.visit_enum(bytes.choice(symbols)?.as_str().into_deserializer())
            }
            Type::Array(item) => visitor.visit_seq(Items { item, bytes, left: 0 }),
            Type::Record(fields) => visitor.visit_map(Fields { fields, bytes }),
            // A union is an object with one key, whose name nothing here depends on.
            Type::Union(branches) => {
                let branch = (String::new(), Rc::clone(bytes.choice(branches)?));
                visitor.visit_map(Fields { fields: &[branch], bytes })
            }
            Type::Opaque(_) | Type::Map(_) => {
                Err(Fault::Invalid("a field has a type that Hadoop never gives it".into()))
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_some(self)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.bytes.skip_value(self.of)?;
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier
    }
}

struct Fields<'a, R> {
    /// Those whose values are still to be read.
    fields: &'a [(String, Rc<Type>)],
    bytes: &'a mut R,
}

impl<'de, R: BufRead> MapAccess<'de> for Fields<'_, R> {
    type Error = Fault;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Fault> {
        let name = self.fields.first().map(|(name, _)| name.as_str());
        name.map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Fault> {
        let (_, of) = self.fields.split_off_first().expect("serde asks for a key first");
        seed.deserialize(Datum::new(of, self.bytes))
    }
}

struct Items<'a, R> {
    item: &'a Type,
    bytes: &'a mut R,
    /// The items that remain in the present block.
    left: u64,
}

impl<'de, R: BufRead> SeqAccess<'de> for Items<'_, R> {
    type Error = Fault;

    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Fault> {
        if self.left == 0 {
            self.left = self.bytes.block()?;
        }
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(Datum::new(self.item, self.bytes)).map(Some)
    }
}
