//! One task for each application, which brings its record in line with the engine's report.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::asks::Key;
use super::{Application, Session};
use crate::server::durable::{self, Attempt, End, Master};
use crate::server::manager::Manager;
use crate::server::now;
use crate::yarn::Fault;
use crate::yarn::wire::{AttemptId, FinalApplicationStatus, YarnApplicationState};
use crate::{App, AppReport, AppState, AttemptState, Container, Error, Exit};

/// Between tries to store a change.
const RETRY: Duration = Duration::from_secs(1);
/// Attempts that were not their master's fault have no limit.
const ATTEMPTS_KEPT: usize = 32;
/// Of longer diagnostics only the end is kept, which has the error.
const LONGEST_DIAGNOSTICS: usize = 8 << 10;

impl Manager {
    pub(super) fn supervise(self: &Arc<Self>, app: Arc<Application>) {
        self.apps.all.insert(app.id, Arc::clone(&app));
        let Some(handle) = app.handle.clone() else { return self.retire(&app) };
        self.apps.supervised.insert(handle.id(), Arc::clone(&app));
        let manager = Arc::clone(self);
        self.spawn(async move {
            let expiry = manager.shared.options.master_expiry;
            let is_unmanaged = app.state.lock().record.context.unmanaged_am;
            loop {
                // Boxed, so that ten thousand tasks that wait do not each hold its room.
                match Box::pin(manager.catch_up(&app, &handle)).await {
                    Ok(true) => break,
                    Ok(false) if is_unmanaged => {
                        drop(timeout(expiry / 4, app.changed.notified()).await)
                    }
                    Ok(false) => app.changed.notified().await,
                    Err(_) => sleep(RETRY).await,
                }
            }
            manager.apps.supervised.remove(&handle.id());
            manager.retire(&app);
        });
    }

    /// Returns whether the application is over.
    async fn catch_up(
        self: &Arc<Self>,
        app: &Arc<Application>,
        handle: &App,
    ) -> Result<bool, Fault> {
        let session = &mut *app.session.lock().await;
        let report = match handle.report().await {
            Err(Error::UnknownApp { .. }) => None,
            report => Some(report?),
        };
        let Some(report) = report.as_ref().filter(|report| report.ended_at.is_none()) else {
            if app.live().is_ok() {
                let verdict = match report.as_ref().map(|report| report.state) {
                    Some(AppState::Killed) => {
                        (YarnApplicationState::Killed, FinalApplicationStatus::Killed)
                    }
                    _ => (YarnApplicationState::Failed, FinalApplicationStatus::Failed),
                };
                let diagnostics =
                    report.map(|report| why_it_ended(app, &report)).unwrap_or_default();
                self.conclude(app, session, verdict, &diagnostics).await?;
            }
            self.close_attempt(app, session, false);
            return Ok(true);
        };
        if report.attempt as i32 != app.attempt().attempt_id {
            self.begin_attempt(app, session, report).await?;
        }
        let is_launched = app.state.lock().record.attempt.launched > 0;
        match (report.attempt_state, &report.master) {
            (AttemptState::Allocated, Some(master)) if !is_launched => {
                self.start_master(app, session, master).await?
            }
            (AttemptState::Running, None) if !is_launched => {
                self.amend(app, session, |record| record.attempt.launched = now()).await?;
                session.hear();
            }
            // The engine watches only the masters that it has given a container.
            (AttemptState::Running, None)
                if session.silence() > self.shared.options.master_expiry =>
            {
                handle.fail_attempt("the master fell silent").await?;
            }
            _ => {}
        }
        Ok(false)
    }

    async fn begin_attempt(
        &self,
        app: &Application,
        session: &mut Session,
        report: &AppReport,
    ) -> Result<(), Fault> {
        let diagnostics = why_it_ended(app, report);
        self.amend(app, session, |record| {
            let next =
                Attempt { number: report.attempt as i32, started: now(), ..Default::default() };
            let failed = Attempt {
                finished: next.started,
                diagnostics,
                ..mem::replace(&mut record.attempt, next)
            };
            record.earlier_attempts.push(failed);
            record
                .earlier_attempts
                .drain(..record.earlier_attempts.len().saturating_sub(ATTEMPTS_KEPT));
            record.failures = report.failures;
        })
        .await?;
        let keeps = app.state.lock().record.context.keep_containers_across_application_attempts;
        self.close_attempt(app, session, keeps);
        Ok(())
    }

