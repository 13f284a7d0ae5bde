//! The nodes as the queues see them: totals by partition, and where each host is.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::books::AskId;
use crate::model::{Label, MAX_TYPES, Name, NodeId, Vector};
use crate::protocol::Member;

/// An index into [`Cluster::partitions`].
pub(super) type PartitionId = usize;

pub(super) const DEFAULT: PartitionId = 0;

/// One contest for nodes: among those who ask for a partition, or those who would borrow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Pool {
    pub(super) partition: PartitionId,
    pub(super) borrowing: bool,
}

impl Pool {
    pub(super) fn own(partition: PartitionId) -> Self {
        Self { partition, borrowing: false }
    }

    pub(super) fn index(self) -> usize {
        2 * self.partition + usize::from(self.borrowing)
    }
}

#[derive(Debug)]
pub(super) struct Partition {
    pub(super) label: Label,
    pub(super) exclusive: bool,
    pub(super) total: Vector,
    pub(super) nodes: usize,
    /// The one gang that is being put together, so that two never hold half of it each.
    pub(super) gang: Option<AskId>,
}

#[derive(Debug, Default)]
pub(super) struct Cluster {
    /// They are never removed, so their ids stay valid.
    pub(super) partitions: Vec<Partition>,
    pub(super) total: Vector,
    members: FxHashMap<NodeId, Member>,
    hosts: FxHashMap<Name, SmallVec<[NodeId; 1]>>,
    /// For each type, how many nodes have each amount.
    sizes: [BTreeMap<i64, usize>; MAX_TYPES],
}

impl Cluster {
    pub(super) fn find(&self, label: &Label) -> Option<PartitionId> {
        self.partitions.iter().position(|partition| partition.label == *label)
    }

    /// Returns whether anything changed.
    pub(super) fn declare(&mut self, label: &Label, exclusive: bool) -> bool {
        if let Some(known) = self.find(label) {
            return std::mem::replace(&mut self.partitions[known].exclusive, exclusive)
                != exclusive;
        }
        let label = label.clone();
        self.partitions.push(Partition {
            label,
            exclusive,
            total: Vector::ZERO,
            nodes: 0,
            gang: None,
        });
        true
    }

    pub(super) fn nodes(&self) -> usize {
        self.members.len()
    }

    pub(super) fn member(&self, node: NodeId) -> Option<&Member> {
        self.members.get(&node)
    }

    pub(super) fn on_host(&self, host: &Name) -> &[NodeId] {
        self.hosts.get(host).map_or(&[], |nodes| nodes)
    }

    /// The most of each type that any node has, if there is a node.
    pub(super) fn largest(&self) -> Option<Vector> {
        let most = |kind: usize| self.sizes[kind].last_key_value().map_or(0, |(&amount, _)| amount);
        (!self.members.is_empty()).then(|| Vector::from_fn(most))
    }

    pub(super) fn update(&mut self, node: NodeId, member: Option<Member>) {
        if let Some(old) = self.members.remove(&node) {
            self.leave(node, &old);
        }
        if let Some(new) = member {
            self.join(node, &new);
            self.members.insert(node, new);
        }
    }

    fn join(&mut self, node: NodeId, member: &Member) {
        self.total += member.total;
        let partition = self.partition_of(member);
        partition.total += member.total;
        partition.nodes += 1;
        self.hosts.entry(member.host.clone()).or_default().push(node);
        for (sizes, amount) in self.sizes.iter_mut().zip(member.total.0) {
            *sizes.entry(amount).or_default() += 1;
        }
    }

    fn leave(&mut self, node: NodeId, member: &Member) {
        self.total -= member.total;
        let partition = self.partition_of(member);
        partition.total -= member.total;
        partition.nodes -= 1;
        if let Some(nodes) = self.hosts.get_mut(&member.host) {
            nodes.retain(|other| *other != node);
            if nodes.is_empty() {
                self.hosts.remove(&member.host);
            }
        }
        for (sizes, amount) in self.sizes.iter_mut().zip(member.total.0) {
            if let Entry::Occupied(mut count) = sizes.entry(amount) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
    }

    fn partition_of(&mut self, member: &Member) -> &mut Partition {
        let id =
            self.find(&member.partition).expect("a node's label is declared before it registers");
        &mut self.partitions[id]
    }
}
