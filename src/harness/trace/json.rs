//! JSON in a file of any length, of which one value is in memory at a time.

use std::borrow::Cow;
use std::io::BufRead;
use std::time::Duration;

use super::job::{self, Record};
use super::source::Source;
use super::{Reader, TraceError};
use crate::json::Json;

const LARGEST_MIB: usize = 256;
/// A value's lists and objects, each of which a reader may turn into something much larger.
const MOST_BRACKETS: usize = 1_500_000;
const DEEPEST: usize = 256;
const MOST_ITEMS: usize = 500_000;
const LONGEST_TEXT: usize = 4096;
const MOST_KEYS: usize = 10_000;
const CUT_SHORT: &str = "the file is cut short, so copy it again or remove the last entry";

/// A cursor that can step into the outer lists and objects.
pub(crate) struct Stream {
    source: Source,
    /// The brackets that close what has been entered, the innermost last.
    closers: Vec<u8>,
    bytes: Vec<u8>,
    /// Where the latest value began.
    pub(super) line: u64,
}

/// Finds where a value ends. Whether it is well formed is for the parser to say.
#[derive(Default)]
struct Extent {
    depth: usize,
    brackets: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Extent {
    /// How many of these next bytes belong to the value, if it ends among them.
    fn end(&mut self, bytes: &[u8]) -> Option<usize> {
        for (index, byte) in bytes.iter().enumerate() {
            match (self.in_string, byte) {
                _ if self.is_escaped => self.is_escaped = false,
                (true, b'\\') => self.is_escaped = true,
                (true, b'"') if self.depth == 0 => return Some(index + 1),
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{' | b'[') => {
                    (self.depth, self.brackets) = (self.depth + 1, self.brackets + 1)
                }
                (false, b'}' | b']' | b',' | b'\n') if self.depth == 0 => return Some(index),
                (false, b'}' | b']') if self.depth == 1 => return Some(index + 1),
                (false, b'}' | b']') => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}

impl Stream {
    pub(crate) fn new(source: Source) -> Self {
        Self { source, closers: Vec::new(), bytes: Vec::new(), line: 1 }
    }

    /// Steps into the next value if it opens with this bracket.
    pub(crate) fn enter(&mut self, bracket: u8) -> Result<bool, TraceError> {
        let opens = self.source.peek_word()? == Some(bracket);
        if opens {
            self.source.skip(bracket);
            self.closers.push(if bracket == b'[' { b']' } else { b'}' });
        }
        Ok(opens)
    }

    /// Whether the list, the object or the file has more. At its end, the cursor steps out of it.
    pub(crate) fn has_more(&mut self) -> Result<bool, TraceError> {
        loop {
            let byte = self.source.peek_word()?;
            self.line = self.source.line;
            match byte {
                Some(b',') => self.source.skip(b','),
                Some(byte) if self.closers.pop_if(|it| *it == byte).is_some() => {
                    self.source.skip(byte);
                    return Ok(false);
                }
                None if !self.closers.is_empty() => {
                    return Err(self.error(format!("a list or an object never ends; {CUT_SHORT}")));
                }
                byte => return Ok(byte.is_some()),
            }
        }
    }

    /// The next key of the object that has been entered. Its value is to be read next.
    pub(crate) fn key(&mut self) -> Result<Option<String>, TraceError> {
        if !self.has_more()? {
            return Ok(None);
        }
        let key = self.value()?.text().map(Cow::into_owned);
        match self.source.peek_word()? {
            Some(b':') if key.is_some() => self.source.skip(b':'),
            Some(_) => return Err(self.error("expected a key and `:`; write strict JSON")),
            None => return Err(self.error(format!("a key has no value; {CUT_SHORT}"))),
        }
        Ok(key)
    }

    pub(crate) fn value(&mut self) -> Result<Json<'_>, TraceError> {
        self.source.peek_word()?;
        self.line = self.source.line;
        self.bytes.clear();
        let (mut extent, mut end) = (Extent::default(), None);
        while end.is_none() && self.source.peek()?.is_some() {
            let next = self.source.buffer();
            end = extent.end(next);
            let length = end.unwrap_or(next.len());
            if extent.depth > DEEPEST {
                return Err(self.error(format!(
                    "the value is nested more than {DEEPEST} deep; check the file"
                )));
            }
            if self.bytes.len() + length > LARGEST_MIB << 20 || extent.brackets > MOST_BRACKETS {
                let limit = format!("{LARGEST_MIB} MiB, or {MOST_BRACKETS} lists and objects");
                return Err(
                    self.error(format!("the value is above the limit of {limit}; split it"))
                );
            }
            // Doubling from a power of two never goes past the limit.
            self.bytes
                .reserve_exact((self.bytes.len() + length).next_power_of_two() - self.bytes.len());
            self.bytes.extend_from_slice(&next[..length]);
            self.source.consume(length);
        }
        Json::parse(&self.bytes).map_err(|error| {
            let (began, message) = (self.line, error.to_string());
            let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
            let sentence = match error.is_eof() && end.is_none() {
                true => format!("the object that begins on line {began} never ends; {CUT_SHORT}"),
                false => format!("{cause}; write strict JSON, without comments or trailing commas"),
            };
            // The parser counts its lines from the start of the value.
            self.source.error(began + error.line().max(1) as u64 - 1, sentence)
        })
    }

    /// Converts the next of the objects that stand one after another, or in lists.
    pub(super) fn object<T>(
        &mut self,
        convert: impl FnOnce(&Fields<'_>) -> Result<T, String>,
    ) -> Result<Option<T>, TraceError> {
        loop {
            let is_in_list = !self.closers.is_empty();
            match self.has_more()? {
                false if is_in_list => {}
                false => return Ok(None),
                true if !is_in_list && self.enter(b'[')? => {}
                true if self.source.peek()? == Some(b'{') => break,
                true => {
                    return Err(self.error("expected `{`; the file must hold only JSON objects"));
                }
            }
        }
        let converted = Fields::new("the file", self.value()?).and_then(|it| convert(&it));
        converted.map(Some).map_err(|sentence| self.error(sentence))
    }

    pub(crate) fn error(&self, sentence: impl Into<String>) -> TraceError {
        self.source.error(self.line, sentence)
    }

    /// A reader that makes one record of each object.
    pub(super) fn each(
        self,
        convert: impl FnMut(&Fields<'_>) -> Result<Record, String> + 'static,
    ) -> Box<dyn Reader> {
        Box::new(Each(self, convert))
    }
}

struct Each<F>(Stream, F);

impl<F: FnMut(&Fields<'_>) -> Result<Record, String>> Reader for Each<F> {
    fn next(&mut self) -> Result<Option<(u64, Record)>, TraceError> {
        let Self(stream, convert) = self;
        Ok(stream.object(convert)?.map(|record| (stream.line, record)))
    }
}

/// The members of an object, for a reader that looks many of them up.
pub(super) struct Fields<'a> {
    pub(super) members: Vec<(Cow<'a, str>, Json<'a>)>,
    /// That of its text.
    pub(super) length: usize,
}

impl<'a> Fields<'a> {
    pub(super) fn new(key: &str, json: Json<'a>) -> Result<Self, String> {
        let members = Vec::from_iter(json.members().take(MOST_KEYS + 1));
        match members.len() {
            _ if !json.is_object() => Err(wrong(key, json, "objects")),
            ..=MOST_KEYS => Ok(Self { members, length: json.as_str().len() }),
            _ => Err(format!("an object in {key} has more than {MOST_KEYS} keys; remove some")),
        }
    }

    pub(super) fn get(&self, key: &str) -> Option<Json<'a>> {
        self.members.iter().rfind(|it| it.0 == key).map(|it| it.1).filter(|it| !it.is_null())
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.members.iter().any(|it| it.0 == key)
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<String>, String> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let text = Some(value).filter(|it| it.as_str().len() <= LONGEST_TEXT).and_then(Json::text);
        let text = text.ok_or_else(|| wrong(key, value, "a string of up to 4 KiB"))?;
        Ok(Some(text.trim().to_owned()).filter(|it| !it.is_empty()))
    }

    pub(super) fn number(&self, key: &str) -> Result<Option<f64>, String> {
        self.get(key).map(|value| number(key, value)).transpose()
    }

    pub(super) fn millis(&self, key: &str) -> Result<Option<Duration>, String> {
        self.number(key)?.map(|millis| job::time(key, millis, 1e-3)).transpose()
    }

    pub(super) fn list(&self, key: &str) -> impl Iterator<Item = Json<'a>> + use<'a> {
        self.get(key).unwrap_or(Json::NULL).items()
    }

    pub(super) fn objects(&self, key: &str) -> impl Iterator<Item = Result<Self, String>> {
        self.list(key).enumerate().map(move |(index, item)| match index {
            ..MOST_ITEMS => Self::new(key, item),
            _ => Err(format!("{key} has more than {MOST_ITEMS} entries; split it")),
        })
    }
}

pub(super) fn number(key: &str, value: Json<'_>) -> Result<f64, String> {
    let number = value.text().and_then(|text| text.trim().parse().ok());
    number.filter(|number: &f64| number.is_finite()).ok_or_else(|| wrong(key, value, "a number"))
}

fn wrong(key: &str, value: Json<'_>, wanted: &str) -> String {
    format!("{key} has {value}; give {wanted}")
}
