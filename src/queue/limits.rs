//! User limits and master limits, by Hadoop's formulas.

use std::mem;

use super::Queues;
use super::books::{AppSlot, UserId};
use super::cluster::{DEFAULT, PartitionId, Pool};
use super::tree::QueueId;
use crate::config::LimitStyle;
use crate::model::Vector;

impl Queues {
    /// Works out the bounds between which a leaf's user limit moves.
    pub(super) fn bound_users(&mut self, leaf: QueueId, partition: PartitionId) {
        let (arithmetic, queue) = (&self.arithmetic, &self.tree[leaf]);
        let (rules, allotment) = (&queue.rules, &queue.accounts[partition].allotment);
        let capacity = self.capacity(leaf, partition);
        let maximum = arithmetic.round_down(allotment.maximum);
        let scaled = rules.user_limit_factor.map(|factor| arithmetic.scale_down(&capacity, factor));
        let ceiling = match (self.plan.limits, scaled) {
            (LimitStyle::Hadoop, Some(scaled)) if !allotment.guarantee.is_zero() => scaled,
            (LimitStyle::Hadoop, _) => maximum,
            (LimitStyle::Exact, None) => Vector::UNBOUNDED,
            (LimitStyle::Exact, Some(scaled)) => {
                Vector::from_fn(|kind| match allotment.guarantee[kind] {
                    0 => Vector::UNBOUNDED[kind],
                    _ => scaled[kind],
                })
            }
        };
        let floor = match rules.minimum_user_share {
            1.0.. => ceiling,
            share => arithmetic.scale_down(&capacity, share).least(&ceiling),
        };
        let account = &mut self.tree[leaf].leaf_mut().accounts[partition];
        (account.user_ceiling, account.user_floor) = (ceiling, floor);
    }

    fn capacity(&self, leaf: QueueId, partition: PartitionId) -> Vector {
        let guarantee = &self.tree[leaf].accounts[partition].allotment.guarantee;
        self.arithmetic.larger(self.total(partition), guarantee, &self.arithmetic.minimum)
    }

    /// Whether a user may be given `need` more without working out her limit.
    #[inline]
    pub(super) fn is_clearly_within_limit(
        &self,
        leaf: QueueId,
        id: UserId,
        pool: Pool,
        need: &Vector,
    ) -> bool {
        let user = &self.users[id];
        let mut used = user.used(pool.partition);
        if self.plan.limits == LimitStyle::Exact {
            used += *need;
        }
        let floor = &self.tree[leaf].leaf().accounts[pool.partition].user_floor;
        user.weight >= 1.0 && self.arithmetic.fits_in(&used, floor)
    }

    /// The limit that keeps a user from getting `need` more, if one does. `base` is the leaf's
    /// [`user_limit`](Self::user_limit).
    pub(super) fn limit_reached(
        &self,
        leaf: QueueId,
        id: UserId,
        pool: Pool,
        base: &Vector,
        need: &Vector,
    ) -> Option<Vector> {
        let used = self.users[id].used(pool.partition);
        if self.is_over_share(id, pool, base) {
            return Some(self.weighted(base, id));
        }
        self.hard_ceiling(leaf, id, pool)
            .filter(|ceiling| !self.arithmetic.covers(&(*ceiling - used), need))
    }

    /// The new container is not added first, so that users who are level can take turns.
    pub(super) fn is_over_share(&self, id: UserId, pool: Pool, base: &Vector) -> bool {
        let (used, limit) = (self.users[id].used(pool.partition), self.weighted(base, id));
        self.arithmetic.compare(self.total(pool.partition), &used, &limit).is_gt()
    }

    pub(super) fn weighted(&self, base: &Vector, id: UserId) -> Vector {
        match self.users[id].weight {
            1.0 => *base,
            weight => self.arithmetic.round_down(self.arithmetic.scale_down(base, weight)),
        }
    }

    /// What a user may never pass, where limits are exact.
    fn hard_ceiling(&self, leaf: QueueId, id: UserId, pool: Pool) -> Option<Vector> {
        let ceiling = &self.tree[leaf].leaf().accounts[pool.partition].user_ceiling;
        (self.plan.limits == LimitStyle::Exact && !pool.borrowing)
            .then(|| self.weighted(ceiling, id))
    }

    /// The present limit of a user of weight 1. It grows with the leaf's use, so that active users
    /// advance together.
    pub(super) fn user_limit(&mut self, leaf: QueueId, pool: Pool) -> Vector {
        self.refresh_dominant(leaf, pool.partition);
        let (arithmetic, total, queue) =
            (&self.arithmetic, self.total(pool.partition), &self.tree[leaf]);
        let (state, step) = (queue.leaf(), arithmetic.minimum);
        let account = &state.accounts[pool.partition];
        let [idle, active] = account.dominant.map(|sums| {
            let kinds = arithmetic.kinds().filter(|&kind| total[kind] > 0);
            kinds.map(|kind| sums[kind] as f64 / total[kind] as f64).sum::<f64>()
        });
        let capacity = self.capacity(leaf, pool.partition);
        let consumed = arithmetic.round_up(arithmetic.scale_up(total, idle + active));
        let below = arithmetic.compare(total, &consumed, &capacity).is_lt();
        let current = if below { capacity } else { consumed + step };
        let used_by_active = match self.plan.limits {
            LimitStyle::Hadoop => account.used_by_active,
            // Users with different dominant types could all be above the average vector at once.
            LimitStyle::Exact => arithmetic.scale_up(total, active),
        };
        let part = if state.active_weight > 0.0 { 1.0 / state.active_weight } else { 0.0 };
        let even = arithmetic.scale_up(&(used_by_active + step), part);
        let floor = arithmetic.scale_up(&current, queue.rules.minimum_user_share);
        let fair = arithmetic.larger(total, &even, &floor);
        arithmetic.round_up(match self.plan.limits {
            _ if pool.borrowing => arithmetic.smaller(total, &fair, total),
            LimitStyle::Hadoop => arithmetic.smaller(total, &fair, &account.user_ceiling),
            LimitStyle::Exact => fair,
        })
    }

