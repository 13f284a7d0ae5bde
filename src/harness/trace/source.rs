//! The one way to open a file of users', gzipped or not, with the line that has been reached.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::TraceError;

const GZIP: &[u8] = &[0x1f, 0x8b];

/// Enough to tell any format by, even below a title or a licence.
const HEAD_BYTES: u64 = 1 << 16;

pub(crate) struct Source {
    pub(crate) file: Arc<Path>,
    /// Its bytes, if they are in memory and in no file.
    made: Option<Arc<[u8]>>,
    text: BufReader<Box<dyn Read>>,
    /// The line on which the next byte is.
    pub(crate) line: u64,
}

impl Source {
    /// Text is UTF-8, unless a byte-order mark says otherwise. Other bytes pass as they are.
    pub(crate) fn open(file: &Arc<Path>) -> Result<Self, TraceError> {
        let failed = |error| TraceError::io(file, None, &error);
        if !file.metadata().map_err(failed)?.is_file() {
            let sentence = "this is no plain file, and it is read twice; save it to a file";
            return Err(TraceError::new(file, None, sentence));
        }
        let mut bytes = BufReader::new(File::open(file).map_err(failed)?);
        Ok(match bytes.fill_buf().map_err(failed)?.starts_with(GZIP) {
            true => Self::new(file, MultiGzDecoder::new(bytes)),
            false => Self::new(file, bytes),
        })
    }

    pub(crate) fn new(name: &Arc<Path>, bytes: impl Read + 'static) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let text = BufReader::with_capacity(HEAD_BYTES as usize, Box::new(text) as _);
        Self { file: Arc::clone(name), made: None, text, line: 1 }
    }

    pub(super) fn made(name: &Arc<Path>, bytes: &Arc<[u8]>) -> Self {
        Self { made: Some(Arc::clone(bytes)), ..Self::new(name, Cursor::new(Arc::clone(bytes))) }
    }

    /// The same text from its start.
    pub(super) fn again(&self) -> Result<Self, TraceError> {
        self.made
            .as_ref()
            .map_or_else(|| Self::open(&self.file), |it| Ok(Self::made(&self.file, it)))
    }

    /// How a file begins, once it is open.
    pub(crate) fn head(file: &Arc<Path>) -> Result<Vec<u8>, TraceError> {
        let mut bytes = Vec::new();
        let read = Self::open(file)?.text.take(HEAD_BYTES).read_to_end(&mut bytes);
        read.map(|_| bytes).map_err(|error| TraceError::io(file, None, &error))
    }

    pub(super) fn peek(&mut self) -> Result<Option<u8>, TraceError> {
        match self.text.fill_buf() {
            Ok(bytes) => Ok(bytes.first().copied()),
            Err(error) => Err(TraceError::io(&self.file, Some(self.line), &error)),
        }
    }

    /// All that [`peek`](Self::peek) has read ahead.
    pub(super) fn buffer(&self) -> &[u8] {
        self.text.buffer()
    }

    /// Passes the byte that [`peek`](Self::peek) has shown.
    pub(super) fn skip(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\n');
        self.text.consume(1);
    }

    /// The next byte that is not white space.
    pub(crate) fn peek_word(&mut self) -> Result<Option<u8>, TraceError> {
        while self.peek()?.is_some_and(|byte| byte.is_ascii_whitespace()) {
            self.consume(self.buffer().len() - self.buffer().trim_ascii_start().len());
        }
        self.peek()
    }

    pub(super) fn error(&self, line: u64, sentence: impl Into<String>) -> TraceError {
        TraceError::new(&self.file, Some(line), sentence)
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.line += line_ends(&buffer[..length]);
        Ok(length)
    }
}

impl BufRead for Source {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.text.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        self.line += line_ends(&self.text.buffer()[..length]);
        self.text.consume(length);
    }
}

fn line_ends(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
