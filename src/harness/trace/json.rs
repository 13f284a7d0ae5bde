//! JSON objects one after another, as Hadoop's tools write them, or in one array.

use std::io::Read;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::error::excerpt;
use super::job::{self, Record};
use super::source::Source;
use super::{Reader, TraceError};

const LARGEST_OBJECT: u64 = 256 << 20;

pub(super) struct Objects {
    source: Source,
    in_array: bool,
    /// Where the latest object began.
    pub(super) line: u64,
}

impl Objects {
    pub(super) fn new(source: Source) -> Self {
        Self { source, in_array: false, line: 1 }
    }

    pub(super) fn next(&mut self) -> Result<Option<Map<String, Value>>, TraceError> {
        const CUT_SHORT: &str = "the file is cut short, so copy it again or remove the last entry";
        loop {
            let byte = self.source.peek_word()?;
            self.line = self.source.line;
            match (byte, self.in_array) {
                (Some(b'{'), _) => break,
                (None, false) => return Ok(None),
                (None, true) => return Err(self.error(format!("the list never ends; {CUT_SHORT}"))),
                (Some(byte @ b'['), false) | (Some(byte @ b']'), true) => {
                    self.in_array = !self.in_array;
                    self.source.skip(byte);
                }
                (Some(byte @ b','), _) => self.source.skip(byte),
                (Some(_), _) => {
                    return Err(self.error("expected `{`; the file must hold only JSON objects"));
                }
            }
        }
        let mut bytes = self.source.by_ref().take(LARGEST_OBJECT);
        let error = match Map::deserialize(&mut serde_json::Deserializer::from_reader(&mut bytes)) {
            Ok(object) => return Ok(Some(object)),
            Err(error) => error,
        };
        let (is_too_large, began) = (bytes.limit() == 0, self.line);
        if error.is_io() {
            return Err(TraceError::io(&self.source.file, Some(self.source.line), &error.into()));
        }
        // The parser counts its lines from the start of the object.
        let line = began + error.line() as u64 - 1;
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        let sentence = match error.is_eof() {
            true if is_too_large => "the object is above the limit of 256 MiB; split it".into(),
            true => format!("the object that begins on line {began} never ends; {CUT_SHORT}"),
            false => format!("{cause}; write strict JSON, without comments or trailing commas"),
        };
        Err(self.source.error(line, sentence))
    }

    pub(super) fn error(&self, sentence: impl Into<String>) -> TraceError {
        self.source.error(self.line, sentence)
    }

    /// A reader that makes one record of each object.
    pub(super) fn each(
        self,
        convert: impl FnMut(Fields<'_>) -> Result<Record, String> + 'static,
    ) -> Box<dyn Reader> {
        Box::new(Each(self, convert))
    }
}

struct Each<F>(Objects, F);

impl<F: FnMut(Fields<'_>) -> Result<Record, String>> Reader for Each<F> {
    fn next(&mut self) -> Result<Option<(u64, Record)>, TraceError> {
        let Self(objects, convert) = self;
        let Some(object) = objects.next()? else { return Ok(None) };
        let record = convert(Fields(&object)).map_err(|sentence| objects.error(sentence))?;
        Ok(Some((objects.line, record)))
    }
}

/// The keys of an object. `null` counts as absent, and a number may be written as a string.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub(super) &'a Map<String, Value>);

impl<'a> Fields<'a> {
    pub(super) fn get(self, key: &str) -> Option<&'a Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    pub(super) fn has(self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub(super) fn text(self, key: &str) -> Result<Option<String>, String> {
        match self.get(key) {
            None => Ok(None),
            Some(Value::String(text)) => {
                Ok(Some(text.trim().into()).filter(|it: &String| !it.is_empty()))
            }
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(other) => Err(wrong(key, other, "a string")),
        }
    }

    pub(super) fn number(self, key: &str) -> Result<Option<f64>, String> {
        self.get(key).map(|value| number(key, value)).transpose()
    }

    pub(super) fn millis(self, key: &str) -> Result<Option<Duration>, String> {
        self.number(key)?.map(|millis| job::time(key, millis, 1e-3)).transpose()
    }

    pub(super) fn list(self, key: &str) -> Result<&'a [Value], String> {
        match self.get(key) {
            None => Ok(&[]),
            Some(Value::Array(values)) => Ok(values),
            Some(other) => Err(wrong(key, other, "a list")),
        }
    }

    pub(super) fn objects(self, key: &str) -> Result<Vec<Self>, String> {
        let object =
            |value: &'a Value| value.as_object().ok_or_else(|| wrong(key, value, "objects"));
        self.list(key)?.iter().map(|value| object(value).map(Self)).collect()
    }
}

pub(super) fn number(key: &str, value: &Value) -> Result<f64, String> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| number.is_finite()).ok_or_else(|| wrong(key, value, "a number"))
}

fn wrong(key: &str, value: &Value, wanted: &str) -> String {
    format!("{key} has {}; give {wanted}", excerpt(&value.to_string()))
}
