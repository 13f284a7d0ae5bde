//! The figures that can be compared, and conditions on them.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::Spread;
use crate::harness::replay::{Distribution, Figures, span};

/// A figure of some jobs. Less is better. Times are in seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Metric {
    WaitMean,
    WaitP50,
    WaitP95,
    WaitP99,
    WaitMax,
    TurnaroundMean,
    TurnaroundP50,
    TurnaroundP95,
    TurnaroundP99,
    TurnaroundMax,
    /// Jobs that did not finish.
    Unfinished,
    Rejected,
    Preempted,
    Lost,
}

const NAMES: [(Metric, &str); 14] = [
    (Metric::WaitMean, "wait_mean"),
    (Metric::WaitP50, "wait_p50"),
    (Metric::WaitP95, "wait_p95"),
    (Metric::WaitP99, "wait_p99"),
    (Metric::WaitMax, "wait_max"),
    (Metric::TurnaroundMean, "turnaround_mean"),
    (Metric::TurnaroundP50, "turnaround_p50"),
    (Metric::TurnaroundP95, "turnaround_p95"),
    (Metric::TurnaroundP99, "turnaround_p99"),
    (Metric::TurnaroundMax, "turnaround_max"),
    (Metric::Unfinished, "unfinished"),
    (Metric::Rejected, "rejected"),
    (Metric::Preempted, "preempted"),
    (Metric::Lost, "lost"),
];

impl Metric {
    /// A mean for people, followed by the range if the seeds differ.
    pub(crate) fn show_spread(self, spread: Spread) -> String {
        let [mean, min, max] = [spread.mean, spread.min, spread.max].map(|it| self.show(it));
        if min == max { mean } else { format!("{mean} ({min} to {max})") }
    }

    pub(crate) fn show(self, value: f64) -> String {
        if self.is_time() { span(value) } else { ((value * 10.0).round() / 10.0).to_string() }
    }

    pub(super) fn is_time(self) -> bool {
        !matches!(self, Self::Unfinished | Self::Rejected | Self::Preempted | Self::Lost)
    }

    /// `None` for a time that no job has.
    pub(super) fn of(self, figures: &Figures) -> Option<f64> {
        let Figures { jobs, tasks, wait_seconds: waits, turnaround_seconds: turnarounds, .. } =
            figures;
        let some = |times: &Distribution, value| (!times.is_empty()).then_some(value);
        let percentile = |times, percent| some(times, times.percentile(percent));
        match self {
            Self::WaitMean => some(waits, waits.mean()),
            Self::WaitP50 => percentile(waits, 50.0),
            Self::WaitP95 => percentile(waits, 95.0),
            Self::WaitP99 => percentile(waits, 99.0),
            Self::WaitMax => percentile(waits, 100.0),
            Self::TurnaroundMean => some(turnarounds, turnarounds.mean()),
            Self::TurnaroundP50 => percentile(turnarounds, 50.0),
            Self::TurnaroundP95 => percentile(turnarounds, 95.0),
            Self::TurnaroundP99 => percentile(turnarounds, 99.0),
            Self::TurnaroundMax => percentile(turnarounds, 100.0),
            Self::Unfinished => Some((jobs.submitted - jobs.finished) as f64),
            Self::Rejected => Some(jobs.rejected as f64),
            Self::Preempted => Some(tasks.preempted as f64),
            Self::Lost => Some(tasks.lost as f64),
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(NAMES.iter().find(|(metric, _)| metric == self).map_or("", |(_, name)| name))
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A test of one figure, such as `root.etl:wait_p95>10m`. Without a queue it is about all jobs.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Condition {
    pub(super) queue: String,
    pub(super) metric: Metric,
    pub(crate) above: bool,
    or_equal: bool,
    limit: f64,
}

impl Condition {
    /// The condition that holds exactly when this does not.
    #[must_use]
    pub(crate) fn negated(self) -> Self {
        Self { above: !self.above, or_equal: !self.or_equal, ..self }
    }

    pub(super) fn holds(&self, value: f64) -> bool {
        if value == self.limit { self.or_equal } else { (value > self.limit) == self.above }
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let at =
            text.rfind(['<', '>']).ok_or("write a condition such as 'root.etl:wait_p95>10m'")?;
        let (queue, name) = text[..at].rsplit_once(':').unwrap_or(("root", &text[..at]));
        let Some(&(metric, _)) = NAMES.iter().find(|it| it.1.eq_ignore_ascii_case(name.trim()))
        else {
            return Err(format!(
                "`{name}` is no figure; use {}",
                NAMES.map(|(_, name)| name).join(", ")
            ));
        };
        let or_equal = text[at + 1..].starts_with('=');
        let written = text[at + 1 + usize::from(or_equal)..].trim();
        let time = || humantime::parse_duration(written).ok().filter(|_| metric.is_time());
        let limit = written.parse().ok().or_else(|| Some(time()?.as_secs_f64()));
        let kind = if metric.is_time() { "a time such as 10m" } else { "a number" };
        let limit = limit.filter(|limit| (0.0..1e18).contains(limit));
        let limit =
            limit.ok_or_else(|| format!("`{written}` is no limit of {metric}; give {kind}"))?;
        Ok(Self {
            queue: queue.trim().into(),
            metric,
            above: text[at..].starts_with('>'),
            or_equal,
            limit,
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { queue, metric, above, or_equal, limit } = self;
        let (sign, equal) = (if *above { '>' } else { '<' }, if *or_equal { "=" } else { "" });
        write!(f, "{queue}:{metric}{sign}{equal}{}", metric.show(*limit))
    }
}

impl Serialize for Condition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
