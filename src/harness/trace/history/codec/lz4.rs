//! The blocks of lz4-java's `LZ4BlockOutputStream`, which are not the frames of the `lz4` command.

use std::io::{self, Read};

use twox_hash::XxHash32;

use super::{array, bounded, bytes, damaged};

pub(super) const MAGIC: &[u8; 8] = b"LZ4Block";
/// The high half of a block's token, if the block is not compressed.
const STORED: u8 = 0x10;
const CHECKSUM_SEED: u32 = 0x9747_b28c;
/// lz4-java keeps only 28 bits of the hash.
const CHECKSUM_MASK: u32 = 0x0fff_ffff;

pub(super) fn block(packed: &mut impl Read) -> io::Result<Vec<u8>> {
    if array(packed)? != *MAGIC {
        return Err(damaged("it has no LZ4 header"));
    }
    let [token] = array(packed)?;
    let mut number = || array(packed).map(u32::from_le_bytes);
    let (packed_length, length, checksum) = (number()?, number()?, number()?);
    let mut block = bytes(packed, packed_length as usize)?;
    if token & 0xf0 != STORED {
        block = lz4_flex::block::decompress(&block, bounded(length as usize)?).map_err(damaged)?;
    }
    // The empty block that ends a stream has no checksum.
    match length == 0 || XxHash32::oneshot(CHECKSUM_SEED, &block) & CHECKSUM_MASK == checksum {
        true => Ok(block),
        false => Err(damaged("its checksum is wrong")),
    }
}
