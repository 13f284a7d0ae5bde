//! Which hosts may be nodes: those that return after a restart, and those that an operator takes out.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use tokio::sync::{RwLock, watch};

use super::lists::{HostLists, seconds_or_never};
use super::{Host, Nodes};
use crate::server::durable::{self, Member};
use crate::server::term::Term;
use crate::server::view::Viewer;
use crate::server::{between, now, rm};
use crate::store::Batch;
use crate::yarn::Fault;
use crate::yarn::wire::{self, DecommissionType, RefreshNodesRequest};
use crate::{Departure, Error, Node};

pub(crate) struct Membership {
    term: Arc<Term>,
    nodes: Arc<Nodes>,
    viewer: Arc<Viewer>,
    /// A refresh holds this for writing, and a registration for reading.
    refreshing: RwLock<()>,
    /// Those that were members before the restart, and have not returned.
    awaited: watch::Sender<BTreeSet<String>>,
    /// Those that were draining, and have not returned. They are let in, although they are excluded.
    were_draining: DashMap<String, Member>,
}

impl Membership {
    /// Grants nothing until the nodes from before the restart are back with their containers, since
    /// the queues' books would be short of those.
    pub(crate) async fn restore(
        term: &Arc<Term>,
        nodes: &Arc<Nodes>,
        viewer: &Arc<Viewer>,
        known: BTreeMap<String, Member>,
    ) -> Result<Arc<Self>, Error> {
        let awaited = known.iter().filter(|(_, member)| !member.is_missing);
        let awaited = BTreeSet::from_iter(awaited.map(|(name, _)| name.clone()));
        if !awaited.is_empty() {
            term.engine.pause().await?;
        }
        Ok(Arc::new(Self {
            term: term.clone(),
            nodes: nodes.clone(),
            viewer: viewer.clone(),
            refreshing: RwLock::default(),
            awaited: watch::Sender::new(awaited),
            were_draining: known.into_iter().filter(|(_, member)| member.is_draining).collect(),
        }))
    }

    /// Starts the time for which they are awaited, once they can register.
    pub(crate) fn await_known_nodes(self: &Arc<Self>) {
        let this = Arc::clone(self);
        self.term.spawn(async move {
            let mut awaited = this.awaited.subscribe();
            let all_back = async { drop(awaited.wait_for(BTreeSet::is_empty).await) };
            let _ = tokio::time::timeout(this.term.options().recovery_wait, all_back).await;
            let _alone = this.refreshing.write().await;
            this.give_up_on(&this.awaited.send_replace(BTreeSet::new()));
            let _ = this.term.engine.resume().await;
        });
    }

    pub(crate) fn awaits_nodes(&self) -> bool {
        !self.awaited.borrow().is_empty()
    }

    /// Whether a host that is not registered would be let in.
    pub(super) fn may_join(&self, id: &wire::NodeId, address: IpAddr) -> bool {
        self.term.shared.files.lists().admit(&id.host, address)
            || self.were_draining.contains_key(&id.to_string())
    }

    /// The lists stay as they are for as long as the answer lives.
    pub(super) async fn hold_still(&self) -> impl Sized {
        self.refreshing.read().await
    }

    /// As what a host that registers is a member. `None` if it is shut out.
    pub(super) fn standing(&self, id: &wire::NodeId, address: IpAddr) -> Option<Member> {
        let (name, is_listed) =
            (id.to_string(), self.term.shared.files.lists().admit(&id.host, address));
        let registered = self.nodes.get(&name).map(|host| host.state.lock().member);
        let from_before = self.were_draining.get(&name).filter(|_| !is_listed).map(|it| *it);
        let member = registered.or(from_before).unwrap_or_default();
        (is_listed || member.is_draining).then_some(Member { is_missing: false, ..member })
    }

    /// Notes that a host has registered. Its drain goes on for the time that is left.
    pub(super) async fn welcome(
        &self,
        name: &str,
        node: &Node,
        member: Member,
    ) -> Result<(), Error> {
        self.term.journal.note(durable::node(name, member));
        self.were_draining.remove(name);
        if member.is_draining {
            node.decommission(time_left(member)).await?;
        }
        self.awaited.send_if_modified(|awaited| awaited.remove(name));
        Ok(())
    }

