//! One round in one partition: for each ask with a right to room, the victims that would make it.
//!
//! Nothing is chosen unless it lets an ask run, and no queue is taken below its ideal for one that
//! would end above its own. So preemption stops when it has helped, and cannot go round.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::super::Queues;
use super::super::books::{AskId, Stage, UserId};
use super::super::cluster::{PartitionId, Pool};
use super::super::tree::QueueId;
use super::ideal::{Standing, Standings};
use super::site::{Candidate, Room, Site};
use crate::config::{AppOrder, IntraQueue, Preemption};
use crate::model::{NodeId, Vector};
use crate::protocol::Context;

/// The most asks that one round makes room for. Each may cost a look at every container.
const MAX_RESCUES: usize = 2000;

/// A container that is chosen, and whether only to even out what is borrowed.
pub(super) type Victim = (Candidate, bool);

pub(super) struct Round<'q> {
    queues: &'q Queues,
    settings: &'q Preemption,
    partition: PartitionId,
    standings: Standings,
    user_limits: &'q FxHashMap<QueueId, Vector>,
    site: Site,
    /// What has been chosen so far, in all and from each leaf and user.
    taken: Vector,
    taken_from: FxHashMap<QueueId, Vector>,
    user_change: FxHashMap<UserId, Vector>,
    rescues: usize,
    pub(super) victims: Vec<Victim>,
    /// Asks whose reservations are in the way.
    pub(super) displaced: Vec<AskId>,
}

impl Queues {
    /// Each leaf's use and demand, and the asks that make up the demand, in their order.
    pub(super) fn take_stock(
        &self,
        partition: PartitionId,
        user_limits: &FxHashMap<QueueId, Vector>,
    ) -> (Standings, Vec<(QueueId, Vec<AskId>)>) {
        let mut standings: Standings = self
            .tree
            .subtree(self.tree.root)
            .into_iter()
            .map(|id| (id, Standing::default()))
            .collect();
        let mut wants = Vec::new();
        for leaf in self.tree.leaves() {
            let mut apps: Vec<_> =
                self.tree[leaf].leaf().apps.values().map(|&slot| &self.apps[slot]).collect();
            apps.sort_unstable_by_key(|app| app.rank);
            let (standing, mut asks) = (&mut standings[leaf], Vec::new());
            let mut headrooms: FxHashMap<UserId, Vector> = FxHashMap::default();
            for app in apps {
                let account = app.accounts.get(partition).copied().unwrap_or_default();
                standing.used += account.used - account.reserved;
                let Some(limit) = user_limits.get(&leaf).filter(|_| app.stage == Stage::Active)
                else {
                    continue;
                };
                let headroom = headrooms.entry(app.user).or_insert_with(|| {
                    (self.preemption_limit(leaf, app.user, partition, limit)
                        - self.users[app.user].used(partition))
                    .non_negative()
                });
                *headroom += account.reserved;
                let mut own: Vec<_> = app.asks.values().copied().collect();
                own.sort_by_key(|&id| self.asks[id].demand.asked.priority);
                for id in own {
                    let ask = &self.asks[id];
                    if ask.outstanding() > 0
                        && ask.offers.iter().any(|offer| offer.pool == Pool::own(partition))
                        && self
                            .arithmetic
                            .kinds()
                            .all(|kind| ask.demand.size[kind] == 0 || headroom[kind] > 0)
                    {
                        let mut wanted = Vector::ZERO;
                        wanted.add_times(&ask.demand.size, ask.outstanding());
                        let allowed = wanted.least(&headroom.most(&ask.demand.size));
                        *headroom = (*headroom - allowed).non_negative();
                        standing.pending.add_times(&allowed, 1);
                        asks.push(id);
                    }
                }
            }
            wants.extend((!asks.is_empty()).then_some((leaf, asks)));
        }
        (standings, wants)
    }
}

