//! What NodeManagers call: register, heartbeat and unregister.

use std::mem;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashSet;

use super::{Host, HostState, labels};
use crate::server::keys::Ring;
use crate::server::manager::Manager;
use crate::server::{HADOOP_VERSION, durable, now, units};
use crate::yarn::wire::{
    self, ApplicationId, ContainerId, ContainerState, ContainerStatus, NodeAction,
    NodeHealthStatus, NodeHeartbeatRequest, NodeHeartbeatResponse, RegisterNodeManagerRequest,
    RegisterNodeManagerResponse,
};
use crate::yarn::{Class, Fault, next_response_id};
use crate::{Departure, Heartbeat, Node};

const LONGEST_HOST: usize = 255;
const SHUT_OUT: &str =
    "its host is excluded, or not included; see yarn.resourcemanager.nodes.*-path";

impl Manager {
    /// A node that cannot join is told to shut down, with the reason.
    pub(crate) async fn register_node(
        &self,
        address: IpAddr,
        request: RegisterNodeManagerRequest,
    ) -> Result<RegisterNodeManagerResponse, Fault> {
        match self.join(address, &request).await {
            Err(fault) if !matches!(fault.class, Class::Retriable | Class::Standby) => {
                tracing::warn!(node = ?request.node_id.to_string(), reason = fault.message, "turned away");
                let node_action = NodeAction::Shutdown.into();
                Ok(RegisterNodeManagerResponse {
                    node_action,
                    diagnostics_message: fault.message,
                    ..Default::default()
                })
            }
            joined => joined,
        }
    }

    async fn join(
        &self,
        address: IpAddr,
        request: &RegisterNodeManagerRequest,
    ) -> Result<RegisterNodeManagerResponse, Fault> {
        let (id, name) = (&request.node_id, request.node_id.to_string());
        let is_plain = |it: char| it.is_ascii_alphanumeric() || ".-_:%".contains(it);
        if !(1..=LONGEST_HOST).contains(&id.host.len())
            || !id.host.chars().all(is_plain)
            || u16::try_from(id.port).is_err()
        {
            return Err(
                Class::Yarn.because("its id is no host and port; check yarn.nodemanager.address")
            );
        }
        let (_alone, rack) = (
            self.nodes.registering.begin(name.clone())?,
            self.nodes.racks.of(&id.host, address).await,
        );
        let (catalog, earlier) = (self.catalog.read().await, self.nodes.get(&name));
        let is_admitted = self.nodes.lists.read().admit(&id.host, address);
        let from_before =
            self.nodes.were_draining.remove(&name).map(|it| it.1).filter(|_| !is_admitted);
        let member = earlier
            .as_ref()
            .map(|host| host.state.lock().member)
            .or(from_before)
            .unwrap_or_default();
        let is_draining = member.is_draining;
        if !is_draining && !is_admitted {
            return Err(Class::AccessDenied.because(SHUT_OUT));
        }
        let offered = self.units.read(&request.resource)?;
        let minimum = &self.units.minimum;
        if offered.memory_mb() < minimum.memory_mb() || offered.vcores() < minimum.vcores() {
            return Err(Class::Yarn.because(format!(
                "it offers {offered}, less than the minimum allocation of {minimum}"
            )));
        }
        // A node that has no applications has started afresh, and its containers are gone.
        if let Some(node) = earlier
            .and_then(|it| it.node())
            .filter(|_| request.running_applications.is_empty() && !is_draining)
        {
            let _ = node.remove(Departure::Rebooted).await;
        }
        let healthy = NodeHealthStatus {
            is_node_healthy: true,
            last_health_report_time: now(),
            ..Default::default()
        };
        let health = request
            .node_status
            .as_ref()
            .and_then(|it| it.node_health_status.clone())
            .unwrap_or(healthy);
        let own_label = self.own_label(request.node_labels.as_ref(), &catalog);
        let host = Arc::new(Host {
            id: id.clone(),
            name: name.clone(),
            http_address: format!("{}:{}", id.host, request.http_port),
            rack,
            version: request.nm_version.chars().take(LONGEST_HOST).collect(),
            physical: request.physical_resource.clone(),
            registration: self.nodes.registrations.fetch_add(1, Ordering::Relaxed),
            address,
            label: Default::default(),
            state: HostState {
                offered,
                own_label: own_label.clone().unwrap_or_default(),
                own_attributes: request
                    .node_attributes
                    .iter()
                    .flat_map(|it| labels::attributes(&it.node_attributes))
                    .collect(),
                health,
                member,
                ..Default::default()
            }
            .into(),
        });
        // The engine may grant a container there before it has answered.
        self.nodes.hosts.insert(name.clone(), Arc::clone(&host));
        let node = self
            .enrol(&host, &catalog)
            .await
            .inspect_err(|_| drop(self.nodes.hosts.remove(&name)))?;
        self.nodes.names.insert(node.id(), name.clone());
        self.adopt_all(&host, node.id(), &request.container_statuses).await;
        if from_before.is_some() {
            node.decommission(member.drain_seconds.map(Duration::from_secs)).await?;
        }

        let statuses = request
            .container_statuses
            .iter()
            .filter(|it| it.container_state() == ContainerState::Complete);
        let completed = Vec::from_iter(statuses.map(|it| ContainerStatus {
            container_id: it.container_id,
            state: it.container_state,
            diagnostics: it.diagnostics.clone(),
            exit_status: it.container_exit_status,
        }));
        let mut state = host.state.lock();
        request.running_applications.iter().for_each(|&app| self.note_app(&mut state, app));
        node.heartbeat(self.note_completions(&host, &mut state, &completed))?;
        state.node = Some(node);
        self.journal.note(durable::node(&name, member));
        self.nodes.awaited.send_if_modified(|awaited| awaited.remove(&name));
        tracing::info!(node = name, size = %state.offered, "registered");
        Ok(RegisterNodeManagerResponse {
            container_token_master_key: Some(self.keys.containers.read().current().clone()),
            nm_token_master_key: Some(self.keys.nodes.read().current().clone()),
            rm_identifier: self.timestamp,
            rm_version: HADOOP_VERSION.into(),
            are_node_labels_accepted_by_rm: own_label.is_some(),
            are_node_attributes_accepted_by_rm: true,
            resource: state.new_size.take(),
            ..Default::default()
        })
    }

