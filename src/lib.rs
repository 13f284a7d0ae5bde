//! A cluster resource manager engine.

mod config;
mod model;

pub use config::{AppOrder, Identity, QueueOrder, QueueState};
pub use model::{
    AppId, Calculator, Constraint, ContainerId, Label, LabelError, LabelSelector, NodeId,
    ResourceError, ResourceType, Resources, Scope,
};
