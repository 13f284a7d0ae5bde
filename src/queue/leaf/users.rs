//! The users of one leaf: what each holds, and the limit that moves with it. The formulas are
//! Hadoop's.

use std::mem;
use std::ops::Index;

use rustc_hash::FxHashMap;
use slotmap::SlotMap;

use crate::config::{QueueRules, UserLimit};
use crate::model::{Arithmetic, Name, Vector, prefetch};
use crate::queue::bulk::Bulk;
use crate::queue::ids::{PartitionId, Pool, Sparse, UserId};
use crate::queue::tree::Allotment;
use crate::queue::usage::{Booking, Usage};

pub(in crate::queue) struct Users {
    arithmetic: Arithmetic,
    policy: UserLimit,
    minimum_share: f64,
    all: SlotMap<UserId, User>,
    by_name: FxHashMap<Name, UserId>,
    /// By partition.
    shares: Vec<Share>,
    /// The users who ask for more: how many, and their weights.
    active: u32,
    active_weight: f64,
    version: u64,
}

#[derive(Default)]
pub(in crate::queue) struct User {
    name: Name,
    weight: f64,
    /// By partition.
    accounts: Sparse<Account>,
    /// How many of the leaf's applications are this user's, ended ones included.
    entries: u32,
    /// How many of them ask for more. While one does, the user is active.
    asking_apps: u32,
}

#[derive(Default)]
struct Account {
    is_stale: bool,
    usage: Usage,
    /// What this account last added to [`Share::dominant`].
    counted: Dominant,
}

/// A user's use of that user's dominant type.
#[derive(Debug, Clone, Copy, Default)]
struct Dominant {
    is_active: bool,
    kind: usize,
    amount: i64,
}

/// What the users of the leaf share in one partition.
#[derive(Default)]
struct Share {
    /// Up to here no user is over the limit, whatever the others do.
    floor: Vector,
    /// The most that a user of weight 1 may hold.
    ceiling: Vector,
    used_by_active: Vector,
    /// The accounts whose part of `dominant` is out of date. It is seldom needed, so it lags.
    stale: Vec<UserId>,
    /// The sums of the users' [`Dominant`] use: for idle users, and for active ones.
    dominant: [Vector; 2],
    total: Vector,
    /// The leaf's guarantee, and at least one container.
    capacity: Vector,
}

impl User {
    pub(in crate::queue) fn name(&self) -> &Name {
        &self.name
    }

    pub(in crate::queue) fn weight(&self) -> f64 {
        self.weight
    }

    /// Whether the user counts among those who ask for more.
    pub(super) fn is_active(&self) -> bool {
        self.asking_apps > 0
    }

    pub(in crate::queue) fn usage(&self, partition: PartitionId) -> Usage {
        self.accounts.get(partition).map(|account| account.usage.clone()).unwrap_or_default()
    }

    #[inline]
    pub(in crate::queue) fn charged(&self, partition: PartitionId) -> &Vector {
        self.accounts.get(partition).map_or(&Vector::ZERO, |account| account.usage.charged())
    }

    fn dominant(
        &self,
        partition: PartitionId,
        total: &Vector,
        arithmetic: &Arithmetic,
    ) -> Dominant {
        let charged = self.charged(partition);
        let kind = arithmetic.dominant_kind(total, charged);
        Dominant { is_active: self.asking_apps > 0, kind, amount: charged[kind] }
    }
}

impl Dominant {
    fn replace_in(self, sums: &mut [Vector; 2], old: Self) {
        sums[usize::from(old.is_active)][old.kind] -= old.amount;
        sums[usize::from(self.is_active)][self.kind] += self.amount;
    }
}

impl Users {
    pub(super) fn new(arithmetic: Arithmetic, policy: UserLimit) -> Self {
        Self {
            arithmetic,
            policy,
            minimum_share: 1.0,
            all: SlotMap::with_key(),
            by_name: FxHashMap::default(),
            shares: Vec::new(),
            active: 0,
            active_weight: 0.0,
            version: 0,
        }
    }

    pub(in crate::queue) fn find(&self, name: &Name) -> Option<UserId> {
        self.by_name.get(name).copied()
    }

