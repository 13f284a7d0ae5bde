//! What a replay needs of a history's events.

use std::fmt;

use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::counters::Counters;
use crate::harness::trace::error::excerpt;
use crate::harness::trace::history::attempts::AttemptId;
use crate::harness::trace::history::stamp::Stamp;

/// The stage of a map's [`AttemptId`].
pub(super) const MAPS: u64 = 0;
pub(super) const REDUCES: u64 = 1;

#[derive(Deserialize)]
#[serde(expecting = "an event")]
pub(super) struct Event {
    #[serde(rename = "type")]
    pub(super) kind: Kind,
    #[serde(rename = "event", deserialize_with = "branch")]
    pub(super) fields: Fields,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Kind {
    AmStarted,
    JobSubmitted,
    JobQueueChanged,
    JobPriorityChanged,
    JobInited,
    JobFinished,
    #[serde(alias = "JOB_KILLED", alias = "JOB_ERROR")]
    JobFailed,
    #[serde(rename = "MAP_ATTEMPT_STARTED", alias = "REDUCE_ATTEMPT_STARTED")]
    AttemptStarted,
    #[serde(rename = "MAP_ATTEMPT_FINISHED", alias = "REDUCE_ATTEMPT_FINISHED")]
    AttemptFinished,
    #[serde(rename = "MAP_ATTEMPT_FAILED", alias = "REDUCE_ATTEMPT_FAILED")]
    AttemptFailed,
    #[serde(rename = "MAP_ATTEMPT_KILLED", alias = "REDUCE_ATTEMPT_KILLED")]
    AttemptKilled,
    #[serde(other)]
    Other,
}

/// A field has one type in all events, so this stands for the record of any.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "the fields of an event")]
pub(super) struct Fields {
    pub(super) jobid: Option<String>,
    pub(super) user_name: Option<String>,
    pub(super) job_queue_name: Option<String>,
    pub(super) priority: Option<String>,
    pub(super) uberized: bool,
    #[serde(deserialize_with = "attempt_id")]
    pub(super) attempt_id: Option<AttemptId>,
    pub(super) submit_time: Stamp,
    pub(super) launch_time: Stamp,
    pub(super) start_time: Stamp,
    pub(super) finish_time: Stamp,
    pub(super) total_counters: Counters,
}

/// From `attempt_1700000000000_0001_m_000004_0`. `None` for a task that is no map or reduce.
fn attempt_id<'de, D: Deserializer<'de>>(text: D) -> Result<Option<AttemptId>, D::Error> {
    let text = String::deserialize(text)?;
    let mut parts = text.rsplit('_');
    let number = parts.next().and_then(|it| it.parse().ok());
    let task = parts.next().and_then(|it| it.parse().ok());
    let Some(((number, task), kind)) = number.zip(task).zip(parts.next()) else {
        return Err(Error::custom(format_args!("{} is no attempt's id", excerpt(&text))));
    };
    Ok(match kind {
        "m" => Some(AttemptId { stage: MAPS, task, number }),
        "r" => Some(AttemptId { stage: REDUCES, task, number }),
        _ => None,
    })
}

/// Avro wraps the value of a union in an object, under the name of its type.
fn branch<'de, D: Deserializer<'de>>(union: D) -> Result<Fields, D::Error> {
    struct Branch;

    impl<'de> Visitor<'de> for Branch {
        type Value = Fields;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object with one key")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Fields, A::Error> {
            let entry = entries.next_entry::<IgnoredAny, _>()?;
            entry.map(|(_, fields)| fields).ok_or_else(|| Error::invalid_length(0, &self))
        }
    }

    union.deserialize_map(Branch)
}
