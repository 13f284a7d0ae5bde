use crate::config::ConfigError;
use crate::dispatch::Closed;
use crate::model::{AppId, Exit, LabelSelector, ResourceError, Resources};

use super::AppState;

/// Why a call was turned down. A call that fails has changed nothing.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Resources(#[from] ResourceError),

    #[error("the engine has been shut down")]
    ShutDown,
    #[error("the engine has stopped after a fault: {reason}")]
    #[non_exhaustive]
    Failed { reason: String },
    #[error("the engine's threads could not be started: {reason}")]
    #[non_exhaustive]
    NoThreads { reason: String },
    #[error("this engine runs on the real clock; build it with a manual one to move time")]
    RealClock,
    #[error(
        "the simulated engine has nothing left to do, so this would wait for ever; add nodes, \
         release something or advance the clock first"
    )]
    WouldHang,

    #[error("the checkpoint cannot be restored: {reason}")]
    #[non_exhaustive]
    BadCheckpoint { reason: String },
    #[error("the engine's store cannot be used: {reason}")]
    #[non_exhaustive]
    BadStore { reason: String },
    #[error("the key {key:?} is in use; choose another, or claim or drop what has it")]
    #[non_exhaustive]
    KeyInUse { key: String },
    #[error("the lease ended before it was claimed: {exit}")]
    #[non_exhaustive]
    Revoked { exit: Exit },

    #[error("there is no queue `{queue}`; {remedy}")]
    #[non_exhaustive]
    UnknownQueue { queue: String, remedy: String },
    #[error("several queues are called `{queue}`; give the full path, starting with `root.`")]
    #[non_exhaustive]
    AmbiguousQueue { queue: String },
    #[error("queue `{queue}` is a parent; applications run in its leaves")]
    #[non_exhaustive]
    NotALeaf { queue: String },
    #[error("queue `{queue}` is stopped; use another, or set its state to RUNNING and refresh")]
    #[non_exhaustive]
    QueueStopped { queue: String },
    #[error(
        "{whose} already has its limit of {limit} applications; wait for one to end, or raise the limit"
    )]
    #[non_exhaustive]
    TooManyApps { whose: String, limit: u32 },
    #[error("user `{user}` may not {action} queue `{queue}`; add `{user}` to its access list")]
    #[non_exhaustive]
    Denied { user: String, action: &'static str, queue: String },
    #[error("{reason}")]
    #[non_exhaustive]
    Rejected { reason: String },

    #[error(
        "{asked} is above the maximum allocation of queue `{queue}`, {maximum}; ask for less, or raise the maximum"
    )]
    #[non_exhaustive]
    TooLarge { asked: Resources, maximum: Resources, queue: String },
    #[error("label `{label}` cannot be used: {reason}")]
    #[non_exhaustive]
    BadLabel { label: LabelSelector, reason: String },
    #[error("the ask cannot be served: {reason}")]
    #[non_exhaustive]
    BadAsk { reason: String },
    #[error("a gang of {count}, each of at least {size}, can never run: {reason}")]
    #[non_exhaustive]
    ImpossibleGang { count: u32, size: Resources, reason: String },
    #[error("nothing was granted in time")]
    TimedOut,

    #[error("{app} is not known; it ended long ago, or belongs to another engine")]
    #[non_exhaustive]
    UnknownApp { app: AppId },
    #[error("{app} has ended")]
    #[non_exhaustive]
    AppEnded { app: AppId },
    #[error("{app} is {state}, so it cannot {action}")]
    #[non_exhaustive]
    WrongState { app: AppId, state: AppState, action: &'static str },

    #[error("node `{node}` has left the cluster; register it again")]
    #[non_exhaustive]
    NodeGone { node: String },
    #[error("node `{node}` cannot join: {reason}")]
    #[non_exhaustive]
    BadNode { node: String, reason: String },
}

impl From<Closed> for Error {
    fn from(closed: Closed) -> Self {
        match closed {
            Closed::ShutDown => Self::ShutDown,
            Closed::Failed(reason) => Self::Failed { reason: reason.to_string() },
        }
    }
}

impl Error {
    /// Whether the engine itself has ended, so that no later call can succeed either.
    pub fn is_fatal(&self) -> bool {
        matches!(self, Self::ShutDown | Self::Failed { .. })
    }
}
