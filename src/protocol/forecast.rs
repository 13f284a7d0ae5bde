use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::Wait;
use crate::model::ContainerId;

/// How many nodes a sentence names.
const NAMED_NODES: usize = 8;

/// When an ask will start, if nothing else arrives and all work ends exactly at its time limit.
/// It displays as its wait's sentence, and one more.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// Why it waits. `None` for an imagined ask that would not wait.
    pub wait: Option<Wait>,
    /// The [key](crate::Acquiring::key) of its lease, if it has one.
    pub key: Option<String>,
    /// Its place among the asks that wait in its queue, from 1. It is 0 if it does not wait.
    pub place: usize,
    /// When its gang, or its next container, is granted, on the engine's clock. `None` if that waits
    /// for work without a time limit, or if it gives up before.
    pub start: Option<Duration>,
    /// How far off that is.
    pub starts_in: Option<Duration>,
    /// The node of each container that it is granted then.
    pub nodes: Vec<String>,
    /// The containers that run now and are preempted for it by then.
    pub preempts: Vec<ContainerId>,
}

impl Forecast {
    /// The sentence that follows the wait's.
    pub fn estimate(&self) -> impl fmt::Display {
        Estimate(self)
    }
}

struct Estimate<'a>(&'a Forecast);

impl fmt::Display for Estimate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Forecast { wait, place, starts_in, nodes, preempts, .. } = self.0;
        match (wait, starts_in) {
            (Some(_), None) => {
                return write!(
                    f,
                    "It is number {place} in line, and its start cannot be foreseen."
                );
            }
            (Some(_), Some(time)) => {
                let seconds = Duration::from_secs(time.as_secs_f64().round() as u64);
                let time = humantime::format_duration(seconds);
                write!(f, "It is number {place} in line, and is expected to start in {time}")?;
            }
            (None, None) => return write!(f, "It could not be had now."),
            (None, Some(_)) => write!(f, "It would start now")?,
        }
        let mut distinct = Vec::from_iter(nodes.iter().map(String::as_str));
        distinct.sort_unstable();
        distinct.dedup();
        let (named, others) = distinct.split_at(distinct.len().min(NAMED_NODES));
        if !named.is_empty() {
            write!(f, " on {}", named.join(", "))?;
        }
        if !others.is_empty() {
            write!(f, " and {} more", others.len())?;
        }
        match preempts.len() {
            0 => write!(f, "."),
            1 => write!(f, ", by preempting 1 container."),
            many => write!(f, ", by preempting {many} containers."),
        }
    }
}

impl fmt::Display for Forecast {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.wait.iter().try_for_each(|wait| write!(f, "{wait} "))?;
        write!(f, "{}", self.estimate())
    }
}
