//! The types that a schema declares.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use crate::harness::trace::error::excerpt;

/// Hadoop's types nest 9 deep.
const DEEPEST: usize = 32;

/// A value of any type takes at least one byte, apart from a union's null.
pub(in super::super) enum Type {
    Null,
    Boolean,
    Integer,
    /// A string or bytes.
    Text,
    /// A float, a double or a fixed, of so many bytes.
    Opaque(u64),
    Enum(Vec<String>),
    Array(Rc<Type>),
    Map(Rc<Type>),
    Record(Vec<(String, Rc<Type>)>),
    Union(Vec<Rc<Type>>),
}

impl Type {
    /// The error completes "the schema ...".
    pub(in super::super) fn parse(schema: &Value) -> Result<Rc<Self>, String> {
        Parser::default().parse(schema).map(|(root, _)| root)
    }
}

/// A type, and how deep it nests.
type Nested = (Rc<Type>, usize);

#[derive(Default)]
struct Parser<'a> {
    /// By name, without the namespace. Each is entered once it is whole, so none holds itself.
    named: HashMap<&'a str, Nested>,
}

impl<'a> Parser<'a> {
    fn parse(&mut self, schema: &'a Value) -> Result<Nested, String> {
        let mut depth = 1;
        let mut inner = |schema: &'a Value| {
            let (inner, below) = self.parse(schema)?;
            depth = depth.max(below + 1);
            Ok::<_, String>(inner)
        };
        let parsed = match (schema, schema["type"].as_str()) {
            (Value::String(name), _) => return self.look_up(name),
            (Value::Array(branches), _) => {
                let branch = |it| if it == "null" { Ok(Rc::new(Type::Null)) } else { inner(it) };
                Type::Union(branches.iter().map(branch).collect::<Result<_, _>>()?)
            }
            (_, Some("record")) => {
                let field = |it: &'a Value| Ok((text(&it["name"])?, inner(&it["type"])?));
                Type::Record(list(schema, "fields")?.map(field).collect::<Result<_, String>>()?)
            }
            (_, Some("enum")) => {
                Type::Enum(list(schema, "symbols")?.map(text).collect::<Result<_, _>>()?)
            }
            (_, Some("array")) => Type::Array(inner(&schema["items"])?),
            (_, Some("map")) => Type::Map(inner(&schema["values"])?),
            (_, Some("fixed")) => {
                let size = schema["size"].as_u64().filter(|&size| size > 0);
                Type::Opaque(size.ok_or("has a fixed type without a size")?)
            }
            (_, Some(name)) => return self.look_up(name),
            (_, None) => return Err("has something that is no type".into()),
        };
        if depth > DEEPEST {
            return Err(format!("nests types over {DEEPEST} deep"));
        }
        let nested = (Rc::new(parsed), depth);
        self.named.extend(schema["name"].as_str().map(|name| (short(name), nested.clone())));
        Ok(nested)
    }

    fn look_up(&self, name: &str) -> Result<Nested, String> {
        let primitive = match name {
            "boolean" => Type::Boolean,
            "int" | "long" => Type::Integer,
            "string" | "bytes" => Type::Text,
            "float" => Type::Opaque(4),
            "double" => Type::Opaque(8),
            _ => {
                let named = self.named.get(short(name)).cloned();
                return named.ok_or_else(|| format!("cannot have the type {} here", excerpt(name)));
            }
        };
        Ok((Rc::new(primitive), 1))
    }
}

fn short(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, short)| short)
}

fn text(name: &Value) -> Result<String, String> {
    Ok(name.as_str().ok_or("has a name that is no text")?.into())
}

fn list<'a>(
    schema: &'a Value,
    key: &str,
) -> Result<impl Iterator<Item = &'a Value> + use<'a>, String> {
    let items = schema[key].as_array().filter(|items| !items.is_empty());
    Ok(items.ok_or_else(|| format!("has a type without {key}"))?.iter())
}
