//! A lane: one inbox, and the actors that it feeds.

use std::any::Any;
use std::mem;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::hub::{Hub, Mail, Setup};
use super::shard::Shard;
use super::stats::{Load, Work};
use crate::config::Plan;
use crate::dispatch::Closed;
use crate::ledger::{Draws, Placer};
use crate::model::Time;
use crate::protocol::{Context, Event, Outbox, ShardEvent};
use crate::queue::Queues;
use crate::scheduler::Scheduler;
use crate::sync::Receiver;

/// How many events have what they will read fetched together.
pub(super) const GROUP: usize = 16;

pub(crate) struct Lane {
    pub(super) index: usize,
    receiver: Receiver<Mail>,
    plan: Arc<Plan>,
    host: Host,
    /// Events that have been taken from the inbox, and wait for their group to fill.
    tray: Vec<Event>,
    out: Outbox,
    work: Work,
}

/// The mail of a turn whose flush is yet to come.
#[derive(Clone, Copy)]
pub(super) struct Handled {
    pub(super) mail: usize,
    /// How much of it were commands.
    pub(super) commands: usize,
    /// How much mail the flush will send.
    pub(super) caused: usize,
}

/// A part of a flush. Other threads can act between any two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Piece {
    /// The batch for this lane.
    Mail(usize),
    Notices,
    Answers(usize),
}

enum Host {
    Queues(Box<Queues>, Time),
    Scheduler(Scheduler),
    Shard(Box<Shard>),
}

impl Host {
    #[inline]
    fn handle(&mut self, event: Event, hub: &Hub, cx: &mut Context<'_>) {
        match (self, event) {
            (Self::Queues(queues, _), Event::Queue(event)) => queues.handle(event, cx),
            (Self::Scheduler(scheduler), Event::Scheduler(_, batch)) => {
                scheduler.handle(&batch, cx)
            }
            (Self::Shard(shard), event) => shard.handle(event, hub, cx),
            _ => unreachable!("events are routed by their address"),
        }
    }
}

