//! Avro's binary encoding, as far as histories need it.
//!
//! Most of a history is counters that nobody reads. These are passed over without being built, and
//! no schema can make the work or the memory outgrow the bytes that are read.

mod datum;
mod schema;
mod wire;

pub(super) use self::datum::Datum;
pub(super) use self::schema::Type;
pub(super) use self::wire::Fault;
