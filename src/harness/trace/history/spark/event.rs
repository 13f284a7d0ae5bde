//! What a replay needs of an event log's events.

use std::borrow::Cow;

use serde::Deserialize;

use super::settings::Settings;
use crate::harness::trace::TraceError;
use crate::harness::trace::history::attempts::Ending;
use crate::harness::trace::history::input::Input;
use crate::harness::trace::history::stamp::Stamp;

pub(super) enum Event {
    Environment(Box<Environment>),
    ApplicationStart(ApplicationStart),
    ApplicationEnd(Moment),
    BlockManagerAdded(BlockManagerAdded),
    ExecutorAdded(ExecutorAdded),
    ExecutorRemoved(Moment),
    /// A stage was submitted or has completed.
    Stage(StageEvent),
    /// A task has started or ended.
    Task(TaskEvent),
}

impl Event {
    /// The event on the present line. `None` if it is of no use to a replay.
    pub(super) fn read(input: &Input) -> Result<Option<Self>, TraceError> {
        let name = match input.tag("Event") {
            Some(name) => name.into(),
            None => input.parse::<Named<'_>>()?.name,
        };
        Ok(Some(match name.strip_prefix("SparkListener").unwrap_or_default() {
            "EnvironmentUpdate" => Self::Environment(input.parse()?),
            "ApplicationStart" => Self::ApplicationStart(input.parse()?),
            "ApplicationEnd" => Self::ApplicationEnd(input.parse()?),
            "BlockManagerAdded" => Self::BlockManagerAdded(input.parse()?),
            "ExecutorAdded" => Self::ExecutorAdded(input.parse()?),
            "ExecutorRemoved" => Self::ExecutorRemoved(input.parse()?),
            "StageSubmitted" | "StageCompleted" => Self::Stage(input.parse()?),
            "TaskStart" | "TaskEnd" => Self::Task(input.parse()?),
            _ => return Ok(None),
        }))
    }
}

#[derive(Deserialize)]
#[serde(expecting = "one of Spark's events")]
struct Named<'a> {
    #[serde(rename = "Event", borrow)]
    name: Cow<'a, str>,
}

#[derive(Deserialize)]
pub(super) struct Environment {
    #[serde(rename = "Spark Properties")]
    pub(super) settings: Settings,
}

#[derive(Deserialize)]
pub(super) struct ApplicationStart {
    #[serde(rename = "App ID")]
    pub(super) id: Option<String>,
    #[serde(rename = "App Name")]
    pub(super) name: String,
    /// Only a driver that runs on the cluster has one.
    #[serde(rename = "App Attempt ID")]
    pub(super) attempt: Option<String>,
    #[serde(rename = "User")]
    pub(super) user: Option<String>,
    #[serde(rename = "Timestamp")]
    pub(super) time: Stamp,
}

#[derive(Deserialize)]
pub(super) struct Moment {
    #[serde(rename = "Timestamp")]
    pub(super) time: Stamp,
}

#[derive(Deserialize)]
pub(super) struct BlockManagerAdded {
    #[serde(rename = "Block Manager ID")]
    owner: Owner,
    #[serde(rename = "Timestamp", default)]
    pub(super) time: Stamp,
}

impl BlockManagerAdded {
    pub(super) fn is_the_drivers(&self) -> bool {
        matches!(&*self.owner.executor, "driver" | "<driver>")
    }
}

#[derive(Deserialize)]
struct Owner {
    #[serde(rename = "Executor ID")]
    executor: String,
}

#[derive(Deserialize)]
pub(super) struct ExecutorAdded {
    #[serde(rename = "Timestamp")]
    pub(super) time: Stamp,
    #[serde(rename = "Executor Info")]
    pub(super) info: ExecutorInfo,
}

#[derive(Deserialize)]
pub(super) struct ExecutorInfo {
    #[serde(rename = "Total Cores")]
    pub(super) cores: u32,
    #[serde(rename = "Request Time", default)]
    pub(super) requested: Stamp,
    #[serde(rename = "Resource Profile Id", default)]
    pub(super) profile: i32,
}

#[derive(Deserialize)]
pub(super) struct StageEvent {
    #[serde(rename = "Stage Info")]
    pub(super) info: StageInfo,
}

#[derive(Deserialize)]
pub(super) struct StageInfo {
    #[serde(rename = "Stage ID")]
    pub(super) id: u32,
    #[serde(rename = "Stage Attempt ID", default)]
    pub(super) attempt: i32,
    #[serde(rename = "Submission Time", default)]
    pub(super) submitted: Stamp,
    #[serde(rename = "Completion Time", default)]
    pub(super) completed: Stamp,
}

#[derive(Deserialize)]
pub(super) struct TaskEvent {
    #[serde(rename = "Stage ID")]
    pub(super) stage: u32,
    /// -1 for a task whose stage the scheduler has forgotten.
    #[serde(rename = "Stage Attempt ID", default)]
    pub(super) stage_attempt: i32,
    /// `None` at the task's start.
    #[serde(rename = "Task End Reason")]
    pub(super) reason: Option<EndReason>,
    #[serde(rename = "Task Info")]
    pub(super) info: TaskInfo,
}

#[derive(Deserialize)]
pub(super) struct TaskInfo {
    /// That of this attempt, which no other in the application has.
    #[serde(rename = "Task ID")]
    pub(super) id: u64,
    #[serde(rename = "Index")]
    pub(super) index: i64,
    #[serde(rename = "Launch Time")]
    pub(super) launched: Stamp,
    #[serde(rename = "Finish Time", default)]
    pub(super) finished: Stamp,
}

#[derive(Deserialize)]
pub(super) struct EndReason {
    #[serde(rename = "Reason")]
    name: String,
    #[serde(rename = "Exit Caused By App")]
    is_own_fault: Option<bool>,
}

impl EndReason {
    pub(super) fn ending(&self) -> Ending {
        match (&*self.name, self.is_own_fault) {
            ("Success", _) => Ending::Succeeded,
            ("TaskKilled", _) | ("ExecutorLostFailure", Some(false)) => Ending::Stopped,
            _ => Ending::Failed,
        }
    }
}
