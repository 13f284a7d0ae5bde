//! The queues' part of a snapshot.

use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;

use super::Queues;
use super::books::AskId;
use super::capacity;
use super::cluster::PartitionId;
use super::tree::QueueId;
use crate::config::LimitStyle;
use crate::model::{NodeId, Vector};
use crate::protocol::{
    Context, HoldReport, PartitionReport, QueueReport, QueueSettings, QueueShare, Survey,
    SurveyScope, Utilization,
};

/// What is summed up the tree on demand, to keep it off the hot path.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Sums {
    pub(super) tickets: i64,
    pub(super) reserved: Vector,
    pub(super) reservations: i64,
    pub(super) pending: Vector,
    pub(super) pending_containers: i64,
    masters: Vector,
}

impl Queues {
    pub(super) fn survey(&mut self, survey: &mut Survey, cx: &mut Context<'_>) {
        match survey.scope {
            SurveyScope::Containers => return,
            SurveyScope::Audit => return self.audit(survey, cx),
            SurveyScope::Queues | SurveyScope::Everything => {}
        }
        let (types, sums, in_use) =
            (&self.plan.types, self.sums(), self.attribute_use(&survey.in_use, cx));
        let snapshot = &mut survey.snapshot;
        snapshot.at = cx.now.since_start();
        snapshot.calculator = self.arithmetic.calculator();
        snapshot.minimum_allocation = types.resources(&self.arithmetic.minimum);
        snapshot.nodes.sort_by(|one, other| one.name.cmp(&other.name));
        snapshot.apps.sort_by_key(|app| app.id);
        for node in snapshot.nodes.iter_mut().filter(|node| node.reserved_for.is_some()) {
            let charge = cx.ledger.read(node.id, |it| Some(it.reservation()?.0.charge)).flatten();
            node.holds.extend(charge.and_then(|it| self.asks.get(AskId::paying(it))).map(|ask| {
                let (app, size) = (self.apps[ask.app].id, types.resources(&ask.demand.size));
                HoldReport { app, ask: (!ask.is_master).then_some(ask.demand.id), size }
            }));
        }
        let reporting =
            survey.in_use.iter().filter_map(|(node, _)| Some(self.cluster.member(*node)?.total));
        let total = types.resources(&survey.in_use.iter().map(|&(_, in_use)| in_use).sum());
        snapshot.utilization = Utilization::new(total, &types.resources(&reporting.sum()));
        snapshot.partitions =
            Vec::from_iter(self.cluster.partitions.iter().map(|partition| PartitionReport {
                label: partition.label.clone(),
                exclusive: partition.exclusive,
                nodes: partition.nodes,
                total: types.resources(&partition.total),
            }));
        let mut active = SecondaryMap::new();
        for leaf in self.tree.leaves() {
            for queue in self.tree.lineage(leaf) {
                let ((apps, users), own) =
                    (active.get(queue).copied().unwrap_or((0, 0)), self.tree[leaf].leaf());
                active.insert(queue, (apps + own.active_apps, users + own.active_users));
            }
        }
        snapshot.queues = Vec::from_iter(self.tree.subtree(self.tree.root).into_iter().map(|id| {
            let (queue, leaf) = (&self.tree[id], self.tree[id].leaf.as_deref());
            QueueReport {
                path: queue.path.to_string(),
                leaf: leaf.is_some(),
                dynamic: queue.dynamic.is_some(),
                state: queue.state(),
                apps: queue.apps,
                active_apps: active.get(id).map_or(0, |it| it.0),
                active_users: active.get(id).map_or(0, |it| it.1),
                max_apps: leaf.and_then(|leaf| leaf.max_apps),
                max_apps_per_user: leaf.and_then(|leaf| leaf.max_apps_per_user),
                max_allocation: types.limit(&queue.rules.max_allocation),
                settings: QueueSettings::new(&queue.rules, self.plan.preemption.is_some()),
                shares: sums[id]
                    .iter()
                    .enumerate()
                    .map(|(at, sums)| self.share(id, at, sums))
                    .collect(),
                utilization: in_use.get(&id).map_or_else(Utilization::default, |(busy, held)| {
                    Utilization::new(types.resources(busy), &types.resources(held))
                }),
            }
        }));
    }

