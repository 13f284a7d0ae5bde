//! The scheduler actor: it decides where the tickets that the queues have issued will run.

use std::sync::Arc;

use crate::ledger::{Placer, Route, Ticket};
use crate::model::prefetch;
use crate::protocol::{Batch, Context, QueueEvent};

pub(crate) struct Scheduler {
    placer: Placer,
    collisions: u64,
}

impl Scheduler {
    pub(crate) fn new(placer: Placer) -> Self {
        Self { placer, collisions: 0 }
    }

    pub(crate) fn handle(&mut self, batch: &Batch, cx: &mut Context<'_>) {
        prefetch(&*batch.runs);
        self.placer.look_afresh();
        let mut routes = Vec::from_iter(batch.shapes.iter().map(|it| Route::new(Arc::clone(it))));
        let mut grip = self.placer.grip(cx.ledger);
        for run in &batch.runs {
            let (first, near) = (batch.first_of(run), batch.preference_of(run));
            let route = &mut routes[usize::from(run.shape)];
            for placed in 0..run.count {
                let ticket = Ticket { container: first.container.later_by(placed.into()), ..first };
                // Once one ticket of a run finds no place, the rest go back with it.
                if let Err(why) = self.placer.place(&mut grip, route, ticket, near, cx.out) {
                    let (charge, count) = (ticket.charge, run.count - placed);
                    cx.out.tell_queues(QueueEvent::Refunded { charge, count, why });
                    break;
                }
            }
        }
        self.collisions += grip.collisions();
        if batch.wants_receipt {
            cx.out.tell_queues(QueueEvent::Placed);
        }
    }

    pub(crate) fn placer(&mut self) -> &mut Placer {
        &mut self.placer
    }

    /// How often it has found a stripe locked, or a chosen node taken.
    pub(crate) fn collisions(&self) -> u64 {
        self.collisions
    }
}
