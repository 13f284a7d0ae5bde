//! The times in a history's events.

use std::time::Duration;

use serde::Deserialize;

use crate::harness::trace::job;

/// The year 2000. No history is older, so a smaller number is in another unit.
pub(super) const EARLIEST: Duration = Duration::from_secs(946_684_800);

/// A time since 1970. It is written in milliseconds, with 0 or -1 if it is not known.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "Option<f64>")]
pub(super) struct Stamp(pub(super) Option<Duration>);

impl TryFrom<Option<f64>> for Stamp {
    type Error = String;

    fn try_from(millis: Option<f64>) -> Result<Self, String> {
        let Some(millis) = millis.filter(|&millis| millis != 0.0 && millis != -1.0) else {
            return Ok(Self(None));
        };
        match job::time("a time", millis, 1e-3)? {
            time if time < EARLIEST => {
                Err(format!("the time {millis} is not milliseconds since 1970"))
            }
            time => Ok(Self(Some(time))),
        }
    }
}
