//! Hosts that put an engine through its paces. They use the public API alone.

pub mod bench;
pub mod compare;
#[cfg(feature = "server")]
pub mod load;
pub mod pack;
pub mod replay;
pub mod report;
pub mod scenario;
pub mod trace;