impl<'q> Round<'q> {
    pub(super) fn new(
        queues: &'q Queues,
        settings: &'q Preemption,
        partition: PartitionId,
        standings: Standings,
        user_limits: &'q FxHashMap<QueueId, Vector>,
        cx: &Context<'_>,
    ) -> Self {
        let mut site = queues.site(partition, cx);
        // Borrowers first and masters last; between them the last in line, and its newest container.
        site.candidates.sort_unstable_by_key(|it| {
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
            rescues: 0,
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
    fn has_right(&self, standing: &Standing, need: &Vector) -> bool {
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
        self.rescues += 1;
        if capped || self.rescues > MAX_RESCUES {
            return false;
        }
        let ask = &queues.asks[id];
        let (app, size) = (&queues.apps[ask.app], ask.demand.size);
        let nodes = self
            .site
            .suitable(&queues.shapes[ask.offer(Pool::own(self.partition)).shape].shape, cx);
        let (mut rooms, mut pledged) = (FxHashMap::default(), Vec::new());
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
        self.site
            .candidates
            .retain(|it| !pledged.iter().any(|victim| victim.container == it.container));
        for victim in pledged {
            let loser = &queues.apps[victim.app];
            self.book(loser.leaf, loser.user, Vector::ZERO - victim.size);
            self.taken += victim.size;
            *self.taken_from.entry(loser.leaf).or_default() += victim.size;
            self.victims.push((victim, balancing));
        }
        self.book(app.leaf, app.user, ask.need());
        true
    }

    /// The first node on which victims, taken in their order, add up to room for one container.
    fn clear_a_node(
        &self,
        id: AskId,
        nodes: &[NodeId],
        rooms: &mut FxHashMap<NodeId, Room>,
        pledged: &mut Vec<Candidate>,
        yields: &impl Fn(&Self, &Candidate, &[Candidate]) -> bool,
    ) -> Option<NodeId> {
        let (size, rules) = (&self.queues.asks[id].demand.size, self.site.rules);
        let room_of = |node: &NodeId| rooms.get(node).unwrap_or(&self.site.rooms[node]);
        let usable = |node: &NodeId| {
            room_of(node).reserved_for.is_none_or(|other| other == id || self.may_displace(other))
        };
        if let Some(&node) =
            nodes.iter().find(|node| usable(node) && room_of(node).fits(size, rules))
        {
            return Some(node);
        }
        let mut trials: FxHashMap<NodeId, (Room, Vec<Candidate>)> = FxHashMap::default();
        for victim in &self.site.candidates {
            let chosen = trials.get(&victim.node).map_or(&pledged[..], |(_, chosen)| chosen);
            if !yields(self, victim, chosen)
                || nodes.binary_search(&victim.node).is_err()
                || !usable(&victim.node)
                || chosen.iter().any(|it| it.container == victim.container)
            {
                continue;
            }
            let (room, chosen) = trials
                .entry(victim.node)
                .or_insert_with(|| (room_of(&victim.node).clone(), pledged.clone()));
            room.vacate(victim, rules);
            chosen.push(*victim);
            if room.fits(size, rules) {
                // One that was taken early may have turned out not to be needed.
                let mut room = room_of(&victim.node).clone();
                for needed in
                    spare_the_needless(chosen.split_off(pledged.len()), &room, size, rules)
                {
                    room.vacate(&needed, rules);
                    pledged.push(needed);
                }
                rooms.insert(victim.node, room);
                return Some(victim.node);
            }
        }
        None
    }

    /// Takes more, on any node, where a queue on the asker's path is at its maximum.
    fn clear_the_limits(
        &self,
        leaf: QueueId,
        need: &Vector,
        rooms: &mut FxHashMap<NodeId, Room>,
        pledged: &mut Vec<Candidate>,
        yields: &impl Fn(&Self, &Candidate, &[Candidate]) -> bool,
    ) -> bool {
        let (queues, tree) = (self.queues, &self.queues.tree);
        for queue in tree.lineage(leaf) {
            let below = |victim: &Candidate| {
                tree.lineage(queues.apps[victim.app].leaf).any(|it| it == queue)
            };
            let mut room =
                tree[queue].accounts[self.partition].allotment.maximum - self.standings[queue].used;
            room += pledged.iter().filter(|it| below(it)).map(|it| it.size).sum();
            let mut candidates = self.site.candidates.iter();
            while !queues.arithmetic.covers(&room, need) {
                let is_new =
                    |victim: &Candidate| !pledged.iter().any(|it| it.container == victim.container);
                let helps = |victim: &Candidate| {
                    queues
                        .arithmetic
                        .kinds()
                        .any(|kind| need[kind] > room[kind] && victim.size[kind] > 0)
                };
                let Some(victim) = candidates
                    .find(|it| below(it) && helps(it) && is_new(it) && yields(self, it, pledged))
                else {
                    return false;
                };
                room += victim.size;
                rooms
                    .entry(victim.node)
                    .or_insert_with(|| self.site.rooms[&victim.node].clone())
                    .vacate(victim, self.site.rules);
                pledged.push(*victim);
            }
        }
        true
    }

    /// A queue that has all that is due to it must give up the nodes that it has reserved.
    fn may_displace(&self, id: AskId) -> bool {
        let ask = &self.queues.asks[id];
        !self.has_right(&self.standings[self.queues.apps[ask.app].leaf], &ask.demand.size)
    }

    fn book(&mut self, leaf: QueueId, user: UserId, change: Vector) {
        self.queues.tree.lineage(leaf).for_each(|queue| self.standings[queue].used += change);
        *self.user_change.entry(user).or_default() += change;
    }
}

fn spare_the_needless(
    mut chosen: Vec<Candidate>,
    room: &Room,
    size: &Vector,
    rules: super::site::RoomRules,
) -> Vec<Candidate> {
    for spared in (0..chosen.len()).rev() {
        let mut without = room.clone();
        chosen
            .iter()
            .enumerate()
            .filter(|&(at, _)| at != spared)
            .for_each(|(_, it)| without.vacate(it, rules));
        if without.fits(size, rules) {
            chosen.remove(spared);
        }
    }
    chosen
}
