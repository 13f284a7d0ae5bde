//! A cluster resource manager engine.

mod app;
#[cfg(feature = "harness")]
pub mod check;
mod config;
mod dispatch;
mod engine;
#[cfg(feature = "harness")]
pub mod harness;
mod ledger;
mod model;
mod node;
mod protocol;
mod queue;
mod runtime;
mod scheduler;
mod sync;

pub use config::{
    Acl, AppOrder, BuiltInPlacement, ConfigError, Fallback, HadoopConf, Identity, IntraQueue,
    Preemption, PriorityGrant, Problem, Queue, QueueMapping, QueueOrder, QueueState, Settings,
    Share,
};
pub use engine::{
    Acquiring, App, Call, Engine, EngineBuilder, Gang, Job, JobBuilder, Lease, Missed, Node,
    Pending, Subscription,
};
pub use ledger::{AskView, LeastBusy, NodeView, Pack, Placement, Spread};
pub use model::{
    AppId, Calculator, Constraint, ContainerId, Devices, Exit, Label, LabelError, LabelSelector,
    NodeId, ResourceError, ResourceType, Resources, Scope,
};
pub use protocol::{
    Allocate, Allocation, AppReport, AppSpec, AppState, Ask, AttemptState, Audit, Cause,
    Completion, Container, ContainerReport, ContainerState, Departure, Error, Heartbeat,
    NodeReport, NodeSpec, NodeState, Notice, NoticeKind, Orders, Outcome, PartitionReport,
    QueueReport, QueueShare, Snapshot, Utilization, Wait,
};
pub use runtime::{EventStats, LaneStats, Stats};
