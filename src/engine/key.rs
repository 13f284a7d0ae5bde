use std::fmt;
use std::sync::{Arc, Weak};

use super::Engine;
use crate::model::{AppId, Name};
use crate::protocol::Error;
use crate::runtime::{Hub, Unclaimed};

/// A job's or a lease's key, which is in use until this is dropped.
pub(super) struct Key {
    hub: Weak<Hub>,
    /// Set for the key of a lease.
    job: Option<AppId>,
    name: Name,
}

impl Key {
    pub(super) fn take(engine: &Engine, job: Option<AppId>, name: &Name) -> Result<Self, Error> {
        engine.hub().keys.lock().take(job, name)?;
        Ok(Self { hub: Arc::downgrade(&engine.core.hub), job, name: name.clone() })
    }

    /// Takes the key of something that was restored, if that is wanted.
    pub(super) fn claim(
        engine: &Engine,
        job: Option<AppId>,
        name: &str,
        is_wanted: impl FnOnce(&Unclaimed) -> bool,
    ) -> Option<(Self, Unclaimed)> {
        let found = engine.hub().keys.lock().claim(job, name, is_wanted)?;
        Some((Self { hub: Arc::downgrade(&engine.core.hub), job, name: name.into() }, found))
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        self.hub.upgrade().inspect(|hub| hub.keys.lock().free(self.job, &self.name));
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
