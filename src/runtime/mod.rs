//! The two drivers of the actors: threads, and one seeded thread in virtual time.
//!
//! Both run the same [`lane::Lane`]s over the same [`Hub`]. They differ only in who takes the next turn.

mod hub;
mod lane;
mod shard;
mod simulation;
mod stats;
mod threads;
mod timers;

pub use stats::{EventStats, LaneStats, Stats};

pub(crate) use hub::{Hub, Mail, Setup};
#[cfg(feature = "harness")]
pub(crate) use simulation::{Chooser, Turn};
pub(crate) use simulation::{Order, Simulation};
pub(crate) use threads::spawn;
