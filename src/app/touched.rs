//! Which entries of a table have changed, for as long as somebody wants their records.

use std::mem;

#[allow(clippy::box_collection, reason = "it keeps the rare case out of the table's cache line")]
pub(super) struct Touched<K>(Option<Box<Vec<K>>>);

impl<K> Default for Touched<K> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: Ord> Touched<K> {
    /// Begins to take notes. Returns false if it has begun already.
    pub(super) fn watch(&mut self) -> bool {
        let is_new = self.0.is_none();
        self.0.get_or_insert_default();
        is_new
    }

    #[inline]
    pub(super) fn note(&mut self, key: K) {
        if let Some(keys) = &mut self.0 {
            push(keys, key);
        }
    }

    /// Each key that was noted, once. It takes no more notes until it [watches](Self::watch) again.
    pub(super) fn take(&mut self) -> Vec<K> {
        let mut keys = mem::take(&mut self.0).map(|keys| *keys).unwrap_or_default();
        keys.sort_unstable();
        keys.dedup();
        keys
    }
}

#[cold]
fn push<K>(keys: &mut Vec<K>, key: K) {
    keys.push(key);
}
