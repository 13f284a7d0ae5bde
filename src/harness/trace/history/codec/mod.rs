//! The compressions of Spark's event logs. All but zstd have a Java library's own framing.

mod lz4;
mod lzf;
mod snappy;
mod zstd;

use std::fmt::Display;
use std::io::{self, BufRead, Cursor, ErrorKind, Read};

/// The longest block that lz4-java writes. Spark's are 32 KiB unless it is told otherwise.
const LONGEST_BLOCK: usize = 32 << 20;

pub(super) enum Codec {
    Lz4,
    Lzf,
    Snappy,
    Zstd(Box<zstd::Frames>),
}

impl Codec {
    pub(super) const LONGEST_MAGIC: u64 = 8;

    /// That of a file which begins with these bytes.
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        match () {
            () if head.starts_with(lz4::MAGIC) => Some(Self::Lz4),
            () if lzf::begins(head) => Some(Self::Lzf),
            () if head.starts_with(snappy::MAGIC) => Some(Self::Snappy),
            () if head.starts_with(zstd::MAGIC) => Some(Self::Zstd(Box::default())),
            () => None,
        }
    }

    /// Unpacks the next block, which may be empty. `None` at the end.
    fn block(&mut self, packed: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
        let is_inside_frame = matches!(self, Self::Zstd(frames) if frames.is_open());
        if !is_inside_frame && packed.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let block = match self {
            Self::Lz4 => lz4::block(packed),
            Self::Lzf => lzf::block(packed),
            Self::Snappy => snappy::block(packed),
            Self::Zstd(frames) => frames.block(packed),
        };
        block.map(Some)
    }
}

pub(super) struct Unpacker<R> {
    codec: Codec,
    packed: R,
    block: Cursor<Vec<u8>>,
}

impl<R: BufRead> Unpacker<R> {
    pub(super) fn new(codec: Codec, packed: R) -> Self {
        Self { codec, packed, block: Cursor::default() }
    }
}

impl<R: BufRead> Read for Unpacker<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.block.fill_buf()?.is_empty() {
            let Some(block) = self.codec.block(&mut self.packed)? else { break };
            self.block = Cursor::new(block);
        }
        self.block.read(buffer)
    }
}

fn array<const N: usize>(packed: &mut impl Read) -> io::Result<[u8; N]> {
    bytes(packed, N)?.try_into().map_err(|_| cut_short())
}

fn bytes(packed: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(bounded(length)?);
    packed.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() == length { Ok(bytes) } else { Err(cut_short()) }
}

/// Checks a declared length before anything is allocated for it.
fn bounded(length: usize) -> io::Result<usize> {
    match length {
        ..=LONGEST_BLOCK => Ok(length),
        _ => Err(damaged(format_args!("it claims {length} bytes"))),
    }
}

fn damaged(cause: impl Display) -> io::Error {
    io::Error::other(format!("a compressed block is damaged ({cause})"))
}

fn cut_short() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "a compressed block has no end")
}
