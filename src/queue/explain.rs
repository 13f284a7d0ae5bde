//! Why something waits. It is read off the books when asked, so scheduling records nothing for it.

use rustc_hash::FxHashMap;

use super::Queues;
use super::books::{AppSlot, AskId, Offer, Pause, Rank, Stage};
use super::cluster::Pool;
use super::tree::QueueId;
use crate::ledger::{Filter, Shape, ShapeId};
use crate::model::{AppId, Name, Vector};
use crate::protocol::{Cause, Context, Wait};

/// What several explanations of one call have in common.
#[derive(Default)]
struct Memo {
    hungry_ranks: FxHashMap<QueueId, Vec<Rank>>,
    obstacles: FxHashMap<ShapeId, Obstacle>,
}

/// What the nodes have against a shape.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Obstacle {
    TooLarge,
    NoneSuits,
    /// Some node has room, and the shape's filter rules it out.
    Filtered,
    Full,
}

impl Queues {
    /// Each waiting ask of one application, or the first of every application.
    pub(super) fn explain(&mut self, only: Option<AppId>, cx: &Context<'_>) -> Vec<Wait> {
        let mut slots: Vec<_> = match only {
            Some(app) => self.live_app(app).into_iter().collect(),
            None => self.apps.keys().collect(),
        };
        slots.sort_unstable_by_key(|&slot| self.apps[slot].id);
        let (mut waits, mut memo) = (Vec::new(), Memo::default());
        for slot in slots {
            if let Some(cause) = self.why_inactive(slot) {
                let app = &self.apps[slot];
                let size = app.master.map_or(Vector::ZERO, |(_, size)| size);
                waits.push(self.wait(slot, None, 1, &size, app.since, cause, cx));
                continue;
            }
            let mut asks = self.asks_of(slot);
            asks.retain(|&id| self.asks[id].outstanding() > 0 || self.is_assembling(id));
            asks.sort_by_key(|&id| self.asks[id].demand.asked.priority);
            for id in asks.into_iter().take(if only.is_some() { usize::MAX } else { 1 }) {
                let cause = self.why_unserved(id, &mut memo, cx);
                let ask = &self.asks[id];
                let (name, count) = (
                    (!ask.is_master).then_some(ask.demand.id),
                    ask.gang.unwrap_or(ask.outstanding()),
                );
                waits.push(self.wait(slot, name, count, &ask.demand.size, ask.since, cause, cx));
            }
        }
        waits
    }

    #[allow(clippy::too_many_arguments, reason = "they are the fields of one record")]
    fn wait(
        &self,
        slot: AppSlot,
        ask: Option<u64>,
        count: i64,
        size: &Vector,
        since: crate::model::Time,
        cause: Cause,
        cx: &Context<'_>,
    ) -> Wait {
        let app = &self.apps[slot];
        Wait {
            app: app.id,
            queue: self.tree[app.leaf].path.to_string(),
            ask,
            count: count as u64,
            size: self.plan.types.resources(size),
            since: since.since_start(),
            waited: cx.now - since,
            cause,
        }
    }

    fn why_inactive(&self, slot: AppSlot) -> Option<Cause> {
        let app = &self.apps[slot];
        match app.stage {
            Stage::Queued => self.parallel_limit_reached(slot),
            Stage::Waiting if self.cluster.nodes() == 0 => Some(Cause::EmptyCluster),
            Stage::Waiting => {
                let (partition, _) = app.master?;
                let limit = self.master_limit(app.leaf, partition);
                // The limit may have grown since it was last applied, which Hadoop does not notice either.
                let stale = (false, self.tree[app.leaf].leaf().accounts[partition].masters, limit);
                let (own, used, limit) = self.master_limit_reached(slot, &limit).unwrap_or(stale);
                let [used, limit] = [used, limit].map(|amount| self.plan.types.resources(&amount));
                Some(Cause::MasterLimit {
                    user: own.then(|| app.owner.user.to_string()),
                    used,
                    limit,
                })
            }
            Stage::Idle | Stage::Active | Stage::Ended => None,
        }
    }

    fn why_unserved(&mut self, id: AskId, memo: &mut Memo, cx: &Context<'_>) -> Cause {
        let ask = &self.asks[id];
        let has_nodes = |offer: &&Offer| self.cluster.partitions[offer.pool.partition].nodes > 0;
        let offers: Vec<_> = ask
            .offers
            .iter()
            .filter(has_nodes)
            .map(|&offer| (offer, self.obstacle_to(offer.shape, memo, cx)))
            .collect();
        let possible = offers
            .iter()
            .find(|(_, obstacle)| matches!(obstacle, Obstacle::Filtered | Obstacle::Full));
        let Some(&(offer, obstacle)) = possible.or(offers.first()) else {
            return if self.cluster.nodes() == 0 {
                Cause::EmptyCluster
            } else {
                Cause::no_node_with(&ask.demand.label)
            };
        };
        let (shape, partition) =
            (&self.shapes[offer.shape], &self.cluster.partitions[offer.pool.partition]);
        // A gang that must replace a member waits for its turn again, like any other ask.
        let all_issued = self.is_assembling(id) && ask.pending <= 0;
        let searched = ask.reserved > 0 || shape.parking.is_parked() || all_issued;
        let gang_ahead = partition.gang.filter(|&gang| gang != id && ask.gang.is_some());
        match obstacle {
            Obstacle::TooLarge => Cause::NoNodeLargeEnough,
            Obstacle::NoneSuits => describe(shape.shape.filter.as_deref()),
            Obstacle::Filtered if searched => describe(shape.shape.filter.as_deref()),
            _ if searched => {
                let mut free = self.room(self.tree.root, offer.pool.partition);
                free.add_times(&shape.size, shape.reserved);
                Cause::Fragmentation {
                    free: self.plan.types.resources(&free),
                    reserved_nodes: (ask.reserved - shape.stranded.len() as i64).max(0) as u32,
                }
            }
            _ if matches!(ask.pause, Some(Pause::Until(_))) => Cause::Locality,
            _ => match gang_ahead {
                Some(gang) => Cause::GangAhead { app: self.apps[self.asks[gang].app].id },
                None => self.which_limit(id, offer.pool, memo),
            },
        }
    }

