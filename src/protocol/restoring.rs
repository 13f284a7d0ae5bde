//! What the actors share while an engine is restored.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Demand, Error};
use crate::ledger::AskKey;
use crate::model::{ContainerId, Devices, NodeId, Time, Vector};

/// The time in which no engine ran.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Gap {
    pub(crate) from: Time,
    pub(crate) until: Time,
}

impl Gap {
    /// When a grace that was to begin at `time` does. One that was running begins again, since
    /// no holder could be told meanwhile, nor perhaps before.
    pub(crate) fn postpone(self, time: Time) -> Time {
        if self.from == self.until { time } else { time.max(self.until) }
    }
}

/// Containers that an application had under an earlier engine, and the ask that pays for them.
pub(crate) struct Holding {
    pub(crate) ask: AskKey,
    pub(crate) demand: Arc<Demand>,
    /// At least one, in the order of their ids.
    pub(crate) members: SmallVec<[HoldingMember; 1]>,
}

pub(crate) struct HoldingMember {
    pub(crate) id: ContainerId,
    pub(crate) node: NodeId,
    pub(crate) devices: Devices,
    pub(crate) size: Vector,
    pub(crate) role: u8,
    pub(crate) started: Option<Time>,
}

/// The error for records that no engine can have written.
pub(crate) fn damaged(fault: impl std::fmt::Display) -> Error {
    Error::BadCheckpoint { reason: format!("it is damaged: {fault}; restore an earlier one") }
}
