//! Backlog and handling time, by lane and by type of event.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::protocol::{
    AppCall, AppEvent, ContainerEvent, Event, NodeEvent, QueueCall, QueueEvent, ShardEvent,
};

/// How hard an engine works. All figures count from its start.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The queues, then each scheduler, then each shard.
    pub lanes: Vec<LaneStats>,
}

/// One dispatcher.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LaneStats {
    /// `queues`, `scheduler-N` or `shard-N`.
    pub name: String,
    /// How many batches it has worked through.
    pub turns: u64,
    /// The time that took.
    pub busy: Duration,
    /// For a scheduler, how often it found a stripe locked or a chosen node taken.
    pub collisions: u64,
    /// Each type of event that it has been sent.
    pub events: Vec<EventStats>,
}

/// One type of event in one lane.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct EventStats {
    /// Such as `heartbeat`, `allocate` or `release`.
    pub kind: &'static str,
    /// How many were handled.
    pub handled: u64,
    /// How many wait.
    pub backlog: u64,
    /// The mean time to handle one, from a sample of one in 64.
    pub mean_time: Duration,
}

impl Stats {
    /// How many events wait in all lanes.
    pub fn backlog(&self) -> u64 {
        self.lanes.iter().flat_map(|lane| &lane.events).map(|events| events.backlog).sum()
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Kind {
    Heartbeat,
    Node,
    Allocate,
    App,
    Grant,
    Launch,
    Completion,
    Demand,
    Release,
    Placement,
    Tickets,
    Admin,
}

const NAMES: [&str; 12] = [
    "heartbeat",
    "node",
    "allocate",
    "app",
    "grant",
    "launch",
    "completion",
    "demand",
    "release",
    "placement",
    "tickets",
    "admin",
];

const KINDS: usize = NAMES.len();

/// Reading the clock costs as much as handling a small event.
const SAMPLE_EVERY: u64 = 64;

impl Kind {
    #[inline]
    pub(super) fn of(event: &Event) -> Self {
        use QueueEvent as Q;
        match event {
            Event::Container(_, ContainerEvent::Granted { .. }) => Self::Grant,
            Event::Container(_, ContainerEvent::Launched(_)) => Self::Launch,
            Event::Container(..) => Self::Completion,
            Event::Node(_, NodeEvent::Heartbeat) => Self::Heartbeat,
            Event::Node(..)
            | Event::Shard(_, ShardEvent::Register(_))
            | Event::Queue(Q::NodeChanged(..)) => Self::Node,
            Event::App(_, AppEvent::Call(call))
                if matches!(**call, AppCall::Allocate(..) | AppCall::Acquire(_)) =>
            {
                Self::Allocate
            }
            Event::App(..) | Event::Shard(_, ShardEvent::Accepted(_)) => Self::App,
            Event::Queue(
                Q::AttemptStarted(_) | Q::AttemptEnded(_) | Q::AppEnded(_) | Q::Forward(..),
            ) => Self::App,
            Event::Queue(Q::Call(call)) if matches!(**call, QueueCall::Submit(..)) => Self::App,
            Event::Queue(Q::Released { .. }) => Self::Release,
            Event::Queue(
                Q::Opened { .. } | Q::Wanted { .. } | Q::Closed { .. } | Q::Blacklist { .. },
            ) => Self::Demand,
            Event::Queue(Q::Refunded { .. } | Q::Placed | Q::Retagged | Q::Continue) => {
                Self::Placement
            }
            #[cfg(feature = "harness")]
            Event::Queue(Q::Rethink) => Self::Admin,
            Event::Scheduler(..) => Self::Tickets,
            Event::Queue(Q::Confirm(_) | Q::Call(_)) | Event::Shard(..) => Self::Admin,
        }
    }
}

/// What a lane counts for itself.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Work {
    pub(super) turns: u64,
    pub(super) busy: Duration,
    pub(super) collisions: u64,
    kinds: [KindWork; KINDS],
}

#[derive(Debug, Clone, Copy, Default)]
struct KindWork {
    handled: u64,
    sampled: Duration,
}

impl Work {
    #[inline]
    pub(super) fn count(&mut self, kind: Kind, handle: impl FnOnce()) {
        let work = &mut self.kinds[kind as usize];
        let started = work.handled.is_multiple_of(SAMPLE_EVERY).then(Instant::now);
        work.handled += 1;
        handle();
        if let Some(started) = started {
            work.sampled += started.elapsed();
        }
    }

    pub(super) fn report(&self, name: String, sent: &Sent) -> LaneStats {
        let kinds = NAMES.iter().zip(&self.kinds).zip(&sent.0);
        let events = kinds.map(|((&kind, work), sent)| EventStats {
            kind,
            handled: work.handled,
            backlog: sent.load(Ordering::Relaxed).saturating_sub(work.handled),
            mean_time: work.sampled.div_f64(work.handled.div_ceil(SAMPLE_EVERY).max(1) as f64),
        });
        let events = events.filter(|events| events.handled + events.backlog > 0).collect();
        LaneStats { name, turns: self.turns, busy: self.busy, collisions: self.collisions, events }
    }
}

/// How many events of each kind a lane has been sent.
#[derive(Debug, Default)]
pub(super) struct Sent([AtomicU64; KINDS]);

impl Sent {
    pub(super) fn add(&self, events: &[Event]) {
        let mut counts = [0; KINDS];
        events.iter().for_each(|event| counts[Kind::of(event) as usize] += 1);
        for (total, count) in self.0.iter().zip(counts).filter(|&(_, count)| count > 0) {
            total.fetch_add(count, Ordering::Relaxed);
        }
    }
}
