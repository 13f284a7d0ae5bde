//! The judge of gangs. It follows their members by the notices alone.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::report::{Coverage, Violation};
use super::terms::Terms;
use crate::{
    AppId, Container, ContainerId, Exit, NodeId, NodeReport, Notice, NoticeKind, Snapshot,
};

const WHOLE: &str = "each gang is whole";
const LEAST: &str = "a role holds none or at least its least";
const TOPOLOGY: &str = "a gang keeps to its topology";

/// By their application and the id of their ask.
#[derive(Debug, Default)]
pub(super) struct Gangs(BTreeMap<(AppId, u64), Gang>);

#[derive(Debug)]
struct Gang {
    terms: Terms,
    granted: u64,
    /// Each live member's role and node.
    members: BTreeMap<ContainerId, (usize, NodeId)>,
    /// Those that were granted after the core, live or not, and whether each now stands in it.
    joined: BTreeMap<ContainerId, bool>,
    /// The roles of the core's members that are lost, and that no extra stands in for.
    missing: Vec<usize>,
    /// Since when some role has had less than its least.
    short_since: Option<Duration>,
    /// A member of its core has done its work, so the others may follow one by one.
    is_winding_down: bool,
    was_warned: bool,
}

impl Gangs {
    pub(super) fn expect(&mut self, app: AppId, ask: u64, terms: Terms) {
        let (members, joined, missing) = Default::default();
        let gang = Gang {
            terms,
            granted: 0,
            members,
            joined,
            missing,
            short_since: None,
            is_winding_down: false,
            was_warned: false,
        };
        self.0.insert((app, ask), gang);
    }

    pub(super) fn follow(&mut self, notice: &Notice, coverage: &mut Coverage) {
        match notice.kind {
            NoticeKind::Granted { ref container, .. } if !container.id.is_master() => {
                let Some(gang) = self.0.get_mut(&(container.id.app(), container.ask)) else {
                    return;
                };
                gang.join(container, notice.at);
                coverage.gangs += u64::from(Some(gang.granted) == gang.terms.members());
                coverage.extras += u64::from(Some(gang.granted) > gang.terms.members());
            }
            NoticeKind::Warned { container, .. } => {
                self.of(container).into_iter().for_each(|it| it.was_warned = true)
            }
            NoticeKind::Ended { container, exit, .. } => {
                self.of(container).into_iter().for_each(|it| it.lose(container, exit, notice.at));
            }
            _ => {}
        }
    }

    /// Whether a live container is an extra of a gang that has been warned, maybe before it joined.
    pub(super) fn is_warned_with_others(&mut self, container: ContainerId) -> bool {
        self.of(container)
            .is_some_and(|gang| gang.was_warned && gang.joined.contains_key(&container))
    }

    /// The containers that were granted after their gang's core, and whether each now stands in it.
    pub(super) fn joined(&self) -> BTreeMap<ContainerId, bool> {
        self.0.values().flat_map(|gang| gang.joined.clone()).collect()
    }

    /// Judges a rest at the time `now`, and forgets the applications that have ended.
    pub(super) fn at_rest(&mut self, snapshot: &Snapshot, now: Duration) -> Result<(), Violation> {
        for ((app, ask), gang) in &self.0 {
            if let Some((invariant, complaint)) = gang.complaint(snapshot, now) {
                return Err(Violation::new(invariant, format!("gang {ask} of {app} {complaint}")));
            }
        }
        let live = snapshot.apps.iter().filter(|app| app.ended_at.is_none());
        let live = BTreeSet::from_iter(live.map(|app| app.id));
        self.0.retain(|(app, _), _| live.contains(app));
        Ok(())
    }

    fn of(&mut self, member: ContainerId) -> Option<&mut Gang> {
        let own = self.0.range_mut((member.app(), 0)..=(member.app(), u64::MAX));
        own.map(|(_, gang)| gang).find(|gang| gang.members.contains_key(&member))
    }
}

impl Gang {
    fn join(&mut self, container: &Container, at: Duration) {
        self.granted += 1;
        self.members.insert(container.id, (container.role.into(), container.node));
        if Some(self.granted) > self.terms.members() {
            self.joined.insert(container.id, false);
        }
        self.close_ranks(at);
    }

    fn lose(&mut self, member: ContainerId, exit: Exit, at: Duration) {
        let role = self.members.remove(&member).map(|(role, _)| role);
        match exit {
            _ if self.joined.get(&member) == Some(&false) => {}
            Exit::SUCCESS | Exit::Released => self.is_winding_down = true,
            Exit::Preempted | Exit::TimeLimit | Exit::AppEnded => {}
            _ => self.missing.extend(role),
        }
        self.close_ranks(at);
    }

    /// The oldest extra of a role stands in for each member that its core has lost.
    fn close_ranks(&mut self, at: Duration) {
        self.missing.retain(|&role| {
            let mut extras = self.joined.iter_mut().filter(|(_, stands_in)| !**stands_in);
            let heir = extras.find(|(id, _)| self.members.get(id).is_some_and(|it| it.0 == role));
            heir.map(|(_, stands_in)| *stands_in = true).is_none()
        });
        let mut roles = self.terms.roles().into_iter().enumerate();
        let is_short = roles.any(|(position, role)| self.nodes_of(position).count() < role.least);
        self.short_since = is_short.then(|| self.short_since.unwrap_or(at));
    }

    fn nodes_of(&self, role: usize) -> impl Iterator<Item = NodeId> {
        self.members.values().filter(move |it| it.0 == role).map(|it| it.1)
    }

    fn complaint(&self, snapshot: &Snapshot, now: Duration) -> Option<(&'static str, String)> {
        let (core, lineup) = (self.terms.members()?, self.terms.lineup());
        if (1..core).contains(&self.granted) || (self.granted > core && lineup.is_none()) {
            return Some((WHOLE, format!("has been granted {} of {core} members", self.granted)));
        }
        let may_be_short = self.is_winding_down
            || self.short_since.is_some_and(|since| now - since < self.terms.repair());
        for (position, role) in
            self.terms.roles().into_iter().enumerate().filter(|_| lineup.is_some())
        {
            let nodes = Vec::from_iter(self.nodes_of(position));
            if nodes.len() > role.most
                || (nodes.len() < role.least && !self.members.is_empty() && !may_be_short)
            {
                return Some((
                    LEAST,
                    format!(
                        "has {} members of role {position}, for {} to {}",
                        nodes.len(),
                        role.least,
                        role.most
                    ),
                ));
            }
            if let Some(node) = nodes
                .iter()
                .find(|&node| nodes.iter().filter(|&it| it == node).count() > role.per_node)
            {
                return Some((
                    TOPOLOGY,
                    format!("has over {} members of role {position} on {node}", role.per_node),
                ));
            }
        }
        let domain = self.terms.confinement()?;
        let is_used = |node: &&NodeReport| self.members.values().any(|it| it.1 == node.id);
        let zones = snapshot
            .nodes
            .iter()
            .filter(is_used)
            .map(|it| super::terms::zone(domain, &it.rack, &it.attributes));
        let zones = BTreeSet::from_iter(zones);
        (zones.len() > 1 || zones.contains(&None))
            .then(|| (TOPOLOGY, format!("is to keep to one {domain}, and is in {zones:?}")))
    }
}
