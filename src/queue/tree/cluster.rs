//! The nodes as the tree sees them: totals by partition, and which nodes each host and rack has.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::model::{Label, MAX_TYPES, Name, NodeId, Vector};
use crate::protocol::Member;
use crate::queue::ids::PartitionId;

#[derive(Debug)]
pub(in crate::queue) struct Partition {
    pub(in crate::queue) label: Label,
    pub(in crate::queue) is_exclusive: bool,
    pub(in crate::queue) total: Vector,
    pub(in crate::queue) nodes: usize,
    is_removed: bool,
}

#[derive(Debug, Default)]
pub(in crate::queue) struct Cluster {
    /// A removed partition keeps its slot, without nodes, so that its id stays valid.
    partitions: Vec<Partition>,
    by_label: FxHashMap<Label, PartitionId>,
    total: Vector,
    members: FxHashMap<NodeId, Member>,
    /// Each node under its host's name, and under its rack's.
    places: BTreeSet<(Name, NodeId)>,
    /// For each type, how many nodes have each amount.
    sizes: [BTreeMap<i64, usize>; MAX_TYPES],
    version: u64,
}

impl Cluster {
    pub(in crate::queue) fn partitions(&self) -> &[Partition] {
        &self.partitions
    }

    pub(in crate::queue) fn find(&self, label: &Label) -> Option<PartitionId> {
        self.by_label.get(label).copied().filter(|&id| !self.partitions[id].is_removed)
    }

    /// The partitions that have not been removed.
    pub(in crate::queue) fn declared(&self) -> impl Iterator<Item = (PartitionId, &Partition)> {
        self.partitions.iter().enumerate().filter(|(_, partition)| !partition.is_removed)
    }

    /// What all partitions have together.
    pub(in crate::queue) fn total(&self) -> &Vector {
        &self.total
    }

    pub(in crate::queue) fn nodes(&self) -> usize {
        self.members.len()
    }

    /// A number that grows whenever a node joins, leaves or changes.
    pub(in crate::queue) fn version(&self) -> u64 {
        self.version
    }

    pub(in crate::queue) fn member(&self, node: NodeId) -> Option<&Member> {
        self.members.get(&node)
    }

    /// The nodes whose host or rack has this name.
    pub(in crate::queue) fn at(&self, place: &Name) -> impl Iterator<Item = NodeId> {
        let from = self.places.range((place.clone(), NodeId::whoever_is_in(0))..);
        from.take_while(move |(name, _)| name == place).map(|&(_, node)| node)
    }

    pub(in crate::queue) fn on_host(&self, host: &Name) -> impl Iterator<Item = NodeId> {
        self.at(host).filter(move |node| self.members[node].host == *host)
    }

    /// The most of each type that any node has, if there is a node.
    pub(in crate::queue) fn largest(&self) -> Option<Vector> {
        let most = |kind: usize| self.sizes[kind].last_key_value().map_or(0, |(&amount, _)| amount);
        (!self.members.is_empty()).then(|| Vector::from_fn(most))
    }

    /// Returns whether anything changed.
    pub(super) fn declare(&mut self, label: &Label, is_exclusive: bool) -> bool {
        if let Some(&known) = self.by_label.get(label) {
            let known = &mut self.partitions[known];
            let before = (known.is_exclusive, known.is_removed);
            (known.is_exclusive, known.is_removed) = (is_exclusive, false);
            return before != (is_exclusive, false);
        }
        self.by_label.insert(label.clone(), self.partitions.len());
        let (label, total) = (label.clone(), Vector::ZERO);
        self.partitions.push(Partition { label, is_exclusive, total, nodes: 0, is_removed: false });
        true
    }

    /// Removes a partition unless it has nodes. As an exclusive one, it gets no bids of borrowers.
    #[cfg(feature = "server")]
    pub(super) fn remove(&mut self, label: &Label) {
        let found = self.find(label).map(|id| &mut self.partitions[id]);
        if let Some(partition) = found.filter(|it| it.nodes == 0 && !label.is_default()) {
            (partition.is_removed, partition.is_exclusive) = (true, true);
        }
    }

    /// Hands the slot of a removed partition to a label that is about to be declared.
    #[cfg(feature = "server")]
    pub(super) fn reuse_slot(&mut self, label: &Label, is_idle: impl Fn(PartitionId) -> bool) {
        let mut slots = self.partitions.iter_mut().enumerate();
        if !self.by_label.contains_key(label)
            && let Some((id, slot)) = slots.find(|(id, slot)| slot.is_removed && is_idle(*id))
        {
            self.by_label.remove(&std::mem::replace(&mut slot.label, label.clone()));
            self.by_label.insert(label.clone(), id);
        }
    }

    /// Replaces what is known of a node, and returns what that was.
    pub(super) fn update(&mut self, node: NodeId, member: Option<Member>) -> Option<Member> {
        self.version += 1;
        let old = self.members.remove(&node).inspect(|old| self.leave(node, old));
        if let Some(new) = member {
            self.join(node, &new);
            self.members.insert(node, new);
        }
        old
    }

    fn join(&mut self, node: NodeId, member: &Member) {
        // An unhealthy node is no member, so its partition can have been removed meanwhile.
        if self.find(&member.partition).is_none() {
            self.declare(&member.partition, true);
        }
        self.total += member.total;
        let partition = &mut self.partitions[self.by_label[&member.partition]];
        partition.total += member.total;
        partition.nodes += 1;
        self.places.extend([(member.host.clone(), node), (member.rack.clone(), node)]);
        for (sizes, amount) in self.sizes.iter_mut().zip(member.total.0) {
            *sizes.entry(amount).or_default() += 1;
        }
    }

    fn leave(&mut self, node: NodeId, member: &Member) {
        self.total -= member.total;
        let partition = &mut self.partitions[self.by_label[&member.partition]];
        partition.total -= member.total;
        partition.nodes -= 1;
        self.places.remove(&(member.host.clone(), node));
        self.places.remove(&(member.rack.clone(), node));
        for (sizes, amount) in self.sizes.iter_mut().zip(member.total.0) {
            if let Entry::Occupied(mut count) = sizes.entry(amount) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
    }
}
