//! The two drivers of the actors: threads, and one seeded thread in virtual time.
//!
//! Both run the same [`lane::Lane`]s over the same [`Hub`]. They differ only in who takes the next turn.

mod checkpoint;
mod hub;
mod journal;
mod keys;
mod lane;
mod restore;
mod shard;
mod simulation;
mod stats;
mod threads;
mod timers;

pub use checkpoint::Checkpoint;
pub use stats::{EventStats, LaneStats, Stats};

#[cfg(feature = "store")]
pub(crate) use checkpoint::{Head, latest};
pub(crate) use hub::{Hub, Mail, Setup};
pub(crate) use journal::Commit;
pub(crate) use keys::Unclaimed;
pub(crate) use restore::restore;
pub(crate) use simulation::{Order, Simulation, Urge};
pub(crate) use threads::spawn;
#[cfg(feature = "harness")]
pub(crate) use {
    lane::Piece,
    simulation::{Chooser, Flush, Take, Turn},
    stats::kinds_of,
};
