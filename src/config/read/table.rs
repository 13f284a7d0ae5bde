//! A TOML table from which values are taken by name. What is left over is a mistake.

use std::cell::RefCell;
use std::time::Duration;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::nearest;
use super::source::Source;
use super::value::Parsed;
use crate::config::error::Problem;
use crate::config::report::Origins;

/// What the tables of one file have found.
pub(super) struct Findings<'a> {
    pub(super) source: &'a Source,
    pub(super) origins: RefCell<Origins>,
    pub(super) errors: RefCell<Vec<Problem>>,
}

pub(super) struct Table<'a> {
    findings: &'a Findings<'a>,
    /// Its dotted key.
    name: String,
    offset: usize,
    entries: DeTable<'a>,
    asked_for: Vec<&'static str>,
}

impl<'a> Table<'a> {
    pub(super) fn top(entries: DeTable<'a>, findings: &'a Findings<'a>) -> Self {
        Self { findings, name: String::new(), offset: 0, entries, asked_for: Vec::new() }
    }

    pub(super) fn get<T: DeserializeOwned>(&mut self, key: &'static str) -> Option<T> {
        self.parse(key, Ok)
    }

    /// A value that needs more checking than its type gives.
    pub(super) fn parse<T: DeserializeOwned, U>(
        &mut self,
        key: &'static str,
        convert: impl FnOnce(T) -> Parsed<U>,
    ) -> Option<U> {
        let (name, offset, value) = self.take(key)?;
        let value = T::deserialize(ValueDeserializer::from(value))
            .map_err(|error| Problem::from_sentence(&error.message()));
        value.and_then(convert).map_err(|problem| self.findings.refuse(&name, offset, problem)).ok()
    }

    pub(super) fn duration(&mut self, key: &'static str) -> Option<Duration> {
        self.parse(key, |value| duration(&value))
    }

    /// A duration, or `"never"`.
    pub(super) fn timeout(&mut self, key: &'static str) -> Option<Option<Duration>> {
        self.parse(key, |value: toml::Value| match value.as_str() {
            Some("never") => Ok(None),
            _ => duration(&value).map(Some),
        })
    }

    /// Reads an inner table.
    pub(super) fn table<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let (name, offset, value) = self.take(key)?;
        self.enter(name, offset, value, read)
    }

    /// Reads the tables inside `key`, whose names are the user's, in the order of the file.
    pub(super) fn named<T>(
        &mut self,
        key: &'static str,
        mut read: impl FnMut(&str, &mut Self) -> T,
    ) -> Vec<T> {
        let all = self.table(key, |outer| {
            let mut entries: Vec<_> = std::mem::take(&mut outer.entries).into_iter().collect();
            entries.sort_by_key(|(key, _)| key.span().start);
            let each = entries.into_iter().filter_map(|(key, value)| {
                let name = outer.record(key.get_ref(), key.span().start);
                outer.enter(name, key.span().start, value, |inner| read(key.get_ref(), inner))
            });
            each.collect()
        });
        all.unwrap_or_default()
    }

    /// Reads an array of tables.
    pub(super) fn array<T>(
        &mut self,
        key: &'static str,
        mut read: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        let Some((name, offset, value)) = self.take(key) else { return Vec::new() };
        let DeValue::Array(items) = value.into_inner() else {
            let problem = Problem::new("this is not a list of tables", format!("write [[{name}]]"));
            self.findings.refuse(&name, offset, problem);
            return Vec::new();
        };
        let enter = |item: Spanned<_>| self.enter(name.clone(), item.span().start, item, &mut read);
        items.into_iter().filter_map(enter).collect()
    }

    /// Refuses the table if it has more than one of these keys.
    pub(super) fn at_most_one(&self, keys: &[&str]) {
        let present: Vec<_> = keys.iter().copied().filter(|&key| self.has(key)).collect();
        if present.len() > 1 {
            self.refuse(Problem::new(format!("it has {}", present.join(" and ")), "keep one"));
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    pub(super) fn refuse(&self, problem: Problem) {
        self.findings.refuse(&self.name, self.offset, problem);
    }

    /// Reports the keys that nobody asked for.
    pub(super) fn finish(self) {
        for key in self.entries.keys() {
            let remedy = match nearest(key.get_ref(), self.asked_for.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the keys here are {}", self.asked_for.join(", ")),
            };
            let name = self.record(key.get_ref(), key.span().start);
            self.findings.refuse(
                &name,
                key.span().start,
                Problem::new("the key is not known", remedy),
            );
        }
    }

    fn take(&mut self, key: &'static str) -> Option<(String, usize, Spanned<DeValue<'a>>)> {
        self.asked_for.push(key);
        let (written, value) = self.entries.remove_entry(key)?;
        Some((self.record(key, written.span().start), written.span().start, value))
    }

    /// Notes where a key is, and returns its dotted name.
    fn record(&self, key: &str, offset: usize) -> String {
        let name = if self.name.is_empty() { key.into() } else { format!("{}.{key}", self.name) };
        self.findings
            .origins
            .borrow_mut()
            .insert(name.clone(), self.findings.source.origin(offset));
        name
    }

    fn enter<T>(
        &self,
        name: String,
        offset: usize,
        value: Spanned<DeValue<'a>>,
        read: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let DeValue::Table(entries) = value.into_inner() else {
            let problem = Problem::new("this is not a table", format!("write [{name}]"));
            self.findings.refuse(&name, offset, problem);
            return None;
        };
        let mut inner =
            Self { findings: self.findings, name, offset, entries, asked_for: Vec::new() };
        let result = read(&mut inner);
        inner.finish();
        Some(result)
    }
}

impl Findings<'_> {
    fn refuse(&self, key: &str, offset: usize, problem: Problem) {
        self.errors.borrow_mut().push(self.source.origin(offset).mark(problem.at_key(key)));
    }
}

fn duration(value: &toml::Value) -> Parsed<Duration> {
    let parsed = value.as_str().and_then(|text| humantime::parse_duration(text).ok());
    parsed.ok_or_else(|| {
        Problem::new("this is no duration", "write a number and a unit in quotes, such as \"90s\"")
    })
}