impl Lane {
    pub(super) fn new(index: usize, receiver: Receiver<Mail>, setup: &Setup, hub: &Hub) -> Self {
        let (plan, schedulers) = (Arc::clone(&setup.plan), setup.layout.schedulers);
        let mut out = Outbox::new(setup.layout);
        let seed = setup.seed.wrapping_add(index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let mut host = match index.checked_sub(1) {
            None => {
                let placer = Placer::new(0, 1, setup.gap, seed).nudged(setup.nudge.clone());
                let mut cx =
                    Context { now: setup.start, plan: &plan, ledger: &hub.ledger, out: &mut out };
                Host::Queues(Box::new(Queues::new(Arc::clone(&plan), placer, &mut cx)), Time::NEVER)
            }
            Some(seat) if seat < schedulers => {
                let placer = Placer::new(seat, schedulers, setup.gap, seed);
                Host::Scheduler(Scheduler::new(placer.nudged(setup.nudge.clone())))
            }
            Some(seat) => Host::Shard(Box::new(Shard::new(seat - schedulers, plan.liveness))),
        };
        if let Host::Scheduler(scheduler) = &mut host {
            hub.ports[index].work.lock().draws = scheduler.placer().draws();
        }
        Self { index, receiver, plan, host, tray: Vec::new(), out, work: Work::default() }
    }

    pub(super) fn queues(&mut self) -> &mut Queues {
        let Host::Queues(queues, _) = &mut self.host else {
            unreachable!("the layout names lanes")
        };
        queues
    }

    pub(super) fn shard(&mut self) -> &mut Shard {
        let Host::Shard(shard) = &mut self.host else { unreachable!("the layout names lanes") };
        shard
    }

    /// Ends the restore of a shard, whose next node has a later generation than this.
    pub(super) fn continue_from(&mut self, generation: u32) {
        if let Host::Shard(shard) = &mut self.host {
            shard.continue_from(generation);
        }
    }

    pub(super) fn draw_from(&mut self, draws: Draws) {
        if let Host::Scheduler(scheduler) = &mut self.host {
            scheduler.placer().continue_from(draws);
        }
    }

    /// Handles an event of a restore, outside any turn.
    pub(super) fn replay(&mut self, event: Event, hub: &Hub, cx: &mut Context<'_>) {
        self.host.handle(event, hub, cx);
    }

    /// How many pieces of mail wait.
    pub(super) fn mail(&self) -> usize {
        self.receiver.len()
    }

    /// Returns whether there is more to do. See [`Inbox::rest`](crate::dispatch::Inbox::rest).
    pub(super) fn rest(&self, hub: &Hub) -> bool {
        hub.ports[self.index].inbox.rest(&self.receiver)
    }

    pub(super) fn next_alarm(&self) -> Time {
        match &self.host {
            Host::Queues(_, alarm) => *alarm,
            Host::Scheduler(_) => Time::NEVER,
            Host::Shard(shard) => shard.next_alarm(),
        }
    }

    /// Handles mail until `enough` events have been seen or none is left, and only then sends what
    /// they caused: flushing after each piece would break the batches into crumbs.
    ///
    /// A panic that the shard cannot pin on one node or application stops the engine, and
    /// then this returns false.
    pub(super) fn turn(&mut self, hub: &Hub, enough: usize) -> bool {
        let Some(Handled { mail, commands, caused }) = self.begin_turn(hub, enough) else {
            return false;
        };
        hub.door.relay(mail, commands, caused, || {
            while let Some(piece) = self.next_piece() {
                self.send(piece, hub);
            }
        });
        true
    }

    /// A turn without its flush.
    pub(super) fn begin_turn(&mut self, hub: &Hub, enough: usize) -> Option<Handled> {
        let started = Instant::now();
        (self.out.observed, self.out.is_recording) = (hub.is_observed(), hub.journal.is_read());
        match panic::catch_unwind(AssertUnwindSafe(|| self.handle_mail(hub, enough))) {
            Ok((mail, commands)) => {
                let port = &hub.ports[self.index];
                port.alarm.store(self.next_alarm().0, Ordering::Release);
                self.work.turns += 1;
                self.work.busy += started.elapsed();
                *port.work.lock() = self.work;
                let caused = self.out.batches.iter().filter(|batch| !batch.is_empty()).count();
                if self.out.is_recording {
                    hub.journal.write(&mut self.out, hub);
                }
                Some(Handled { mail, commands, caused })
            }
            Err(payload) => {
                let reason = panic_message(&*payload);
                tracing::error!(lane = self.index, reason, "a handler panicked; the engine stops");
                hub.close(Closed::Failed(reason.into()));
                None
            }
        }
    }

    /// Returns how many pieces of mail it took, and how many of them were commands.
    fn handle_mail(&mut self, hub: &Hub, enough: usize) -> (usize, usize) {
        let (mut mail, mut commands, mut events) = (0, 0, 0);
        let (mut now, mut tray) = (hub.now(), mem::take(&mut self.tray));
        while events < enough
            && let Ok(next) = self.receiver.try_recv()
        {
            mail += 1;
            events += 1;
            commands += usize::from(matches!(next, Mail::Command(_)));
            // A manual clock may have jumped since this turn began, and an alarm must not look early.
            if hub.has_manual_clock() || matches!(next, Mail::Alarm(_)) {
                now = hub.now();
            }
            match next {
                Mail::Command(event) | Mail::Signal(event) => tray.push(event),
                Mail::Batch(mut batch) => {
                    events += batch.iter().map(|event| Load::of(event).len()).sum::<usize>() - 1;
                    self.handle_all(&mut tray, now, hub);
                    self.handle_all(&mut batch, now, hub);
                }
                Mail::Alarm(_) => {
                    self.handle_all(&mut tray, now, hub);
                    self.ring(now, hub);
                }
            }
            if tray.len() == GROUP {
                self.handle_all(&mut tray, now, hub);
            }
        }
        self.handle_all(&mut tray, now, hub);
        self.tray = tray;
        let mut cx = Context { now, plan: &self.plan, ledger: &hub.ledger, out: &mut self.out };
        match &mut self.host {
            Host::Queues(queues, alarm) => {
                queues.end_turn(&mut cx);
                *alarm = cx.out.take_alarm().min(*alarm);
                if cx.out.is_recording {
                    queues.write_updates(&mut cx);
                }
            }
            Host::Scheduler(scheduler) => {
                (self.work.collisions, self.work.draws) =
                    (scheduler.collisions(), scheduler.placer().draws());
            }
            Host::Shard(shard) => shard.write_updates(&mut cx),
        }
        (mail, commands)
    }

    fn handle_all(&mut self, events: &mut Vec<Event>, now: Time, hub: &Hub) {
        let mut events = events.drain(..);
        while let Some(group) = events.as_slice().chunks(GROUP).next() {
            match &self.host {
                Host::Queues(queues, _) if group.len() > 1 => queues.prefetch(group),
                Host::Shard(shard) if group.len() > 1 => shard.prefetch(group, hub),
                _ => {}
            }
            events.by_ref().take(GROUP).for_each(|event| self.handle(event, now, hub));
        }
    }

    #[inline]
    fn handle(&mut self, event: Event, now: Time, hub: &Hub) {
        if let Event::Shard(_, ShardEvent::Plan(plan)) = &event {
            self.plan = Arc::clone(plan);
        }
        let mut cx = Context { now, plan: &self.plan, ledger: &hub.ledger, out: &mut self.out };
        self.work.count(Load::of(&event), || self.host.handle(event, hub, &mut cx));
    }

    fn ring(&mut self, now: Time, hub: &Hub) {
        let mut cx = Context { now, plan: &self.plan, ledger: &hub.ledger, out: &mut self.out };
        match &mut self.host {
            Host::Queues(queues, alarm) => {
                *alarm = Time::NEVER;
                queues.on_alarm(&mut cx);
            }
            Host::Scheduler(_) => {}
            Host::Shard(shard) => shard.ring(hub, &mut cx),
        }
    }

    /// What is left of its flush, in order. The queues hear of a change before anyone who could react
    /// to it, and a caller's next command comes after all that its last one sent.
    pub(super) fn pieces(&self) -> impl Iterator<Item = Piece> {
        let Outbox { batches, notices, replies, .. } = &self.out;
        let mail = (0..batches.len()).filter(|&to| !batches[to].is_empty()).map(Piece::Mail);
        let notices = (!notices.is_empty()).then_some(Piece::Notices);
        let answers = (!replies.is_empty()).then_some(Piece::Answers(replies.len()));
        mail.chain(notices).chain(answers)
    }

    fn next_piece(&self) -> Option<Piece> {
        self.pieces().next()
    }

    pub(super) fn outbox(&self) -> &Outbox {
        &self.out
    }

    pub(super) fn send(&mut self, piece: Piece, hub: &Hub) {
        match piece {
            Piece::Mail(to) => {
                let next = Vec::with_capacity(self.out.batches[to].len());
                hub.deliver(Mail::Batch(mem::replace(&mut self.out.batches[to], next)));
            }
            Piece::Notices => hub.publish(&mut self.out.notices),
            Piece::Answers(count) => self.out.replies.drain(..count).for_each(|reply| reply()),
        }
    }
}

pub(super) fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    owned.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic without a message")
}
