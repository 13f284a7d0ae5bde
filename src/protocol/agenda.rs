//! What the queues and the schedulers have worked out for the asks that wait.
//!
//! A restored engine works it out afresh if it has none. With it, that engine goes on as the first
//! would have, which forecasts rest on. A part that no longer fits the settings is passed over.

use serde::{Deserialize, Serialize};

use crate::ledger::{AskKey, Draws};
use crate::model::{AppId, ContainerId, Label, Name, NodeId, Time};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Agenda {
    /// The leaves that were created on demand, oldest first.
    pub(crate) created: Vec<CreatedLeaf>,
    /// The applications with a master, and those that wait for their turn, by id.
    pub(crate) entrants: Vec<Entrant>,
    pub(crate) waits: Vec<AskAge>,
    pub(crate) holders: Vec<HolderState>,
    /// On each node, the asks that hold room, in the order in which it fills them.
    pub(crate) holds: Vec<(NodeId, Vec<(AppId, AskKey)>)>,
    pub(crate) rooms: RoomsState,
    pub(crate) tickets: TicketsState,
    pub(crate) rounds: RoundsState,
    /// The largest part of any type that each node really uses, if it has said so.
    pub(crate) busy: Vec<(NodeId, f64)>,
    /// Of the queues, and then of each scheduler.
    pub(crate) draws: Vec<Draws>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CreatedLeaf {
    pub(crate) path: Name,
    pub(crate) is_entitled: bool,
    pub(crate) last_used: Time,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entrant {
    pub(crate) app: AppId,
    pub(crate) admission: Admission,
    /// The partition in which its master counts.
    pub(crate) master: Option<Label>,
}

/// How far an attempt has been let in. Those that are further are restored first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Admission {
    Active,
    /// The limit on masters holds it back.
    Waiting,
    /// A limit on parallel applications does.
    Queued,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct AskAge {
    pub(crate) app: AppId,
    pub(crate) ask: AskKey,
    pub(crate) since: Time,
    /// How many containers had been released when it was last served, or began to wait.
    pub(crate) served_at: u64,
    /// When it may leave its preferred hosts, and then its preferred racks.
    pub(crate) delays: Option<(Time, Time)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HolderState {
    pub(crate) app: AppId,
    pub(crate) ask: AskKey,
    pub(crate) partition: Label,
    pub(crate) is_reservation: bool,
    /// The node and the role of each container.
    pub(crate) seats: Vec<(NodeId, usize)>,
    /// Set if those were chosen together: whether by when their containers end, and the epochs in
    /// which it last looked for free seats and for sooner ones.
    pub(crate) plan: Option<(bool, u64, u64)>,
    /// Its turnovers so far, those after which it is reviewed, its restarts, and its last review.
    pub(crate) patience: (u32, u32, u32, u64),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RoomsState {
    pub(crate) epoch: u64,
    /// The nodes in the order of their seats, each with the epoch in which it last gained room.
    pub(crate) seated: Vec<(NodeId, u64)>,
    /// For each partition, the seat at which searches begin.
    pub(crate) starts: Vec<(Label, usize)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TicketsState {
    pub(crate) released: u64,
    pub(crate) batches: u64,
    /// For each partition: the releases of this turnover, when that began, and when the last did.
    pub(crate) turnovers: Vec<(Label, (u64, u64, Option<u64>))>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RoundsState {
    /// Each with when it was warned of preemption, and when its grace is over.
    pub(crate) warned: Vec<(ContainerId, Time, Time)>,
    /// The asks for which they were: for how many, and whether only to even out what is borrowed.
    pub(crate) beneficiaries: Vec<(AppId, AskKey, u32, bool)>,
    /// When a container that was spared in each partition will have had its least run time.
    pub(crate) matures: Vec<(Label, Time)>,
    pub(crate) next: Option<Time>,
}