    pub(in crate::queue) fn iter(&self) -> impl Iterator<Item = (UserId, &User)> {
        self.all.iter()
    }

    /// How many users ask for more.
    pub(in crate::queue) fn active(&self) -> u32 {
        self.active
    }

    /// A number that grows whenever the limit may have moved.
    #[inline]
    pub(super) fn version(&self) -> u64 {
        self.version
    }

    /// What a lone user of weight 1 may hold.
    pub(in crate::queue) fn lone_limit(&self, partition: PartitionId) -> Vector {
        let ceiling = self.shares[partition].ceiling;
        match self.policy {
            UserLimit::Exact => ceiling,
            UserLimit::Overshoots => self.arithmetic.round_up(ceiling),
        }
    }

    /// The most that a user may hold. What is only borrowed has no ceiling.
    #[inline]
    pub(in crate::queue) fn ceiling(&self, id: UserId, pool: Pool) -> Vector {
        match pool.is_borrowing() {
            true => Vector::UNBOUNDED,
            false => self.weighted(&self.shares[pool.partition()].ceiling, id),
        }
    }

    /// How much of a pick must fit below the ceiling. Where one container may overshoot, a gang may
    /// by one member.
    #[inline]
    pub(in crate::queue) fn counted(&self, bulk: &Bulk) -> Vector {
        match self.policy {
            UserLimit::Exact => bulk.whole,
            UserLimit::Overshoots => bulk.member.times(i64::from(bulk.members) - 1),
        }
    }

    /// Whether a pick fits below a user's ceiling, beside the user's charges and holds.
    #[inline]
    pub(in crate::queue) fn has_room(&self, id: UserId, pool: Pool, bulk: &Bulk) -> bool {
        if self.policy == UserLimit::Overshoots && bulk.members == 1 {
            return true;
        }
        let usage = self.all[id].accounts.get(pool.partition()).map(|account| &account.usage);
        let (charged, held) =
            usage.map_or((&Vector::ZERO, &Vector::ZERO), |it| (it.charged(), it.held()));
        self.has_room_beside(id, pool, bulk, charged, held)
    }

    /// The same for a user who had these. A ceiling at the partition's total leaves holds to the nodes.
    #[inline]
    pub(in crate::queue) fn has_room_beside(
        &self,
        id: UserId,
        pool: Pool,
        bulk: &Bulk,
        charged: &Vector,
        held: &Vector,
    ) -> bool {
        let (ceiling, need) = (self.ceiling(id, pool), self.counted(bulk));
        let total = &self.shares[pool.partition()].total;
        self.arithmetic.kinds().all(|kind| {
            let held = if ceiling[kind] < total[kind] { held[kind] } else { 0 };
            need[kind] <= (ceiling[kind] - charged[kind] - held).max(0)
        })
    }

    /// How many more containers of a size leave a user below both the floor and the ceiling.
    #[inline]
    pub(super) fn surely_allow(&self, id: UserId, pool: Pool, size: &Vector) -> i64 {
        let (user, partition) = (&self.all[id], pool.partition());
        let Some(account) = user.accounts.get(partition).filter(|_| user.weight >= 1.0) else {
            return 0;
        };
        let taken = *account.usage.charged() + *account.usage.held();
        let room = self.shares[partition].floor.least(&self.ceiling(id, pool)) - taken;
        if self.arithmetic.fits_in(size, &room) { self.arithmetic.places(&room, size) } else { 0 }
    }

    #[inline]
    pub(super) fn prefetch_share(&self, partition: PartitionId) {
        self.shares.get(partition).inspect(|&share| prefetch(share));
    }

    /// Whether a user who holds `used` is within the limit, whatever that is now.
    #[inline]
    pub(in crate::queue) fn is_below_floor(&self, id: UserId, pool: Pool, used: &Vector) -> bool {
        let floor = &self.shares[pool.partition()].floor;
        self.all[id].weight >= 1.0 && self.arithmetic.fits_in(used, floor)
    }

