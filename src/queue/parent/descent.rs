//! The way from the root to the leaf that is next, and the queues that a pass has left behind.

use std::mem;

use super::{Parents, Standing, account};
use crate::config::Blocked;
use crate::model::Vector;
use crate::queue::ids::{DEFAULT, PartitionId, Pool, QueueId};

/// How many dormant leaves the last descent of a pass comes by.
const MAX_DORMANT: usize = 64;

/// What the parents hand down to the leaf that is next.
#[derive(Debug)]
pub(in crate::queue) struct Offer {
    pub(in crate::queue) leaf: QueueId,
    pub(in crate::queue) bound: Bound,
}

/// What the descent says of a leaf's growth. See [`Parents::limit`].
#[derive(Debug)]
pub(in crate::queue) enum Bound {
    /// Nothing, since only [`Blocked::KeepsHeadroom`] hands limits down.
    Unsaid,
    /// With no maximum on its path and nothing withheld, it may have all that is free.
    AllThatIsFree,
    Within(Box<Limit>),
}

#[derive(Debug, Clone, Copy)]
pub(in crate::queue) struct Limit {
    /// How far the leaf could grow beside its siblings.
    pub(in crate::queue) reach: Vector,
    /// How much more than it has now its maximum then allows.
    pub(in crate::queue) headroom: Vector,
}

/// The queues that are out of the order until they are [put back](Parents::put_back).
#[derive(Default)]
pub(super) struct Passed {
    /// Each with whether its next ask reaches beyond its guarantee.
    queues: Vec<(QueueId, bool)>,
    /// The parents that have withheld some headroom.
    withholding: Vec<QueueId>,
    /// The leaves of the default partition whose asks all wait for a user limit or a master limit.
    dormant: Vec<QueueId>,
}

impl Parents {
    /// The leaf that is next in a pool. It stays next until it is listed again or passed over.
    #[inline]
    pub(in crate::queue) fn next(&mut self, pool: Pool, blocked: Blocked) -> Option<Offer> {
        let (partition, arithmetic) = (pool.partition(), &self.arithmetic);
        let has_limits = blocked == Blocked::KeepsHeadroom && !pool.is_borrowing();
        let (mut leaf, mut queue) = (self.root, &self.queues[self.root]);
        if has_limits && !queue.accounts[partition].has_minimum_beside(&Vector::ZERO, arithmetic) {
            return None;
        }
        while let Some(parent) = &queue.parent {
            leaf = parent.first(pool)?;
            queue = &self.queues[leaf];
        }
        if has_limits && (queue.accounts[partition].is_under_cap || self.is_withholding()) {
            return self.hand_limits_down(pool);
        }
        Some(Offer { leaf, bound: if has_limits { Bound::AllThatIsFree } else { Bound::Unsaid } })
    }

    /// The limit that the descent has handed down with an offer, before anything more is charged.
    #[inline]
    pub(in crate::queue) fn limit(&self, offer: &Offer, partition: PartitionId) -> Option<Limit> {
        match &offer.bound {
            Bound::Unsaid => None,
            Bound::Within(limit) => Some(**limit),
            Bound::AllThatIsFree => {
                let reach = self.arithmetic.round_down(self.with_all_free(offer.leaf, partition));
                let headroom = reach - *self.account(offer.leaf, partition).usage.charged();
                Some(Limit { reach, headroom })
            }
        }
    }

    /// What a queue would be charged if it took all that is free.
    #[inline]
    pub(in crate::queue) fn with_all_free(&self, queue: QueueId, partition: PartitionId) -> Vector {
        self.free(partition) + *self.account(queue, partition).usage.charged()
    }

    /// The leaves that are likely to be next in a pool, since equal queues take turns: one below each
    /// of up to `count` children of the highest parent that has a choice.
    pub(in crate::queue) fn forecast(&self, pool: Pool, count: usize) -> Vec<QueueId> {
        let mut next = vec![self.root];
        while let [only] = next[..]
            && let Some(parent) = &self.queues[only].parent
        {
            let seats =
                parent.orders.get(pool.index()).into_iter().flat_map(|it| it.finalists(count));
            next = seats.map(|seat| parent.children[seat]).collect();
        }
        let first_leaf = |mut id: QueueId| {
            while let Some(parent) = &self.queues.get(id)?.parent {
                id = parent.first(pool)?;
            }
            Some(id)
        };
        next.into_iter().filter_map(first_leaf).collect()
    }

    /// Takes the queue that is next, or one above it, out of the order. It keeps `withheld` from its
    /// later siblings, and if it was the last of them, from its parent's.
    pub(in crate::queue) fn pass_over(
        &mut self,
        mut id: QueueId,
        pool: Pool,
        mut withheld: Vector,
    ) {
        while let Some((above, seat)) = self.queues[id].above {
            let order = &mut self.parent_mut(above).orders[pool.index()];
            let reaches = order.first().is_some_and(|(key, _)| account::reaches(key));
            order.set(seat, None);
            let first = order.first();
            self.passed.queues.push((id, reaches));
            let kept = &mut self.queues[above].accounts[pool.partition()].withheld;
            if !withheld.is_zero() {
                *kept += withheld;
                self.passed.withholding.push(above);
            }
            if let Some((key, _)) = first {
                return self.rank_ancestors(above, pool, Some(account::reaches(key)));
            }
            (id, withheld) = (above, *kept);
        }
    }

