//! JSON as Hadoop's releases, tools and clients write it.
//!
//! `null` counts as absent, a number or a flag may be quoted, and a list of one may stand for its
//! item or the item for the list. No tree is built, so what a reader passes over costs no memory.

#![cfg_attr(not(feature = "harness"), allow(dead_code, reason = "settings need only a part"))]

mod typed;

use std::borrow::Cow;
use std::{fmt, iter};

use serde_json::value::RawValue;

/// The text of one value, which is known to be well formed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub(crate) const NULL: Self = Self("null");

    pub(crate) fn parse(bytes: &'a [u8]) -> serde_json::Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        serde_json::from_slice(bytes).map(|raw: &RawValue| Self(raw.get()))
    }

    pub(crate) fn as_str(self) -> &'a str {
        self.0
    }

    pub(crate) fn is_null(self) -> bool {
        self.0 == Self::NULL.0
    }

    pub(crate) fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub(crate) fn is_list(self) -> bool {
        self.0.starts_with('[')
    }

    /// A string, a number or a flag. `None` for anything else.
    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        let value = self.single();
        match value.0.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
            // Half of a surrogate pair stays as it is written.
            Some(text) if text.contains('\\') => {
                Some(serde_json::from_str(value.0).map_or(text.into(), Cow::Owned))
            }
            Some(text) => Some(text.into()),
            None if value.is_null() || value.is_object() || value.is_list() => None,
            None => Some(value.0.into()),
        }
    }

    pub(crate) fn items(self) -> impl Iterator<Item = Self> {
        let bare = (!self.is_list() && !self.is_null()).then_some(self);
        self.parts('[').chain(bare)
    }

    /// Only an object has any. A key may come more than once.
    pub(crate) fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let mut parts = self.parts('{');
        iter::from_fn(move || Some((parts.next()?.text()?, parts.next()?)))
    }

    /// The last member with this key, or null. It costs a pass over the object.
    pub(crate) fn get(self, key: &str) -> Self {
        self.members().filter(|it| it.0 == key).last().map_or(Self::NULL, |it| it.1)
    }

    /// Those of a plain object, or of Java's `{"entry":[{"key":..,"value":..}]}`, in which `entry`
    /// may also be repeated. An entry without a key has an empty one.
    pub(crate) fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        self.items().flat_map(Self::members).flat_map(|(key, value)| {
            let is_wrapper = key == "entry";
            let listed = if is_wrapper { value } else { Self::NULL }.items();
            let listed =
                listed.map(|it| (it.get("key").text().unwrap_or_default(), it.get("value")));
            listed.chain((!is_wrapper).then_some((key, value)))
        })
    }

    /// The item of a list of one, or else the value itself.
    fn single(self) -> Self {
        let mut items = self.parts('[');
        items.next().filter(|_| items.next().is_none()).unwrap_or(self)
    }

    /// The values inside this kind of bracket, keys included.
    fn parts(self, bracket: char) -> impl Iterator<Item = Self> {
        let mut rest = self.0.strip_prefix(bracket).unwrap_or_default();
        iter::from_fn(move || {
            rest = rest.trim_start_matches([',', ':', ' ', '\n', '\r', '\t']);
            if rest.len() <= 1 {
                return None;
            }
            let part: &RawValue =
                serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()?;
            rest = &rest[part.get().len()..];
            Some(Self(part.get()))
        })
    }
}

/// Shows enough of the value to recognise it by.
impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 40;
        let shown = String::from_iter(self.0.chars().take(LONGEST));
        let more = if shown.len() < self.0.len() { "…" } else { "" };
        write!(f, "`{}{more}`", shown.replace(char::is_control, " "))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Deserialize;
    use serde_json::{Value, json};

    use super::Json;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Queue {
        name: String,
        size: i64,
        open: bool,
        seconds: BTreeMap<String, f64>,
        children: Vec<Queue>,
    }

    fn read(text: &str) -> Result<Queue, String> {
        Json::parse(text.as_bytes()).unwrap().read()
    }

    fn random(dice: &mut fastrand::Rng, depth: u8) -> Value {
        let word = |dice: &mut fastrand::Rng| {
            String::from_iter(
                (0..dice.u8(..4)).filter_map(|_| dice.choice(['"', '\\', ',', ']', 'é', '\n'])),
            )
        };
        match dice.u8(..if depth == 0 { 4 } else { 6 }) {
            0 => Value::Null,
            1 => json!(dice.bool()),
            2 => json!(dice.i64(..)),
            3 => json!(word(dice)),
            4 => (0..dice.u8(..4)).map(|_| random(dice, depth - 1)).collect(),
            _ => (0..dice.u8(..4)).map(|_| (word(dice), random(dice, depth - 1))).collect(),
        }
    }

    fn rebuilt(json: Json<'_>) -> Value {
        match json {
            _ if json.is_list() => json.items().map(rebuilt).collect(),
            _ if json.is_object() => json.members().map(|(key, it)| (key, rebuilt(it))).collect(),
            _ if json.0.starts_with('"') => json!(json.text()),
            _ => json.0.parse().unwrap(),
        }
    }

    #[test]
    fn a_walk_finds_what_a_tree_holds() {
        for seed in 0..2000 {
            let value = random(&mut fastrand::Rng::with_seed(seed), 4);
            for text in [format!("{value}"), format!("\u{feff} {value:#}\n")] {
                assert_eq!(rebuilt(Json::parse(text.as_bytes()).unwrap()), value, "{text}");
            }
        }
    }

    #[test]
    fn each_spelling_gives_the_same_value() {
        let plain = r#"{"name":"7","size":3,"open":true,"seconds":{"a":1,"b":2},"children":[{}]}"#;
        let old = r#"{"name":[7],"size":"3","open":"True","other":[[]],"children":{"name":null},
            "seconds":{"entry":{"key":"a","value":"1"},"entry":[{"key":"b","value":2.0}]}}"#;
        assert_eq!(read(old).unwrap(), read(plain).unwrap());
    }

    #[test]
    fn a_complaint_names_the_field() {
        let wrong = read(r#"{"children":[{},{"size":"big"}]}"#).unwrap_err();
        assert_eq!(wrong, r#"children.size has `"big"`, which is no whole number"#);
        let deep = r#"{"children":"#.repeat(10_000) + "{}" + &"}".repeat(10_000);
        assert!(read(&deep).unwrap_err().contains("nested"));
    }
}