    /// Whether a user who holds `used` is over `limit`, which is [`limit`](Self::limit)'s answer. The
    /// new container is not added first, so that users who are level can take turns.
    pub(in crate::queue) fn is_over(
        &self,
        id: UserId,
        pool: Pool,
        used: &Vector,
        limit: &Vector,
    ) -> bool {
        let total = &self.shares[pool.partition()].total;
        !self.is_below_floor(id, pool, used)
            && self.arithmetic.compare(total, used, &self.weighted(limit, id)).is_gt()
    }

    #[inline]
    pub(in crate::queue) fn weighted(&self, limit: &Vector, id: UserId) -> Vector {
        match self.all[id].weight {
            1.0 => *limit,
            weight => self.arithmetic.round_down(self.arithmetic.scale_down(limit, weight)),
        }
    }

    /// The present limit of a user of weight 1. It grows with the leaf's use, so that active users
    /// advance together.
    pub(in crate::queue) fn limit(&self, pool: Pool) -> Vector {
        let (arithmetic, partition) = (&self.arithmetic, pool.partition());
        let (share, step) = (&self.shares[partition], arithmetic.minimum);
        let (total, mut dominant) = (&share.total, share.dominant);
        for user in share.stale.iter().map(|&id| &self.all[id]) {
            let counted = user.accounts[partition].counted;
            user.dominant(partition, total, arithmetic).replace_in(&mut dominant, counted);
        }
        let [idle, active] = dominant.map(|sums| {
            let kinds = arithmetic.kinds().filter(|&kind| total[kind] > 0);
            kinds.map(|kind| sums[kind] as f64 / total[kind] as f64).sum::<f64>()
        });
        let consumed = arithmetic.round_up(arithmetic.scale_up(total, idle + active));
        let is_below = arithmetic.compare(total, &consumed, &share.capacity).is_lt();
        let current = if is_below { share.capacity } else { consumed + step };
        let used_by_active = match self.policy {
            UserLimit::Overshoots => share.used_by_active,
            // Users with different dominant types could all be above the average vector at once.
            UserLimit::Exact => arithmetic.scale_up(total, active),
        };
        let part = if self.active_weight > 0.0 { 1.0 / self.active_weight } else { 0.0 };
        let even = arithmetic.scale_up(&(used_by_active + step), part);
        let fair =
            arithmetic.larger(total, &even, &arithmetic.scale_up(&current, self.minimum_share));
        arithmetic.round_up(match self.policy {
            _ if pool.is_borrowing() => arithmetic.smaller(total, &fair, total),
            UserLimit::Overshoots => arithmetic.smaller(total, &fair, &share.ceiling),
            UserLimit::Exact => fair,
        })
    }

    /// A user's shares of the partition, largest first, as bits that order as the calculator does.
    pub(super) fn shares_of(&self, id: UserId, partition: PartitionId) -> super::order::Shares {
        let (total, charged) = (&self.shares[partition].total, self.all[id].charged(partition));
        self.arithmetic.descending_shares(total, charged).map(f64::to_bits)
    }

    /// Brings the sums that [`limit`](Self::limit) reads up to date, so that it need not each time.
    pub(super) fn catch_up(&mut self, partition: PartitionId) {
        let share = &mut self.shares[partition];
        for id in share.stale.drain(..) {
            let user = &mut self.all[id];
            let dominant = user.dominant(partition, &share.total, &self.arithmetic);
            let account = &mut user.accounts[partition];
            dominant.replace_in(&mut share.dominant, mem::replace(&mut account.counted, dominant));
            account.is_stale = false;
        }
    }

    /// Takes the leaf's new rules, and its allotment of each partition's total.
    pub(super) fn allot<'a>(
        &mut self,
        rules: &QueueRules,
        allotments: impl Iterator<Item = (&'a Allotment, Vector)>,
    ) {
        self.minimum_share = rules.minimum_user_share;
        self.version += 1;
        for (partition, (allotment, total)) in allotments.enumerate() {
            self.shares.resize_with(self.shares.len().max(partition + 1), Share::default);
            self.shares[partition].bound(rules, allotment, total, self.policy, &self.arithmetic);
        }
        self.active_weight = 0.0;
        for (id, user) in &mut self.all {
            user.weight = rules.user_weights.get(&user.name).copied().unwrap_or(1.0);
            self.active_weight += if user.asking_apps > 0 { user.weight } else { 0.0 };
            // A user's dominant type depends on the totals.
            for (partition, account) in user.accounts.iter_mut() {
                self.shares[partition].mark_stale(id, account);
            }
        }
    }

