//! An engine's state as a value.

use std::fmt;
use std::time::SystemTime;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::{ContainerId, Time};
use crate::protocol::{Agenda, Piece, Record, Subject, Update};

const FORMAT: &str = "heddle-checkpoint 1";

/// All that an engine needs to [go on](crate::EngineBuilder::restore) from one moment: its nodes,
/// applications, leases and waiting asks, but not its settings.
///
/// Keep it in a serde format that describes itself, such as JSON. Later releases read it too.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    pub(crate) head: Head,
    /// In the order of their subjects.
    pub(crate) records: Vec<Record>,
    pub(crate) agenda: Option<Box<Agenda>>,
}

/// When records were taken, and which ids were spent by then.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Head {
    pub(super) format: Format,
    pub(crate) at: Time,
    /// Set if the engine ran on the real clock.
    pub(crate) date: Option<SystemTime>,
    pub(super) last_app: u64,
    pub(super) last_node: u32,
    pub(super) next_lease: u64,
}

/// It is read first, so that a later format is refused by its name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Format;

impl Checkpoint {
    /// The state that these updates, oldest first, lead to.
    pub(crate) fn new(head: Head, updates: Vec<Update>, agenda: Option<Box<Agenda>>) -> Self {
        let mut owner = None;
        let live = latest(updates).filter_map(|(subject, record)| {
            if let Subject::App(app, Piece::Itself) = subject {
                owner = record.is_some().then_some(app);
            }
            record.filter(|_| subject.app().is_none_or(|app| owner == Some(app)))
        });
        Self { head, records: live.collect(), agenda }
    }

    pub(crate) fn has(&self, container: ContainerId) -> bool {
        let subject = Subject::App(container.app(), Piece::Container(container));
        self.records.binary_search_by_key(&subject, Record::subject).is_ok()
    }
}

/// The last update of each subject, in the order of the subjects.
pub(crate) fn latest(mut updates: Vec<Update>) -> impl Iterator<Item = Update> {
    updates.sort_by_key(|&(subject, _)| subject);
    updates.dedup_by(|later, kept| {
        let is_same = later.0 == kept.0;
        if is_same {
            kept.1 = later.1.take();
        }
        is_same
    });
    updates.into_iter()
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut checkpoint = f.debug_struct("Checkpoint");
        checkpoint.field("at", &self.head.at.since_start()).field("records", &self.records.len());
        checkpoint.finish_non_exhaustive()
    }
}

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(FORMAT)
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match &*String::deserialize(deserializer)? {
            FORMAT => Ok(Self),
            other => Err(D::Error::custom(format!(
                "its format is {other:?}, and this is {FORMAT:?}; use the newer Heddle that wrote it"
            ))),
        }
    }
}
