//! Durable state: a small trait for keys and values, and a store in one file.
//!
//! An engine [keeps itself](crate::EngineBuilder::store) in one. A host can keep its own state in
//! another, as `heddle serve` does.
//!
//! ```
//! use heddle::store::{Batch, FileStore, Store};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let folder = folder.path();
//! let mut store = FileStore::open(folder)?;
//! store.commit(&Batch::new().put("lease-7", "gpu-1 cpu=4"))?;
//! drop(store);
//! assert_eq!(FileStore::open(folder)?.load()?["lease-7"], b"gpu-1 cpu=4");
//! # Ok::<(), heddle::store::StoreError>(())
//! ```

mod file;
mod receipt;

use std::collections::BTreeMap;

pub use self::file::FileStore;

/// Keeps keys and values. Its calls may block: a server makes them on a thread of their own.
pub trait Store: Send + 'static {
    /// All that has been committed.
    fn load(&mut self) -> Result<BTreeMap<String, Vec<u8>>, StoreError>;

    /// Makes all of the changes or none. Once this returns `Ok`, a crash cannot undo them.
    fn commit(&mut self, batch: &Batch) -> Result<(), StoreError>;

    /// About the most bytes of keys and values that one commit can take.
    fn largest_batch(&self) -> usize {
        64 << 20
    }
}

/// Changes that are committed together. The last one for a key counts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Batch(BTreeMap<String, Option<Vec<u8>>>);

impl Batch {
    /// No changes yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key.
    #[must_use]
    pub fn put(mut self, key: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.0.insert(key.into(), Some(value.into()));
        self
    }

    /// Removes a key, which need not be there.
    #[must_use]
    pub fn delete(mut self, key: impl Into<String>) -> Self {
        self.0.insert(key.into(), None);
        self
    }

    /// Adds the changes of a later batch.
    #[must_use]
    pub fn then(mut self, later: Self) -> Self {
        self.0.extend(later.0);
        self
    }

    /// Each key, and its new value or `None`.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&[u8]>)> {
        self.0.iter().map(|(key, value)| (&**key, value.as_deref()))
    }
}

/// Why a store could not be read or written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct StoreError {
    message: String,
}

impl StoreError {
    /// The message should name the place, the cause and the remedy.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }
}
