//! One round in one partition: for each ask with a right to room, the victims that would make it.
//!
//! Nothing is chosen unless it lets an ask run, and no queue is taken below its ideal for one that
//! would end above its own. So preemption stops when it has helped, and cannot go round.

use std::cell::Cell;
use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::super::Queues;
use super::super::books::{AskId, UserId};
use super::super::cluster::{PartitionId, Pool};
use super::super::tree::QueueId;
use super::ideal::{Standing, Standings};
use super::site::{Candidate, Site};
use crate::config::{AppOrder, IntraQueue, Preemption};
use crate::model::{ContainerId, Vector};
use crate::protocol::Context;

/// Scheduling waits for a round, so it ends after a look at so many nodes and containers.
const MOST_LOOKS: usize = 500_000;

/// A container that is chosen, and whether only to even out what is borrowed.
pub(super) type Victim = (Candidate, bool);

pub(super) struct Round<'q> {
    pub(super) queues: &'q Queues,
    settings: &'q Preemption,
    pub(super) partition: PartitionId,
    pub(super) standings: Standings,
    user_limits: &'q FxHashMap<QueueId, Vector>,
    pub(super) site: Site,
    /// What has been chosen so far, in all and from each leaf and user.
    taken: Vector,
    taken_from: FxHashMap<QueueId, Vector>,
    user_change: FxHashMap<UserId, Vector>,
    pub(super) chosen: FxHashSet<ContainerId>,
    /// So many of the candidates, from the first, are known not to yield.
    pub(super) passed: usize,
    pub(super) looks_left: Cell<usize>,
    pub(super) victims: Vec<Victim>,
    /// Asks whose reservations are in the way.
    pub(super) displaced: Vec<AskId>,
}

impl<'q> Round<'q> {
    pub(super) fn new(
        queues: &'q Queues,
        settings: &'q Preemption,
        partition: PartitionId,
        standings: Standings,
        user_limits: &'q FxHashMap<QueueId, Vector>,
        mut site: Site,
    ) -> Self {
        // Borrowers first and masters last; between them the last in line, and its newest container.
        site.candidates.sort_by_cached_key(|it| {
            (
                it.container.is_master(),
                !it.borrowed,
                Reverse((queues.apps[it.app].rank, it.container)),
            )
        });
        Self {
            queues,
            settings,
            partition,
            standings,
            user_limits,
            site,
            taken: Vector::ZERO,
            taken_from: FxHashMap::default(),
            user_change: FxHashMap::default(),
            chosen: FxHashSet::default(),
            passed: 0,
            looks_left: Cell::new(MOST_LOOKS),
            victims: Vec::new(),
            displaced: Vec::new(),
        }
    }

    /// Takes from queues above their ideal for a leaf below its own.
    pub(super) fn between_queues(&mut self, leaf: QueueId, asks: &[AskId], cx: &Context<'_>) {
        for &id in asks {
            let ask = &self.queues.asks[id];
            let (need, guarantee) =
                (ask.need(), &self.queues.tree[leaf].accounts[self.partition].allotment.guarantee);
            for _ in 0..ask.outstanding() / ask.step() {
                let standing = self.standings[leaf];
                if !self.has_right(&standing, &need) {
                    break;
                }
                let balancing =
                    !self.queues.arithmetic.covers(&(*guarantee - standing.used), &need);
                if !self.rescue(
                    id,
                    balancing && self.settings.balance_grace.is_some(),
                    &Self::yields_to_other_queues,
                    cx,
                ) {
                    break;
                }
            }
        }
    }

    /// Takes from a user above her limit, or a less important application, for another in the leaf.
    pub(super) fn within_queue(
        &mut self,
        leaf: QueueId,
        asks: &[AskId],
        rules: IntraQueue,
        cx: &Context<'_>,
    ) {
        let (queues, partition) = (self.queues, self.partition);
        let (arithmetic, total) = (&queues.arithmetic, queues.total(partition));
        let guarantee = &queues.tree[leaf].accounts[partition].allotment.guarantee;
        let threshold = arithmetic.scale_down(guarantee, rules.threshold);
        if arithmetic.compare(total, &self.standings[leaf].used, &threshold).is_lt() {
            return;
        }
        let (budget, base) =
            (arithmetic.scale_down(guarantee, rules.per_round), &self.user_limits[&leaf]);
        let by_priority = queues.tree[leaf].rules.app_order == AppOrder::Fifo;
        for &id in asks {
            let (ask, asker) = (&queues.asks[id], &queues.apps[queues.asks[id].app]);
            // Who yields depends on who asks.
            self.passed = 0;
            let yields = |round: &Self, victim: &Candidate, pledged: &[Candidate]| {
                let app = &queues.apps[victim.app];
                if app.leaf != leaf || victim.container.is_master() {
                    return false;
                }
                let hers = pledged
                    .iter()
                    .filter(|it| queues.apps[it.app].user == app.user)
                    .map(|it| it.size);
                let left = round.used_by(app.user) - hers.sum() - victim.size;
                let over_limit =
                    arithmetic.compare(total, &left, &queues.weighted(base, app.user)).is_gt();
                let lesser = by_priority && app.priority < asker.priority;
                if app.user == asker.user {
                    lesser
                } else {
                    over_limit || (lesser && rules.priority_first)
                }
            };
            for _ in 0..ask.outstanding() / ask.step() {
                let limit = queues.preemption_limit(leaf, asker.user, partition, base);
                let spent = self
                    .taken_from
                    .get(&leaf)
                    .is_some_and(|taken| arithmetic.compare(total, taken, &budget).is_ge());
                if spent
                    || arithmetic.compare(total, &self.used_by(asker.user), &limit).is_ge()
                    || !self.rescue(id, false, &yields, cx)
                {
                    break;
                }
            }
        }
    }

