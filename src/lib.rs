//! A cluster resource manager engine.

mod config;
mod model;

pub use config::{
    Acl, AppOrder, BuiltInPlacement, ConfigError, Fallback, HadoopConf, Identity, IntraQueue,
    Preemption, PriorityGrant, Problem, Queue, QueueMapping, QueueOrder, QueueState, Settings,
    Share,
};
pub use model::{
    AppId, Calculator, Constraint, ContainerId, Label, LabelError, LabelSelector, NodeId,
    ResourceError, ResourceType, Resources, Scope,
};
