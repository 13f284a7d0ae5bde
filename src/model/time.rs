use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// An instant on an engine's own clock, in nanoseconds since it started.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Time(pub(crate) u64);

impl Time {
    pub(crate) const START: Self = Self(0);
    /// Later than every deadline. Sums that overflow end here.
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) fn since_start(self) -> Duration {
        Duration::from_nanos(self.0)
    }

    /// `None` for [`NEVER`](Self::NEVER).
    pub(crate) fn finite(self) -> Option<Self> {
        (self < Self::NEVER).then_some(self)
    }

    /// The next multiple of `interval` after now, so that periodic work keeps its beat even if it
    /// is switched off while there is nothing to do.
    pub(crate) fn next_beat(self, interval: Duration) -> Self {
        let interval = (Self::START + interval).0.max(1);
        Self((self.0 / interval + 1).saturating_mul(interval))
    }

    /// The deadline of an optional timeout that starts now.
    pub(crate) fn after(self, timeout: Option<Duration>) -> Self {
        timeout.map_or(Self::NEVER, |timeout| self + timeout)
    }
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        u64::try_from(duration.as_nanos())
            .map_or(Self::NEVER, |nanos| Self(self.0.saturating_add(nanos)))
    }
}

impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}
