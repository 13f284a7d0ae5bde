//! Zstandard frames one after another, as Spark ends one whenever it flushes its log.

use std::io::{self, BufRead};

use ruzstd::decoding::errors::FrameDecoderError;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::{cut_short, damaged};

pub(super) const MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

#[derive(Default)]
pub(in super::super) struct Frames(FrameDecoder);

impl Frames {
    /// Whether a frame has begun and not ended.
    pub(super) fn is_open(&self) -> bool {
        !self.0.is_finished()
    }

    pub(super) fn block(&mut self, packed: &mut impl BufRead) -> io::Result<Vec<u8>> {
        if let Err(error) = self.decode(packed) {
            return Err(if packed.fill_buf()?.is_empty() { cut_short() } else { damaged(error) });
        }
        let block = self.0.collect().unwrap_or_default();
        match self.0.get_checksum_from_data() {
            sum @ Some(_) if sum != self.0.get_calculated_checksum() => {
                Err(damaged("its checksum is wrong"))
            }
            _ => Ok(block),
        }
    }

    fn decode(&mut self, packed: &mut impl BufRead) -> Result<bool, FrameDecoderError> {
        if !self.is_open() {
            self.0.reset(&mut *packed)?;
        }
        self.0.decode_blocks(packed, BlockDecodingStrategy::UptoBlocks(1))
    }
}
