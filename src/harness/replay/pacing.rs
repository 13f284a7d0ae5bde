use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::Serialize;

/// How fast news travels between the engine, the nodes and the masters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Pacing {
    /// At once.
    None,
    /// A node reports an exit, and a master asks and collects, only at its next heartbeat.
    Hadoop,
}

impl FromStr for Pacing {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.to_lowercase() {
            "none" => Ok(Self::None),
            "hadoop" => Ok(Self::Hadoop),
            _ => Err(format!("`{text}` is no pacing; use hadoop or none")),
        }
    }
}

impl fmt::Display for Pacing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::None { "none" } else { "hadoop" })
    }
}

/// The heartbeats of one node or master. They are worked out when there is news, so that idle ones
/// cost nothing.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pulse {
    pub(super) first: Duration,
    /// Zero if it beats all the time.
    pub(super) interval: Duration,
}

impl Pulse {
    /// The first beat that is not before `time`.
    pub(super) fn at_or_after(self, time: Duration) -> Duration {
        if self.interval.is_zero() {
            return time;
        }
        let (since, interval) = (time.saturating_sub(self.first), self.interval.as_micros());
        self.first + Duration::from_micros(since.as_micros().next_multiple_of(interval) as u64)
    }
}
