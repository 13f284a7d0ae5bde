//! The bytes and lines of a history, unpacked and within bounds.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Take};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::codec::{Codec, Unpacker};
use crate::harness::trace::TraceError;
use crate::harness::trace::source::Source;

const LONGEST_LINE_MIB: u64 = 64;
/// How many times its size a file may unpack to. Real event logs reach about 40.
const MOST_GROWTH: u64 = 500;
/// What any file may unpack to, however small it is.
const FREE_BYTES: u64 = 16 << 20;
const MOST_BLANK_LINES: u32 = 10_000;
const BUFFER_BYTES: usize = 1 << 16;

pub(super) struct Input {
    file: Arc<Path>,
    bytes: BufReader<Bounded>,
    /// The line that was read last, or as much of it as the limit allows.
    line: Vec<u8>,
    line_number: u64,
    is_growing: bool,
}

impl Input {
    pub(super) fn open(file: &Arc<Path>) -> Result<Self, TraceError> {
        let failed = |error| TraceError::io(file, None, &error);
        let mut source = Source::open(file)?;
        let most = file.metadata().map_err(failed)?.len().saturating_mul(MOST_GROWTH);
        let mut magic = Vec::new();
        source.by_ref().take(Codec::LONGEST_MAGIC).read_to_end(&mut magic).map_err(failed)?;
        let codec = Codec::of(&magic);
        let packed = io::Cursor::new(magic).chain(source);
        let unpacked: Box<dyn Read> = match codec {
            Some(codec) => Box::new(Unpacker::new(codec, packed)),
            None => Box::new(packed),
        };
        let bounded = Bounded(unpacked.take(most.max(FREE_BYTES)));
        let bytes = BufReader::with_capacity(BUFFER_BYTES, bounded);
        Ok(Self {
            file: Arc::clone(file),
            bytes,
            line: Vec::new(),
            line_number: 0,
            is_growing: false,
        })
    }

    /// A file that is still being written may end anywhere, and is read to its last whole line.
    pub(super) fn growing(self, is_growing: bool) -> Self {
        Self { is_growing, ..self }
    }

    /// Goes to the next line that is not blank. `false` at the end.
    pub(super) fn advance(&mut self) -> Result<bool, TraceError> {
        for _ in 0..MOST_BLANK_LINES {
            match self.read_line() {
                Ok(0) => return Ok(false),
                Ok(_) if self.line().is_empty() => {}
                Ok(_) => return Ok(!(self.is_growing && self.is_cut_short())),
                Err(error) if self.is_growing && error.kind() == ErrorKind::UnexpectedEof => {
                    return Ok(false);
                }
                Err(error) => return Err(self.failure(Some(self.line_number), &error)),
            }
        }
        Err(self.error(format!("there are {MOST_BLANK_LINES} blank lines in a row; remove them")))
    }

    pub(super) fn line(&self) -> &[u8] {
        self.line.trim_ascii()
    }

    /// The text under `key`, if the line is an object that begins with it in the usual spelling.
    /// With this, most of a history need not be parsed.
    pub(super) fn tag(&self, key: &str) -> Option<&str> {
        let parts = ["{\"", key, "\":\""].map(str::as_bytes);
        let rest = parts.into_iter().try_fold(self.line(), <[u8]>::strip_prefix)?;
        let tag = str::from_utf8(&rest[..memchr::memchr(b'"', rest)?]).ok();
        tag.filter(|_| !self.is_cut_short())
    }

    /// The line as JSON.
    pub(super) fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, TraceError> {
        if self.is_too_long() {
            let cause = format!("the line is longer than {LONGEST_LINE_MIB} MiB");
            return Err(self.error(format!("{cause}; leave this history out")));
        }
        serde_json::from_slice(&self.line).map_err(|error| {
            let text = error.to_string();
            let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
            self.error(match error.is_eof() {
                true if self.line.ends_with(b"\n") => {
                    "the line ends inside an event; keep each event on one line".into()
                }
                true => "the file is cut short inside an event; copy it again".into(),
                false => format!(
                    "column {}: {cause:.200}; copy the history again as it was written, with one \
                     event on each line",
                    error.column()
                ),
            })
        })
    }

    /// What follows the line, for a history that goes on in binary.
    pub(super) fn bytes(&mut self) -> &mut impl BufRead {
        &mut self.bytes
    }

    /// An error on the present line.
    pub(super) fn error(&self, sentence: impl Into<String>) -> TraceError {
        TraceError::new(&self.file, Some(self.line_number), sentence)
    }

    pub(super) fn failure(&self, line: Option<u64>, error: &io::Error) -> TraceError {
        match error.kind() {
            ErrorKind::FileTooLarge => TraceError::new(&self.file, line, error.to_string()),
            _ => TraceError::io(&self.file, line, error),
        }
    }

    fn read_line(&mut self) -> io::Result<usize> {
        if self.is_too_long() {
            self.bytes.skip_until(b'\n')?;
        }
        self.line.clear();
        self.line_number += 1;
        self.bytes.by_ref().take(LONGEST_LINE_MIB << 20).read_until(b'\n', &mut self.line)
    }

    fn is_too_long(&self) -> bool {
        self.line.len() as u64 == LONGEST_LINE_MIB << 20 && !self.line.ends_with(b"\n")
    }

    fn is_cut_short(&self) -> bool {
        !self.line.ends_with(b"\n") && !self.is_too_long()
    }
}

/// Fails at its limit, where a plain [`Take`] would pass for the end of the file.
struct Bounded(Take<Box<dyn Read>>);

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.limit() == 0 {
            let sentence = format!(
                "the file unpacks to over {MOST_GROWTH} times its size; if it is a real history, \
                 unpack it first"
            );
            return Err(io::Error::new(ErrorKind::FileTooLarge, sentence));
        }
        self.0.read(buffer)
    }
}
