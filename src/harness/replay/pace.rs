//! How a real server kept pace with a load.

use serde::Serialize;

use super::Distribution;

/// What a run against a real server has found, apart from the figures of its jobs.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Pace {
    /// The address at which the server answers clients.
    pub server: String,
    /// The most containers a second in any step in which it kept up.
    pub sustained_per_second: f64,
    /// The load at which it stopped keeping up for good, in containers a second.
    pub behind_at_per_second: Option<f64>,
    /// The run, in periods of equal length.
    pub steps: Vec<Step>,
    /// Calls that failed, and were made again at the next heartbeat.
    pub failed_calls: u64,
    /// Why the first of them did.
    pub first_failure: Option<String>,
    /// Containers that were not asked for, or were on other nodes. They were given back at once.
    pub returned_containers: u64,
    /// What could not be taken out of the cluster at the end. It should be empty.
    pub left_behind: Vec<String>,
}

/// One period of a run. Its rates are in containers a second.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// When it began.
    pub start_s: f64,
    /// What masters were due to ask for.
    pub offered_per_second: f64,
    /// What they got, in a period that is one heartbeat later.
    pub granted_per_second: f64,
    /// The ends that they heard of, in that period.
    pub ended_per_second: f64,
    /// From when a container was due to be asked for until its master had it.
    pub container_wait_seconds: Distribution,
    /// From when a node's heartbeat was due until it was answered.
    pub heartbeat_seconds: Distribution,
    /// The same for a master's call.
    pub allocate_seconds: Distribution,
    /// How busy the thread that made the load was.
    pub driver_percent: f64,
    /// `None` if it kept up.
    pub behind: Option<Behind>,
}

/// Why a step does not count as kept up with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Behind {
    /// Less than 95% of a ramp's containers were granted.
    Grants,
    /// More than one call in a hundred took longer than the time between two heartbeats.
    Answers,
    /// The simulated nodes were nearly full, so the server is not to blame.
    NodesFull,
    /// The thread that made the load had no time to spare, so the server may not be to blame.
    Driver,
}

impl Behind {
    /// The cause, with the remedy if it lies with the test.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Grants => "too few containers were granted",
            Self::Answers => "calls took longer than a heartbeat",
            Self::NodesFull => "the simulated nodes were full; give more or larger ones",
            Self::Driver => "the load's own thread was saturated; the server may manage more",
        }
    }
}

impl Pace {
    /// The outcome in one sentence.
    pub fn verdict(&self) -> String {
        let sustained = self.sustained_per_second;
        let Some(step) = self.first_step_behind() else {
            return match self.steps.is_empty() {
                true => "The run was shorter than one step, so no rate was measured".into(),
                false => format!("It kept up, with up to {sustained:.0} containers a second"),
            };
        };
        let (offered, why) = (step.offered_per_second, step.behind.map_or("", Behind::explanation));
        match self.steps.iter().any(|step| step.behind.is_none()) {
            true => format!(
                "It sustained {sustained:.0} containers a second, and fell behind at {offered:.0}: {why}"
            ),
            false => format!("It was behind from the start, at {offered:.0} a second: {why}"),
        }
    }

    /// What else went wrong, in sentences.
    pub fn troubles(&self) -> impl Iterator<Item = String> {
        let Self { failed_calls, first_failure, returned_containers: returned, .. } = self;
        let failed = first_failure
            .iter()
            .map(move |why| format!("{failed_calls} calls failed, the first with: {why}"));
        let unwanted =
            "containers were not asked for or not on the simulated nodes, and were given back";
        failed.chain((*returned > 0).then(|| format!("{returned} {unwanted}")))
    }

    /// The first of those at the end that were all behind.
    pub(crate) fn first_step_behind(&self) -> Option<&Step> {
        self.steps.iter().rev().take_while(|step| step.behind.is_some()).last()
    }
}

impl Step {
    /// The headings of [`cells`](Self::cells).
    pub const COLUMNS: [&str; 11] = [
        "Time",
        "Offered/s",
        "Granted/s",
        "Ended/s",
        "Wait p95",
        "Heartbeat p50",
        "p99",
        "Allocate p50",
        "p99",
        "Driver",
        "Kept up",
    ];

    /// Its figures for people.
    pub fn cells(&self) -> [String; 11] {
        let millis =
            |times: &Distribution, percent| format!("{:.0}ms", times.percentile(percent) * 1e3);
        [
            super::span(self.start_s),
            format!("{:.0}", self.offered_per_second),
            format!("{:.0}", self.granted_per_second),
            format!("{:.0}", self.ended_per_second),
            super::span(self.container_wait_seconds.percentile(95.0)),
            millis(&self.heartbeat_seconds, 50.0),
            millis(&self.heartbeat_seconds, 99.0),
            millis(&self.allocate_seconds, 50.0),
            millis(&self.allocate_seconds, 99.0),
            format!("{:.0}%", self.driver_percent),
            if self.behind.is_none() { "yes" } else { "no" }.into(),
        ]
    }
}
