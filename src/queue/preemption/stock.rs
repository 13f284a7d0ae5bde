//! What a round starts from.

use rustc_hash::FxHashMap;

use super::super::Queues;
use super::super::books::{AskId, Stage, UserId};
use super::super::cluster::{PartitionId, Pool};
use super::super::tree::QueueId;
use super::ideal::{Standing, Standings};
use crate::model::Vector;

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