    /// Reads the lists of hosts again, and takes nodes out or back in by them.
    pub(crate) async fn refresh(&self, request: &RefreshNodesRequest) -> Result<(), Fault> {
        let _alone = self.refreshing.write().await;
        let conf = self.term.shared.files.read()?;
        let lists = HostLists::read(&conf)?;
        let usual =
            conf.number(&rm("nodemanager-graceful-decommission-timeout-secs"))?.unwrap_or(3600);
        let usual = seconds_or_never(request.decommission_timeout.map_or(usual, i64::from));
        let is_graceful = request.decommission_type() == DecommissionType::Graceful;

        // For each host that is concerned, what it is from now on. `None` is no member.
        let fates = self.nodes.all().into_iter().filter_map(|host| {
            let before = host.state.lock().member;
            let timeout = lists.drain_timeout(&host.id.host, host.address).unwrap_or(usual);
            let after = match lists.admit(&host.id.host, host.address) {
                true => Some(Member::default()),
                false => is_graceful.then(|| Member {
                    is_draining: true,
                    drain_seconds: Some(timeout.as_secs()),
                    // As in Hadoop, a new timeout counts from the start of the drain.
                    drain_began: before.drain_began.or(Some(now())),
                    is_missing: false,
                }),
            };
            (after != Some(before)).then_some((host, after))
        });
        let fates = Vec::from_iter(fates);
        let absent = self.were_draining.iter().filter(|_| !is_graceful).map(|it| it.key().clone());
        let absent = Vec::from_iter(absent);
        let stored = fates.iter().map(|(host, after)| match after {
            Some(member) => durable::node(&host.name, *member),
            None => durable::node_left(&host.name),
        });
        let change = stored
            .chain(absent.iter().map(|it| durable::node_left(it)))
            .fold(Batch::new(), Batch::then);
        let apply = async {
            self.term.shared.files.set_lists(lists);
            absent.iter().for_each(|name| drop(self.were_draining.remove(name)));
            for (host, after) in &fates {
                carry_out(host, *after).await;
            }
            self.viewer.outdate();
            Ok(())
        };
        self.term.enact(change, apply).await
    }

    pub(crate) fn draining_nodes(&self) -> Vec<wire::NodeId> {
        let is_draining = |host: &Arc<Host>| {
            host.state.lock().member.is_draining && self.term.engine.node(&host.name).is_some()
        };
        self.nodes.all().into_iter().filter(is_draining).map(|host| host.id.clone()).collect()
    }

    /// A node that drains can still come back with its work, for as long as its time runs.
    fn give_up_on(&self, missing: &BTreeSet<String>) {
        let journal = &self.term.journal;
        if !missing.is_empty() {
            tracing::info!(missing_nodes = missing.len(), "scheduling resumes");
        }
        let plain = missing.iter().filter(|name| !self.were_draining.contains_key(*name));
        plain.for_each(|name| journal.note(durable::node_left(name)));
        self.were_draining.retain(|name, &mut member| {
            let has_time = time_left(member) != Some(Duration::ZERO);
            journal.note(match has_time {
                true => durable::node(name, Member { is_missing: true, ..member }),
                false => durable::node_left(name),
            });
            has_time
        });
    }
}

async fn carry_out(host: &Host, fate: Option<Member>) {
    let Some(node) = host.node() else { return };
    host.state.lock().member = fate.unwrap_or_default();
    // It may have left meanwhile.
    let _ = match fate {
        Some(member) if member.is_draining => node.decommission(time_left(member)).await,
        Some(_) => node.recommission().await,
        None => node.remove(Departure::Decommissioned).await,
    };
}

/// `None` is the settings' time, which the first release did not store.
fn time_left(member: Member) -> Option<Duration> {
    let passed = member.drain_began.map_or(Duration::ZERO, |began| between(began, now()));
    Some(Duration::from_secs(member.drain_seconds?).saturating_sub(passed))
}
