//! The chunks of Ning's `LZFOutputStream`. LZF's only crate is deprecated, so it is decoded here.

use std::io::{self, Read};

use super::{array, bytes, damaged};

const STORED: &[u8; 3] = b"ZV\0";
const COMPRESSED: &[u8; 3] = b"ZV\x01";

pub(super) fn begins(head: &[u8]) -> bool {
    head.starts_with(STORED) || head.starts_with(COMPRESSED)
}

pub(super) fn block(packed: &mut impl Read) -> io::Result<Vec<u8>> {
    let kind = array(packed)?;
    let mut number = || array(packed).map(|it| usize::from(u16::from_be_bytes(it)));
    let packed_length = number()?;
    match &kind {
        STORED => bytes(packed, packed_length),
        COMPRESSED => {
            let length = number()?;
            let block = expand(&bytes(packed, packed_length)?).filter(|it| it.len() == length);
            block.ok_or_else(|| damaged("it is not valid LZF"))
        }
        _ => Err(damaged("it has no LZF header")),
    }
}

/// Each control byte announces literal bytes, or a copy of earlier output that may overlap itself.
fn expand(mut packed: &[u8]) -> Option<Vec<u8>> {
    let mut block = Vec::new();
    while let Some(&control) = packed.split_off_first() {
        let (high, low) = (usize::from(control >> 5), usize::from(control & 0x1f));
        if high == 0 {
            block.extend_from_slice(packed.split_off(..=low)?);
            continue;
        }
        let mut next = || packed.split_off_first().map(|&byte| usize::from(byte));
        let length = 2 + high + if high == 7 { next()? } else { 0 };
        let start = block.len().checked_sub((low << 8) + next()? + 1)?;
        (start..start + length).for_each(|index| block.push(block[index]));
    }
    Some(block)
}
