//! Typed, validated settings. No key of any file format is known above this module.

mod plan;

pub use plan::{AppOrder, Identity, QueueOrder, QueueState};

pub(crate) use plan::*;
