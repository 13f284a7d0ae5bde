//! A file as text, with the number of the line that has been reached.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::TraceError;

const GZIP: &[u8] = &[0x1f, 0x8b];

pub(super) struct Source {
    pub(super) file: Arc<Path>,
    text: BufReader<Box<dyn Read>>,
    /// The line on which the next byte is.
    pub(super) line: u64,
}

impl Source {
    pub(super) fn open(file: &Arc<Path>) -> Result<Self, TraceError> {
        let failed = |error| TraceError::io(file, None, &error);
        if !file.metadata().map_err(failed)?.is_file() {
            let sentence = "this is no plain file, and a trace is read twice; save it to a file";
            return Err(TraceError::new(file, None, sentence));
        }
        let mut bytes = BufReader::new(File::open(file).map_err(failed)?);
        let bytes: Box<dyn Read> = match bytes.fill_buf().map_err(failed)?.starts_with(GZIP) {
            true => Box::new(MultiGzDecoder::new(bytes)),
            false => Box::new(bytes),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self { file: Arc::clone(file), text: BufReader::new(Box::new(text)), line: 1 })
    }

    pub(super) fn peek(&mut self) -> Result<Option<u8>, TraceError> {
        match self.text.fill_buf() {
            Ok(bytes) => Ok(bytes.first().copied()),
            Err(error) => Err(TraceError::io(&self.file, Some(self.line), &error)),
        }
    }

    /// Passes the byte that [`peek`](Self::peek) has shown.
    pub(super) fn skip(&mut self, byte: u8) {
        self.line += u64::from(byte == b'\n');
        self.text.consume(1);
    }

    /// The next byte that is not white space.
    pub(super) fn peek_word(&mut self) -> Result<Option<u8>, TraceError> {
        loop {
            match self.peek()? {
                Some(byte) if byte.is_ascii_whitespace() => self.skip(byte),
                other => return Ok(other),
            }
        }
    }

    pub(super) fn error(&self, line: u64, sentence: impl Into<String>) -> TraceError {
        TraceError::new(&self.file, Some(line), sentence)
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.line += buffer[..length].iter().filter(|&&byte| byte == b'\n').count() as u64;
        Ok(length)
    }
}
