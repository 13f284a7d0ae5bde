//! Hosts that put an engine through its paces. They use the public API alone.

pub mod bench;
pub mod scenario;
