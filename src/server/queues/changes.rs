//! Changes of the queues that were made through REST, and how they stand beside the files.
//!
//! Changes that have a key in common become one, since neither may be valid without the other, and
//! so do the changes of a queue with the one that added it. A change is given up whole when the
//! files have since changed one of its keys, or when it no longer gives valid settings with them.

use std::collections::{BTreeMap, HashSet};

use super::Keys;
use crate::server::durable::{QueueChange, QueueChanges};
use crate::{ConfigError, HadoopConf, Settings};

type Edits = BTreeMap<String, Option<String>>;

pub(super) fn difference(before: &Keys, after: &Keys) -> Edits {
    let unset =
        before.keys().filter(|key| !after.contains_key(*key)).map(|key| (key.clone(), None));
    let set = after.iter().filter(|&(key, value)| before.get(key) != Some(value));
    unset.chain(set.map(|(key, value)| (key.clone(), Some(value.clone())))).collect()
}

pub(super) fn applied<'a>(
    files: &HadoopConf,
    changes: impl IntoIterator<Item = &'a QueueChange>,
) -> HadoopConf {
    let mut conf = files.clone();
    for (key, value) in changes.into_iter().flat_map(|change| &change.keys) {
        match value {
            Some(value) => conf.set(key, value),
            None => drop(conf.remove(key)),
        }
    }
    conf
}

/// The changes with one more. The files in force can be older than those on disk.
pub(super) fn with(
    changes: &QueueChanges,
    edits: Edits,
    in_force: &HadoopConf,
    on_disk: &HadoopConf,
) -> QueueChanges {
    let number = changes.last_key_value().map_or(1, |(last, _)| last + 1);
    let overlaps = |(_, old): &(u64, QueueChange)| {
        let added = added_queues(&old.keys, in_force);
        edits.keys().any(|key| old.keys.contains_key(key) || is_below(key, &added))
    };
    let (joined, mut others): (QueueChanges, QueueChanges) =
        changes.clone().into_iter().partition(overlaps);
    let mut keys = Edits::from_iter(joined.into_values().flat_map(|old| old.keys).chain(edits));
    // A key that is back at the files' value is no change any more.
    keys.retain(|key, value| [in_force, on_disk].iter().any(|it| it.get(key) != value.as_deref()));
    others.extend((!keys.is_empty()).then(|| (number, beside(on_disk, keys))));
    others
}

/// A change that is newer than these files.
fn beside(files: &HadoopConf, keys: Edits) -> QueueChange {
    let known = keys.keys().filter_map(|key| Some((key.clone(), files.get(key)?.into())));
    QueueChange { files: Some(known.collect()), keys }
}

/// The queues that the edits list and the files do not, each as its keys begin.
fn added_queues(edits: &Edits, files: &HadoopConf) -> HashSet<String> {
    let mut added = HashSet::new();
    for (key, listed) in edits {
        let Some(parent) = key.strip_suffix(".queues") else { continue };
        let [listed, known] = [listed.as_deref(), files.get(key)].map(|list| {
            HashSet::<_>::from_iter(list.unwrap_or_default().split(',').map(str::trim))
        });
        added.extend(listed.difference(&known).map(|name| format!("{parent}.{name}")));
    }
    added
}

fn is_below(key: &str, queues: &HashSet<String>) -> bool {
    key.match_indices('.').any(|(dot, _)| queues.contains(&key[..dot]))
}

/// The first format had all changes as one, and no record of the files. What shapes the tree and
/// its guarantees stays together, and the other keys of each queue become a change of their own.
fn split(keys: Edits, files: &HadoopConf) -> impl Iterator<Item = Edits> {
    let added = added_queues(&keys, files);
    let mut parts = BTreeMap::<_, Edits>::new();
    for (key, value) in keys {
        if let Some(other) = files.get(&key).filter(|&it| Some(it) != value.as_deref()) {
            tracing::warn!(
                "{key} is `{other}` in the files, but a change through REST outweighs that; run \
                 `yarn rmadmin -refreshQueues` to go by the files"
            );
        }
        let (queue, name) = key.rsplit_once('.').unwrap_or_default();
        let is_shape = matches!(name, "queues" | "capacity") || is_below(&key, &added);
        parts.entry((!is_shape).then(|| queue.to_string())).or_default().insert(key, value);
    }
    parts.into_values()
}

/// The changes that still stand, and the settings that they give. It fails only for invalid files.
pub(super) fn reconcile(
    files: &HadoopConf,
    stored: QueueChanges,
) -> Result<(QueueChanges, Settings), ConfigError> {
    let mut changes = QueueChanges::new();
    for (number, QueueChange { keys, files: before }) in stored {
        let Some(before) = before else {
            changes.extend((number..).zip(split(keys, files).map(|keys| beside(files, keys))));
            continue;
        };
        // An edit that gives a key the very value of the change does not contradict it.
        let is_contradicted = |(key, value): &(&String, &Option<String>)| {
            ![before.get(*key), value.as_ref()]
                .map(|it| it.map(String::as_str))
                .contains(&files.get(key))
        };
        match keys.iter().find(is_contradicted) {
            Some((key, _)) => give_up(&keys, &format!("the files have changed {key}")),
            None => drop(changes.insert(number, beside(files, keys))),
        }
    }
    if let Ok(settings) = applied(files, changes.values()).settings() {
        return Ok((changes, settings));
    }
    let (mut kept, mut settings) = (QueueChanges::new(), files.settings()?);
    for (number, change) in changes {
        match applied(files, kept.values().chain([&change])).settings() {
            Ok(valid) => {
                settings = valid;
                kept.insert(number, change);
            }
            Err(error) => give_up(&change.keys, &format!("with it the files are invalid: {error}")),
        }
    }
    Ok((kept, settings))
}

fn give_up(keys: &Edits, reason: &str) {
    let pairs = keys.iter().map(|(key, value)| format!("{key}={}", value.as_deref().unwrap_or("")));
    let keys = Vec::from_iter(pairs).join(" ");
    tracing::warn!(%keys, "a change of the queues through REST is given up, as {reason}");
}
