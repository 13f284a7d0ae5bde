//! Gangs: charged whole, placed member by member, and only one at a time in a partition.

use super::Queues;
use super::books::{AppSlot, AskId};
use super::cluster::Pool;
use super::demand::filter_of;
use crate::ledger::{Shape, ShapeId};
use crate::model::{ContainerId, Vector};
use crate::protocol::{AppEvent, Ask, Context, Demand, Error};

impl Queues {
    pub(super) fn is_assembling(&self, id: AskId) -> bool {
        let ask = &self.asks[id];
        let assembles_in = |pool: Pool| self.cluster.partitions[pool.partition].gang == Some(id);
        ask.gang.is_some() && ask.offers.iter().any(|offer| assembles_in(offer.pool))
    }

    /// Whether a gang may be issued in a pool now, room aside.
    pub(super) fn gang_may_start(&self, id: AskId, pool: Pool, cx: &Context<'_>) -> bool {
        match self.cluster.partitions[pool.partition].gang {
            Some(assembling) => assembling == id,
            None => !self.is_assembling(id) && self.nodes_could_hold(id, pool, cx),
        }
    }

    /// The ceiling that keeps a gang's user from being given it now, if one does.
    pub(super) fn gang_over_ceiling(&self, id: AskId, pool: Pool) -> Option<Vector> {
        let ask = &self.asks[id];
        let ceiling = ask.gang.map(|_| self.gang_ceiling(ask.app, pool, &ask.demand.size))?;
        let used = self.users[self.apps[ask.app].user].used(pool.partition);
        (!self.arithmetic.covers(&(ceiling - used), &ask.need())).then_some(ceiling)
    }

    fn nodes_could_hold(&self, id: AskId, pool: Pool, cx: &Context<'_>) -> bool {
        let ask = &self.asks[id];
        let members = ask.gang.unwrap_or(1) as u64;
        // A master may itself wait for a gang, so no gang may count on its room.
        let shape = &self.shapes[ask.offer(pool).shape].shape;
        cx.ledger.could_hold_beside(shape, members, ContainerId::is_master) == members
    }

    /// Called before an ask closes. If it was being put together, the next gang may start.
    pub(super) fn end_gang(&mut self, id: AskId) {
        if !self.is_assembling(id) {
            return;
        }
        let ask = &self.asks[id];
        self.tally.gang_rollbacks += u64::from(ask.outstanding() > 0);
        for offer in ask.offers.clone() {
            self.cluster.partitions[offer.pool.partition].gang.take_if(|gang| *gang == id);
            self.take_stranded(offer.shape).into_iter().for_each(|it| self.refund(it));
        }
        self.unshelve();
    }

    /// A gang that was next may no longer be allowed to start, which lets the asks behind it by.
    pub(super) fn revisit_gangs(&mut self) {
        while let Some(leaf) = self.led_by_gangs.pop_first() {
            if self.tree.get_mut(leaf).is_some() {
                self.touch_everywhere(leaf);
            }
        }
    }

    /// Rolls back gangs that the cluster has become too small for, so that they block nobody.
    pub(super) fn disband_hopeless_gangs(&mut self, cx: &mut Context<'_>) {
        for (partition, state) in self.cluster.partitions.iter().enumerate() {
            let pool = Pool::own(partition);
            let Some(id) = state.gang else { continue };
            let ask = &self.asks[id];
            let mut whole = Vector::ZERO;
            whole.add_times(&ask.demand.size, ask.gang.unwrap_or(1));
            if !self.nodes_could_hold(id, pool, cx)
                || !self.could_ever_afford(ask.app, pool, &whole)
            {
                cx.out.tell_app(self.apps[ask.app].id, AppEvent::Disband(ask.key));
            }
        }
    }

    /// Refuses a gang that no partition could hold even if nothing else ran.
    pub(super) fn vet_gang(&self, slot: AppSlot, ask: &Ask, cx: &Context<'_>) -> Result<(), Error> {
        let app = &self.apps[slot];
        let demand = self.terms(app.leaf).vet(ask, app.label.as_ref(), &self.plan)?;
        let mut pools = self.pools(slot, &demand.label, false);
        // Nodes may be yet to join, so a partition without any refuses nothing.
        pools.retain(|pool| self.cluster.partitions[pool.partition].nodes > 0);
        let mut obstacles =
            pools.iter().map(|&pool| self.obstacle(slot, &demand, ask.count, pool, cx));
        match obstacles.by_ref().collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().next())
        {
            Some(reason) => Err(Error::ImpossibleGang {
                count: ask.count,
                size: ask.terms.size.clone(),
                reason,
            }),
            None => Ok(()),
        }
    }

    fn obstacle(
        &self,
        slot: AppSlot,
        demand: &Demand,
        count: u32,
        pool: Pool,
        cx: &Context<'_>,
    ) -> Option<String> {
        let app = &self.apps[slot];
        let shape = Shape {
            id: ShapeId(u64::MAX),
            partition: self.cluster.partitions[pool.partition].label.clone(),
            size: demand.size,
            filter: Some(Box::new(filter_of(app.id, demand, &app.blacklist))),
        };
        let places = cx
            .ledger
            .could_hold_beside(&shape, count.into(), |it| it.is_master() && it.app() == app.id);
        if places < count.into() {
            return Some(format!(
                "the nodes hold only {places} even with nothing else on them; ask for fewer, or add nodes"
            ));
        }
        // Its master stays for as long as it waits.
        let mut whole =
            app.master.filter(|it| it.0 == pool.partition).map_or(Vector::ZERO, |it| it.1);
        whole.add_times(&demand.size, count.into());
        let most = self.most_for(slot, pool).least(&self.gang_ceiling(slot, pool, &demand.size));
        (!self.arithmetic.fits_in(&whole, &most)).then(|| {
            let queue = &self.tree[app.leaf].path;
            format!(
                "it needs {} in all, and its user may hold only {} in queue `{queue}`; ask for fewer, or \
                 raise the queue's maximum or user limit",
                self.plan.types.resources(&whole),
                self.plan.types.resources(&most),
            )
        })
    }
}
