//! Changes in two steps, for a host that stores each one before it takes effect.

use std::sync::Arc;

use super::{NodeSpec, Responder};
use crate::config::{Identity, Plan};
use crate::model::{AppId, Label, Name};

/// A check changes nothing. What carries out a checked change judges it no second time, since the
/// host has stored it by then.
pub(crate) enum Staged {
    CheckSettings(Arc<Plan>, Responder<()>),
    CheckNodes(Vec<NodeSpec>, Responder<()>),
    CheckPartitions(Vec<Label>, Responder<()>),
    /// Answers the full path of the target.
    CheckMove(AppId, String, Identity, Responder<Name>),
    /// Answers the priority that the application would get.
    CheckPriority(AppId, i32, Identity, Responder<i32>),
    /// Each label, and whether it is exclusive.
    AddPartitions(Vec<(Label, bool)>, Responder<()>),
    /// A partition that still has nodes stays.
    RemovePartitions(Vec<Label>, Responder<()>),
    Move(AppId, Name, Responder<()>),
    SetPriority(AppId, i32, Responder<()>),
    /// Kills an application that could not be stored, and removes the queues made for it alone.
    Retract(AppId, Responder<()>),
}
