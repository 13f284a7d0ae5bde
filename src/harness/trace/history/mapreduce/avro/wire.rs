//! Numbers, text and blocks of items in Avro's binary encoding.

use std::fmt::Display;
use std::io::{self, BufRead};

use super::Type;

/// The limit for text that is kept, such as a name. Longer text can be passed over.
const LONGEST_TEXT: u64 = 1 << 16;

#[derive(Debug, thiserror::Error)]
pub(in super::super) enum Fault {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is cut short")]
    CutShort,
    #[error("{0}")]
    Invalid(String),
}

impl serde::de::Error for Fault {
    fn custom<T: Display>(cause: T) -> Self {
        Self::Invalid(cause.to_string())
    }
}

pub(super) trait Wire: BufRead {
    fn byte(&mut self) -> Result<u8, Fault> {
        let byte = *self.fill_buf()?.first().ok_or(Fault::CutShort)?;
        self.consume(1);
        Ok(byte)
    }

    /// Seven bits to a byte, the lowest first, with the sign in the lowest of all.
    fn integer(&mut self) -> Result<i64, Fault> {
        let mut bits = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok((bits >> 1).cast_signed() ^ -(bits & 1).cast_signed());
            }
        }
        Err(Fault::Invalid("a number has over 64 bits".into()))
    }

    fn length(&mut self) -> Result<u64, Fault> {
        self.integer()?.try_into().map_err(|_| Fault::Invalid("a length is negative".into()))
    }

    fn text(&mut self) -> Result<String, Fault> {
        let length = self.length()?;
        if length > LONGEST_TEXT {
            return Err(Fault::Invalid(format!("a name claims {length} bytes")));
        }
        let mut bytes = Vec::new();
        self.pass(length, |part| bytes.extend_from_slice(part))?;
        String::from_utf8(bytes).map_err(|_| Fault::Invalid("a name is not UTF-8".into()))
    }

    /// An enum's symbol or a union's branch.
    fn choice<'a, T>(&mut self, choices: &'a [T]) -> Result<&'a T, Fault> {
        let index = self.integer()?;
        let chosen = usize::try_from(index).ok().and_then(|index| choices.get(index));
        chosen.ok_or_else(|| Fault::Invalid(format!("the schema has no choice {index} here")))
    }

    /// The number of items in the next block of an array or a map. 0 ends them.
    fn block(&mut self) -> Result<u64, Fault> {
        let count = self.integer()?;
        // A negative count is followed by the block's size in bytes.
        if count < 0 {
            self.length()?;
        }
        Ok(count.unsigned_abs())
    }

    fn skip_value(&mut self, of: &Type) -> Result<(), Fault> {
        match of {
            Type::Null => Ok(()),
            Type::Boolean | Type::Integer | Type::Enum(_) => self.integer().map(drop),
            Type::Text => self.length().and_then(|length| self.pass(length, |_| ())),
            Type::Opaque(length) => self.pass(*length, |_| ()),
            Type::Record(fields) => fields.iter().try_for_each(|(_, of)| self.skip_value(of)),
            Type::Union(branches) => self.choice(branches).and_then(|of| self.skip_value(of)),
            Type::Array(item) | Type::Map(item) => {
                while let count @ 1.. = self.block()? {
                    for _ in 0..count {
                        if let Type::Map(_) = of {
                            self.skip_value(&Type::Text)?;
                        }
                        self.skip_value(item)?;
                    }
                }
                Ok(())
            }
        }
    }

    /// Consumes so many bytes, and shows them to `see` in parts.
    fn pass(&mut self, mut length: u64, mut see: impl FnMut(&[u8])) -> Result<(), Fault> {
        while length > 0 {
            let buffer = self.fill_buf()?;
            let step = length.min(buffer.len() as u64) as usize;
            if step == 0 {
                return Err(Fault::CutShort);
            }
            see(&buffer[..step]);
            self.consume(step);
            length -= step as u64;
        }
        Ok(())
    }
}

impl<R: BufRead> Wire for R {}
