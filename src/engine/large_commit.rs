//! Commits that are all or nothing even if they are larger than a store's batches.
//!
//! Such changes are first stored aside, each under `next/` and its key, where no bytes stand for a
//! deletion. The key `next` then says that all are there, and stays until all have been moved over.

use std::collections::BTreeMap;

use crate::store::{Batch, Store, StoreError};

const ASIDE: &str = "next/";
const ALL_THERE: &str = "next";

/// A key with its new value, which is never empty, or none.
pub(super) type Change = (String, Option<Vec<u8>>);

pub(super) fn commit(store: &mut dyn Store, changes: Vec<Change>) -> Result<(), StoreError> {
    if changes.iter().map(size).sum::<usize>() <= store.largest_batch() {
        return store.commit(&changes.into_iter().fold(Batch::new(), add));
    }
    let aside =
        |(key, value): &Change| (format!("{ASIDE}{key}"), Some(value.clone().unwrap_or_default()));
    in_batches(store, changes.iter().map(aside))?;
    store.commit(&Batch::new().put(ALL_THERE, ""))?;
    move_over(store, changes)
}

/// First finishes or takes back a commit that was cut short.
pub(super) fn load(store: &mut dyn Store) -> Result<BTreeMap<String, Vec<u8>>, StoreError> {
    let entries = store.load()?;
    let aside = Vec::from_iter(entries.iter().filter_map(|(key, value)| {
        Some((key.strip_prefix(ASIDE)?.to_owned(), (!value.is_empty()).then(|| value.clone())))
    }));
    match entries.contains_key(ALL_THERE) {
        true => move_over(store, aside)?,
        false if aside.is_empty() => return Ok(entries),
        false => in_batches(store, aside.iter().map(|(key, _)| (format!("{ASIDE}{key}"), None)))?,
    }
    store.load()
}

fn move_over(store: &mut dyn Store, changes: Vec<Change>) -> Result<(), StoreError> {
    let moves = changes.into_iter().flat_map(|change| {
        let aside = (format!("{ASIDE}{}", change.0), None);
        [change, aside]
    });
    in_batches(store, moves.chain([(ALL_THERE.into(), None)]))
}

fn in_batches(
    store: &mut dyn Store,
    changes: impl Iterator<Item = Change>,
) -> Result<(), StoreError> {
    let (mut batch, mut bytes) = (Batch::new(), 0);
    for change in changes {
        if bytes > 0 && bytes + size(&change) > store.largest_batch() {
            store.commit(&batch)?;
            (batch, bytes) = (Batch::new(), 0);
        }
        bytes += size(&change);
        batch = add(batch, change);
    }
    store.commit(&batch)
}

fn add(batch: Batch, (key, value): Change) -> Batch {
    match value {
        Some(value) => batch.put(key, value),
        None => batch.delete(key),
    }
}

fn size((key, value): &Change) -> usize {
    key.len() + value.as_ref().map_or(0, Vec::len)
}
