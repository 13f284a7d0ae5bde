//! The leaves by what they ask for and hold, so that a question about all of them reads only a few.
//!
//! A leaf that changes is only marked, and is read when the next question is asked.

use std::collections::BTreeSet;
use std::mem;
use std::ops::ControlFlow;

use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::bulk::Bulk;
use super::ids::{PartitionId, Pool, QueueId, Sparse};
use super::leaf::Leaves;
use super::line::Line;
use super::parent::Parents;
use crate::model::{Arithmetic, Vector};

#[derive(Default)]
pub(super) struct Backlog {
    stale: Vec<QueueId>,
    /// The partitions in which each of those has changed.
    stale_in: SecondaryMap<QueueId, SmallVec<[PartitionId; 2]>>,
    /// By pool: the leaves with a listed ask that their own maximum may allow.
    asking: Sparse<Line<QueueId, Bulk>>,
    /// By partition.
    standings: Sparse<Standings>,
}

/// The leaves of one partition by where they stand against their guarantee.
#[derive(Default)]
struct Standings {
    /// With a listed ask.
    pending: BTreeSet<QueueId>,
    /// With a listed ask that is within it.
    starved: Line<QueueId, Bulk>,
    /// With a listed ask that may be within it in at least one type.
    underserved: BTreeSet<QueueId>,
    /// Above it in some type.
    borrowing: BTreeSet<QueueId>,
}

impl Backlog {
    #[inline]
    pub(super) fn mark(&mut self, leaf: QueueId, partition: PartitionId) {
        let Some(partitions) = self.stale_in.entry(leaf).map(|it| it.or_default()) else { return };
        if partitions.is_empty() {
            self.stale.push(leaf);
        }
        if !partitions.contains(&partition) {
            partitions.push(partition);
        }
    }

    pub(super) fn remove(&mut self, leaf: QueueId) {
        self.stale_in.remove(leaf);
        self.asking.iter_mut().for_each(|(_, asking)| asking.remove(leaf));
        for (_, standings) in self.standings.iter_mut() {
            standings.starved.remove(leaf);
            standings.pending.remove(&leaf);
            standings.underserved.remove(&leaf);
            standings.borrowing.remove(&leaf);
        }
    }

    /// The leaves that were marked, each with a partition in which it was.
    pub(super) fn marked(&self) -> impl Iterator<Item = (QueueId, PartitionId)> {
        let partitions = |leaf| self.stale_in.get(leaf).into_iter().flatten();
        self.stale.iter().flat_map(move |&leaf| partitions(leaf).map(move |&it| (leaf, it)))
    }

    /// Reads the leaves that were marked. The other methods answer as of the last call of this.
    pub(super) fn catch_up(&mut self, leaves: &Leaves, parents: &Parents, arithmetic: &Arithmetic) {
        for id in mem::take(&mut self.stale) {
            for partition in self.stale_in.remove(id).into_iter().flatten() {
                self.read(id, partition, leaves, parents, arithmetic);
            }
        }
    }

    /// Visits the leaves that ask in a pool, but for those whose asks are not `wanted`.
    pub(super) fn asking<B>(
        &self,
        pool: Pool,
        leaves: &Leaves,
        wanted: impl Fn(&Bulk) -> bool,
        visit: impl FnMut(QueueId) -> ControlFlow<B>,
    ) -> Option<B> {
        let bulk = |leaf: QueueId| leaves[leaf].summary(pool);
        self.asking.get(pool.index())?.walk(|_| false, &bulk, wanted, visit)
    }

    /// The leaves with a listed ask that is within their guarantee, but for those whose asks are not
    /// `wanted`.
    pub(super) fn starved(
        &self,
        partition: PartitionId,
        leaves: &Leaves,
        wanted: impl Fn(&Bulk) -> bool,
    ) -> Vec<QueueId> {
        let (bulk, mut found) =
            (|leaf: QueueId| leaves[leaf].summary(Pool::own(partition)), Vec::new());
        if let Some(standings) = self.standings.get(partition) {
            standings.starved.walk(
                |_| false,
                &bulk,
                wanted,
                |leaf| {
                    found.push(leaf);
                    ControlFlow::<()>::Continue(())
                },
            );
        }
        found
    }

    pub(super) fn is_anyone_starved(&self, partition: PartitionId) -> bool {
        self.standings.get(partition).is_some_and(|it| !it.starved.is_empty())
    }

    /// How many leaves have a listed ask.
    pub(super) fn pending_leaves(&self, partition: PartitionId) -> usize {
        self.standings.get(partition).map_or(0, |standings| standings.pending.len())
    }

    /// The leaves with a listed ask.
    pub(super) fn pending(&self, partition: PartitionId) -> impl Iterator<Item = QueueId> {
        self.standings.get(partition).into_iter().flat_map(|it| it.pending.iter().copied())
    }

    /// The leaves with a listed ask that may be within their guarantee in at least one type.
    pub(super) fn underserved(&self, partition: PartitionId) -> impl Iterator<Item = QueueId> {
        self.standings.get(partition).into_iter().flat_map(|it| it.underserved.iter().copied())
    }

