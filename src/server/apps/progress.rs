//! Stores what live applications have done, at a bounded rate and with nobody waiting for it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{Application, Apps, State};
use crate::server::durable::{self, Progress};
use crate::server::term::Term;
use crate::server::{millis, now};

/// At most so many applications are saved in each pause, those that have waited longest first.
const AT_ONCE: usize = 128;
const PAUSE: Duration = Duration::from_millis(250);
/// How old the figures of containers that merely run may be before they are saved again.
const STALE: Duration = Duration::from_secs(5);

pub(crate) struct ProgressSaver {
    term: Arc<Term>,
    apps: Arc<Apps>,
    has_work: Notify,
}

impl ProgressSaver {
    pub(crate) fn start(term: &Arc<Term>, apps: &Arc<Apps>) -> Arc<Self> {
        let saver =
            Arc::new(Self { term: term.clone(), apps: apps.clone(), has_work: Notify::new() });
        if term.journal.has_store() {
            term.spawn(Arc::clone(&saver).run());
        }
        saver
    }

    /// For a clean stop.
    pub(crate) fn save_all(&self) {
        self.due(i64::MAX).iter().for_each(|app| self.save(app, &mut app.state.lock()));
    }

    pub(super) fn on_containers_ended(&self) {
        self.has_work.notify_one();
    }

    /// After a restart, only a master that had started can have failed.
    pub(super) fn on_master_started(&self, app: &Application, state: &mut State, attempt: i32) {
        if state.started_attempt < attempt {
            state.started_attempt = attempt;
            self.save(app, state);
        }
    }

    async fn run(self: Arc<Self>) {
        loop {
            let _ = timeout(STALE, self.has_work.notified()).await;
            let due = self.due(now() - millis(STALE));
            due.iter().take(AT_ONCE).for_each(|app| self.save(app, &mut app.state.lock()));
            if due.len() > AT_ONCE {
                self.has_work.notify_one();
            }
            sleep(PAUSE).await;
        }
    }

    fn due(&self, stale: i64) -> Vec<Arc<Application>> {
        let since = |app: &Application| {
            let state = app.state.lock();
            state.usage.due(!state.grants.is_empty(), stale).filter(|_| state.record.end.is_none())
        };
        let mut due = Vec::from_iter(
            self.apps.live().into_iter().filter_map(|app| Some((since(&app)?, app))),
        );
        due.sort_unstable_by_key(|(since, _)| *since);
        due.into_iter().map(|(_, app)| app).collect()
    }

    /// It is sent under the lock, so that the store gets the figures in their order.
    fn save(&self, app: &Application, state: &mut State) {
        if state.record.end.is_some() || !self.term.journal.has_store() {
            return;
        }
        let (at, usage) = (now(), &mut state.usage);
        let used = usage.so_far(state.grants.values(), &self.term.units, at);
        let progress = Progress {
            started_attempt: state.started_attempt,
            at,
            used,
            preempted: usage.preempted(),
        };
        usage.note_saved(at);
        self.term.journal.note(durable::progress(app.id, &progress));
    }
}