    /// Counts one more application of a user, who is added if need be.
    pub(super) fn enter(&mut self, name: &Name, rules: &QueueRules) -> UserId {
        let weight = rules.user_weights.get(name).copied().unwrap_or(1.0);
        let new = || self.all.insert(User { name: name.clone(), weight, ..User::default() });
        let id = *self.by_name.entry(name.clone()).or_insert_with(new);
        self.all[id].entries += 1;
        id
    }

    pub(super) fn leave(&mut self, id: UserId) {
        self.all[id].entries -= 1;
        if self.all[id].entries == 0 {
            (0..self.all[id].accounts.len()).for_each(|partition| self.catch_up(partition));
            self.all.remove(id).map(|user| self.by_name.remove(&user.name));
        }
    }

    #[inline]
    pub(super) fn book(
        &mut self,
        id: UserId,
        partition: PartitionId,
        booking: Booking,
        amount: &Vector,
    ) {
        let (user, share) = (&mut self.all[id], &mut self.shares[partition]);
        if user.asking_apps > 0 && booking != Booking::Held {
            share.used_by_active += *amount;
        }
        let account = &mut user.accounts[partition];
        account.usage.book(booking, amount);
        self.version += 1;
        share.mark_stale(id, account);
    }

    /// Counts an application that begins or ceases to ask for more. Returns whether that made its
    /// user active or idle, which moves the other users' limits.
    #[inline]
    pub(super) fn count_asking(&mut self, id: UserId, is_asking: bool) -> bool {
        let (user, step) = (&mut self.all[id], if is_asking { 1 } else { -1 });
        user.asking_apps = user.asking_apps.wrapping_add_signed(step);
        if user.asking_apps != u32::from(is_asking) {
            return false;
        }
        self.version += 1;
        self.active = self.active.wrapping_add_signed(step);
        self.active_weight = match self.active {
            0 => 0.0,
            _ => self.active_weight + f64::from(step) * user.weight,
        };
        for (partition, account) in user.accounts.iter_mut() {
            let (share, charged) = (&mut self.shares[partition], *account.usage.charged());
            share.used_by_active += if is_asking { charged } else { -charged };
            share.mark_stale(id, account);
        }
        true
    }
}

impl Share {
    #[inline]
    fn mark_stale(&mut self, id: UserId, account: &mut Account) {
        if !mem::replace(&mut account.is_stale, true) {
            self.stale.push(id);
        }
    }

    /// Works out the bounds between which the limit moves.
    fn bound(
        &mut self,
        rules: &QueueRules,
        allotment: &Allotment,
        total: Vector,
        policy: UserLimit,
        arithmetic: &Arithmetic,
    ) {
        let guarantee = &allotment.guarantee;
        let capacity = arithmetic.larger(&total, guarantee, &arithmetic.minimum);
        let scaled = rules.user_limit_factor.map(|factor| arithmetic.scale_down(&capacity, factor));
        self.ceiling = match (policy, scaled) {
            (UserLimit::Overshoots, Some(scaled)) if !guarantee.is_zero() => scaled,
            (UserLimit::Overshoots, _) => arithmetic.round_down(allotment.maximum),
            (UserLimit::Exact, None) => Vector::UNBOUNDED,
            (UserLimit::Exact, Some(scaled)) => Vector::from_fn(|kind| match guarantee[kind] {
                0 => Vector::UNBOUNDED[kind],
                _ => scaled[kind],
            }),
        };
        let least = match rules.minimum_user_share {
            1.0.. => Vector::UNBOUNDED,
            share => arithmetic.scale_down(&capacity, share),
        };
        self.floor = if policy == UserLimit::Exact { least } else { least.least(&self.ceiling) };
        (self.total, self.capacity) = (total, capacity);
    }
}

impl Index<UserId> for Users {
    type Output = User;

    #[inline]
    fn index(&self, id: UserId) -> &User {
        &self.all[id]
    }
}