    /// Whether `need` is within a leaf's ideal. Types of which enough is free do not matter, unless
    /// that is all of them, and the trouble is fragmentation or a maximum.
    pub(super) fn has_right(&self, standing: &Standing, need: &Vector) -> bool {
        let (arithmetic, root) = (&self.queues.arithmetic, &self.standings[self.queues.tree.root]);
        let (free, due) = (root.ideal - root.used, standing.ideal - standing.used);
        let scarce = |kind: usize| need[kind] > free[kind] || arithmetic.covers(&free, need);
        arithmetic.kinds().all(|kind| need[kind] == 0 || !scarce(kind) || need[kind] <= due[kind])
    }

    fn yields_to_other_queues(&self, victim: &Candidate, pledged: &[Candidate]) -> bool {
        let (queues, arithmetic) = (self.queues, &self.queues.arithmetic);
        let leaf = queues.apps[victim.app].leaf;
        let (queue, standing) = (&queues.tree[leaf], &self.standings[leaf]);
        let from_leaf =
            pledged.iter().filter(|it| queues.apps[it.app].leaf == leaf).map(|it| it.size);
        let left = standing.used - from_leaf.sum();
        let taken = self.taken_from.get(&leaf).copied().unwrap_or_default();
        let (at_start, guarantee) =
            (standing.used + taken, &queue.accounts[self.partition].allotment.guarantee);
        let due_in = |kind: usize| {
            let tolerated = guarantee[kind] as f64 * (1.0 + self.settings.tolerance);
            let this_round = (at_start[kind] - standing.ideal[kind]) as f64 * self.settings.pace;
            victim.size[kind] > 0
                && left[kind] > standing.ideal[kind]
                && at_start[kind] as f64 > tolerated
                && (taken[kind] as f64) < this_round
        };
        queue.rules.preemptable && arithmetic.kinds().any(due_in)
    }

    fn used_by(&self, user: UserId) -> Vector {
        self.queues.users[user].used(self.partition)
            + self.user_change.get(&user).copied().unwrap_or_default()
    }

    /// Makes room for one pick of an ask, all of a gang included, or changes nothing.
    fn rescue(
        &mut self,
        id: AskId,
        balancing: bool,
        yields: &impl Fn(&Self, &Candidate, &[Candidate]) -> bool,
        cx: &Context<'_>,
    ) -> bool {
        let (queues, total) = (self.queues, self.queues.total(self.partition));
        let cap = queues.arithmetic.scale_down(total, self.settings.per_round);
        // The first rescue is always allowed, or a container larger than the cap could never go.
        let capped =
            !self.victims.is_empty() && queues.arithmetic.compare(total, &self.taken, &cap).is_ge();
        if capped || !self.look(1) {
            return false;
        }
        let spent = |it: &&Candidate| self.chosen.contains(&it.container) || !yields(self, it, &[]);
        let spent = self.site.candidates[self.passed..].iter().take_while(spent).count();
        self.passed += spent;
        let ask = &queues.asks[id];
        let (app, size) = (&queues.apps[ask.app], ask.demand.size);
        let nodes = self
            .site
            .suitable(&queues.shapes[ask.offer(Pool::own(self.partition)).shape].shape, cx);
        let (mut rooms, mut pledged) = (FxHashMap::default(), Vec::new());
        self.look(spent + nodes.len() / 8);
        for _ in 0..ask.step() {
            let Some(node) = self.clear_a_node(id, &nodes, &mut rooms, &mut pledged, yields) else {
                return false;
            };
            rooms
                .entry(node)
                .or_insert_with(|| self.site.rooms[&node].clone())
                .take(&size, self.site.rules);
        }
        if !self.clear_the_limits(app.leaf, &ask.need(), &mut rooms, &mut pledged, yields) {
            return false;
        }
        for (node, mut room) in rooms {
            self.displaced.extend(room.reserved_for.take().filter(|&other| other != id));
            self.site.rooms.insert(node, room);
        }
        for victim in pledged {
            let loser = &queues.apps[victim.app];
            self.book(loser.leaf, loser.user, Vector::ZERO - victim.size);
            self.chosen.insert(victim.container);
            self.taken += victim.size;
            *self.taken_from.entry(loser.leaf).or_default() += victim.size;
            self.victims.push((victim, balancing));
        }
        self.book(app.leaf, app.user, ask.need());
        true
    }

    fn book(&mut self, leaf: QueueId, user: UserId, change: Vector) {
        self.queues.tree.lineage(leaf).for_each(|queue| self.standings[queue].used += change);
        *self.user_change.entry(user).or_default() += change;
    }
}
