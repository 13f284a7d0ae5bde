//! The times in a history's events.

use std::time::Duration;

use serde::Deserialize;

use crate::harness::trace::job;

/// A time since 1970. It is written in milliseconds, with 0 or -1 if it is not known.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(try_from = "Option<f64>")]
pub(super) struct Stamp(pub(super) Option<Duration>);

impl TryFrom<Option<f64>> for Stamp {
    type Error = String;

    fn try_from(millis: Option<f64>) -> Result<Self, String> {
        let known = millis.filter(|&millis| millis != 0.0 && millis != -1.0);
        known.map(|millis| job::time("a time", millis, 1e-3)).transpose().map(Self)
    }
}