    /// Whether a queue that was passed over keeps headroom from others.
    #[inline]
    pub(in crate::queue) fn is_withholding(&self) -> bool {
        !self.passed.withholding.is_empty()
    }

    pub(in crate::queue) fn has_passed_over_any(&self) -> bool {
        !self.passed.queues.is_empty()
    }

    /// Lists the queues that were passed over again.
    pub(in crate::queue) fn put_back(&mut self, pool: Pool) {
        for id in self.passed.withholding.drain(..) {
            self.queues[id].accounts[pool.partition()].withheld = Vector::ZERO;
        }
        for (id, reaches) in mem::take(&mut self.passed.queues) {
            let reaches = match &self.queues[id].parent {
                None => Some(reaches),
                Some(parent) => {
                    parent.orders[pool.index()].first().map(|it| account::reaches(it.0))
                }
            };
            self.rank_ancestors(id, pool, reaches);
        }
    }

    /// Takes the leaf that is next in the default partition out of the order, until it is listed or
    /// [roused](Self::rouse_dormant).
    pub(in crate::queue) fn set_dormant(&mut self, leaf: QueueId) {
        self.set_idle(leaf, Pool::own(DEFAULT));
        if self.passed.dormant.len() < MAX_DORMANT && !self.passed.dormant.contains(&leaf) {
            self.passed.dormant.push(leaf);
        }
    }

    #[inline]
    pub(in crate::queue) fn has_dormant(&self) -> bool {
        !self.passed.dormant.is_empty()
    }

    /// Hadoop's descent comes by the dormant leaves in every pick, and bases their master limits on
    /// what it saw last. So they are listed again for the last pick of a pass alone.
    pub(in crate::queue) fn rouse_dormant(&mut self) {
        self.put_back(Pool::own(DEFAULT));
        for leaf in mem::take(&mut self.passed.dormant) {
            if self.queues.get(leaf).is_some_and(|queue| queue.parent.is_none()) {
                self.list(leaf, Pool::own(DEFAULT), &Standing::Asking);
            }
        }
    }

    /// How far a queue could grow in the default partition if its siblings stayed as they are.
    pub(in crate::queue) fn limit_beside_siblings(&self, id: QueueId) -> Vector {
        let total = self.total(DEFAULT);
        let Some((parent, _)) = self.queues[id].above else { return *total };
        let (above, own) = (self.account(parent, DEFAULT), self.account(id, DEFAULT));
        let offered = self.limit_beside_siblings(parent);
        let limit = self.arithmetic.smaller(total, &offered, above.maximum());
        self.arithmetic.round_down(limit - *above.usage.charged() + *own.usage.charged())
    }

    /// Hadoop's descent. Its limits are whole vectors, compared by dominant share, which decides who
    /// is blocked.
    fn hand_limits_down(&mut self, pool: Pool) -> Option<Offer> {
        let (arithmetic, partition) = (self.arithmetic, pool.partition());
        let total = *self.total(partition);
        let (mut id, mut offered) = (self.root, total);
        loop {
            let queue = &self.queues[id];
            let account = &queue.accounts[partition];
            let limit = arithmetic.smaller(&total, account.maximum(), &offered);
            let is_full = arithmetic.compare(&total, account.usage.charged(), &limit).is_ge();
            let headroom = limit - *account.usage.charged();
            let withheld = match &queue.parent {
                _ if is_full && limit == *account.maximum() => None,
                _ if is_full => Some(Vector::ZERO),
                None => {
                    let bound = Bound::Within(Box::new(Limit { reach: offered, headroom }));
                    return Some(Offer { leaf: id, bound });
                }
                Some(parent) => {
                    let (available, least) = (headroom - account.withheld, &arithmetic.minimum);
                    let is_spent = arithmetic.kinds().all(|it| available[it] < least[it].max(1));
                    if let Some(child) = parent.first(pool).filter(|_| !is_spent) {
                        let charged = self.account(child, partition).usage.charged();
                        (id, offered) = (child, arithmetic.round_down(available + *charged));
                        continue;
                    }
                    Some(account.withheld)
                }
            };
            match withheld {
                _ if id == self.root => return None,
                Some(withheld) => self.pass_over(id, pool, withheld),
                // At its own maximum it need not be asked again until something below it changes.
                None => self.set_idle(id, pool),
            }
            (id, offered) = (self.root, total);
        }
    }

    /// Takes the queue that is next, or one above it, out of the order until a leaf in it is listed.
    pub(in crate::queue) fn set_idle(&mut self, id: QueueId, pool: Pool) {
        let Some((above, seat)) = self.queues[id].above else { return };
        let withheld = self.account(above, pool.partition()).withheld;
        let order = &mut self.parent_mut(above).orders[pool.index()];
        order.set(seat, None);
        match order.first() {
            None if !withheld.is_zero() => self.pass_over(above, pool, withheld),
            _ => self.list(id, pool, &Standing::Idle),
        }
    }
}
