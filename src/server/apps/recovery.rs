//! After a restart: applications come back from the store, and their containers from the nodes.

use std::future::IntoFuture;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;

use super::asks::Key;
use super::{Application, Grant};
use crate::server::durable::{Attempt, Record};
use crate::server::manager::Manager;
use crate::server::nodes::Host;
use crate::server::{ServerError, now};
use crate::store::StoreError;
use crate::yarn::wire::{ContainerLaunchContext, ContainerState, SurvivingContainer};
use crate::yarn::{Class, Fault};
use crate::{AppSpec, Devices, Exit, NodeId, Resumed};

/// So many are sent to the engine at a time.
const AT_ONCE: usize = 256;

impl Manager {
    /// An application whose queue is gone stops the start, since going on would end its work.
    pub(crate) async fn recover(
        self: &Arc<Self>,
        mut stored: Vec<(Record, ContainerLaunchContext)>,
    ) -> Result<(), ServerError> {
        stored.sort_by_key(|(record, _)| {
            (
                record.end.as_ref().map_or(record.submitted, |it| it.at),
                record.context.application_id,
            )
        });
        let (ended, mut open): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|(record, _)| record.end.is_some());
        // Those that ran come first, or others could take their places under a limit.
        open.sort_by_key(|(record, _)| record.attempt.launched == 0);
        let mut handles = Vec::new();
        for some in open.chunks(AT_ONCE) {
            let mut calls = Vec::new();
            for (record, _) in some {
                let spec = self.resumed_spec(record).await.map_err(|it| lost(record, &it))?;
                calls.push(self.engine.submit(spec).into_future());
            }
            for (handle, (record, _)) in join_all(calls).await.into_iter().zip(some) {
                handles.push(handle.map_err(|it| lost(record, &it))?);
            }
        }
        if !open.is_empty() {
            tracing::info!(applications = open.len(), "resumed");
        }
        ended
            .into_iter()
            .for_each(|(record, launch)| self.supervise(Application::new(record, launch, None)));
        for ((record, launch), handle) in open.into_iter().zip(handles) {
            let node = record.attempt.master.as_ref().map(|master| master.node.to_string());
            let app = Application::new(record, launch, Some(handle));
            node.into_iter()
                .for_each(|node| self.apps.awaited.entry(node).or_default().push(Arc::clone(&app)));
            self.supervise(app);
        }
        Ok(())
    }

    async fn resumed_spec(&self, record: &Record) -> Result<AppSpec, Fault> {
        let resumed =
            if record.attempt.launched > 0 { Resumed::running() } else { Resumed::waiting() };
        let spec = self
            .spec(&record.context, &record.queue)?
            .user(self.shared.access.identity(&record.user).await?)
            .priority(record.priority)
            .resumed(resumed.attempt(record.attempt.number as u32, record.failures));
        let left = record.expires.map(|at| Duration::from_millis((at - now()).max(1) as u64));
        Ok(left.into_iter().fold(spec, AppSpec::lifetime))
    }

    /// Books what a node has when it registers. Whatever is not booked, it will be told to stop.
    pub(crate) async fn adopt_all(
        &self,
        host: &Arc<Host>,
        node: NodeId,
        survivors: &[SurvivingContainer],
    ) {
        let unknown =
            survivors.iter().filter(|it| !self.apps.containers.contains_key(&it.container_id));
        for survivor in unknown.collect::<Vec<_>>() {
            if let Err(fault) = self.adopt(host, node, survivor).await {
                tracing::debug!(container = %survivor.container_id, reason = fault.message, "not adopted");
            }
        }
        for app in self.apps.awaited.remove(&host.name).map(|(_, apps)| apps).unwrap_or_default() {
            let Some(master) = app.state.lock().record.attempt.master.clone() else { continue };
            if master.node == host.id && !self.apps.containers.contains_key(&master.container) {
                let ended = survivors.iter().find(|it| it.container_id == master.container);
                let reason = ended.map_or("its node no longer has the master".into(), |it| {
                    format!(
                        "the master exited with code {} during a restart",
                        it.container_exit_status
                    )
                });
                let _ = self.give_up(&app, master.container.app_attempt_id, &reason).await;
            }
        }
    }

    async fn adopt(
        &self,
        host: &Arc<Host>,
        node: NodeId,
        survivor: &SurvivingContainer,
    ) -> Result<(), Fault> {
        let id = survivor.container_id;
        let app = self.apps.get(id.app())?;
        let _session = app.session.lock().await;
        let (handle, size) = (app.live()?, self.units.read(&survivor.resource)?);
        let (is_master, was_released) = {
            let mut state = app.state.lock();
            let record = &state.record;
            let is_master_of =
                |attempt: &Attempt| attempt.master.as_ref().is_some_and(|it| it.container == id);
            let is_kept = record.context.keep_containers_across_application_attempts
                && !record.earlier_attempts.iter().any(is_master_of);
            // One of this epoch that is not booked has been given up, as when its node was lost.
            if id.epoch() >= self.epoch
                || (id.app_attempt_id.attempt_id != record.attempt.number && !is_kept)
            {
                return Err(Class::Yarn.because("it was given up"));
            }
            (is_master_of(&record.attempt), state.released_early.remove(&id))
        };
        // A NodeManager hands out its GPUs itself, and does not say which.
        let unknown_devices = Devices::default();
        let has_ended = survivor.container_state() == ContainerState::Complete;
        let engine_id = match (has_ended || was_released, is_master) {
            (true, true) => return Err(Class::Yarn.because("the master has exited")),
            (true, false) => None,
            // If its node is unhealthy, the master must hear that it is lost.
            (false, true) => {
                Some(handle.adopt_master(node, size.clone(), unknown_devices).await?.id)
            }
            (false, false) => {
                handle.adopt(node, size.clone(), unknown_devices).await.ok().map(|it| it.id)
            }
        };
        let grant = Arc::new(Grant {
            id,
            engine_id,
            host: Arc::clone(host),
            resource: self.units.to_wire(&size),
            key: Key {
                priority: survivor.priority.priority,
                request: survivor.allocation_request_id,
            },
            created: survivor.creation_time,
            ending: OnceLock::new(),
            is_forgotten: false.into(),
        });
        self.apps.containers.insert(id, Arc::clone(&grant));
        let mut state = app.state.lock();
        match engine_id {
            Some(engine_id) => drop(state.grants.insert(engine_id, grant)),
            None => {
                let status = if has_ended {
                    survivor.container_exit_status
                } else {
                    Exit::Released.yarn_code()
                };
                grant.end(status, || survivor.diagnostics.clone());
                state.untold.push(grant);
            }
        }
        Ok(())
    }
}

fn lost(record: &Record, cause: &dyn std::error::Error) -> StoreError {
    StoreError::new(format!(
        "{} in queue {} cannot be resumed: {cause}. Put its queue back until it has ended",
        record.context.application_id, record.queue
    ))
}
