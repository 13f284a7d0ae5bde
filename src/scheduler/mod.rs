//! The scheduler actor: it decides where the tickets that the queues have issued will run.

use std::sync::Arc;

use crate::ledger::{Placer, Route};
use crate::protocol::{Context, SchedulerEvent, Tickets};

pub(crate) struct Scheduler {
    placer: Placer,
}

impl Scheduler {
    pub(crate) fn new(placer: Placer) -> Self {
        Self { placer }
    }

    pub(crate) fn handle(&mut self, event: SchedulerEvent, cx: &mut Context<'_>) {
        match event {
            SchedulerEvent::Place(tickets) => self.place(&tickets, cx),
            SchedulerEvent::Reoffer(shape) => self.placer.reoffer(cx.ledger, &shape, cx.out),
        }
    }

    pub(crate) fn collisions(&self) -> u64 {
        self.placer.collisions
    }

    fn place(&mut self, tickets: &Tickets, cx: &mut Context<'_>) {
        let mut routes: Vec<Route> =
            tickets.shapes.iter().map(|shape| Route::new(cx.ledger, Arc::clone(shape))).collect();
        for order in &tickets.orders {
            let route = &mut routes[order.shape as usize];
            let near = order.near.as_ref().map(|(preference, reach)| (&**preference, *reach));
            self.placer.place(cx.ledger, route, order.ticket, near, cx.out);
        }
    }
}
