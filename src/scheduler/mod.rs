//! The scheduler actor: it decides where the tickets that the queues have issued will run.

use std::sync::Arc;

use crate::ledger::{Grip, Placer, Route, Ticket};
use crate::protocol::{Batch, Context, Outbox, QueueEvent, Run};

pub(crate) struct Scheduler {
    placer: Placer,
}

impl Scheduler {
    pub(crate) fn new(placer: Placer) -> Self {
        Self { placer }
    }

    pub(crate) fn handle(&mut self, batch: &Batch, cx: &mut Context<'_>) {
        let mut routes: Vec<Route> =
            batch.shapes.iter().map(|shape| Route::new(cx.ledger, Arc::clone(shape))).collect();
        let mut grip = Grip::new(cx.ledger);
        for run in &batch.runs {
            self.place(run, &mut grip, &mut routes[run.shape as usize], cx.out);
        }
        if batch.wants_receipt {
            cx.out.tell_queues(QueueEvent::Placed);
        }
    }

    pub(crate) fn collisions(&self) -> u64 {
        self.placer.collisions
    }

    /// Once one ticket of a run finds no place, the rest go back with it.
    fn place(&mut self, run: &Run, grip: &mut Grip<'_>, route: &mut Route, out: &mut Outbox) {
        let near = run.near.as_ref().map(|(preference, reach)| (&**preference, *reach));
        for placed in 0..run.count {
            let container = run.first.container.later_by(placed.into());
            let ticket = Ticket { container, ..run.first };
            if let Err(why) = self.placer.place(grip, route, ticket, near, out) {
                let (charge, count) = (ticket.charge, run.count - placed);
                return out.tell_queues(QueueEvent::Refunded { charge, count, why });
            }
        }
    }
}
