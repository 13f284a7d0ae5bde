use std::time::Duration;

use serde::Serialize;

use super::{AppState, AttemptState, Container, NodeState};
use crate::model::{AppId, ContainerId, Exit, NodeId};

/// Something that happened, as a [subscription](crate::Engine::subscribe) tells it.
/// The notices of one node, or of one application and its containers, come in order.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Notice {
    /// When, on the engine's clock.
    pub at: Duration,
    /// What.
    #[serde(flatten)]
    pub kind: NoticeKind,
}

/// What a [`Notice`] is about.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are ids and states")]
pub enum NoticeKind {
    /// A node joined or changed state.
    #[non_exhaustive]
    Node { node: NodeId, state: NodeState },
    /// An application was accepted or changed state.
    #[non_exhaustive]
    App { app: AppId, state: AppState },
    /// An attempt began or changed state.
    #[non_exhaustive]
    Attempt { app: AppId, attempt: u32, state: AttemptState },
    /// A container was granted. Unless it is a master or a lease, it waits to be collected.
    #[non_exhaustive]
    Granted { container: Container },
    /// A container has grown or shrunk, and is now as described.
    #[non_exhaustive]
    Resized { container: Container },
    /// A container will be preempted unless enough is given back, has reached its time limit, or is
    /// a lease whose node's drain is about to end.
    #[non_exhaustive]
    Warned { container: ContainerId },
    /// A container's warning has been withdrawn.
    #[non_exhaustive]
    Reprieved { container: ContainerId },
    /// Containers have been preempted for an application: for its ask with this id, or else for its
    /// master. This comes from the queues, so it is in no order with the notices of their ends.
    #[non_exhaustive]
    Preempted { app: AppId, ask: Option<u64>, victims: Vec<ContainerId> },
    /// A container that was granted has ended.
    #[non_exhaustive]
    Ended { container: ContainerId, exit: Exit },
    /// A queue was created on demand.
    #[non_exhaustive]
    QueueCreated { queue: String },
    /// A queue was removed, by a refresh or because it was created on demand and fell idle.
    #[non_exhaustive]
    QueueRemoved { queue: String },
}
