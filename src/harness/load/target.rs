//! The server under load: where it is, and what it has.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::lookup_host;
use tokio::time::{Instant, sleep};

use super::LoadError;
use super::caller::{Caller, Identity};
use crate::Typed;
use crate::harness::replay::Levels;
use crate::yarn::port::Port;
use crate::yarn::wire::{
    ApplicationReport, GetAllResourceTypeInfoResponse, GetApplicationsRequest,
    GetApplicationsResponse, GetClusterNodesRequest, GetClusterNodesResponse, GetQueueInfoRequest,
    GetQueueInfoResponse, NodeId, NodeState, QueueInfo, QueueState, Resource, ResourceInformation,
    ResourceTypeInfo, YarnApplicationState,
};
use crate::yarn::{Fault, protocol};
use crate::{HadoopConf, Resources};

pub(super) const GPU: &str = "yarn.io/gpu";
/// For a server that was started a moment ago.
const STARTING: Duration = Duration::from_secs(3);
const INTERVAL_KEY: &str = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";

pub(super) struct Target {
    pub(super) clients: SocketAddr,
    masters: SocketAddr,
    trackers: SocketAddr,
    admins: SocketAddr,
    pub(super) user: String,
    /// Between two heartbeats of a node or a master.
    pub(super) interval: Duration,
    /// Those beside memory and vcores.
    custom_types: Vec<ResourceTypeInfo>,
}

pub(super) struct Leaf {
    pub(super) path: String,
    pub(super) is_open: bool,
    /// In all partitions together.
    pub(super) guarantee: Levels,
}

impl Target {
    /// Of a pair, it takes the one that answers, which is the active one.
    pub(super) async fn find(keys: &HadoopConf, user: &str) -> Result<Self, LoadError> {
        let is_pair = keys.flag("yarn.resourcemanager.ha.enabled")?.unwrap_or(false);
        let ids = keys.list("yarn.resourcemanager.ha.rm-ids")?;
        let ids = match is_pair && !ids.is_empty() {
            true => ids.iter().map(|id| Some(&**id)).collect(),
            false => vec![None],
        };
        let began = Instant::now();
        loop {
            let mut failures = Vec::new();
            for &id in &ids {
                match Self::reach(keys, id, user).await {
                    Err(LoadError::Server(failure)) => failures.push(failure),
                    found => return found,
                }
            }
            if began.elapsed() > STARTING {
                return Err(LoadError::Server(failures.join("\n")));
            }
            sleep(STARTING / 10).await;
        }
    }

    async fn reach(keys: &HadoopConf, id: Option<&str>, user: &str) -> Result<Self, LoadError> {
        let address = async |port: Port| {
            let (host, number) = port.address(id, |key| Ok::<_, LoadError>(keys.text(key)?))?;
            let found = lookup_host((&*host, number)).await.into_iter().flatten();
            let unknown = || {
                LoadError::Server(format!("the host {host} has no address; correct yarn-site.xml"))
            };
            found.min_by_key(SocketAddr::is_ipv6).ok_or_else(unknown)
        };
        for port in [Port::Client, Port::Master, Port::Tracker] {
            let [address, host] = port.keys(id);
            if keys.text(&address)?.or(keys.text(&host)?).is_none() {
                let sentence = format!("yarn-site.xml names no server; set {host}, or {address}");
                return Err(LoadError::usage(sentence));
            }
        }
        let mut target = Self {
            clients: address(Port::Client).await?,
            masters: address(Port::Master).await?,
            trackers: address(Port::Tracker).await?,
            admins: address(Port::Admin).await?,
            user: user.into(),
            interval: interval(keys)?,
            custom_types: Vec::new(),
        };
        let types = target.client(user).call("getResourceTypeInfo", &()).await;
        let GetAllResourceTypeInfoResponse { resource_type_info: mut types } =
            types.map_err(|fault| LoadError::server("does not answer", &fault))?;
        types.retain(|it| !["memory-mb", "vcores"].contains(&&*it.name));
        target.custom_types = types;
        Ok(target)
    }

    pub(super) fn client(&self, user: &str) -> Caller {
        Caller::new(self.clients, protocol::CLIENT, Identity::User(user.into()))
    }

