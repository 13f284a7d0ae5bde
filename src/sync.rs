//! The only locks, atomics and channels that `dispatch` and `ledger` may use.
//!
//! The loom tests mount those modules beside a twin of this file, so they model the shipped code.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

pub(crate) use crossbeam_channel::{Receiver, Sender, unbounded};
pub(crate) use parking_lot::{Mutex, MutexGuard};
