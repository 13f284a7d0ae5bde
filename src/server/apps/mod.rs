//! Applications as YARN knows them: their ids, records, masters and containers.

mod asks;
mod grants;
mod launch;
mod master;
mod recovery;
mod report;
mod requests;
mod supervisor;
mod tally;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering};

use dashmap::DashMap;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(super) use self::grants::Grant;
pub(super) use self::master::MasterLogin;
use self::master::Session;
pub(super) use self::report::time_text;
pub(super) use self::requests::Right;
use self::tally::Tallies;
use super::durable::{self, Record};
use super::manager::{Manager, UnderWay};
use crate::yarn::wire::{
    ApplicationId, AttemptId, ContainerId, ContainerLaunchContext, YarnApplicationState,
};
use crate::yarn::{Class, Fault};
use crate::{App, AppId};

#[derive(Default)]
pub(super) struct Apps {
    all: DashMap<ApplicationId, Arc<Application>, RandomState>,
    supervised: DashMap<AppId, Arc<Application>>,
    /// The containers that masters have been given, until they have also been told of their ends.
    pub(super) containers: DashMap<ContainerId, Arc<Grant>, RandomState>,
    /// Oldest first.
    ended: Mutex<VecDeque<ApplicationId>>,
    /// By node: the applications whose masters ran there before the restart.
    awaited: DashMap<String, Vec<Arc<Application>>>,
    submitting: UnderWay<ApplicationId>,
    last_number: AtomicI32,
    /// How many have come to be [over](Application::is_over).
    retired: AtomicU64,
    pub(super) tallies: Tallies,
}

pub(super) struct Application {
    pub(super) id: ApplicationId,
    pub(super) user: String,
    /// `None` if it ended before the restart.
    pub(super) handle: Option<App>,
    pub(super) state: Mutex<State>,
    /// Whoever changes the application holds this, also while waiting for the engine or the store.
    session: tokio::sync::Mutex<Session>,
    changed: Notify,
    /// It has ended, and so have its containers.
    is_over: AtomicBool,
}

/// What readers see. It is never locked across a wait.
#[derive(Default)]
pub(super) struct State {
    pub(super) record: Record,
    launch: ContainerLaunchContext,
    /// Whether the present attempt's master has registered with this process.
    pub(super) is_registered: bool,
    pub(super) progress: f32,
    /// By the engine's ids.
    pub(super) grants: HashMap<crate::ContainerId, Arc<Grant>>,
    /// Containers that ended while no ResourceManager was there, of which the master must hear.
    untold: Vec<Arc<Grant>>,
    /// Containers that the master gave back before their nodes had returned.
    released_early: HashSet<ContainerId>,
    /// For each type, the amounts of the containers that have ended, times their milliseconds.
    spent: Vec<i64>,
    pub(super) preempted: Preempted,
}

/// What has been taken from an application.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Preempted {
    pub(super) containers: i64,
    pub(super) masters: i64,
    pub(super) memory: i64,
    pub(super) vcores: i64,
    pub(super) memory_seconds: i64,
    pub(super) vcore_seconds: i64,
}

impl Apps {
    pub(super) fn get(&self, id: ApplicationId) -> Result<Arc<Application>, Fault> {
        let app = self.all.get(&id).map(|app| Arc::clone(&app));
        app.ok_or_else(|| {
            Class::ApplicationNotFound
                .because(format!("{id} was never submitted, or ended long ago"))
        })
    }

    /// In the order of their ids' times and numbers.
    pub(super) fn list(&self) -> Vec<Arc<Application>> {
        let mut all = Vec::from_iter(self.all.iter().map(|app| Arc::clone(&app)));
        all.sort_unstable_by_key(|app| (app.id.cluster_timestamp, app.id.id));
        all
    }

    pub(super) fn grant(&self, id: ContainerId) -> Option<Arc<Grant>> {
        self.containers.get(&id).map(|grant| Arc::clone(&grant))
    }

    /// Drops a container whose master has heard of its end, or never will.
    pub(super) fn forget(&self, id: ContainerId) {
        self.containers.remove(&id).inspect(|(_, grant)| grant.forget());
    }

    /// A number that grows after an application has come to be [over](Application::is_over).
    pub(super) fn retired(&self) -> u64 {
        self.retired.load(Ordering::Acquire)
    }

    pub(super) fn wake(&self, app: AppId) {
        self.supervised.get(&app).inspect(|app| app.changed.notify_one());
    }

    pub(super) fn wake_all(&self) {
        self.supervised.iter().for_each(|app| app.changed.notify_one());
    }
}

impl Application {
    fn new(record: Record, launch: ContainerLaunchContext, handle: Option<App>) -> Arc<Self> {
        Arc::new(Self {
            id: record.context.application_id,
            user: record.user.clone(),
            is_over: handle.is_none().into(),
            handle,
            state: Mutex::new(State { record, launch, ..State::default() }),
            session: Default::default(),
            changed: Notify::new(),
        })
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Acquire)
    }

    fn attempt(&self) -> AttemptId {
        self.id.attempt(self.state.lock().record.attempt.number)
    }

    /// Its handle, unless it has ended.
    fn live(&self) -> Result<&App, Fault> {
        let handle = self.handle.as_ref().filter(|_| self.state.lock().record.end.is_none());
        handle.ok_or_else(|| Class::Yarn.because(format!("{} has ended", self.id)))
    }
}

impl State {
    pub(super) fn yarn_state(&self) -> YarnApplicationState {
        match &self.record.end {
            Some(end) => end.state(),
            None if self.is_registered => YarnApplicationState::Running,
            None => YarnApplicationState::Accepted,
        }
    }
}

impl Manager {
    /// Stores a change of a record, and only then shows it. The session is proof of the lock.
    async fn amend(
        &self,
        app: &Application,
        _: &mut Session,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), Fault> {
        let mut record = app.state.lock().record.clone();
        change(&mut record);
        self.store(durable::app(&record)).await?;
        app.state.lock().record = record;
        Ok(())
    }

    /// A write that fails because another has been elected is for the client to try there.
    async fn store(&self, batch: crate::store::Batch) -> Result<(), Fault> {
        self.journal.commit(batch).await.or_else(|fault| self.check_in_office().and(Err(fault)))
    }
}