    fn share(&self, id: QueueId, partition: PartitionId, sums: &Sums) -> QueueShare {
        let (queue, label) = (&self.tree[id], &self.cluster.partitions[partition].label);
        let (account, show) =
            (&queue.accounts[partition], |amount: &Vector| self.plan.types.resources(amount));
        let maximum = &account.allotment.maximum;
        let lone_user_limit = queue.leaf.as_ref().map(|leaf| {
            let ceiling = &leaf.accounts[partition].user_ceiling;
            match self.plan.limits {
                LimitStyle::Hadoop => self.arithmetic.round_up(*ceiling).least(maximum),
                LimitStyle::Exact => ceiling.least(maximum),
            }
        });
        let rules = queue.rules.in_partition(label);
        QueueShare {
            fraction: account.allotment.share,
            max_fraction: self.divider(partition).max_fraction(&account.allotment),
            weight: capacity::weight(rules.capacity.0[0]),
            absolute: account.allotment.fixed.as_ref().map(show),
            master_fraction: rules.master_share,
            partition: label.clone(),
            accessible: queue.rules.access.allows(label),
            guarantee: show(&account.allotment.guarantee),
            maximum: show(maximum),
            used: show(&(account.used - sums.reserved)),
            containers: (sums.tickets - sums.reservations).max(0) as u64,
            reserved: show(&sums.reserved),
            reserved_containers: sums.reservations.max(0) as u64,
            pending: show(&sums.pending),
            pending_containers: sums.pending_containers as u64,
            masters: show(&sums.masters),
            master_limit: queue.leaf.as_ref().map(|_| show(&self.master_limit(id, partition))),
            lone_user_limit: lone_user_limit.as_ref().map(show),
        }
    }

    /// For each queue, by partition. An ask that several partitions could serve counts in the first.
    pub(super) fn sums(&self) -> SecondaryMap<QueueId, Vec<Sums>> {
        let queues = self.tree.subtree(self.tree.root);
        let blank = vec![Sums::default(); self.cluster.partitions.len()];
        let mut sums: SecondaryMap<_, _> = queues.iter().map(|&id| (id, blank.clone())).collect();
        for app in self.apps.values() {
            for (partition, account) in app.accounts.iter() {
                let sums = &mut sums[app.leaf][partition];
                sums.tickets += account.tickets;
                sums.reserved += account.reserved;
                sums.reservations += account.reservations;
            }
        }
        for ask in self.asks.values() {
            let Some(offer) = ask.offers.first() else { continue };
            let sums = &mut sums[self.apps[ask.app].leaf][offer.pool.partition];
            sums.pending.add_times(&ask.demand.size, ask.outstanding());
            sums.pending_containers += ask.outstanding();
        }
        for &id in queues.iter().rev() {
            for partition in 0..blank.len() {
                if let Some(leaf) = &self.tree[id].leaf {
                    sums[id][partition].masters = leaf.accounts[partition].masters;
                }
                let (own, Some(parent)) = (sums[id][partition], self.tree[id].parent) else {
                    continue;
                };
                let above = &mut sums[parent][partition];
                above.tickets += own.tickets;
                above.reserved += own.reserved;
                above.reservations += own.reservations;
                above.pending.add_times(&own.pending, 1);
                above.pending_containers += own.pending_containers;
                above.masters += own.masters;
            }
        }
        sums
    }

    /// Divides what each node reports among its containers by their size. Gives each queue what it
    /// really uses, and what it holds on the nodes that report.
    fn attribute_use(
        &self,
        in_use: &[(NodeId, Vector)],
        cx: &Context<'_>,
    ) -> FxHashMap<QueueId, (Vector, Vector)> {
        let mut by_queue: FxHashMap<QueueId, (Vector, Vector)> = FxHashMap::default();
        for (node, busy) in in_use {
            cx.ledger.read(*node, |books| {
                let granted = books.used();
                for ask in books
                    .holdings()
                    .filter_map(|holding| self.asks.get(AskId::paying(holding.charge)))
                {
                    let size = ask.demand.size;
                    let part = |kind| {
                        (busy[kind] as f64 * size[kind] as f64 / granted[kind].max(1) as f64)
                            .round() as i64
                    };
                    for queue in self.tree.lineage(self.apps[ask.app].leaf) {
                        let (busy, held) = by_queue.entry(queue).or_default();
                        *busy += Vector::from_fn(part);
                        *held += size;
                    }
                }
            });
        }
        by_queue
    }
}
