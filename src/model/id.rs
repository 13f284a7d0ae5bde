use std::fmt;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Names an application. An engine numbers them from 1 in the order of admission.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AppId(pub(crate) u64);

impl AppId {
    /// The application's number, which the engine never uses again.
    pub fn number(self) -> u64 {
        self.0
    }
}

impl fmt::Display for AppId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "app-{}", self.0)
    }
}

/// Names one registration of a node. A node that leaves and returns gets another id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId {
    pub(crate) slot: u32,
    pub(crate) generation: u32,
}

impl NodeId {
    /// A small number that no other live node has, for indexing a host's own tables.
    /// It is used again after the node has left.
    pub fn index(self) -> usize {
        self.slot as usize
    }

    /// An address for whichever node has this slot. Real generations start at 1.
    pub(crate) fn whoever_is_in(slot: u32) -> Self {
        Self { slot, generation: 0 }
    }

    pub(crate) fn addresses(self, node: Self) -> bool {
        self == node || self == Self::whoever_is_in(node.slot)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node-{}.{}", self.slot, self.generation)
    }
}

/// Names a container. Those of one application are ordered by age, oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId {
    app: AppId,
    /// The attempt above [`SEQUENCE_BITS`] bits of sequence.
    number: u64,
}

/// As in YARN's container ids.
const SEQUENCE_BITS: u32 = 40;

impl ContainerId {
    /// The sequence that every attempt keeps for its master.
    pub(crate) const MASTER: u64 = 1;

    pub(crate) fn new(app: AppId, attempt: u32, sequence: u64) -> Self {
        Self { app, number: u64::from(attempt) << SEQUENCE_BITS | sequence }
    }

    /// How far it comes after another container of its application, if it does not come before.
    pub(crate) fn steps_after(self, earlier: Self) -> Option<u64> {
        self.number.checked_sub(earlier.number).filter(|_| self.app == earlier.app)
    }

    pub(crate) fn later_by(self, steps: u64) -> Self {
        Self { number: self.number + steps, ..self }
    }

    /// The application that it belongs to.
    pub fn app(self) -> AppId {
        self.app
    }

    /// The attempt that asked for it. The first is 1.
    pub fn attempt(self) -> u32 {
        (self.number >> SEQUENCE_BITS) as u32
    }

    /// Its number within the attempt. The master is 1; the others have gaps.
    pub fn sequence(self) -> u64 {
        self.number & ((1 << SEQUENCE_BITS) - 1)
    }

    /// Whether it runs the application's master.
    pub fn is_master(self) -> bool {
        self.sequence() == Self::MASTER
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "container-{}-{}-{}", self.app.0, self.attempt(), self.sequence())
    }
}

impl fmt::Debug for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for NodeId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for ContainerId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for NodeId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let read = || {
            let (slot, generation) = text.strip_prefix("node-")?.split_once('.')?;
            Some(Self { slot: slot.parse().ok()?, generation: generation.parse().ok()? })
        };
        read().ok_or_else(|| D::Error::custom(format!("{text:?} is no id such as `node-0.1`")))
    }
}

impl<'de> Deserialize<'de> for ContainerId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let read = || {
            let (app, rest) = text.strip_prefix("container-")?.split_once('-')?;
            let (attempt, sequence) = rest.split_once('-')?;
            let (attempt, sequence) = (attempt.parse().ok()?, sequence.parse().ok()?);
            let id = Self::new(AppId(app.parse().ok()?), attempt, sequence);
            ((id.attempt(), id.sequence()) == (attempt, sequence)).then_some(id)
        };
        read()
            .ok_or_else(|| D::Error::custom(format!("{text:?} is no id such as `container-1-1-2`")))
    }
}