    /// The container is stored first, so that no restart can start a second master beside it.
    async fn start_master(
        self: &Arc<Self>,
        app: &Arc<Application>,
        session: &mut Session,
        container: &Container,
    ) -> Result<(), Fault> {
        // If its node is gone, the engine is about to end the attempt.
        let Some(host) = self.host_of(container.node) else { return Ok(()) };
        let master = Master {
            container: app.attempt().container(self.epoch, container.id.sequence()),
            node: host.id.clone(),
            node_http_address: host.http_address.clone(),
        };
        self.amend(app, session, |record| {
            (record.attempt.master, record.attempt.launched) = (Some(master), now());
        })
        .await?;
        let mut state = app.state.lock();
        let grant =
            self.open_grant(app, &mut state, container, host, Key { priority: 0, request: -1 });
        self.apps.tallies.count(&state.record.queue, |tally| tally.containers_granted += 1);
        self.spawn(Arc::clone(self).launch(Arc::clone(app), grant));
        Ok(())
    }

    /// Forgets what an attempt has asked and been told, and its containers unless they are kept.
    fn close_attempt(&self, app: &Application, session: &mut Session, keeps_containers: bool) {
        let state = &mut *app.state.lock();
        (state.is_registered, state.progress) = (false, 0.0);
        let ended = Vec::from_iter(
            state.grants.keys().copied().filter(|id| id.is_master() || !keeps_containers),
        );
        self.apps
            .tallies
            .count(&state.record.queue, |tally| tally.containers_ended += ended.len() as i64);
        let untold = if keeps_containers { Vec::new() } else { mem::take(&mut state.untold) };
        let ended = ended.into_iter().filter_map(|id| state.close_grant(id, Exit::AppEnded));
        for id in ended.chain(untold).map(|grant| grant.id).chain(mem::take(session).told) {
            self.apps.forget(id);
        }
    }

    /// Stores how an application has ended.
    pub(super) async fn conclude(
        &self,
        app: &Application,
        session: &mut Session,
        (state, verdict): (YarnApplicationState, FinalApplicationStatus),
        diagnostics: &str,
    ) -> Result<(), Fault> {
        let (at, diagnostics) = (now(), tail(diagnostics).to_owned());
        let resource_seconds = self.resource_seconds(&app.state.lock());
        self.amend(app, session, |record| {
            (record.attempt.finished, record.attempt.diagnostics) = (at, diagnostics.clone());
            record.end = Some(End {
                state: state.into(),
                verdict: verdict.into(),
                at,
                diagnostics,
                resource_seconds,
            });
        })
        .await?;
        tracing::info!(app = %app.id, ?state, ?verdict, "ended");
        self.apps.tallies.count(&app.state.lock().record.queue, |tally| match state {
            YarnApplicationState::Finished => tally.completed += 1,
            YarnApplicationState::Killed => tally.killed += 1,
            _ => tally.failed += 1,
        });
        Ok(())
    }

    /// Fails an attempt, unless it is over already.
    pub(super) async fn give_up(
        &self,
        app: &Application,
        attempt: AttemptId,
        reason: &str,
    ) -> Result<(), Fault> {
        let _session = app.session.lock().await;
        match app.live() {
            Ok(handle) if handle.report().await?.attempt as i32 == attempt.attempt_id => {
                Ok(handle.fail_attempt(reason).await?)
            }
            _ => Ok(()),
        }
    }

    /// Keeps an application that is over among the latest that have ended.
    fn retire(&self, app: &Application) {
        app.is_over.store(true, Ordering::Release);
        self.apps.retired.fetch_add(1, Ordering::Release);
        let mut state = app.state.lock();
        (state.launch, state.grants, state.released_early) = Default::default();
        drop(state);
        let mut ended = self.apps.ended.lock();
        ended.push_back(app.id);
        let excess = ended.len().saturating_sub(self.shared.options.max_ended_apps);
        for oldest in ended.drain(..excess) {
            self.journal.note(durable::app_pruned(oldest));
            self.apps.all.remove(&oldest);
        }
    }
}

/// The engine's reason, with what the master's node said.
fn why_it_ended(app: &Application, report: &AppReport) -> String {
    let state = app.state.lock();
    let master = state
        .grants
        .iter()
        .find(|(id, _)| id.is_master())
        .and_then(|(_, grant)| grant.ending.get());
    let said = master.map_or("", |ending| tail(&ending.diagnostics));
    format!("Attempt {} ended: {}. {said}", state.record.attempt.number, report.diagnostics)
        .trim_end()
        .into()
}

fn tail(text: &str) -> &str {
    let start =
        (text.len().saturating_sub(LONGEST_DIAGNOSTICS)..).find(|&at| text.is_char_boundary(at));
    &text[start.unwrap_or(0)..]
}
