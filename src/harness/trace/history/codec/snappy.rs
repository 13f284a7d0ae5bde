//! The blocks of snappy-java's `SnappyOutputStream`, which are not Snappy's own frames.

use std::io::{self, Read};

use super::{array, bounded, bytes, damaged};

pub(super) const MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The magic and two version numbers.
const HEADER_BYTES: usize = 16;

pub(super) fn block(packed: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = array(packed)?;
    // Streams may be joined, so a header can stand wherever a length can.
    if MAGIC.starts_with(&length) {
        return bytes(packed, HEADER_BYTES - length.len()).map(|_| Vec::new());
    }
    let block = bytes(packed, u32::from_be_bytes(length) as usize)?;
    bounded(snap::raw::decompress_len(&block).map_err(damaged)?)?;
    snap::raw::Decoder::new().decompress_vec(&block).map_err(damaged)
}
