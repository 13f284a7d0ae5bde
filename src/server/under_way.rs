use std::hash::Hash;

use dashmap::DashSet;

use crate::yarn::{Class, Fault};

/// The keys for which a call is under way. A client that repeats such a call must try again later.
pub(super) struct UnderWay<K>(DashSet<K>);

impl<K: Eq + Hash + Clone + ToString> UnderWay<K> {
    pub(super) fn begin(&self, key: K) -> Result<impl Drop + use<'_, K>, Fault> {
        struct Done<'a, K: Eq + Hash>(&'a DashSet<K>, K);
        impl<K: Eq + Hash> Drop for Done<'_, K> {
            fn drop(&mut self) {
                self.0.remove(&self.1);
            }
        }
        match self.0.insert(key.clone()) {
            true => Ok(Done(&self.0, key)),
            false => {
                Err(Class::Retriable.because(key.to_string() + " is being entered; try again"))
            }
        }
    }
}

impl<K: Eq + Hash> Default for UnderWay<K> {
    fn default() -> Self {
        Self(DashSet::new())
    }
}