    /// The leaves that are above their guarantee in some type.
    pub(super) fn borrowing(&self, partition: PartitionId) -> impl Iterator<Item = QueueId> {
        self.standings.get(partition).into_iter().flat_map(|it| it.borrowing.iter().copied())
    }

    fn read(
        &mut self,
        id: QueueId,
        partition: PartitionId,
        leaves: &Leaves,
        parents: &Parents,
        arithmetic: &Arithmetic,
    ) {
        for pool in [Pool::own(partition), Pool::borrowing(partition)] {
            let own_cap = parents.caps(id, pool).next().filter(|&(queue, _)| queue == id);
            let room = own_cap.map_or(Vector::UNBOUNDED, |(_, room)| room);
            let is_asking = leaves[id].first(pool).is_some()
                && arithmetic.covers(&room, &leaves[id].summary(pool).whole);
            match is_asking {
                true => self.asking[pool.index()].insert(id),
                false => self.asking[pool.index()].remove(id),
            }
        }
        let (leaf, pool) = (&leaves[id], Pool::own(partition));
        let (unused, standings) =
            (parents.account(id, partition).unused(), &mut self.standings[partition]);
        let any = |wanted: &dyn Fn(&Vector) -> bool| {
            leaf.search(pool, None, |_, bulk| wanted(&bulk.whole)).is_some()
        };
        match any(&|need| arithmetic.covers(&unused, need)) {
            true => standings.starved.insert(id),
            false => standings.starved.remove(id),
        }
        let least = leaf.summary(pool).whole;
        let is_underserved = arithmetic.kinds().any(|it| unused[it] > 0 && least[it] <= unused[it]);
        set(&mut standings.pending, id, leaf.first(pool).is_some());
        set(&mut standings.underserved, id, is_underserved);
        set(&mut standings.borrowing, id, arithmetic.any_positive(&-unused));
    }
}

fn set(leaves: &mut BTreeSet<QueueId>, leaf: QueueId, is_member: bool) {
    _ = if is_member { leaves.insert(leaf) } else { leaves.remove(&leaf) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Identity, Policies};
    use crate::ledger::{AskKey, ShapeId};
    use crate::model::{AppId, Calculator, Time};
    use crate::queue::fixture::{demand, gib, tree};
    use crate::queue::ids::DEFAULT;
    use crate::queue::leaf::{App, Ask, Leaf, Stage};
    use crate::queue::usage::Booking;

    #[test]
    fn it_sorts_the_marked_leaves_by_their_asks_and_their_guarantees() {
        let tree = tree("queues = { a = {}, b = {}, c = {}, d = {} }", 16);
        let arithmetic = Arithmetic::new(Calculator::Memory, 2, gib(1), 1);
        let (mut parents, mut leaves) = (Parents::new(tree.root(), arithmetic), Leaves::default());
        tree.subtree(tree.root()).into_iter().for_each(|id| parents.allot(id, &tree[id]));
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| tree.find_leaf(name).unwrap());
        let mut backlog = Backlog::default();
        // Each is guaranteed 4 GiB.
        for (number, (id, uses, wants)) in (0..).zip([(a, 0, 4), (b, 2, 3), (c, 5, 1), (d, 0, 1)]) {
            let (app, rules) = (AppId(number), &tree[id].rules);
            leaves.insert(id, Leaf::new(arithmetic, Policies::NATIVE));
            leaves.edit(id).allot(rules, &tree[id].allotments, tree.cluster());
            leaves.add_app(id, App::new(app, Identity::new("u"), None, 0), rules);
            let (app, size) = (leaves.find_app(app).unwrap().slot, demand(wants, false));
            leaves.edit(id).set_stage(app, Stage::Active);
            let ask =
                leaves.add_ask(id, |it| Ask::new(it, app, AskKey(0), size, None, false, None));
            leaves.edit(id).want(ask.slot, 1, Time::START, 0);
            leaves.edit(id).set_bids(ask.slot, [(Pool::own(DEFAULT), ShapeId(0))], false);
            parents.book(id, DEFAULT, Booking::Used, &gib(uses));
        }
        [a, b, c].into_iter().for_each(|leaf| backlog.mark(leaf, DEFAULT));
        backlog.catch_up(&leaves, &parents, &arithmetic);
        assert_eq!(Vec::from_iter(backlog.pending(DEFAULT)), [a, b, c]);
        assert_eq!(backlog.starved(DEFAULT, &leaves, |_| true), [a]);
        assert_eq!(Vec::from_iter(backlog.borrowing(DEFAULT)), [c]);
        let is_small = |bulk: &Bulk| arithmetic.fits_in(&bulk.whole, &gib(2));
        assert_eq!(
            backlog.asking(Pool::own(DEFAULT), &leaves, is_small, ControlFlow::Break),
            Some(c)
        );

        backlog.remove(a);
        backlog.mark(d, DEFAULT);
        backlog.catch_up(&leaves, &parents, &arithmetic);
        assert_eq!(backlog.starved(DEFAULT, &leaves, |_| true), [d]);
    }
}