    pub(super) fn refresh_dominant(&mut self, leaf: QueueId, partition: PartitionId) {
        let total = &self.cluster.partitions[partition].total;
        let shared = &mut self.tree[leaf].leaf_mut().accounts[partition];
        for id in shared.stale_users.drain(..) {
            let user = &mut self.users[id];
            let active = usize::from(user.hungry_apps > 0);
            let account = &mut user.accounts[partition];
            let kind = self.arithmetic.dominant_kind(total, &account.used);
            let (was_active, old_kind, old) =
                mem::replace(&mut account.dominant, (active, kind, account.used[kind]));
            shared.dominant[was_active][old_kind] -= old;
            shared.dominant[active][kind] += account.used[kind];
            account.stale = false;
        }
    }

    /// The most that an application could hold in a pool if nothing else ran.
    pub(super) fn most_for(&self, slot: AppSlot, pool: Pool) -> Vector {
        let app = &self.apps[slot];
        let maxima = self.tree.lineage(app.leaf).filter(|_| !pool.borrowing);
        let maxima =
            maxima.map(|queue| self.tree[queue].accounts[pool.partition].allotment.maximum);
        maxima
            .chain(self.hard_ceiling(app.leaf, app.user, pool))
            .fold(*self.total(pool.partition), |all, it| all.least(&it))
    }

    pub(super) fn could_ever_afford(&self, slot: AppSlot, pool: Pool, need: &Vector) -> bool {
        self.arithmetic.fits_in(need, &self.most_for(slot, pool))
    }

    /// What masters may take of a leaf.
    pub(super) fn master_limit(&self, leaf: QueueId, partition: PartitionId) -> Vector {
        let (arithmetic, queue) = (&self.arithmetic, &self.tree[leaf]);
        let allotment = &queue.accounts[partition].allotment;
        let base = match self.plan.limits {
            LimitStyle::Exact => allotment.maximum,
            LimitStyle::Hadoop if partition != DEFAULT => allotment.guarantee,
            LimitStyle::Hadoop => {
                let maximum = arithmetic.round_down(allotment.maximum);
                let seen =
                    arithmetic.smaller(self.total(DEFAULT), &maximum, &queue.leaf().limit_seen);
                if arithmetic.fits_in(&allotment.guarantee, &seen) {
                    seen
                } else {
                    allotment.guarantee
                }
            }
        };
        arithmetic.round_up(arithmetic.scale_up(&base, self.master_share(leaf, partition)))
    }

    /// What one user's masters may take of a leaf whose masters may take `limit`.
    pub(super) fn user_master_limit(
        &self,
        leaf: QueueId,
        partition: PartitionId,
        weight: f64,
        limit: &Vector,
    ) -> Vector {
        let (arithmetic, queue) = (&self.arithmetic, &self.tree[leaf]);
        let users = (queue.leaf().active_users + queue.leaf().waiting_users_seen).max(1);
        let part = (queue.rules.minimum_user_share.max(1.0 / f64::from(users)) * weight).min(1.0);
        let factor = match (queue.rules.user_limit_factor, self.plan.limits) {
            (Some(factor), _) => part * factor,
            (None, LimitStyle::Hadoop) => 1.0,
            (None, LimitStyle::Exact) => return *limit,
        };
        let guarantee = &queue.accounts[partition].allotment.guarantee;
        let own = arithmetic.scale_up(guarantee, self.master_share(leaf, partition) * factor);
        arithmetic.smaller(&self.cluster.total, &arithmetic.round_up(own), limit)
    }

    fn master_share(&self, leaf: QueueId, partition: PartitionId) -> f64 {
        self.tree[leaf].rules.in_partition(&self.cluster.partitions[partition].label).master_share
    }

    /// What an application could still be given in the partition that it asks for by default.
    pub(super) fn headroom(&mut self, slot: AppSlot) -> Vector {
        let app = &self.apps[slot];
        let (leaf, user) = (app.leaf, app.user);
        let label = app.label.as_ref().or(self.tree[leaf].rules.default_label.as_ref());
        let pools = self.pools(slot, &label.cloned().unwrap_or_default(), true);
        let in_pool = |pool: Pool| {
            let limit = match self.plan.limits {
                LimitStyle::Hadoop => {
                    let base = self.user_limit(leaf, pool);
                    self.weighted(&base, user)
                }
                LimitStyle::Exact => self.most_for(slot, pool),
            };
            let rooms = self.tree.lineage(leaf).map(|queue| self.room(queue, pool.partition));
            let room =
                rooms.fold(limit - self.users[user].used(pool.partition), |all, it| all.least(&it));
            self.arithmetic.round_down(room.non_negative())
        };
        pools.into_iter().filter(|pool| !pool.borrowing).map(in_pool).sum()
    }

    /// How far a queue is below its maximum.
    #[inline]
    pub(super) fn room(&self, queue: QueueId, partition: PartitionId) -> Vector {
        let account = &self.tree[queue].accounts[partition];
        account.allotment.maximum - account.used
    }

    pub(super) fn total(&self, partition: PartitionId) -> &Vector {
        &self.cluster.partitions[partition].total
    }
}
