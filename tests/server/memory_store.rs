//! A store that a test can look into, copy and make fail.

use std::collections::BTreeMap;
use std::sync::Arc;

use heddle::store::{Batch, Store, StoreError};
use parking_lot::{Mutex, MutexGuard};

/// A clone is the same store.
#[derive(Clone, Default)]
pub(crate) struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub(crate) entries: BTreeMap<String, Vec<u8>>,
    pub(crate) is_full: bool,
    pub(crate) largest_batch: Option<usize>,
}

impl MemoryStore {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock()
    }

    /// Another store with the same entries, which is not full.
    pub(crate) fn copy(&self) -> Self {
        Self(Arc::new(Contents { is_full: false, ..self.lock().clone() }.into()))
    }

    pub(crate) fn count(&self, prefix: &str) -> usize {
        self.lock().entries.keys().filter(|key| key.starts_with(prefix)).count()
    }
}

impl Store for MemoryStore {
    fn load(&mut self) -> Result<BTreeMap<String, Vec<u8>>, StoreError> {
        Ok(self.lock().entries.clone())
    }

    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError> {
        let mut contents = self.lock();
        if contents.is_full {
            return Err(StoreError::new("no space left"));
        }
        for (key, value) in batch.iter() {
            match value {
                Some(value) => contents.entries.insert(key.into(), value.into()),
                None => contents.entries.remove(key),
            };
        }
        Ok(())
    }

    fn largest_batch(&self) -> usize {
        self.lock().largest_batch.unwrap_or(64 << 20)
    }
}