    pub(crate) async fn heartbeat(
        &self,
        address: IpAddr,
        request: NodeHeartbeatRequest,
    ) -> Result<NodeHeartbeatResponse, Fault> {
        let (status, id) = (&request.node_status, request.node_status.node_id.clone());
        let may_return = || {
            self.nodes.lists.read().admit(&id.host, address)
                || self.nodes.were_draining.contains_key(&id.to_string())
        };
        let dismissal = || match may_return() {
            true => order(NodeAction::Resync, "it is not registered here"),
            false => order(NodeAction::Shutdown, SHUT_OUT),
        };
        let host = self.nodes.get(&id.to_string());
        let Some((node, host)) = host.and_then(|host| Some((host.node()?, host))) else {
            return Ok(dismissal());
        };
        let relabelled = self.take_own_labels(&host, &request).await?;
        {
            let state = &mut *host.state.lock();
            if next_response_id(status.response_id) == state.response.response_id
                && state.response.next_heart_beat_interval > 0
            {
                return Ok(state.response.clone());
            }
            if status.response_id == state.response.response_id {
                let Some(mut response) = self.exchange(&host, state, &node, request)? else {
                    return Ok(dismissal());
                };
                response.are_node_labels_accepted_by_rm = relabelled;
                state.response = response.clone();
                return Ok(response);
            }
        }
        let _ = node.remove(Departure::Rebooted).await;
        Ok(order(NodeAction::Resync, "its heartbeats are out of step"))
    }

    pub(crate) async fn unregister_node(&self, id: &wire::NodeId) {
        if let Some(node) = self.nodes.get(&id.to_string()).and_then(|host| host.node()) {
            let _ = node.remove(Departure::Shutdown).await;
        }
    }

