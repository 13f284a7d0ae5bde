use std::collections::BTreeMap;
use std::time::Duration;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

/// What stands for a figure that was not measured.
pub(crate) const DASH: &str = "-";

/// Lengths of time in seconds, or ratios. Each is kept to four significant digits, so that memory does not
/// grow with their number. It serializes as `mean`, `p50`, `p95`, `p99` and `max`, which are
/// `null` if it is empty.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Distribution {
    counts_by_millis: BTreeMap<u64, u64>,
    count: u64,
    sum: Duration,
    max: Duration,
}

impl Distribution {
    /// The least value that this percentage of all does not exceed. 0 if there are none.
    pub fn percentile(&self, percent: f64) -> f64 {
        let rank = (self.count as f64 * percent / 100.0).ceil() as u64;
        let mut seen = 0;
        let found = self.values().find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        found.filter(|_| rank < self.count).map_or(self.max(), |(value, _)| value.min(self.max()))
    }

    /// The average, or 0.
    pub fn mean(&self) -> f64 {
        seconds(self.sum.div_f64(self.count.max(1) as f64))
    }

    /// The greatest, or 0.
    pub fn max(&self) -> f64 {
        seconds(self.max)
    }

    /// Whether it has no value at all.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// One of its figures, unless it is empty.
    pub(crate) fn measured(&self, figure: f64) -> Option<f64> {
        (!self.is_empty()).then_some(figure)
    }

    /// A percentile of times for people, or a dash.
    pub(crate) fn show(&self, percent: f64) -> String {
        self.measured(self.percentile(percent)).map_or(DASH.into(), span)
    }

    /// Each value with how often it came, in rising order.
    pub(crate) fn values(&self) -> impl Iterator<Item = (f64, u64)> {
        self.counts_by_millis.iter().map(|(&millis, &count)| (millis as f64 / 1e3, count))
    }

    pub(crate) fn add(&mut self, time: Duration) {
        let millis = (time.as_micros() as u64 + 500) / 1000;
        let step = 10_u64.pow(millis.max(1).ilog10().saturating_sub(3));
        *self.counts_by_millis.entry((millis + step / 2) / step * step).or_default() += 1;
        (self.count, self.sum, self.max) = (self.count + 1, self.sum + time, self.max.max(time));
    }

    pub(crate) fn extend(&mut self, time: Option<Duration>) {
        time.into_iter().for_each(|time| self.add(time));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (&millis, count) in &other.counts_by_millis {
            *self.counts_by_millis.entry(millis).or_default() += count;
        }
        self.count += other.count;
        (self.sum, self.max) = (self.sum + other.sum, self.max.max(other.max));
    }
}

pub(crate) fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}

/// To the millisecond.
pub(crate) fn seconds(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e3).round() / 1e3
}

impl Serialize for Distribution {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(5))?;
        map.serialize_entry("mean", &self.measured(self.mean()))?;
        for (name, percent) in [("p50", 50.0), ("p95", 95.0), ("p99", 99.0), ("max", 100.0)] {
            map.serialize_entry(name, &self.measured(self.percentile(percent)))?;
        }
        map.end()
    }
}

/// A number of seconds in its two largest units, such as `3m 20s`.
pub(crate) fn span(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    let two = |(large, large_unit): (u64, &str), (small, small_unit): (u64, &str)| {
        let rounded = (whole + small / 2) / small * small;
        match rounded % large / small {
            0 => format!("{}{large_unit}", rounded / large),
            rest => format!("{}{large_unit} {rest}{small_unit}", rounded / large),
        }
    };
    match whole {
        0..10 => format!("{}s", (seconds * 100.0).round() / 100.0),
        10..60 => format!("{whole}s"),
        60..3600 => two((60, "m"), (1, "s")),
        3600..86_400 => two((3600, "h"), (60, "m")),
        _ => two((86_400, "d"), (3600, "h")),
    }
}