    pub(super) fn master(&self, identity: Identity) -> Caller {
        Caller::new(self.masters, protocol::MASTER, identity)
    }

    pub(super) fn tracker(&self) -> Caller {
        Caller::new(self.trackers, protocol::TRACKER, Identity::User(self.user.clone()))
    }

    pub(super) fn admin(&self) -> Caller {
        Caller::new(self.admins, protocol::ADMIN, Identity::User(self.user.clone()))
    }

    /// The nodes that have not left.
    pub(super) async fn nodes(&self) -> Result<Vec<NodeId>, Fault> {
        use NodeState::{Decommissioning, New, Running, Unhealthy};
        let node_states = [New, Running, Unhealthy, Decommissioning].map(Into::into).into();
        let request = GetClusterNodesRequest { node_states };
        let answer: GetClusterNodesResponse =
            self.client(&self.user).call("getClusterNodes", &request).await?;
        Ok(answer.node_reports.into_iter().map(|node| node.node_id).collect())
    }

    /// The applications that have not ended.
    pub(super) async fn apps(&self) -> Result<Vec<ApplicationReport>, Fault> {
        use YarnApplicationState::{Accepted, New, NewSaving, Running, Submitted};
        let application_states =
            [New, NewSaving, Submitted, Accepted, Running].map(Into::into).into();
        let request = GetApplicationsRequest { application_states, ..Default::default() };
        let answer: GetApplicationsResponse =
            self.client(&self.user).call("getApplications", &request).await?;
        Ok(answer.applications)
    }

    pub(super) async fn leaves(&self) -> Result<Vec<Leaf>, Fault> {
        let request = GetQueueInfoRequest {
            queue_name: "root".into(),
            include_applications: false,
            include_child_queues: true,
            recursive: true,
        };
        let answer: GetQueueInfoResponse =
            self.client(&self.user).call("getQueueInfo", &request).await?;
        let (mut leaves, mut unvisited) = (Vec::new(), Vec::from_iter(answer.queue_info));
        while let Some(mut queue) = unvisited.pop() {
            leaves.extend(queue.child_queues.is_empty().then(|| Leaf::new(&queue)));
            unvisited.extend(queue.child_queues.drain(..).rev());
        }
        Ok(leaves)
    }

    pub(super) fn knows(&self, name: &str) -> bool {
        let probe = Resources::default().with(name, 1.0);
        let names = self.custom_types.iter().map(|it| &*it.name);
        names.chain(["memory", "vcores"]).any(|known| probe.get(known) > 0.0)
    }

    /// YARN has whole amounts only, so parts are rounded up. Unknown types are left out.
    pub(super) fn resource(&self, size: &Resources) -> Resource {
        let custom = self.custom_types.iter().map(|it| ResourceInformation {
            key: it.name.clone(),
            value: size.get(&it.name).ceil() as i64,
            units: it.units.clone(),
            ..Default::default()
        });
        Resource {
            memory: size.get("memory").ceil() as i64,
            virtual_cores: size.vcores().ceil() as i32,
            resource_value_map: custom.collect(),
        }
    }
}

impl Leaf {
    fn new(queue: &QueueInfo) -> Self {
        let mut guarantee = Levels::default();
        for partition in &queue.queue_configurations_map {
            guarantee += levels(&partition.queue_configurations.effective_min_capacity);
        }
        // Older releases give only the name.
        let path = if queue.queue_path.is_empty() { &queue.queue_name } else { &queue.queue_path };
        Self { path: path.clone(), is_open: queue.state() == QueueState::Running, guarantee }
    }
}

pub(super) fn levels(resource: &Resource) -> Levels {
    let gpus = resource.resource_value_map.iter().find(|it| it.key == GPU);
    Levels {
        memory: resource.memory as f64,
        vcores: resource.virtual_cores.into(),
        gpus: gpus.map_or(0.0, |it| it.value as f64),
        ..Levels::default()
    }
}

fn interval(keys: &HadoopConf) -> Typed<Duration> {
    match keys.number(INTERVAL_KEY)?.unwrap_or(1000) {
        millis @ 10..=600_000 => Ok(Duration::from_millis(millis)),
        millis => Err(keys.refuse(
            INTERVAL_KEY,
            format!("it is {millis}"),
            "give a number from 10 to 600000",
        )),
    }
}
