//! The table of an application's containers.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use crate::ledger::AskKey;
use crate::model::{ContainerId, Devices, NodeId, Resources, Time};
use crate::protocol::{Container, ContainerState};

pub(super) type HeldTable = HashMap<ContainerId, Held, BuildHasherDefault<InRuns>>;

/// Keeps containers that were granted one after another side by side in the table. They also tend
/// to start and end together, so this saves most misses of the cache.
#[derive(Default)]
pub(super) struct InRuns(u64);

impl InRuns {
    const RUN_BITS: u32 = 3;
    /// The table takes a slot from the low bits of a hash, and a tag from the top seven.
    const TAG: u64 = !0 << 57;
}

impl Hasher for InRuns {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(self.0 << 8 | u64::from(byte)));
    }

    /// An id's last word is its number, and the one before is the same for the whole table.
    fn write_u64(&mut self, number: u64) {
        self.0 = number;
    }

    fn finish(&self) -> u64 {
        let scatter = |number: u64| number.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let run = scatter(self.0 >> Self::RUN_BITS) >> 32;
        scatter(self.0) & Self::TAG | run << Self::RUN_BITS | self.0 & ((1 << Self::RUN_BITS) - 1)
    }
}

pub(super) struct Held {
    pub(super) node: NodeId,
    pub(super) devices: Devices,
    pub(super) origin: Arc<Origin>,
    pub(super) stage: Stage,
}

/// What all containers of one ask have in common. It outlives the ask.
pub(super) struct Origin {
    pub(super) key: AskKey,
    pub(super) id: u64,
    pub(super) size: Resources,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// A member of a gang that is not complete. Nobody outside knows of it.
    Assembling,
    Allocated,
    /// So many seconds after the engine's start, rounded up.
    Acquired { at: u32 },
    Running,
    Leased,
    /// Its claim has been removed, and the `Ended` for that is on its way.
    Leaving { state: ContainerState, announced: bool },
}

impl Stage {
    pub(super) fn acquired(now: Time) -> Self {
        Self::Acquired { at: now.0.div_ceil(1_000_000_000).try_into().unwrap_or(u32::MAX) }
    }
}

impl Held {
    pub(super) fn container(&self, id: ContainerId) -> Container {
        let (node, ask, devices) = (self.node, self.origin.id, self.devices);
        Container { id, node, ask, size: self.origin.size.clone(), devices }
    }

    /// `None` for a container that is not, or no longer, the application's to use.
    pub(super) fn state(&self) -> Option<ContainerState> {
        match self.stage {
            Stage::Allocated => Some(ContainerState::Allocated),
            Stage::Acquired { .. } => Some(ContainerState::Acquired),
            Stage::Running | Stage::Leased => Some(ContainerState::Running),
            Stage::Assembling | Stage::Leaving { .. } => None,
        }
    }
}
