//! Changes of the queues that were made through REST, and how they stand beside the files.
//!
//! Changes that have a key in common become one, since neither may be valid without the other. A
//! change is given up whole when the files have since changed one of its keys, or when it no longer
//! gives valid settings with them.

use std::collections::BTreeMap;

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
    let overlaps =
        |(_, old): &(u64, QueueChange)| old.keys.keys().any(|key| edits.contains_key(key));
    let (joined, mut others): (QueueChanges, QueueChanges) =
        changes.clone().into_iter().partition(overlaps);
    let mut new = QueueChange::default();
    for old in joined.into_values() {
        new.keys.extend(old.keys);
        new.files.extend(old.files);
    }
    new.files.extend(edits.keys().map(|key| (key.clone(), on_disk.get(key).map(Into::into))));
    new.keys.extend(edits);
    // A key that is back at the files' value is no change any more.
    new.keys
        .retain(|key, value| [in_force, on_disk].iter().any(|it| it.get(key) != value.as_deref()));
    new.files.retain(|key, _| new.keys.contains_key(key));
    others.extend((!new.keys.is_empty()).then_some((number, new)));
    others
}

/// The changes that still stand, and the settings that they give. It fails only for invalid files.
pub(super) fn reconcile(
    files: &HadoopConf,
    mut changes: QueueChanges,
) -> Result<(QueueChanges, Settings), ConfigError> {
    changes.retain(|_, change| {
        // An edit that gives a key the very value of the change does not contradict it.
        let is_contradicted = |(key, before): &(&String, &Option<String>)| {
            files.get(key) != before.as_deref() && files.get(key) != change.keys[*key].as_deref()
        };
        let known = change.files.iter().filter(|(key, _)| change.keys.contains_key(*key));
        let edited = known.into_iter().find(is_contradicted).map(|(key, _)| key.clone());
        edited.inspect(|key| give_up(change, &format!("the files have changed {key}"))).is_none()
    });
    for change in changes.values_mut() {
        change.files =
            change.keys.keys().map(|key| (key.clone(), files.get(key).map(Into::into))).collect();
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
            Err(error) => give_up(&change, &format!("it does not fit the files: {error}")),
        }
    }
    Ok((kept, settings))
}

fn give_up(change: &QueueChange, reason: &str) {
    tracing::warn!(keys = ?change.keys, "a change of the queues through REST is given up, as {reason}");
}