    /// Passes a heartbeat on and gathers the orders. `None` if the node has left the cluster.
    fn exchange(
        &self,
        host: &Host,
        state: &mut HostState,
        node: &Node,
        request: NodeHeartbeatRequest,
    ) -> Result<Option<NodeHeartbeatResponse>, Fault> {
        let status = request.node_status;
        let mut running = Vec::with_capacity(status.containers_statuses.len());
        let mut unwanted = Vec::new();
        for container in
            status.containers_statuses.iter().filter(|it| it.state() != ContainerState::Complete)
        {
            let id = container.container_id;
            self.note_app(state, id.app());
            match self.engine_id(host, id) {
                Some(engine_id) => running.push((engine_id, id)),
                None => unwanted.push(id),
            }
        }
        let mut heartbeat = self.note_completions(host, state, &status.containers_statuses);
        heartbeat = heartbeat.running(Arc::from_iter(running.iter().map(|it| it.0)));
        if let Some(health) = status.node_health_status {
            heartbeat = if health.is_node_healthy {
                heartbeat.healthy()
            } else {
                heartbeat.unhealthy(&health.health_report)
            };
            state.health = health;
        }
        if status.node_utilization != state.node_use {
            heartbeat = status
                .node_utilization
                .iter()
                .map(units::in_use)
                .fold(heartbeat, Heartbeat::utilization);
        }
        (state.node_use, state.containers_use) =
            (status.node_utilization, status.containers_utilization);
        let orders = node.heartbeat(heartbeat)?;
        if orders.left.is_some() {
            return Ok(None);
        }
        let stopped = HashSet::from_iter(orders.stop);
        unwanted.extend(running.iter().filter(|it| stopped.contains(&it.0)).map(|it| it.1));
        let newer = |ring: &Ring, known: &wire::MasterKey| {
            Some(ring.newest()).filter(|it| it.key_id != known.key_id).cloned()
        };
        Ok(Some(NodeHeartbeatResponse {
            response_id: next_response_id(status.response_id),
            next_heart_beat_interval: (self.shared.options.heartbeat_interval.as_millis() as i64)
                .max(1),
            container_token_master_key: newer(
                &self.keys.containers.read(),
                &request.last_known_container_token_master_key,
            ),
            nm_token_master_key: newer(
                &self.keys.nodes.read(),
                &request.last_known_nm_token_master_key,
            ),
            containers_to_cleanup: unwanted,
            containers_to_be_removed_from_nm: state
                .completed
                .extract_if(|_, grant| grant.upgrade().is_none_or(|it| it.is_forgotten()))
                .map(|it| it.0)
                .collect(),
            applications_to_cleanup: self.take_apps_that_are_over(state),
            containers_to_signal: mem::take(&mut state.signals),
            resource: state.new_size.take(),
            are_node_attributes_accepted_by_rm: true,
            ..Default::default()
        }))
    }

    /// A node speaks only for the containers that were granted on it.
    fn engine_id(&self, host: &Host, id: ContainerId) -> Option<crate::ContainerId> {
        self.apps.containers.get(&id).filter(|grant| grant.is_on(host))?.engine_id
    }

    fn note_completions(
        &self,
        host: &Host,
        state: &mut HostState,
        statuses: &[ContainerStatus],
    ) -> Heartbeat {
        let mut heartbeat = Heartbeat::new();
        for status in statuses.iter().filter(|it| it.state() == ContainerState::Complete) {
            self.note_app(state, status.container_id.app());
            let grant = self.apps.grant(status.container_id);
            let kept = grant.as_ref().map(Arc::downgrade).unwrap_or_default();
            state.completed.insert(status.container_id, kept);
            if let Some(grant) = grant.filter(|grant| grant.is_on(host)) {
                grant.end(status.exit_status, || status.diagnostics.clone());
                heartbeat = grant
                    .engine_id
                    .into_iter()
                    .fold(heartbeat, |it, id| it.completed(id, status.exit_status));
            }
        }
        heartbeat
    }

    fn note_app(&self, state: &mut HostState, id: ApplicationId) {
        state.apps.entry(id).or_insert_with(|| {
            state.apps_live_at = None;
            self.apps.get(id).ok()
        });
    }

    /// A node's applications are read only if one has been added there, or has ended anywhere.
    fn take_apps_that_are_over(&self, state: &mut HostState) -> Vec<ApplicationId> {
        let retired = self.apps.retired();
        if state.apps_live_at.replace(retired) == Some(retired) {
            return Vec::new();
        }
        let over = state.apps.extract_if(|_, app| app.as_ref().is_none_or(|it| it.is_over()));
        over.map(|it| it.0).collect()
    }
}

fn order(action: NodeAction, reason: &str) -> NodeHeartbeatResponse {
    NodeHeartbeatResponse {
        node_action: action.into(),
        diagnostics_message: Some(reason.into()),
        ..Default::default()
    }
}
