//! What operators have set while running. Each label, node and change of the queues has an entry of
//! its own, in JSON, so that no limit on the size of an entry limits their number.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use percent_encoding::{percent_decode_str, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ESCAPED_IN_NAMES;
use super::format::{Entries, damaged};
use crate::store::{Batch, StoreError};

const LABELS: Table = Table("label.");
const NODE_LABELS: Table = Table("node-label.");
const ATTRIBUTES: Table = Table("attributes.");
const SIZES: Table = Table("size.");
const QUEUE_CHANGES: Table = Table("queue-change.");

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Catalog {
    /// Each label, and whether it is exclusive.
    pub(crate) labels: BTreeMap<String, bool>,
    /// By `host:port`, or by host for all of its nodes.
    pub(crate) node_labels: BTreeMap<String, String>,
    /// By host, and then by `prefix/name`.
    pub(crate) attributes: BTreeMap<String, BTreeMap<String, String>>,
    /// By `host:port`, as in `memory-mb=4096,vcores=8`.
    pub(crate) sizes: BTreeMap<String, String>,
}

/// By their numbers, oldest first. No two have a key in common.
pub(crate) type QueueChanges = BTreeMap<u64, QueueChange>;

/// Keys of the scheduler's that stand or fall together. `None` is a key that is not set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct QueueChange {
    pub(crate) keys: BTreeMap<String, Option<String>>,
    /// Those of them that the files had at the time. The first format did not keep that.
    pub(crate) files: Option<BTreeMap<String, String>>,
}

impl Catalog {
    pub(super) fn read(entries: &Entries) -> Result<Self, StoreError> {
        Ok(Self {
            labels: LABELS.read(entries)?,
            node_labels: NODE_LABELS.read(entries)?,
            attributes: ATTRIBUTES.read(entries)?,
            sizes: SIZES.read(entries)?,
        })
    }
}

impl QueueChange {
    pub(super) fn read(entries: &Entries) -> Result<QueueChanges, StoreError> {
        QUEUE_CHANGES.read(entries)
    }
}

pub(crate) fn catalog(before: &Catalog, after: &Catalog) -> Batch {
    LABELS
        .update(&before.labels, &after.labels)
        .then(NODE_LABELS.update(&before.node_labels, &after.node_labels))
        .then(ATTRIBUTES.update(&before.attributes, &after.attributes))
        .then(SIZES.update(&before.sizes, &after.sizes))
}

pub(crate) fn queue_changes(before: &QueueChanges, after: &QueueChanges) -> Batch {
    QUEUE_CHANGES.update(before, after)
}

/// A map whose entries have this prefix in the store.
struct Table(&'static str);

impl Table {
    fn read<K, V>(&self, entries: &Entries) -> Result<BTreeMap<K, V>, StoreError>
    where
        K: Ord + FromStr<Err: std::error::Error>,
        V: DeserializeOwned,
    {
        let rows = entries.iter().filter_map(|(key, json)| {
            let name = percent_decode_str(key.strip_prefix(self.0)?).decode_utf8_lossy().parse();
            let value = serde_json::from_slice(json).map_err(|error| damaged(key, &error));
            Some(name.map_err(|error| damaged(key, &error)).and_then(|name| Ok((name, value?))))
        });
        rows.collect()
    }

    fn update<K, V>(&self, before: &BTreeMap<K, V>, after: &BTreeMap<K, V>) -> Batch
    where
        K: Ord + Display,
        V: PartialEq + Serialize,
    {
        let key = |name: &K| {
            format!("{}{}", self.0, utf8_percent_encode(&name.to_string(), ESCAPED_IN_NAMES))
        };
        let gone = before.keys().filter(|name| !after.contains_key(name));
        let changed = after.iter().filter(|&(name, value)| before.get(name) != Some(value));
        changed.fold(gone.map(key).fold(Batch::new(), Batch::delete), |batch, (name, value)| {
            batch.put(key(name), serde_json::to_vec(value).expect("its keys are text"))
        })
    }
}
