use std::hash::BuildHasher;
use std::mem;

use futures_channel::oneshot;
use rustc_hash::FxBuildHasher;

use super::{
    AppEvent, Bulletin, ContainerEvent, Error, Event, NodeEvent, Notice, NoticeKind, QueueEvent,
    ShardEvent, Tallies, Update,
};
use crate::config::Plan;
use crate::ledger::{Change, Charge, Ledger, Sink};
use crate::model::{AppId, ContainerId, NodeId, Time};

/// How many runs of releases can grow side by side.
const OPEN_RUNS: usize = 1024;

/// All that an actor can reach while it handles an event.
pub(crate) struct Context<'a> {
    pub(crate) now: Time,
    pub(crate) plan: &'a Plan,
    pub(crate) ledger: &'a Ledger,
    pub(crate) out: &'a mut Outbox,
}

/// Which lane handles what. The queues have lane 0; the schedulers and then the shards follow.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) schedulers: usize,
    pub(crate) shards: usize,
}

impl Layout {
    pub(crate) fn lanes(self) -> usize {
        1 + self.schedulers + self.shards
    }

    pub(crate) fn name_of(self, lane: usize) -> String {
        match lane.checked_sub(1) {
            None => "queues".to_string(),
            Some(index) if index < self.schedulers => format!("scheduler-{index}"),
            Some(index) => format!("shard-{}", index - self.schedulers),
        }
    }

    pub(crate) fn lane_of(self, event: &Event) -> usize {
        match event {
            Event::Queue(_) => 0,
            Event::Scheduler(scheduler, _) => 1 + scheduler,
            Event::Shard(shard, _) | Event::Containers(shard, _) => self.lane_of_shard(*shard),
            Event::Node(node, _) => self.lane_of_node(*node),
            Event::App(app, _) => self.lane_of_shard(self.shard_of(*app)),
        }
    }

    #[inline]
    pub(crate) fn lane_of_shard(self, shard: usize) -> usize {
        1 + self.schedulers + shard
    }

    #[inline]
    pub(crate) fn lane_of_node(self, node: NodeId) -> usize {
        self.lane_of_shard(self.deal(node.slot.into()).0)
    }

    #[inline]
    pub(crate) fn shard_of(self, app: AppId) -> usize {
        self.deal(app.number()).0
    }

    /// The shard to which a number is dealt, and its position there.
    #[inline]
    pub(crate) fn deal(self, number: u64) -> (usize, usize) {
        let shards = self.shards as u64;
        // A division takes as long as the rest of a container's news.
        let position = match shards.is_power_of_two() {
            true => number >> shards.trailing_zeros(),
            false => number / shards,
        };
        ((number - position * shards) as usize, position as usize)
    }

    /// The shard that registers a node of this name, and hosts it unless it was restored elsewhere.
    pub(crate) fn shard_for_name(self, name: &str) -> usize {
        ((FxBuildHasher.hash_one(name) >> 32) % self.shards as u64) as usize
    }
}

/// Tells somebody outside the engine something, when it is called.
pub(crate) type Reply = Box<dyn FnOnce() + Send>;

/// The way back to a caller.
pub(crate) enum Responder<T> {
    Direct(oneshot::Sender<Result<T, Error>>),
    Converting(Box<dyn FnOnce(Result<T, Error>) + Send>),
}

impl<T: Send + 'static> Responder<T> {
    /// A responder for what `convert` turns into this one's answer.
    pub(crate) fn after<U>(
        self,
        convert: impl FnOnce(U) -> Result<T, Error> + Send + 'static,
    ) -> Responder<U> {
        Responder::Converting(Box::new(move |answer| self.now(answer.and_then(convert))))
    }

    /// Answers ahead of the events in the outbox, which is right for a call that changed nothing.
    pub(crate) fn now(self, answer: Result<T, Error>) {
        match self {
            // A caller that has stopped listening has no use for the answer.
            Self::Direct(sender) => drop(sender.send(answer)),
            Self::Converting(forward) => forward(answer),
        }
    }
}

/// What actors have produced in one turn of a lane.
///
/// A driver delivers the batches in the order of the lanes, then the notices, then the replies.
/// So the queues hear of a change before anyone who could react to it does, and a caller's next
/// command arrives after all that its last one sent.
pub(crate) struct Outbox {
    pub(crate) layout: Layout,
    pub(crate) batches: Vec<Vec<Event>>,
    pub(crate) notices: Vec<Notice>,
    pub(crate) replies: Vec<Reply>,
    pub(crate) tallies: Tallies,
    pub(crate) updates: Vec<Update>,
    /// Whether anybody reads the updates.
    pub(crate) is_recording: bool,
    /// Whether anybody subscribes to notices.
    pub(crate) observed: bool,
    alarm: Time,
    /// By a hash of their charge, where runs of releases may stand in the queues' batch.
    runs: Box<[u32; OPEN_RUNS]>,
    /// Runs before this position are closed: a release must not overtake the end of its attempt.
    runs_from: u32,
}

