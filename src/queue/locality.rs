//! How long an ask waits for the hosts and racks that it prefers.

use std::sync::Arc;

use super::Queues;
use super::books::{AskId, Pause};
use crate::ledger::{Preference, Reach};
use crate::model::Time;
use crate::protocol::{Context, Demand};

pub(super) struct Near {
    pub(super) preference: Arc<Preference>,
    racks_from: Time,
    anywhere_from: Time,
}

impl Near {
    pub(super) fn reach(&self, now: Time) -> Reach {
        match now {
            _ if now >= self.anywhere_from => Reach::Anywhere,
            _ if now >= self.racks_from => Reach::Racks,
            _ => Reach::Hosts,
        }
    }

    fn next_step(&self, now: Time) -> Option<Time> {
        match self.reach(now) {
            Reach::Hosts => Some(self.racks_from.min(self.anywhere_from)),
            Reach::Racks => Some(self.anywhere_from),
            Reach::Anywhere => None,
        }
    }
}

impl Queues {
    /// `None` if the ask prefers nothing that the cluster has. A strict ask has a filter instead.
    pub(super) fn near(&self, demand: &Demand, count: u32, now: Time) -> Option<Box<Near>> {
        let placing = demand.asked.placing.as_ref().filter(|placing| !placing.strict)?;
        let nodes: Vec<_> =
            placing.hosts.iter().flat_map(|host| self.cluster.on_host(host)).copied().collect();
        let mut racks = placing.racks.clone();
        racks
            .extend(nodes.iter().filter_map(|&node| Some(self.cluster.member(node)?.rack.clone())));
        racks.sort_unstable();
        racks.dedup();
        if racks.is_empty() {
            return None;
        }
        // Hadoop counts missed opportunities, of which a round of heartbeats has one for each node.
        let (locality, cluster) = (&self.plan.locality, self.cluster.nodes().max(1) as f64);
        let after =
            |missed: f64| now + locality.heartbeat_interval.mul_f64(missed.min(cluster) / cluster);
        let for_host = if nodes.is_empty() { 0.0 } else { f64::from(locality.host_delay) };
        let places = (nodes.len() + racks.len()) as f64;
        let for_rack = match locality.rack_delay {
            Some(delay) => f64::from(locality.host_delay) + f64::from(delay),
            None => f64::from(count) * (places / cluster).min(1.0),
        };
        // A gang cannot sit out a delay, as its members stay charged.
        let anywhere_from = if placing.gang { now } else { after(for_rack) };
        let preference = Arc::new(Preference { nodes, racks });
        Some(Box::new(Near { preference, racks_from: after(for_host), anywhere_from }))
    }

    /// Takes an ask whose preferred places are full out of the order, until it may go further.
    pub(super) fn delay(&mut self, id: AskId, cx: &mut Context<'_>) {
        let ask = &mut self.asks[id];
        if let Some(due) = ask.near.as_ref().and_then(|near| near.next_step(cx.now)) {
            ask.pause = Some(Pause::Until(due));
            self.delays.insert((due, id));
            cx.out.wake_at(due);
        }
    }

    pub(super) fn end_delays(&mut self, cx: &mut Context<'_>) {
        while let Some(&(due, id)) = self.delays.first() {
            if due > cx.now {
                return cx.out.wake_at(due);
            }
            self.delays.pop_first();
            if let Some(ask) =
                self.asks.get_mut(id).filter(|ask| ask.pause == Some(Pause::Until(due)))
            {
                ask.pause = None;
                self.sync_ask(id);
            }
        }
    }
}