    fn which_limit(&mut self, id: AskId, pool: Pool, memo: &mut Memo) -> Cause {
        let (need, slot) = (self.asks[id].need(), self.asks[id].app);
        let (leaf, user, partition) = (self.apps[slot].leaf, self.apps[slot].user, pool.partition);
        let base = self.user_limit(leaf, pool);
        let show = |amount: &Vector| self.plan.types.resources(amount);
        let free = self.room(self.tree.root, partition);
        // A maximum that is just its parent's is not what binds.
        let capped = self.tree.lineage(leaf).map(|id| (id, &self.tree[id])).find(|&(id, queue)| {
            let maximum = |queue: QueueId| self.tree[queue].accounts[partition].allotment.maximum;
            let room = self.arithmetic.round_down(self.room(id, partition));
            let short = |parent| {
                self.arithmetic.kinds().any(|kind| {
                    need[kind] > room[kind].max(0) && maximum(id)[kind] < maximum(parent)[kind]
                })
            };
            !pool.borrowing && queue.parent.is_some_and(short)
        });
        if let Some((_, queue)) = capped {
            let account = &queue.accounts[partition];
            let (used, maximum) = (show(&account.used), show(&account.allotment.maximum));
            return Cause::QueueMaximum { queue: queue.path.to_string(), used, maximum };
        }
        if let Some(limit) =
            self.limit_reached(leaf, user, pool, &base, &need).or(self.gang_over_ceiling(id, pool))
        {
            let user = &self.users[user];
            return Cause::UserLimit {
                user: user.name.to_string(),
                used: show(&user.used(partition)),
                limit: show(&limit),
            };
        }
        let account = &self.tree[leaf].accounts[partition];
        let guarantee = &account.allotment.guarantee;
        if !self.arithmetic.covers(&free, &need)
            && self.arithmetic.covers(&(*guarantee - account.used), &need)
        {
            return Cause::Lent { used: show(&account.used), guarantee: show(guarantee) };
        }
        let ranks = memo.hungry_ranks.entry(leaf).or_insert_with(|| {
            let apps = self.tree[leaf].leaf().apps.values().map(|&slot| &self.apps[slot]);
            let mut ranks: Vec<_> = apps
                .filter(|app| app.stage == Stage::Active && app.hungry_asks > 0)
                .map(|app| app.rank)
                .collect();
            ranks.sort_unstable();
            ranks
        });
        let apps_ahead_in_queue = ranks.partition_point(|&rank| rank < self.apps[slot].rank);
        Cause::OthersAhead { free: show(&free), apps_ahead_in_queue }
    }

    fn obstacle_to(&self, id: ShapeId, memo: &mut Memo, cx: &Context<'_>) -> Obstacle {
        *memo.obstacles.entry(id).or_insert_with(|| {
            let shape = &*self.shapes[id].shape;
            let plain =
                Shape { id, partition: shape.partition.clone(), size: shape.size, filter: None };
            let filters = shape
                .filter
                .as_ref()
                .is_some_and(|it| Filter { gang: None, ..(**it).clone() } != Filter::default());
            let has_room = || {
                let mut found = false;
                cx.ledger.read_all(|node| found |= node.suits(&plain) && node.fits(&shape.size));
                found
            };
            match () {
                () if cx.ledger.could_hold(&plain, 1) == 0 => Obstacle::TooLarge,
                () if filters && cx.ledger.could_hold(shape, 1) == 0 => Obstacle::NoneSuits,
                () if filters && has_room() => Obstacle::Filtered,
                () => Obstacle::Full,
            }
        })
    }
}

fn describe(filter: Option<&Filter>) -> Cause {
    let list = |prefix: &str, places: &std::collections::BTreeSet<Name>| {
        (!places.is_empty()).then(|| {
            format!("{prefix} {}", Vec::from_iter(places.iter().map(|it| &**it)).join(", "))
        })
    };
    let parts = filter.map(|filter| {
        [
            list("only on", &filter.only),
            list("not on", &filter.avoid),
            filter.condition.as_ref().map(ToString::to_string),
        ]
    });
    Cause::Constraint {
        constraint: Vec::from_iter(parts.into_iter().flatten().flatten()).join(" and "),
    }
}