impl Outbox {
    pub(crate) fn new(layout: Layout) -> Self {
        Self {
            layout,
            batches: (0..layout.lanes()).map(|_| Vec::new()).collect(),
            notices: Vec::new(),
            replies: Vec::new(),
            tallies: Tallies::default(),
            updates: Vec::new(),
            is_recording: false,
            observed: false,
            alarm: Time::NEVER,
            runs: Box::new([0; OPEN_RUNS]),
            runs_from: 0,
        }
    }

    #[inline]
    pub(crate) fn send(&mut self, event: Event) {
        self.batches[self.layout.lane_of(&event)].push(event);
    }

    #[inline]
    pub(crate) fn tell_queues(&mut self, event: QueueEvent) {
        if !matches!(event, QueueEvent::Wanted { .. }) {
            self.runs_from = self.batches[0].len() as u32;
        }
        self.batches[0].push(Event::Queue(event));
    }

    /// Adds a release to the run of its charge, or begins one.
    #[inline]
    fn release(&mut self, charge: Charge) {
        let batch = &mut self.batches[0];
        if batch.is_empty() {
            self.runs_from = 0;
        }
        let account = charge.account.map_or(0, |account| account.0.get());
        let at = &mut self.runs[account as usize % OPEN_RUNS];
        match batch.get_mut(*at as usize).filter(|_| *at >= self.runs_from) {
            Some(Event::Queue(QueueEvent::Released { charge: known, count }))
                if *known == charge =>
            {
                *count += 1;
            }
            _ => {
                *at = batch.len() as u32;
                batch.push(Event::Queue(QueueEvent::Released { charge, count: 1 }));
            }
        }
    }

    pub(crate) fn tell_app(&mut self, app: AppId, event: AppEvent) {
        self.send(Event::App(app, event));
    }

    #[inline(always)]
    pub(crate) fn tell_container(&mut self, container: ContainerId, event: ContainerEvent) {
        self.bulletin_for(container.app()).push(container, event);
    }

    /// The bulletin at the end of the batch for an application's shard, which is begun if need be.
    #[inline(always)]
    fn bulletin_for(&mut self, app: AppId) -> &mut Bulletin {
        let shard = self.layout.shard_of(app);
        let batch = &mut self.batches[self.layout.lane_of_shard(shard)];
        if !matches!(batch.last(), Some(Event::Containers(..))) {
            begin_bulletin(batch, shard);
        }
        match batch.last_mut() {
            Some(Event::Containers(_, bulletin)) => bulletin,
            _ => unreachable!("the batch ends in a bulletin"),
        }
    }

    pub(crate) fn tell_node(&mut self, node: NodeId, event: NodeEvent) {
        self.send(Event::Node(node, event));
    }

    pub(crate) fn tell_shards(&mut self, event: impl Fn() -> ShardEvent) {
        (0..self.layout.shards).for_each(|shard| self.send(Event::Shard(shard, event())));
    }

    pub(crate) fn reply<T: Send + 'static>(&mut self, to: Responder<T>, answer: Result<T, Error>) {
        self.replies.push(Box::new(move || to.now(answer)));
    }

    /// Replies once the queues have handled all that was sent to them so far, and have told the
    /// applications what that changes.
    pub(crate) fn reply_through_queues<T: Send + 'static>(&mut self, to: Responder<T>, answer: T) {
        self.tell_queues(QueueEvent::Confirm(Box::new(move || to.now(Ok(answer)))));
    }

    /// Asks for the current actor to be woken at `time`, or earlier.
    pub(crate) fn wake_at(&mut self, time: Time) {
        self.alarm = self.alarm.min(time);
    }

    pub(crate) fn take_alarm(&mut self) -> Time {
        mem::replace(&mut self.alarm, Time::NEVER)
    }
}

#[cold]
fn begin_bulletin(batch: &mut Vec<Event>, shard: usize) {
    batch.push(Event::Containers(shard, Bulletin::with_capacity(8)));
}

impl Context<'_> {
    pub(crate) fn notify(&mut self, kind: impl FnOnce() -> NoticeKind) {
        if self.out.observed {
            self.out.notices.push(Notice { at: self.now.since_start(), kind: kind() });
        }
    }
}

/// Whoever changes the ledger tells those concerned, so each ticket is accounted for exactly once.
impl Sink for Outbox {
    #[inline(always)]
    fn note(&mut self, change: Change) {
        match change {
            Change::Granted { ticket, node, devices } => {
                let granted = ContainerEvent::Granted { ask: ticket.ask, node, devices };
                self.tell_container(ticket.container, granted);
            }
            Change::Released { container, charge, exit } => {
                self.release(charge);
                self.tell_container(container, ContainerEvent::Ended(exit));
            }
            Change::Retagged => self.tell_queues(QueueEvent::Retagged),
            Change::Drained(node) => self.tell_node(node, NodeEvent::Drained),
        }
    }
}
