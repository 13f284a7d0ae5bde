//! What each queue would hold if the partition were shared out afresh.

use slotmap::SecondaryMap;

use super::super::Queues;
use super::super::cluster::PartitionId;
use super::super::tree::QueueId;
use crate::model::Vector;

/// One queue in one round.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Standing {
    /// Without reservations, which are demand.
    pub(super) used: Vector,
    /// What it asks for, as far as user limits allow.
    pub(super) pending: Vector,
    pub(super) ideal: Vector,
    /// What it holds and may be made to give up.
    yieldable: Vector,
}

pub(super) type Standings = SecondaryMap<QueueId, Standing>;

/// One child's claim on one type.
struct Claim {
    least: f64,
    most: f64,
    weight: f64,
}

impl Queues {
    /// Fills in the parents, and every ideal, from the leaves' use and demand.
    pub(super) fn share_out(
        &self,
        standings: &mut Standings,
        partition: PartitionId,
        balance: bool,
    ) {
        let queues = self.tree.subtree(self.tree.root);
        for &id in queues.iter().rev() {
            let (queue, own) = (&self.tree[id], &mut standings[id]);
            let excess = (own.used - queue.accounts[partition].allotment.guarantee).non_negative();
            own.yieldable = match queue.leaf {
                Some(_) if queue.rules.preemptable => excess,
                Some(_) => Vector::ZERO,
                None => own.yieldable.least(&excess),
            };
            let (own, Some(parent)) = (*own, queue.parent) else { continue };
            standings[parent].used += own.used;
            standings[parent].pending.add_times(&own.pending, 1);
            standings[parent].yieldable += own.yieldable;
        }
        standings[self.tree.root].ideal = *self.total(partition);
        for &parent in &queues {
            let children = &self.tree[parent].children;
            for kind in self.arithmetic.kinds() {
                let claim = |&child: &QueueId| {
                    let (queue, own) = (&self.tree[child], &standings[child]);
                    let allotment = &queue.accounts[partition].allotment;
                    let (used, guarantee) = (own.used[kind], allotment.guarantee[kind]);
                    // Unless told to balance, preemption restores guarantees and leaves the rest.
                    let cap = if queue.leaf.is_some() && !balance {
                        guarantee.max(used)
                    } else {
                        i64::MAX
                    };
                    let least = used - own.yieldable[kind];
                    let most =
                        (used + own.pending[kind]).min(allotment.maximum[kind]).min(cap).max(least);
                    Claim { least: least as f64, most: most as f64, weight: guarantee as f64 }
                };
                let claims: Vec<_> = children.iter().map(claim).collect();
                let amounts = fill(claims, standings[parent].ideal[kind] as f64);
                for (&child, amount) in children.iter().zip(amounts) {
                    standings[child].ideal[kind] = amount.round() as i64;
                }
            }
        }
    }
}

/// Raises the claims together, in proportion to their weights, until `available` is used up.
/// Those without a weight share evenly what the others leave.
fn fill(mut claims: Vec<Claim>, available: f64) -> Vec<f64> {
    let raise = |claims: &[Claim]| {
        let at =
            |level: f64| claims.iter().map(move |it| (level * it.weight).clamp(it.least, it.most));
        let weighted = claims.iter().filter(|claim| claim.weight > 0.0);
        let (mut low, mut high) = (0.0, weighted.map(|it| it.most / it.weight).fold(0.0, f64::max));
        if at(high).sum::<f64>() <= available {
            return at(high).collect::<Vec<_>>();
        }
        for _ in 0..64 {
            let middle = (low + high) / 2.0;
            *(if at(middle).sum::<f64>() <= available { &mut low } else { &mut high }) = middle;
        }
        at(low).collect()
    };
    let amounts = raise(&claims);
    for (claim, amount) in claims.iter_mut().zip(amounts) {
        *claim = match claim.weight {
            0.0 => Claim { weight: 1.0, ..*claim },
            _ => Claim { least: amount, most: amount, weight: 0.0 },
        };
    }
    raise(&claims)
}
