use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::model::{AppId, LabelSelector, Resources};

/// Why an application or one of its asks is waiting. It displays as one sentence.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Wait {
    /// Who waits.
    pub app: AppId,
    /// The full path of its queue.
    pub queue: String,
    /// The id of the ask, or `None` if the application waits to start.
    pub ask: Option<u64>,
    /// How many containers are wanted.
    pub count: u64,
    /// The size of each.
    pub size: Resources,
    /// Since when, on the engine's clock.
    pub since: Duration,
    /// For how long so far.
    pub waited: Duration,
    /// What it waits for.
    pub cause: Cause,
}

/// What something waits for, with the numbers.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the sentence of each cause explains its fields")]
pub enum Cause {
    /// No node takes containers.
    EmptyCluster,
    /// A queue, or with `user` that user, runs as many applications as it may.
    #[non_exhaustive]
    ParallelApps { queue: Option<String>, user: Option<String>, limit: u32 },
    /// The masters of the queue, or with `user` those of that user, take all that they may.
    #[non_exhaustive]
    MasterLimit { user: Option<String>, used: Resources, limit: Resources },
    /// The user holds all that she may in the queue.
    #[non_exhaustive]
    UserLimit { user: String, used: Resources, limit: Resources },
    /// The queue, or one above it, is at its maximum.
    #[non_exhaustive]
    QueueMaximum { queue: String, used: Resources, maximum: Resources },
    /// No node has the label.
    #[non_exhaustive]
    NoNodeWithLabel { label: String },
    /// No node is large enough, even when empty.
    NoNodeLargeEnough,
    /// There is enough room in all, but not on one node or GPU.
    #[non_exhaustive]
    Fragmentation { free: Resources, reserved_nodes: u32 },
    /// Hosts, racks, a blacklist or a constraint rule out the nodes that have room.
    #[non_exhaustive]
    Constraint { constraint: String },
    /// It waits a moment for a preferred host or rack.
    Locality,
    /// The partition is full, and the queue uses less than its guarantee.
    #[non_exhaustive]
    Lent { used: Resources, guarantee: Resources },
    /// The partition is full, or what is free goes to others first.
    #[non_exhaustive]
    OthersAhead { free: Resources, apps_ahead_in_queue: usize },
    /// Another gang is being put together in the partition.
    #[non_exhaustive]
    GangAhead { app: AppId },
}

impl Cause {
    /// Every [`name`](Self::name).
    #[cfg(feature = "metrics")]
    pub(crate) const NAMES: [&str; 13] = [
        "empty-cluster",
        "parallel-apps",
        "master-limit",
        "user-limit",
        "queue-maximum",
        "no-node-with-label",
        "no-node-large-enough",
        "fragmentation",
        "constraint",
        "locality",
        "lent",
        "others-ahead",
        "gang-ahead",
    ];

    /// A short name that stays the same, such as `user-limit`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::EmptyCluster => "empty-cluster",
            Self::ParallelApps { .. } => "parallel-apps",
            Self::MasterLimit { .. } => "master-limit",
            Self::UserLimit { .. } => "user-limit",
            Self::QueueMaximum { .. } => "queue-maximum",
            Self::NoNodeWithLabel { .. } => "no-node-with-label",
            Self::NoNodeLargeEnough => "no-node-large-enough",
            Self::Fragmentation { .. } => "fragmentation",
            Self::Constraint { .. } => "constraint",
            Self::Locality => "locality",
            Self::Lent { .. } => "lent",
            Self::OthersAhead { .. } => "others-ahead",
            Self::GangAhead { .. } => "gang-ahead",
        }
    }

    /// What would change it, naming the setting where there is one.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::EmptyCluster => "add a node",
            Self::ParallelApps { .. } => "raise max-parallel-apps",
            Self::MasterLimit { user: None, .. } => {
                "raise the masters' share (master-percent, in Hadoop maximum-am-resource-percent)"
            }
            Self::MasterLimit { .. } => {
                "raise user-limit-factor or the masters' share (master-percent, in Hadoop \
                 maximum-am-resource-percent)"
            }
            Self::UserLimit { .. } => "raise user-limit-factor or the queue's capacity",
            Self::QueueMaximum { .. } => "raise that queue's maximum capacity",
            Self::NoNodeWithLabel { .. } => "label a node, or ask for another label",
            Self::NoNodeLargeEnough => "add a larger node, or ask for less",
            Self::Fragmentation { .. } => "ask for smaller containers, or use the `pack` placement",
            Self::Constraint { .. } => "relax the ask, or add a node that suits it",
            Self::Locality => "lower host-delay (in Hadoop node-locality-delay)",
            Self::Lent { .. } => "turn on preemption, or lower the other queues' maximum capacity",
            Self::OthersAhead { .. } => "raise its priority or the queue's capacity, or add nodes",
            Self::GangAhead { .. } => "add nodes, so that the gang ahead completes",
        }
    }

    pub(crate) fn no_node_with(label: &LabelSelector) -> Self {
        Self::NoNodeWithLabel { label: label.to_string() }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EmptyCluster => write!(f, "the cluster has no node"),
            Self::ParallelApps { queue, user, limit } => {
                let (kind, name) = if queue.is_some() { ("queue", queue) } else { ("user", user) };
                let name = name.as_deref().unwrap_or_default();
                write!(f, "{kind} {name} already runs its limit of {limit} applications")
            }
            Self::MasterLimit { user: None, used, limit } => {
                write!(f, "the queue's masters use {used} of their limit of {limit}")
            }
            Self::MasterLimit { user: Some(user), used, limit } => {
                write!(f, "the masters of user {user} use {used} of their limit of {limit}")
            }
            Self::UserLimit { user, used, limit } => {
                write!(f, "user {user} holds {used} against a limit of {limit}")
            }
            Self::QueueMaximum { queue, used, maximum } => {
                write!(f, "queue {queue} holds {used} of its maximum of {maximum}")
            }
            Self::NoNodeWithLabel { label } if label.is_empty() => {
                write!(f, "every node has a label, and the ask has none")
            }
            Self::NoNodeWithLabel { label } => {
                write!(f, "no node that the queue may use has the label {label}")
            }
            Self::NoNodeLargeEnough => write!(f, "no node is large enough"),
            Self::Fragmentation { free, reserved_nodes } => write!(
                f,
                "{free} is free, but not enough of it in one place ({reserved_nodes} nodes are held for it)"
            ),
            Self::Constraint { constraint } => write!(f, "no node with room meets: {constraint}"),
            Self::Locality => write!(f, "its preferred hosts are full"),
            Self::Lent { used, guarantee } => write!(
                f,
                "the queue holds {used} of its guarantee of {guarantee}, and other queues have borrowed the rest"
            ),
            Self::OthersAhead { free, apps_ahead_in_queue: 0 } => {
                write!(f, "only {free} is free and others are ahead")
            }
            Self::OthersAhead { free, apps_ahead_in_queue } => write!(
                f,
                "only {free} is free and others are ahead ({apps_ahead_in_queue} applications of its own queue)"
            ),
            Self::GangAhead { app } => write!(f, "a gang of {app} is being put together first"),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { app, queue, cause, count, size, .. } = self;
        let waited = humantime::format_duration(Duration::from_secs(self.waited.as_secs()));
        write!(f, "{app} in {queue} has waited {waited} ")?;
        match self.ask {
            Some(_) => write!(f, "for {count} x {size}")?,
            None => write!(f, "to start")?,
        }
        write!(f, " because {cause}; to change that, {}.", cause.remedy())
    }
}
