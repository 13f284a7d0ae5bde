//! NodeManagers: who they are, what they are told, and what operators say about them.

mod labels;
mod lists;
mod membership;
mod racks;
mod report;
mod tracker;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::IpAddr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};

use dashmap::DashMap;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use self::lists::HostLists;
use self::racks::Racks;
use super::ServerError;
use super::apps::{Application, Grant};
use super::conf::Conf;
use super::durable::Member;
use super::manager::{Manager, UnderWay};
use crate::yarn::wire::{
    self, ApplicationId, ContainerId, NodeHealthStatus, NodeHeartbeatResponse, ResourceUtilization,
    SignalContainerRequest,
};
use crate::{Label, Node, NodeId, Resources};

pub(super) struct Nodes {
    /// By `host:port`, which is also their name in the engine.
    hosts: DashMap<String, Arc<Host>, RandomState>,
    names: DashMap<NodeId, String>,
    registering: UnderWay<String>,
    registrations: AtomicU64,
    lists: RwLock<HostLists>,
    racks: Racks,
    /// Whether nodes name their own labels. Otherwise operators do.
    labels_are_their_own: bool,
    /// Those that were members before the restart, and have not returned.
    awaited: watch::Sender<BTreeSet<String>>,
    /// Those of them that were draining. They are let back in, although they are excluded.
    were_draining: DashMap<String, Member>,
    /// The latest changes of state, for masters, and how many there have been.
    news: RwLock<(VecDeque<wire::NodeReport>, u64)>,
}

/// One registration of a NodeManager.
pub(super) struct Host {
    pub(super) id: wire::NodeId,
    pub(super) name: String,
    pub(super) http_address: String,
    pub(super) rack: String,
    pub(super) version: String,
    /// What the machine has, of which it may offer less or more.
    pub(super) physical: Option<wire::Resource>,
    /// No other has this number.
    pub(super) registration: u64,
    address: IpAddr,
    /// Apart from the rest, since each container's token has it.
    label: RwLock<Label>,
    pub(super) state: Mutex<HostState>,
}

#[derive(Default)]
pub(super) struct HostState {
    /// `None` until the engine has taken it.
    node: Option<Node>,
    offered: Resources,
    own_label: Label,
    own_attributes: BTreeMap<String, String>,
    /// The last answer, in case that was lost.
    response: NodeHeartbeatResponse,
    pub(super) health: NodeHealthStatus,
    pub(super) node_use: Option<ResourceUtilization>,
    pub(super) containers_use: Option<ResourceUtilization>,
    /// Those that have files there. `None` is one that is not known here.
    apps: HashMap<ApplicationId, Option<Arc<Application>>>,
    /// The count of retired applications as of which none of `apps` is over or unknown.
    apps_live_at: Option<u64>,
    /// It keeps these until it is told that their masters have heard. A grant refers to its host,
    /// so a strong reference would be a cycle.
    completed: HashMap<ContainerId, Weak<Grant>>,
    signals: Vec<SignalContainerRequest>,
    /// A size that an operator has set, of which it must be told.
    new_size: Option<wire::Resource>,
    member: Member,
}

impl Nodes {
    pub(super) fn new(conf: &Conf, known: BTreeMap<String, Member>) -> Result<Self, ServerError> {
        let labelling = conf.text("yarn.node-labels.configuration-type")?;
        Ok(Self {
            hosts: DashMap::default(),
            names: DashMap::new(),
            registering: UnderWay::default(),
            registrations: AtomicU64::new(0),
            lists: RwLock::new(HostLists::read(conf)?),
            racks: Racks::new(conf)?,
            labels_are_their_own: labelling
                .is_some_and(|it| it.eq_ignore_ascii_case("distributed")),
            awaited: watch::Sender::new(known.keys().cloned().collect()),
            were_draining: known.into_iter().filter(|(_, member)| member.is_draining).collect(),
            news: RwLock::default(),
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<Arc<Host>> {
        self.hosts.get(name).map(|host| Arc::clone(&host))
    }

    pub(super) fn all(&self) -> Vec<Arc<Host>> {
        self.hosts.iter().map(|host| Arc::clone(&host)).collect()
    }

    pub(super) fn count(&self) -> usize {
        self.hosts.len()
    }

    pub(super) fn are_awaited(&self) -> bool {
        !self.awaited.borrow().is_empty()
    }
}

impl Host {
    pub(super) fn label(&self) -> Label {
        self.label.read().clone()
    }

    /// Passes a signal on in the next heartbeat.
    pub(super) fn signal(&self, request: SignalContainerRequest) {
        let signals = &mut self.state.lock().signals;
        if !signals.contains(&request) {
            signals.push(request);
        }
    }

    /// Applications refer to their hosts, so one that is done with must not keep them.
    pub(super) fn forget_apps(&self) {
        self.state.lock().apps.clear();
    }

    fn node(&self) -> Option<Node> {
        self.state.lock().node.clone()
    }
}

impl Manager {
    /// `None` if the node has left.
    pub(super) fn host_of(&self, node: NodeId) -> Option<Arc<Host>> {
        self.nodes.get(self.engine.node_by_id(node)?.name())
    }
}
