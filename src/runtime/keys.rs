//! The keys by which a host knows its jobs and leases: those in use, and those that wait for a claim.
//!
//! They are kept beside the handles, so that a key is free again the moment its handle is dropped.

use std::collections::hash_map::Entry;
use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{AppId, Name};
use crate::protocol::{AppEvent, AppRecord, Error, Outbox, Placing, Request};

#[derive(Default)]
pub(crate) struct Keys {
    /// Under `None` those of jobs, and otherwise those of that job's leases.
    all: FxHashMap<Option<AppId>, FxHashMap<Name, Option<Unclaimed>>>,
    restored_jobs: Vec<AppId>,
}

/// A restored job, lease or wait that has no handle yet.
pub(crate) struct Unclaimed {
    /// The number of the job, or the id of the lease's ask.
    pub(crate) id: u64,
    pub(crate) placing: Option<Arc<Placing>>,
}

impl Keys {
    pub(crate) fn take(&mut self, job: Option<AppId>, key: &Name) -> Result<(), Error> {
        match self.all.entry(job).or_default().entry(key.clone()) {
            Entry::Occupied(_) => Err(Error::KeyInUse { key: key.to_string() }),
            Entry::Vacant(vacant) => {
                vacant.insert(None);
                Ok(())
            }
        }
    }

    /// Takes a key that is unclaimed, if what it names is wanted.
    pub(crate) fn claim(
        &mut self,
        job: Option<AppId>,
        key: &str,
        is_wanted: impl FnOnce(&Unclaimed) -> bool,
    ) -> Option<Unclaimed> {
        self.all.get_mut(&job)?.get_mut(key)?.take_if(|it| is_wanted(it))
    }

    pub(crate) fn free(&mut self, job: Option<AppId>, key: &str) {
        if let Entry::Occupied(mut keys) = self.all.entry(job) {
            keys.get_mut().remove(key);
            if keys.get().is_empty() {
                keys.remove();
            }
        }
    }

    /// In alphabetical order.
    pub(crate) fn unclaimed(&self, job: Option<AppId>) -> Vec<String> {
        let keys = self.all.get(&job).into_iter().flatten().filter(|(_, it)| it.is_some());
        let mut keys = Vec::from_iter(keys.map(|(key, _)| key.to_string()));
        keys.sort_unstable();
        keys
    }

    /// A job without a key goes by its id, so that the keys of its leases can be reached.
    pub(super) fn restore_job<'a>(
        &mut self,
        job: &AppRecord,
        leases: impl ExactSizeIterator<Item = Option<&'a Request>>,
    ) {
        let mut key = job.key.clone().unwrap_or_else(|| job.id.to_string().into());
        let jobs = self.all.entry(None).or_default();
        while jobs.contains_key(&key) {
            key = format!("{key}_").into();
        }
        jobs.insert(key, Some(Unclaimed { id: job.id.number(), placing: None }));
        self.restored_jobs.push(job.id);
        let most = leases.len();
        for Request { id, key, asked, .. } in leases.flatten() {
            let Some(key) = key else { continue };
            let room = || FxHashMap::with_capacity_and_hasher(most, Default::default());
            let keys = self.all.entry(Some(job.id)).or_insert_with(room);
            keys.insert(key.clone(), Some(Unclaimed { id: *id, placing: asked.placing.clone() }));
        }
    }

    /// Gives up all that is still unclaimed.
    pub(super) fn lapse(&mut self, out: &mut Outbox) {
        let jobs = self.all.get(&None).into_iter().flat_map(|keys| keys.values().flatten());
        let mut jobs = Vec::from_iter(jobs.map(|job| AppId(job.id)));
        jobs.sort_unstable();
        for job in mem::take(&mut self.restored_jobs) {
            let is_claimed = jobs.binary_search(&job).is_err();
            out.tell_app(job, if is_claimed { AppEvent::ClaimsLapsed } else { AppEvent::Close });
        }
        self.all.retain(|_, keys| {
            keys.retain(|_, unclaimed| unclaimed.is_none());
            !keys.is_empty()
        });
    }
}
