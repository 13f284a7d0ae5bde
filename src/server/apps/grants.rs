//! Containers that masters have been given: their ids, tokens and ends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::asks::Key;
use super::{Application, State};
use crate::server::manager::Manager;
use crate::server::nodes::Host;
use crate::server::{now, units};
use crate::yarn::wire::{
    self, ContainerId, ContainerState, ContainerStatus, ContainerTokenIdentifier, ContainerType,
    Priority, Resource, StringLongMap,
};
use crate::{Container, Exit};

pub(crate) struct Grant {
    pub(crate) id: ContainerId,
    /// `None` if it had ended, or could not be adopted, when this process first heard of it.
    pub(crate) engine_id: Option<crate::ContainerId>,
    pub(crate) host: Arc<Host>,
    pub(crate) resource: Resource,
    pub(crate) key: Key,
    pub(crate) created: i64,
    /// Whoever is first sets it: the node, or the engine.
    pub(crate) ending: OnceLock<Ending>,
    pub(super) is_forgotten: AtomicBool,
}

pub(crate) struct Ending {
    pub(crate) at: i64,
    pub(crate) exit_status: i32,
    pub(crate) diagnostics: String,
}

impl Grant {
    /// Whether nobody needs to hear of it any more, so that its node may forget it too.
    pub(crate) fn is_forgotten(&self) -> bool {
        self.is_forgotten.load(Ordering::Acquire)
    }

    pub(super) fn forget(&self) {
        self.is_forgotten.store(true, Ordering::Release);
    }

    /// Whether it was granted on this node, under this registration or an earlier one.
    pub(crate) fn is_on(&self, host: &Host) -> bool {
        std::ptr::eq(&*self.host, host) || self.host.id == host.id
    }

    pub(crate) fn end(&self, exit_status: i32, diagnostics: impl FnOnce() -> String) -> &Ending {
        self.ending.get_or_init(|| Ending { at: now(), exit_status, diagnostics: diagnostics() })
    }

    /// The engine's reason counts, since a node that was told to stop it knows no better.
    pub(super) fn status(&self, exit: Option<Exit>) -> ContainerStatus {
        let own = exit.filter(|exit| !matches!(exit, Exit::Code(_)));
        let ending = self.end(exit.unwrap_or(Exit::Released).yarn_code(), String::new);
        ContainerStatus {
            container_id: self.id,
            state: ContainerState::Complete.into(),
            exit_status: own.map_or(ending.exit_status, Exit::yarn_code),
            diagnostics: own.map_or_else(|| ending.diagnostics.clone(), |it| it.to_string()),
        }
    }

    fn milliseconds(&self, now: i64) -> i64 {
        self.ending.get().map_or(now, |ending| ending.at).saturating_sub(self.created).max(0)
    }

    fn add_use_to(&self, sums: &mut Vec<i64>, now: i64) {
        sums.resize(2 + self.resource.resource_value_map.len(), 0);
        for (sum, amount) in sums.iter_mut().zip(units::amounts(&self.resource)) {
            *sum = sum.saturating_add(amount.saturating_mul(self.milliseconds(now)));
        }
    }
}

impl State {
    /// Takes a container out of those that it holds, and books what that used.
    pub(super) fn close_grant(&mut self, id: crate::ContainerId, exit: Exit) -> Option<Arc<Grant>> {
        let grant = self.grants.remove(&id)?;
        let ending = grant.end(exit.yarn_code(), || exit.to_string());
        grant.add_use_to(&mut self.spent, ending.at);
        if exit == Exit::Preempted {
            let (memory, vcores) = (grant.resource.memory, i64::from(grant.resource.virtual_cores));
            let (taken, seconds) = (&mut self.preempted, grant.milliseconds(ending.at) / 1000);
            *if id.is_master() { &mut taken.masters } else { &mut taken.containers } += 1;
            (taken.memory, taken.vcores) = (taken.memory + memory, taken.vcores + vcores);
            taken.memory_seconds =
                taken.memory_seconds.saturating_add(memory.saturating_mul(seconds));
            taken.vcore_seconds =
                taken.vcore_seconds.saturating_add(vcores.saturating_mul(seconds));
        }
        Some(grant)
    }

    pub(crate) fn running(&self) -> impl Iterator<Item = &Arc<Grant>> {
        self.grants.values().filter(|grant| grant.ending.get().is_none())
    }
}

impl Manager {
    /// Gives a container of the engine's its id in YARN.
    pub(super) fn open_grant(
        &self,
        app: &Application,
        state: &mut State,
        container: &Container,
        host: Arc<Host>,
        key: Key,
    ) -> Arc<Grant> {
        let id = app
            .id
            .attempt(container.id.attempt() as i32)
            .container(self.epoch, container.id.sequence());
        let (engine_id, resource) = (Some(container.id), self.units.to_wire(&container.size));
        let grant = Arc::new(Grant {
            id,
            engine_id,
            host,
            resource,
            key,
            created: now(),
            ending: OnceLock::new(),
            is_forgotten: false.into(),
        });
        state.grants.insert(container.id, Arc::clone(&grant));
        self.apps.containers.insert(id, Arc::clone(&grant));
        grant
    }

    /// Without a token, as for a container that runs already.
    pub(super) fn describe(grant: &Grant) -> wire::Container {
        wire::Container {
            id: grant.id,
            node_id: grant.host.id.clone(),
            node_http_address: grant.host.http_address.clone(),
            resource: grant.resource.clone(),
            priority: Priority { priority: grant.key.priority },
            container_token: None,
            allocation_request_id: grant.key.request,
        }
    }

    pub(super) fn container_token(&self, state: &State, grant: &Grant) -> wire::Token {
        let is_master = grant.engine_id.is_some_and(|id| id.is_master());
        let kind = if is_master { ContainerType::ApplicationMaster } else { ContainerType::Task };
        self.keys.container_token(ContainerTokenIdentifier {
            container_id: grant.id,
            nm_host_addr: grant.host.name.clone(),
            app_submitter: state.record.user.clone(),
            resource: grant.resource.clone(),
            expiry_time_stamp: now() + self.shared.options.container_expiry.as_millis() as i64,
            rm_identifier: self.timestamp,
            priority: Priority { priority: grant.key.priority },
            creation_time: grant.created,
            log_aggregation_context: state.record.context.log_aggregation_context.clone(),
            node_label_expression: grant.host.label().to_string(),
            container_type: kind.into(),
            allocation_request_id: grant.key.request,
            ..Default::default()
        })
    }

    /// For each type, what an application's containers have held times for how many seconds.
    pub(crate) fn resource_seconds(&self, state: &State) -> Vec<StringLongMap> {
        if let Some(end) = &state.record.end {
            return end.resource_seconds.clone();
        }
        let (mut sums, now) = (state.spent.clone(), now());
        state.grants.values().for_each(|grant| grant.add_use_to(&mut sums, now));
        sums.resize(self.units.types.len(), 0);
        let named = self.units.types.iter().zip(sums);
        named
            .map(|(kind, sum)| StringLongMap { key: kind.name.clone(), value: sum / 1000 })
            .collect()
    }
}
