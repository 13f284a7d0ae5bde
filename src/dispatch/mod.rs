//! How mail gets from one thread to another. Nothing here knows what the mail says.

mod door;
mod exchange;
mod feed;
mod inbox;

pub(crate) use door::{Closed, Door};
pub(crate) use exchange::{Exchange, Merge, PickUp};
pub(crate) use feed::Feed;
pub(crate) use inbox::Inbox;
